"""How often a test flakes. A breakage is the code's fault, so it counts neither for the test nor against it."""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.model.records import State, TestRecord
from orchestrator.stats.confirmation import UNPROVEN_STREAK
from orchestrator.stats.evidence import Evidence, failure_streak
from orchestrator.stats.interval import pass_rate_interval


@dataclass(frozen=True)
class Flakiness:
    flakes: int
    runs: int
    """The flakes and the passes."""

    @property
    def rate(self) -> float | None:
        return self.flakes / self.runs if self.runs else None

    def interval(self, significance: float) -> tuple[float, float]:
        return pass_rate_interval(self.flakes, self.runs, significance) if self.runs else (0.0, 1.0)


def flakes_in(record: TestRecord, evidence: Sequence[Evidence]) -> list[int]:
    """The indexes of the failures that flakiness explains."""
    if evidence.count(Evidence.PASS) == len(evidence):
        return []
    # Where a test runs once for each commit, no failure has a pass beside it; its state has to tell.
    kinds = (Evidence.FAILURE, Evidence.SUSPECT) if record.state is State.FLAKY else (Evidence.FAILURE,)
    streak = failure_streak(record.history)
    explained = evidence[:-streak] if streak >= UNPROVEN_STREAK else evidence
    return [index for index, run in enumerate(explained) if run in kinds]
