"""What is known of one failing test: its runs on the change and at the base, and what the history says of it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

from orchestrator.blame.edits import Touch
from orchestrator.engine.failing_cases import FailingCases
from orchestrator.engine.probe import Probed
from orchestrator.engine.trial import Trial
from orchestrator.model.flakes import RunCount
from orchestrator.model.records import Run, State, TestRecord
from orchestrator.model.results import Execution, Failure, Outcome
from orchestrator.model.verdicts import Attribution, Blame, Result
from orchestrator.stats.by_case import KNOWN_FLAKY_FLAKES, KNOWN_FLAKY_WINDOW, known_flaky_cases
from orchestrator.stats.confirmation import evidence_of
from orchestrator.stats.evidence import Evidence, weigh
from orchestrator.stats.fisher import chance_of_so_many


@dataclass(frozen=True)
class Seen:
    """One run. A failure of muted cases alone counts as a pass."""

    failure: Failure | None
    is_plain: bool
    """With the seed that plain `bazel test` gives."""


@dataclass
class TestEvidence:
    trial: Trial
    touch: Touch | None
    today: date
    fingerprint_at_base: Callable[[], str | None]
    here: list[Seen] = field(default_factory=list)
    at_base: list[Execution] = field(default_factory=list)
    base_has_plain_pass: bool = False
    base_trouble: str = ""
    """Why the base gives no runs."""
    _taken: int = 0

    def catch_up(self, is_plain: bool) -> int:
        """Take in the trial's new runs, and say how many there are."""
        trial = self.trial
        executions = {id(run): execution for run, execution in trial.failures}
        new = [*trial.cached, *trial.runs][self._taken :]
        for run in new:
            execution = executions.get(id(run))
            overruled = execution.overruled if execution else run in trial.overruled
            self.here.append(Seen(self._unmuted(execution) if execution else None, is_plain and not overruled))
        self._taken += len(new)
        return len(new)

    def take_from_base(self, probed: Probed, is_plain: bool) -> None:
        self.at_base += probed.runs
        self.base_has_plain_pass |= is_plain and any(not (run.overruled or self._unmuted(run)) for run in probed.runs)
        self.base_trouble = (probed.obstacle or probed.loss).partition("\n")[0]

    @property
    def failures(self) -> list[Failure]:
        return [seen.failure for seen in self.here if seen.failure]

    @property
    def base_failures(self) -> list[Failure]:
        return [failure for run in self.at_base if (failure := self._unmuted(run))]

    @property
    def has_pass(self) -> bool:
        return len(self.failures) < len(self.here)

    @property
    def has_plain_pass(self) -> bool:
        return any(seen.is_plain and not seen.failure for seen in self.here)

    @property
    def base_has_pass(self) -> bool:
        return len(self.base_failures) < len(self.at_base)

    @property
    def kept_its_inputs(self) -> bool:
        """A pass on other inputs says nothing of the failure."""
        return len({run.inputs for run in (*self.trial.cached, *self.trial.runs)}) == 1

    @property
    def p_value(self) -> float:
        """The failure that raised the question is left out."""
        return chance_of_so_many(len(self.failures) - 1, len(self.here) - 1, len(self.base_failures), len(self.at_base))

    @property
    def is_known_flaky(self) -> bool:
        """In the cases that fail now."""
        if not (history := self.trial.earlier_runs):
            return self.touch is None
        if all(failure.is_complete for failure in self.failures):
            failing = {name for failure in self.failures for name in failure.cases}
            return all(name in self._flaky_cases or self._is_muted(name) for name in failing)
        recent = history[-KNOWN_FLAKY_WINDOW:]
        kinds = zip(recent, weigh(recent, self.trial.confirming_streak), strict=True)
        flakes = sum(kind is Evidence.FAILURE and not run.complete for run, kind in kinds)
        is_flaky_whole = self.trial.record.state is State.FLAKY and not any(run.complete for run in history)
        return is_flaky_whole or flakes >= KNOWN_FLAKY_FLAKES

    @property
    def flakes_case_by_case(self) -> bool:
        """It never passes whole, but each failing case passes at times, as it is known to or does at the base."""
        cases = self.trial.failing_cases
        if cases.doubt or not all(map(self._is_muted, cases.steady)):
            return False
        at_base = FailingCases.of([(_as_run(run), run) for run in self.at_base if run.failure], ())
        return (bool(self.trial.earlier_runs) and self.is_known_flaky) or (
            not self.base_has_pass and at_base.are_scattered
        )

    @property
    def fails_as_the_base_does(self) -> bool:
        theirs = self.base_failures
        return all(_is_like(failure, [(each.signature, each.cases) for each in theirs]) for failure in self.failures)

    @property
    def other_cases_only_flake(self) -> bool:
        """Whether some plain run failed just as the base does, and the rest only in further cases."""
        theirs = [(each.signature, each.cases) for each in self.base_failures]
        has_like_run = any(seen.is_plain and seen.failure and _is_like(seen.failure, theirs) for seen in self.here)
        return has_like_run and all(map(_may_be_excused, self.failures))

    @property
    def has_same_inputs(self) -> bool:
        return self.trial.failing_inputs == self.fingerprint_at_base()

    @property
    def last_passed_at_base(self) -> bool:
        return passed_last_time(self.trial.record, self.fingerprint_at_base())

    @property
    def fails_as_confirmed(self) -> bool:
        """Whether the history has confirmed these very failures for the base. The base is asked only if it may have."""

        def fits(confirmed: Sequence[Run]) -> bool:
            return all(
                _is_like(failure, [(run.signature, run.cases) for run in confirmed]) for failure in self.failures
            )

        return not self.has_pass and any(fits([run]) for run in self._confirmed) and fits(self.confirmed_at_base)

    @property
    def confirmed_at_base(self) -> list[Run]:
        return [run for run in self._confirmed if run.inputs == self.fingerprint_at_base()]

    @property
    def fails_only_confirmed_cases(self) -> bool:
        broken = _common(run.cases for run in self.confirmed_at_base)
        others = (name for failure in self.failures for name in failure.cases if name not in broken)
        return all(failure.is_complete for failure in self.failures) and all(map(self._is_muted, others))

    def attribution(
        self, result: Result, blame: Blame | None, remark: str = "", base_fails: bool = False
    ) -> Attribution:
        here, at_base = (
            RunCount(len(self.failures), len(self.here)),
            RunCount(len(self.base_failures), len(self.at_base)),
        )
        return Attribution(result, blame, remark, here, at_base, base_fails)

    @cached_property
    def _flaky_cases(self) -> set[str]:
        return known_flaky_cases(self.trial.earlier_runs)

    @cached_property
    def _confirmed(self) -> list[Run]:
        """Those that no pass on the same inputs has followed."""
        record, ours = self.trial.record, {run.id for run in self.trial.runs}
        found, passed_since = [], set()
        for run, kind in reversed([*zip(record.history, evidence_of(record), strict=True)]):
            if run.passed:
                passed_since.add(run.inputs)
            elif kind is Evidence.BREAKAGE and run.has_fingerprint and run.inputs not in passed_since:
                found += [run] if run.id not in ours else []
        return found

    def _is_muted(self, case: str) -> bool:
        return self.trial.record.mute_of(case, self.today) is not None

    def _unmuted(self, execution: Execution) -> Failure | None:
        if execution.outcome is Outcome.PASSED:
            return None
        failure = execution.failure or Failure()
        is_muted = _may_be_excused(failure) and all(map(self._is_muted, failure.cases))
        return None if is_muted else failure


def passed_last_time(record: TestRecord, fingerprint: str | None) -> bool:
    """Whether the newest recorded result on these inputs is a pass. The runs of one command are one result."""
    runs = [run for run in record.history if fingerprint and run.inputs == fingerprint]
    return any(run.passed and (run is runs[-1] or (run.id and run.command == runs[-1].command)) for run in runs)


def _may_be_excused(failure: Failure) -> bool:
    return failure.is_complete and not failure.never_flaky and not failure.is_unscreened


def _is_like(failure: Failure, others: Sequence[tuple[str | None, Sequence[str]]]) -> bool:
    if failure.signature and any(signature == failure.signature for signature, _ in others):
        return True
    return failure.is_complete and _common(cases for _, cases in others).issuperset(failure.cases)


def _common(lists: Iterable[Sequence[str]]) -> set[str]:
    sets = [set(each) for each in lists]
    return set.intersection(*sets) if sets else set()


def _as_run(execution: Execution) -> Run:
    failure = execution.failure or Failure()
    return Run(False, None, cases=failure.cases, complete=failure.is_complete)
