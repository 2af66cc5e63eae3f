"""Holds each of our exit codes against plain Bazel's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from random import Random

from devtools.differential.cases import Base, Case, case_of
from devtools.differential.commands import COMMANDS, record_baseline, record_history, warm_up
from devtools.differential.stage import Call, Stage
from devtools.workspace import Finished

_BLOCKED = 1
_BUILD_FAILED, _TESTS_FAILED = 1, 3
_NO_TESTS = 4
_COMMANDS_PER_CASE = 2
_LINES_SHOWN = 8


class Kind(StrEnum):
    FALSE_GREEN = "false green"
    FALSE_RED = "false red"
    """We block or refuse, and Bazel is green."""
    NO_BLAME = "no blame"
    """The change turns Bazel red, and the gate neither passes nor blocks."""
    CRASH = "crash"
    RED_BASE = "red base"
    """A fault of the generator. No change to such a base is tried."""


@dataclass(frozen=True)
class Finding:
    kind: Kind
    call: Call


@dataclass(frozen=True)
class Outcome:
    seed: int
    base: Base
    case: Case | None
    """None for the run at the base."""
    oracle: Call
    calls: Sequence[Call]

    @property
    def findings(self) -> list[Finding]:
        if self.case is None and self.oracle.finished.code:
            return [Finding(Kind.RED_BASE, self.oracle)]
        kinds = [disagreement(call.finished, self.oracle.finished.code, self.case) for call in self.calls]
        return [Finding(kind, call) for kind, call in zip(kinds, self.calls, strict=True) if kind]

    @property
    def title(self) -> str:
        return f"seed {self.seed}, Bazel {self.base.bazel_version}, {self.case or 'at the base'}"

    def describe(self, finding: Finding) -> str:
        calls = dict.fromkeys([self.oracle, finding.call])
        lines = [f"  exit {call.finished.code}: {call.command}" for call in calls]
        last_words = finding.call.finished.stderr.splitlines()[-_LINES_SHOWN:]
        return "\n".join([f"{finding.kind}: {self.title}", *lines, *(f"    {line}" for line in last_words)])


def compare(stage: Stage, seeds: Sequence[int], commands: Sequence[str] = ()) -> Iterator[Outcome]:
    """The outcome at the base, then that of each seed. The seeds are the base's own.

    With no `commands` named, each case draws some.
    """
    base = stage.base
    first = [record_history(stage, Random(f"history {base.number}")), record_baseline(stage)]
    at_base = Outcome(seeds[0], base, None, _ask_oracle(stage), first)
    yield at_base
    if at_base.oracle.finished.code:
        return
    stage.keep_history()
    for seed in seeds:
        case = case_of(seed, base)
        stage.begin(case, partial(warm_up, stage))
        names = commands or Random(f"commands {seed}").sample(list(COMMANDS), _COMMANDS_PER_CASE)
        calls = [call for name in names for call in COMMANDS[name](stage, Random(f"{name} {seed}"))]
        yield Outcome(seed, base, case, _ask_oracle(stage), calls)


def _ask_oracle(stage: Stage) -> Call:
    # It shares our server. Coming last, it leaves our commands no results, and with this flag it takes none of theirs.
    return stage.bazel_test("--nocache_test_results")


def disagreement(ours: Finished, bazel_code: int, case: Case | None) -> Kind | None:
    if "Traceback (most recent call last):\n  File" in ours.stderr:
        return Kind.CRASH
    if ours.code == 0 and bazel_code != 0 and not (_has_nothing_to_test(ours, bazel_code) or _is_new(ours, bazel_code)):
        return Kind.FALSE_GREEN
    if ours.code != 0 and bazel_code == 0 and not _blocks_on_more_than_bazel(ours, case):
        return Kind.FALSE_RED
    if ours.code not in (0, _BLOCKED) and bazel_code in (_BUILD_FAILED, _TESTS_FAILED) and _is_of_the_gate(ours):
        return Kind.NO_BLAME
    return None


def _is_of_the_gate(ours: Finished) -> bool:
    return ours.stdout.startswith("{") and "build_blame" in ours.json


def _has_nothing_to_test(ours: Finished, bazel_code: int) -> bool:
    """docs/selection.md: a change that affects no test passes."""
    return bazel_code == _NO_TESTS and ours.json.get("affected") == []


def _is_new(ours: Finished, bazel_code: int) -> bool:
    """docs/baselines.md: under `check`, a failing test that the baseline lacks does not block."""
    return bazel_code == _TESTS_FAILED and bool(ours.json.get("new_failures")) and not ours.json["regressions"]


def _blocks_on_more_than_bazel(ours: Finished, case: Case | None) -> bool:
    """A test that begins to flake blocks, though one `bazel test` of it may be green. At the gate, so does a dodge."""
    if ours.code != _BLOCKED or case is None or ours.json.get("build_errors", True):
        return False
    unsteady = {edit.unsteady_test for edit in case.edits}
    blocking = {label: test for label, test in ours.json["tests"].items() if test["blocking"]}
    is_a_dodge = _is_of_the_gate(ours) and bool(ours.json["blockers"])
    return (bool(blocking) or is_a_dodge) and all(
        label in unsteady and test["result"] == "flake" and (test["previous_state"] == "stable" or test.get("blame"))
        for label, test in blocking.items()
    )
