"""Where a test stands, derived from its record."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from orchestrator.engine import lifecycle
from orchestrator.model.records import TestRecord
from orchestrator.model.settings import Settings
from orchestrator.report.cases import CaseSummary, cases_of_history
from orchestrator.report.flakiness import Flakiness, flakes_in
from orchestrator.stats.confirmation import evidence_of
from orchestrator.stats.evidence import Evidence
from orchestrator.stats.interval import pass_rate_interval

_RECENT_RUNS = 20


@dataclass(frozen=True)
class TestSummary:
    record: TestRecord
    runs: int
    passes: int
    interval: tuple[float, float]
    """Of the pass rate, at the configured significance."""
    flakiness: Flakiness
    runs_needed: int
    suspect: bool
    """It has unconfirmed failures on inputs that never passed."""
    recent: tuple[Evidence, ...]
    """What the newest runs count as, oldest first."""
    cases: Sequence[CaseSummary]
    significance: float
    rename_command: str = ""
    """Set where the checkout no longer has the test."""

    @classmethod
    def of(cls, record: TestRecord, settings: Settings, rename_command: str = "") -> "TestSummary":
        evidence = evidence_of(record)
        runs, passes = len(evidence), evidence.count(Evidence.PASS)
        flakes = len(flakes_in(record, evidence))
        return cls(
            record=record,
            runs=runs,
            passes=passes,
            interval=pass_rate_interval(passes, runs, settings.statistical_significance) if runs else (0.0, 1.0),
            flakiness=Flakiness(flakes, flakes + passes),
            runs_needed=lifecycle.runs_needed(record, settings.hypotheses),
            suspect=Evidence.SUSPECT in evidence[record.since.run :],
            recent=tuple(evidence[-_RECENT_RUNS:]),
            cases=cases_of_history(record, datetime.now(UTC).date()),
            significance=settings.statistical_significance,
            rename_command=rename_command,
        )

    @property
    def pass_rate(self) -> float | None:
        return self.passes / self.runs if self.runs else None
