"""The cases of a test that have failed or are muted, as every report shows them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator.cases.signature import without_values
from orchestrator.model.records import Mute, Run, TestRecord
from orchestrator.model.text import counted
from orchestrator.model.verdicts import TestVerdict
from orchestrator.report.flakiness import Flakiness
from orchestrator.stats.by_case import CaseHistory, case_histories
from orchestrator.stats.interval import pass_rate_interval
from orchestrator.system.logs import kept_log


@dataclass(frozen=True)
class CaseSummary:
    name: str
    history: CaseHistory
    mute: Mute | None
    """Its own, or else its test's."""

    @property
    def runs(self) -> int:
        return self.history.runs

    @property
    def failures(self) -> int:
        return len(self.history.failures)

    @property
    def muted(self) -> bool:
        return self.mute is not None

    @property
    def failure_rate(self) -> float:
        return self.failures / self.runs if self.runs else 0.0

    @property
    def flakiness(self) -> Flakiness:
        flakes = len(self.history.flakes)
        return Flakiness(flakes, self.runs - self.failures + flakes)

    @property
    def tally(self) -> str:
        return f"failed {self.failures:,} of {counted(self.runs, 'run')}"

    @property
    def first_failure(self) -> Run | None:
        return self.history.failures[0] if self.failures else None

    @property
    def last_failure(self) -> Run | None:
        return self.history.failures[-1] if self.failures else None

    @cached_property
    def errors(self) -> list[tuple[str, int]]:
        """Each way in which it failed, commonest first: its newest wording, and how often."""
        alike: defaultdict[str, list[str]] = defaultdict(list)
        for run in self.history.failures:
            if error := dict(zip(run.cases, run.errors, strict=False)).get(self.name):
                alike[without_values(error)].append(error)
        return sorted(((errors[-1], len(errors)) for errors in alike.values()), key=lambda each: -each[1])

    @property
    def usual_error(self) -> str:
        return self.errors[0][0] if self.errors else ""

    @property
    def log(self) -> Path | None:
        return next(filter(None, (kept_log(run.log) for run in reversed(self.history.failures))), None)

    def interval(self, significance: float) -> tuple[float, float]:
        """Of the failure rate."""
        return pass_rate_interval(self.failures, self.runs, significance) if self.runs else (0.0, 1.0)

    def as_json(self) -> dict[str, Any]:
        return {"runs": self.runs, "failures": self.failures, "muted": self.muted}


def cases_of_history(record: TestRecord, today: date) -> list[CaseSummary]:
    """Those that fail most come first."""
    return _summaries(record.history, record, today)


def cases_of_command(test: TestVerdict, today: date) -> list[CaseSummary]:
    if not (failure := test.failure) and not test.record.muted_cases:
        return []
    runs = test.runs
    if failure and all(run.passed for run in runs):  # the failure came from a cache
        runs = [Run(False, None, cases=failure.cases, complete=failure.is_complete, errors=failure.errors), *runs]
    return _summaries(runs, test.record, today)


def _summaries(runs: Sequence[Run], record: TestRecord, today: date) -> list[CaseSummary]:
    cases = case_histories(runs)
    for name, mute in record.muted_cases.items():
        if name not in cases and not mute.glob and today <= mute.until:
            cases[name] = CaseHistory(sum(run.speaks_for_every_case for run in runs))
    whole = record.mute if record.muted_on(today) else None
    summaries = (CaseSummary(name, case, record.mute_of(name, today) or whole) for name, case in cases.items())
    return sorted(summaries, key=lambda case: (-case.failures, case.name))
