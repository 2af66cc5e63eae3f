"""The commands under test. To add one, write a function like these and list it in `COMMANDS`."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from random import Random

from devtools.differential.stage import Call, Stage

Command = Callable[[Stage, Random], Iterator[Call]]
"""Calls `testset` on the stage's change, with options drawn at random. Each call's exit code is judged."""

_EFFORTS: tuple[list[str], ...] = (
    [],
    ["--effort", "converge"],
    ["--effort", "converge"],
    ["--effort", "converge", "--no-record"],
    ["--effort", "converge", "--max-reruns", "1"],
    ["--effort", "max"],
    ["--effort", "max", "--skip-unchanged"],
)


def _scope(stage: Stage) -> list[str]:
    """The patterns and flags, as `run` takes them."""
    patterns = stage.base.patterns
    exclusions = [pattern for pattern in patterns if pattern.startswith("-")]
    return [*(pattern for pattern in patterns if pattern not in exclusions), "--", *stage.base.flags, *exclusions]


def _changes_the_environment(stage: Stage) -> bool:
    """To the commands that compare with a base, a change is files."""
    return bool(stage.case and any(edit.environment for edit in stage.case.edits))


def record_history(stage: Stage, random: Random) -> Call:
    """The run at the base."""
    return stage.testset("run", *random.choice([[], [], ["--effort", "converge"], ["--effort", "max"]]), *_scope(stage))


def warm_up(stage: Stage) -> Call:
    """Leaves all that is remembered between commands as it is for the base."""
    return stage.testset("run", "--no-record", *_scope(stage))


def record_baseline(stage: Stage) -> Call:
    return stage.testset("baseline", "--no-record", *_scope(stage))


def _check(stage: Stage, random: Random) -> Iterator[Call]:
    yield stage.testset("check", "--require-baseline", *random.choice(_EFFORTS[:2]), *_scope(stage))


def _run(stage: Stage, random: Random) -> Iterator[Call]:
    yield stage.testset("run", *random.choice(_EFFORTS), *_scope(stage))


def _regression(stage: Stage, random: Random) -> Iterator[Call]:
    if _changes_the_environment(stage):
        return
    change = (
        ["--changed-files", stage.changed_files()] if random.random() < 0.25 else ["--diff-base", stage.base_commit]
    )
    yield stage.testset("run", "--regression", *change, *random.choice([[], *_EFFORTS[:2]]), *_scope(stage))


def _ingest(stage: Stage, random: Random) -> Iterator[Call]:
    form = random.choice(["binary", "json"])
    stream = stage.workspace.outside / f"events.{form}"
    stream.unlink(missing_ok=True)
    job = stage.bazel_test(f"--build_event_{form}_file={stream}")
    if random.random() < 0.4:
        yield stage.testset("ingest", str(stream))
        return
    # A red job stays red, even if the files have been mended since.
    with stage.without_change() if job.finished.code and random.random() < 0.3 else nullcontext():
        call = stage.testset("ingest", str(stream), "--effort", "converge", "--", *stage.base.flags)
    yield call


def _gate(stage: Stage, random: Random) -> Iterator[Call]:
    if _changes_the_environment(stage):
        return
    options = random.choice([[], [], ["--record"], ["--affected"], ["--shard", "1/1"], ["--from"]])
    if options == ["--from"]:
        stream = stage.workspace.outside / "events"
        stream.unlink(missing_ok=True)
        stage.bazel_test("--keep_going", f"--build_event_binary_file={stream}")
        yield stage.testset("gate", "--base", stage.base_commit, "--from", str(stream), "--", *stage.base.flags)
    else:
        yield stage.testset("gate", "--base", stage.base_commit, *options, *_scope(stage))


COMMANDS: Mapping[str, Command] = {
    "run": _run,
    "regression": _regression,
    "ingest": _ingest,
    "check": _check,
    "gate": _gate,
}
