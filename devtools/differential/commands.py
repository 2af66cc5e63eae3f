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


def record_history(stage: Stage, random: Random) -> Call:
    """The run at the base."""
    return stage.testset("run", *random.choice([[], [], ["--effort", "converge"], ["--effort", "max"]]), *_scope(stage))


def record_baseline(stage: Stage) -> Call:
    return stage.testset("baseline", "--no-record", *_scope(stage))


def _check(stage: Stage, random: Random) -> Iterator[Call]:
    yield stage.testset("check", "--require-baseline", *random.choice(_EFFORTS[:2]), *_scope(stage))


def _run(stage: Stage, random: Random) -> Iterator[Call]:
    yield stage.testset("run", *random.choice(_EFFORTS), *_scope(stage))


def _regression(stage: Stage, random: Random) -> Iterator[Call]:
    if stage.case and any(edit.environment for edit in stage.case.edits):
        return  # to --regression, a change is files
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


COMMANDS: Mapping[str, Command] = {"run": _run, "regression": _regression, "ingest": _ingest, "check": _check}
