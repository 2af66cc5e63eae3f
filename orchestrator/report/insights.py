"""What each test's history says, beyond its result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import takewhile

from orchestrator.history.migrations import migrated
from orchestrator.model.labels import Label
from orchestrator.model.records import State, TestRecord
from orchestrator.model.verdicts import Result, TestVerdict
from orchestrator.report.cases import CaseSummary, cases_of_history
from orchestrator.report.flakiness import Flakiness, flakes_in
from orchestrator.report.model import Report
from orchestrator.report.onset import Onset, failure_onset, flake_onset
from orchestrator.report.triage import Triage, triage_of
from orchestrator.stats.confirmation import evidence_of
from orchestrator.stats.evidence import Evidence, failure_streak


@dataclass(frozen=True)
class FlakeCost:
    red_builds: int
    """The commands in which it flaked."""
    milliseconds: int
    """Spent on its flaky failures, and on the rerun that followed each."""


@dataclass(frozen=True)
class TestInsight:
    label: Label
    verdict: TestVerdict
    record: TestRecord
    """With its history decoded."""
    triage: Triage
    today: date

    @cached_property
    def evidence(self) -> Sequence[Evidence]:
        return evidence_of(self.record)

    @cached_property
    def passes(self) -> int:
        return self.evidence.count(Evidence.PASS)

    @cached_property
    def flakes(self) -> Sequence[int]:
        return flakes_in(self.record, self.evidence)

    @property
    def flakiness(self) -> Flakiness:
        return Flakiness(len(self.flakes), len(self.flakes) + self.passes)

    @cached_property
    def cases(self) -> Sequence[CaseSummary]:
        return cases_of_history(self.record, self.today)

    @cached_property
    def cost(self) -> FlakeCost:
        history = self.record.history
        reruns = [
            index + 1
            for index in self.flakes
            if index + 1 < len(history) and history[index].id and history[index + 1].command == history[index].command
        ]
        return FlakeCost(
            red_builds=len({history[index].command or index for index in self.flakes}),
            milliseconds=sum(max(history[index].duration_ms or 0, 0) for index in {*self.flakes, *reruns}),
        )

    @cached_property
    def onsets(self) -> Sequence[Onset]:
        history, streak = self.record.history, failure_streak(self.record.history)
        ends_in_flakes = len(history) - 1 in self.flakes
        flakes = self.flakes if self.record.state is State.FLAKY or len(self.flakes) > 1 else []
        # A pass from a cache is not recorded, so the history may still end in failures.
        has_passed = self.verdict.passes or self.verdict.result is Result.PASSED
        failing = not has_passed and not (ends_in_flakes and flakes)
        found = (failure_onset(history, streak) if failing else None, flake_onset(history, flakes))
        return [onset for onset in found if onset]

    @property
    def burn_in_overshoot(self) -> int:
        """The runs that the deciding command made after the decision, because a round cannot stop half way."""
        history, end = self.record.history, self.record.since.run
        if not 0 < end <= len(history) or not (command := history[end - 1].command):
            return 0
        return sum(1 for _ in takewhile(lambda run: run.command == command, history[end:]))


def insights_of(report: Report) -> Iterator[TestInsight]:
    """One at a time, so that only one history is decoded at once."""
    return (insight_of(report, label, verdict) for label, verdict in report.judgement.tests.items())


def insight_of(report: Report, label: Label, verdict: TestVerdict) -> TestInsight:
    record = replace(migrated(verdict.record), history=tuple(verdict.record.history))
    triage = triage_of(label, record, report.settings, report.created, report.owners, report.variant)
    return TestInsight(label, verdict, record, triage, report.created.date())
