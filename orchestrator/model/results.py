"""What is asked of a runner, and what every source of results gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Protocol

from orchestrator.model.cases import CaseReport
from orchestrator.model.labels import Label

ERROR_LINES_KEPT = 20
"""The most of Bazel's own error lines that one build error quotes."""
ATTEMPTS_LIMIT = 10
"""The most attempts that Bazel makes in one round."""


class Outcome(Enum):
    PASSED = "passed"
    FAILED = "failed"
    LOST = "lost"
    """Neither a pass nor a failure."""


@dataclass(frozen=True, slots=True)
class ShardOutput:
    """The files that one shard left, where they are on this machine. The next round overwrites them."""

    passed: bool
    log: Path | None = None
    xml: Path | None = None
    undeclared: tuple[Path, ...] = ()
    exit_code: int | None = None
    """Where the target has several shards."""


@dataclass(frozen=True, slots=True)
class Failure:
    """What is kept of a failure once its files are gone."""

    signature: str | None = None
    error: str = ""
    cases: tuple[str, ...] = ()
    log_tail: str = ""
    log_path: Path | None = None
    errors: tuple[str, ...] = ()
    """A line for each of the first `cases`."""
    incomplete: str = ""
    """Why its failing cases may not be all that is wrong."""
    crash: str = ""
    """The signal or the timeout that ended it, and the case that was running."""
    excerpt: str = ""
    """The output of just what failed."""
    rerun_flags: tuple[str, ...] = ()
    """Those that run only the failing cases."""
    never_flaky: str = ""
    """The line of its output that the setting of that name matches."""
    is_unscreened: bool = False
    """That setting could not be applied, for want of a log."""

    @property
    def is_complete(self) -> bool:
        """Whether the target ran to its end, and its failing cases explain its failure."""
        return bool(self.cases) and not self.incomplete

    @property
    def evidence(self) -> str:
        """The failure's own output, or else the end of the log, with the error where that does not show it."""
        if self.excerpt or self.error.partition("\n")[0] in self.log_tail:
            return self.excerpt or self.log_tail
        return "\n...\n".join(filter(None, [self.error, self.log_tail]))


# Never changed, but not frozen: that would make building one slower than parsing its event.
@dataclass(slots=True)
class Execution:
    """One attempt at a whole target, all shards together."""

    outcome: Outcome
    cached: bool = False
    timed_out: bool = False
    exit_code: int | None = None
    started: int | None = None
    """Seconds since the epoch."""
    duration_ms: int | None = None
    cause: str = ""
    """Why a lost execution was lost."""
    outputs: tuple[ShardOutput, ...] = ()
    failure: Failure | None = None
    cases: CaseReport | None = None
    """Read for every failure, and for a pass where the command asks."""
    overruled: bool = False
    """`bazel test` runs the target with several seeds, and one never passed. What passed here clears nothing."""
    passed_shards: int = 0
    """Beside one that failed."""
    lost_shards: int = 0
    """Those of which nothing can be read."""


class Repeat(Enum):
    """What a round's counts mean."""

    NONE = "none"
    """Each test runs as plain `bazel test` runs it."""
    UNTIL_PASS = "until pass"
    """Attempts: the same run, seed included, one after another until it passes."""
    WIDE = "wide"
    """Runs side by side, each with a seed of its own."""


@dataclass(frozen=True)
class Conditions:
    """How a round departs from the user's own `bazel test`. Runs under other conditions have other inputs."""

    test_filter: str = ""
    seed: int | None = None
    environment: tuple[tuple[str, str], ...] = ()
    flags: tuple[str, ...] = ()
    seeded: tuple[str, ...] = ()
    """More variables that get each run's seed, in a wide round."""


PLAIN = Conditions()


@dataclass(frozen=True)
class Round:
    """One call to a runner."""

    counts: Mapping[Label, int]
    repeat: Repeat = Repeat.WIDE
    seeds_used: int = 0
    """A wide round's seeds begin after this one."""
    conditions: Conditions = PLAIN
    fresh: bool = True
    """False lets a cache answer."""
    build_everything: bool = False
    """Also build whatever else the user's patterns name."""
    deadline: float | None = None
    """The `time.monotonic()` at which to stop."""
    failure_limit: int | None = None
    """Stop once this many tests have failed."""


@dataclass(frozen=True)
class RoundResult:
    identity: str
    """The same whenever these very results are read again, and different for any others."""
    executions: Mapping[Label, Sequence[Execution]] = field(default_factory=dict)
    """In run-number order."""
    unbuilt: Mapping[Label, str] = field(default_factory=dict)
    """Tests that did not build, and why."""
    build_errors: Sequence[str] = ()
    """Build failures that belong to no test."""
    skipped: Mapping[Label, str] = field(default_factory=dict)
    infra_error: str | None = None
    """Why the round as a whole gives no verdict."""
    stopped_early: bool = False
    """We ended the round, so what is missing from it was not lost."""
    started: int | None = None
    """Stands in for the executions that do not say when they began."""
    filtered: bool = False
    """The user's own flags told the tests to run only some of their cases."""
    fails_fast: bool = False
    """The user's own flags told the tests to stop at a failing case."""


OnResult = Callable[[Label, Outcome], None]
"""Told of each result while a round is still going."""


class Runner(Protocol):
    def run(self, plan: Round, on_result: OnResult) -> RoundResult:
        """Run one round. On an interrupt, stop and return what has finished."""
