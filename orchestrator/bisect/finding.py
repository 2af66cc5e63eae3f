"""What a search is given, what it sees on its way, and what it ends with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

DEFAULT_CONFIDENCE = 0.99
DEFAULT_RUNS = 500


class Untestable(Exception):
    """The test gives no result at this commit. The message says why."""


class Absent(Untestable):
    """The test does not exist at this commit."""


class Halted(Exception):
    """No more runs can be had, at any commit. The message says why."""


class Tester(Protocol):
    """Reaches the test at any commit. Either method may raise any of the exceptions above."""

    def fingerprint(self, commit: str) -> str | None:
        """Equal only for commits at which the test has the same inputs. None where that is in doubt."""

    def run(self, commit: str, count: int) -> Sequence[bool]:
        """Whether each fresh run passed. There is at least one."""


@dataclass(frozen=True)
class RecordedRun:
    passed: bool
    commit: int | None
    """Its number in the graph, if it has one."""
    fingerprint: str | None = None
    is_earlier: bool = False
    """It was made before the good end, and so tells only how flaky the test was."""


@dataclass(frozen=True)
class SearchLimits:
    confidence: float
    runs: int
    passes_at_bad_end: int
    """So many passes in a row show that there is nothing to find."""


class Ending(StrEnum):
    FOUND = "found"
    DOES_NOT_FAIL = "does_not_fail"
    NO_CHANGE = "no_change"
    SAME_INPUTS = "same_inputs"
    UNTESTABLE = "untestable"
    OUT_OF_RUNS = "out_of_runs"
    HALTED = "halted"
    INTERRUPTED = "interrupted"


@dataclass(frozen=True)
class Step:
    commit: str
    passes: int
    failures: int
    suspects_left: int
    confidence: float
    runs_left: int
    """A guess."""


@dataclass(frozen=True)
class Finding:
    ending: Ending
    remaining: Mapping[str, float]
    """The fewest commits that hold the culprit at the confidence asked for, oldest first, with their chances."""
    steps: Sequence[Step]
    skipped: Mapping[str, str]
    """The commits that gave no result, and why."""
    recorded_runs: int
    failure_rates: tuple[float, float]
    """As estimated for the good end and the bad end."""
    added_the_test: bool = False
    detail: str = ""

    @property
    def culprit(self) -> str | None:
        return next(iter(self.remaining)) if self.ending is Ending.FOUND else None

    @property
    def confidence(self) -> float:
        """The chance of the likeliest commit."""
        return max(self.remaining.values(), default=0.0)

    @property
    def runs(self) -> int:
        return sum(step.passes + step.failures for step in self.steps)
