"""What is remembered about a test."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from typing import Annotated, Any

import msgspec

from orchestrator.model.flakes import Explanation, OldFlake

HISTORY_LIMIT = 500
FINGERPRINT_PREFIX = "fp:"
_NAMES_KEPT_BY_0_1_0 = 10
_Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 62)]


class State(StrEnum):
    NEW = "new"
    BURNING_IN = "burning_in"
    STABLE = "stable"
    FLAKY = "flaky"


# A store can hold millions of runs, so they are structs that the garbage collector does not track.
class Run(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """One fresh execution of a test."""

    passed: bool
    commit: str | None
    id: str | None = None
    """`COMMAND.SERIAL`, unique within a test's history."""
    time: int | None = None
    """Seconds since the epoch."""
    branch: str | None = None
    inputs: str | None = None
    """Equal for runs on the same inputs. Without it, the commit stands for the inputs."""
    duration_ms: int | None = None
    signature: str | None = None
    cases: tuple[str, ...] = ()
    """Those that failed."""
    confirmed: bool = False
    complete: bool | None = None
    """Whether its `cases` are all that went wrong. 0.1.0 did not say."""
    errors: tuple[str, ...] = ()
    """A line for each of the first `cases`."""
    log: str | None = None
    """Its name among the logs that are kept on the machine that ran it."""
    unknown_keys: dict[str, Any] | None = None
    """What another writer stored with this run."""

    def __hash__(self) -> int:
        return hash((self.id, self.passed, self.commit))  # the unknown keys have no hash

    @property
    def command(self) -> str | None:
        return self.id.partition(".")[0] if self.id else None

    @property
    def inputs_key(self) -> str | None:
        """What runs on the same inputs share. None matches nothing."""
        return self.inputs or (self.commit if self.commit and self.commit != "unknown" else None)

    @property
    def speaks_for_every_case(self) -> bool:
        """Whether the cases that it does not name have passed."""
        if self.complete is None:
            return self.passed or 0 < len(self.cases) < _NAMES_KEPT_BY_0_1_0
        return self.complete

    @property
    def has_fingerprint(self) -> bool:
        return self.inputs is not None and self.inputs.startswith(FINGERPRINT_PREFIX)


class Transition(StrEnum):
    """How a test came to be in its state."""

    BURN_IN_STARTED = "burn_in_started"
    BURN_IN_DECIDED = "burn_in_decided"
    DEMOTED = "demoted"
    DEFLAKED = "deflaked"


class Since(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where and why a test's state began."""

    run: _Count = 0
    """The index in the history of the first run made in this state."""
    time: str | None = None
    reason: str | None = None
    dropped_passes: _Count = 0
    """Burn-in evidence that the history no longer holds; strict settings need more runs than it keeps."""
    dropped_failures: _Count = 0
    transition: str | None = None
    """A `Transition`, unless a newer release wrote it. The `reason` is only for people."""
    burn_in_runs: _Count | None = None
    """How many runs the SPRT took, where it was the SPRT that decided."""


class Mute(msgspec.Struct, frozen=True):
    reason: str
    until: date
    """The last day, in UTC, on which the mute holds."""


class CaseMute(Mute, frozen=True, omit_defaults=True):
    glob: bool = False
    """Whether `*` and `?` are wildcards. The names of real cases hold them too."""


class Breaker(msgspec.Struct, frozen=True):
    """How many commands in a row ended with the test failed in one way."""

    signature: str
    commands: _Count


class Timing(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """How long a passing run takes."""

    since: int
    """When this was stored, in seconds since the epoch."""
    ms: int


@dataclass(frozen=True, slots=True)
class TestRecord:
    state: State = State.NEW
    history: Sequence[Run] = ()
    """Oldest first. One from a store is decoded whenever it is looked at; see `model.history`."""
    last_updated: str | None = None
    since: Since = field(default=Since())
    mute: Mute | None = None
    breaker: Breaker | None = None
    unknown_keys: dict[str, Any] = field(default_factory=dict)
    deflaked: str | None = None
    """When the history was last cleared, so that a merge does not bring it back."""
    muted_cases: dict[str, CaseMute] = field(default_factory=dict)
    timings: tuple[Timing, ...] = ()
    explanation: Explanation | None = None
    """The last that `explain` gave."""
    old_flake: OldFlake | None = None

    def with_history(
        self, history: Sequence[Run], last_updated: str | None, since: Since, timings: tuple[Timing, ...]
    ) -> "TestRecord":
        """A quicker `dataclasses.replace`, since this happens twice for every recorded test."""
        rest = self.mute, self.breaker, self.unknown_keys, self.deflaked, self.muted_cases, timings
        return TestRecord(self.state, history, last_updated, since, *rest, self.explanation, self.old_flake)

    def muted_on(self, day: date) -> bool:
        return self.mute is not None and day <= self.mute.until

    def mute_of(self, case: str, day: date) -> CaseMute | None:
        """The case's own mute that holds on that day."""
        holding = ((name, mute) for name, mute in self.muted_cases.items() if day <= mute.until)
        return next((mute for name, mute in holding if name == case or (mute.glob and glob_matches(name, case))), None)


def glob_matches(glob: str, case: str) -> bool:
    """Brackets stand for themselves, since they hold a case's parameters."""
    return fnmatch.fnmatchcase(case, glob.replace("[", "[[]"))
