"""How many failures in a row show that a test is broken, not flaking."""

import math
from dataclasses import dataclass

from orchestrator.model.records import State, TestRecord
from orchestrator.stats.evidence import Evidence, failure_streak, weigh

# The chance we accept that a flake fails every rerun.
_MISTAKE_RISK = 0.01
_UNPROVEN_FAILURE_RATE = 0.5
# Real failures come in bursts, so a stable test's tiny failure rate would promise too much.
_STABLE_FLOOR = 3


@dataclass(frozen=True)
class Confirmation:
    is_confirmed: bool
    runs_needed: int
    """The further failures in a row that would confirm."""
    reason: str


def confirm(failures_in_a_row: int, streak: int, waiver: str = "") -> Confirmation:
    """Whether failures show a breakage. A `waiver` says why they do so without the whole `streak`."""
    if waiver or failures_in_a_row >= streak:
        return Confirmation(True, 0, waiver or "confirmed")
    return Confirmation(False, streak - failures_in_a_row, f"not confirmed: that takes {streak} failures in a row")


def streak_for(failure_rate: float) -> int:
    """The first failure, and then the reruns that a flake would not survive."""
    return 1 + math.ceil(math.log(_MISTAKE_RISK) / math.log(failure_rate))


UNPROVEN_STREAK = streak_for(_UNPROVEN_FAILURE_RATE)


def confirming_streak(record: TestRecord) -> int:
    if record.state is State.STABLE:
        return _STABLE_FLOOR
    if record.state is State.FLAKY:
        return streak_for(max(flake_rate(record), _UNPROVEN_FAILURE_RATE))
    return UNPROVEN_STREAK


def flake_rate(record: TestRecord) -> float:
    """The share of runs that flaked. The newest streak is left out, or it would raise its own bar."""
    evidence = weigh(record.history[: len(record.history) - failure_streak(record.history)], None)
    failures = evidence.count(Evidence.FAILURE)
    return failures / (failures + evidence.count(Evidence.PASS)) if failures else 0.0


def evidence_of(record: TestRecord) -> list[Evidence]:
    """What each run in the test's history counts as."""
    return weigh(record.history, confirming_streak(record))
