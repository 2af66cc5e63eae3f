"""What the histories say about the suite as a whole."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass
from functools import partial

from orchestrator.model.labels import Label
from orchestrator.model.records import State
from orchestrator.model.settings import Hypotheses
from orchestrator.model.text import counted
from orchestrator.report.insights import FlakeCost, TestInsight, insights_of
from orchestrator.report.model import Report
from orchestrator.report.triage import Triage

# Hypotheses so close that a test of fixed size needs more than these are left without the comparison.
_MOST_FIXED_RUNS = 10**9
_MOST_FIXED_FAILURES = 2000


@dataclass(frozen=True)
class Flaker:
    label: Label
    state: State
    flake_rate: float
    cost: FlakeCost


@dataclass(frozen=True)
class FlakyCase:
    test: Label
    case: str
    flake_rate: float
    red_builds: int
    owners: tuple[str, ...]
    muted: bool
    error: str


@dataclass(frozen=True)
class Saving:
    source: str
    runs: int | None
    """None where nothing was there to count."""
    how: str


class Suite:
    """Takes in the tests one at a time, and keeps none of their histories."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._flakers: list[Flaker] = []
        self._flaky_cases: list[FlakyCase] = []
        self._burn_ins = self._burn_in_runs = 0
        self.states = Counter(dict.fromkeys(State, 0))
        self.green_by_luck = 1.0
        """The chance that no test flakes in one run of each, taking them to flake independently."""
        self.triage: dict[Label, Triage] = {}
        """The flaky tests that are overdue, or may be fixed."""

    @classmethod
    def of(cls, report: Report) -> "Suite":
        suite = cls(report)
        for test in insights_of(report):
            suite.add(test)
        return suite

    def add(self, test: TestInsight) -> None:
        state = test.record.state
        self.states[state] += 1
        still_runs = test.label not in self._report.gone and not self._report.catalog.why_disabled(test.label)
        if rate := test.flakiness.rate:
            self._flakers.append(Flaker(test.label, state, rate, test.cost))
            self.green_by_luck *= 1 - rate if still_runs else 1
        for case in (case for case in test.cases if case.history.flakes):
            builds = len({run.command or id(run) for run in case.history.flakes})
            facts = case.history.flake_rate, builds, test.triage.owners, case.muted, case.usual_error
            self._flaky_cases.append(FlakyCase(test.label, case.name, *facts))
        needs_upkeep = test.triage.overdue or test.triage.quarantine_ended or test.triage.deflake_reason
        if needs_upkeep and test.label not in self._report.gone:
            self.triage[test.label] = test.triage
        burn_in_runs = test.record.since.burn_in_runs
        if (self._report.from_history or state is not test.verdict.previous_state) and burn_in_runs:
            self._burn_ins += 1
            self._burn_in_runs += burn_in_runs + test.burn_in_overshoot

    @property
    def flakiest(self) -> list[Flaker]:
        """Ranked by their share of the red builds plus their share of the time lost."""
        builds = sum(flaker.cost.red_builds for flaker in self._flakers)
        time = sum(flaker.cost.milliseconds for flaker in self._flakers) or 1
        return sorted(self._flakers, key=lambda f: -(f.cost.red_builds / builds + f.cost.milliseconds / time))

    @property
    def flakiest_cases(self) -> list[FlakyCase]:
        return sorted(self._flaky_cases, key=lambda case: (-case.red_builds, -case.flake_rate))

    @property
    def savings(self) -> list[Saving]:
        return [self._saved_by_sprt(), self._saved_by_cache(), self._saved_by_selection()]

    def _saved_by_sprt(self) -> Saving:
        if not self._burn_ins:
            where = "is on record" if self._report.from_history else "ended in this command"
            return Saving("sprt", None, f"no burn-in {where}")
        took = f"{counted(self._burn_ins, 'burn-in')} took {counted(self._burn_in_runs, 'run')}"
        if (fixed := fixed_sample_size(self._report.settings.hypotheses)) is None:
            return Saving("sprt", None, took)
        how = f"{took}; a test of fixed size with the same risks takes {fixed:,} each"
        return Saving("sprt", self._burn_ins * fixed - self._burn_in_runs, how)

    def _saved_by_cache(self) -> Saving:
        if self._report.from_history:
            return Saving("cache", None, "the history keeps no cached results")
        answered = sum(test.cached and not test.runs for test in self._report.judgement.tests.values())
        return Saving("cache", answered, f"{counted(answered, 'test')} answered with no fresh run")

    def _saved_by_selection(self) -> Saving:
        if not self._report.selected:
            how = "the history keeps no selections" if self._report.from_history else "no selection was made"
            return Saving("selection", None, how)
        selected, total = self._report.selected
        return Saving("selection", total - selected, f"{selected:,} of {counted(total, 'test')} selected")


def fixed_sample_size(hypotheses: Hypotheses) -> int | None:
    """The fewest runs, chosen in advance, that tell stable from flaky within the SPRT's two risks."""
    from scipy.special import betainc  # slow to import

    def chance_of_at_most(failures: int, runs: int, pass_rate: float) -> float:
        return float(betainc(runs - failures, failures + 1, pass_rate))

    def catches_flaky(allowed: int, runs: int) -> bool:
        return chance_of_at_most(allowed, runs, hypotheses.p1) <= hypotheses.alpha

    for allowed in range(_MOST_FIXED_FAILURES):
        runs = bisect_left(range(_MOST_FIXED_RUNS), True, lo=allowed + 1, key=partial(catches_flaky, allowed))
        if runs == _MOST_FIXED_RUNS:
            break
        if 1 - chance_of_at_most(allowed, runs, hypotheses.p0) <= hypotheses.beta:
            return runs
    return None
