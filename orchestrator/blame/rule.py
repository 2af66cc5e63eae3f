"""The rule that says who is to blame for one failing test. Each step yields the runs that it needs."""

from collections.abc import Callable, Collection, Generator
from dataclasses import dataclass

from orchestrator.blame.edits import Touch
from orchestrator.blame.evidence import TestEvidence
from orchestrator.model.results import ATTEMPTS_LIMIT, Repeat
from orchestrator.model.verdicts import Attribution, Blame, Result

FIRST_RUNS = {Touch.EDITED: 5, Touch.NEW: 20}
# Where the history shows a flake, further attempts cost less than the comparison that they spare.
_RUNS_OF_A_RECORDED_FLAKE, _RUNS_WITH_NO_HISTORY, _SECOND_LOOK = 21, 8, 4
_ROUNDS, _CLEAN_ROUND = (5, 20, 40), 20
_ATTEMPTS_WHERE_BOTH_FAIL = 20
_GUILTY, _NO_WORSE = 0.001, 0.5
_FAILURES_OF_A_NEW_TEST = 4
# With nothing to compare, so many plain runs must fail in a row.
_STREAK, _STREAK_OF_A_KNOWN_FLAKE = 12, 28
_PLAIN_RUNS_AT_BASE = 3


@dataclass(frozen=True)
class RunRequest:
    runs: int
    repeat: Repeat
    at_base: bool = False


_PLAIN_RUN_AT_BASE = RunRequest(1, Repeat.NONE, at_base=True)
Runs = Generator[RunRequest, None, None]
Steps = Generator[RunRequest, None, Attribution]


@dataclass(frozen=True)
class BlameRule:
    seen: TestEvidence
    base_runs_it: Callable[[], bool | None]
    outages: Collection[str]
    """The signatures of the failures that this command has already put down to something outside."""

    def apply(self) -> Steps:
        seen = self.seen
        if seen.touch is Touch.NEW:
            return (yield from self._on_new_test())
        if (yield from self._is_known_to_fail_at_base()):
            return (yield from self._where_both_fail())
        if seen.is_known_flaky:
            most = _RUNS_OF_A_RECORDED_FLAKE if seen.trial.earlier_runs else _RUNS_WITH_NO_HISTORY
            yield from self._attempts(most - len(seen.here))
            if seen.has_pass and seen.is_known_flaky:
                return (yield from self._as_flake())
        else:
            enough = max(len(seen.here), FIRST_RUNS[seen.touch] if seen.touch else 1) + _SECOND_LOOK
            yield from self._attempts(min(_SECOND_LOOK, enough - len(seen.here)))
            yield from self._wide(enough - len(seen.here))
            if len(seen.failures) == 1:
                return (yield from self._as_flake())
        return (yield from self._compare())

    def undecided(self, why: str = "") -> Attribution:
        seen = self.seen
        return seen.attribution(
            Result.FLAKE if seen.has_plain_pass and seen.kept_its_inputs else Result.FAILED, None, why
        )

    def _is_known_to_fail_at_base(self) -> Generator[RunRequest, None, bool]:
        """Whether the history, or an outage that keeps this command from green anyway, spares the reruns."""
        seen = self.seen
        is_confirmed = seen.fails_as_confirmed
        if is_confirmed and seen.has_same_inputs:
            return True
        is_in_outage = not seen.has_pass and all(failure.signature in self.outages for failure in seen.failures)
        # What broke the base may be over since it was recorded. Only a test that seldom flakes shows that in one run.
        if not ((is_confirmed and not seen.is_known_flaky) or (is_in_outage and seen.last_passed_at_base)):
            return False
        yield _PLAIN_RUN_AT_BASE
        return bool(seen.at_base) and not seen.base_has_pass and seen.fails_as_the_base_does

    def _compare(self) -> Steps:
        seen = self.seen
        for runs in _ROUNDS:
            yield RunRequest(runs, Repeat.WIDE, at_base=True)
            if seen.base_trouble:
                return (yield from self._without_base())
            if not seen.has_pass and not seen.base_has_pass and (found := (yield from self._where_neither_passes())):
                return found
            if seen.has_pass and seen.p_value > _NO_WORSE:
                break
            failures = len(seen.failures)
            yield from self._wide(runs)
            is_clean = len(seen.failures) == failures
            if not is_clean and seen.p_value <= _GUILTY:
                return self._guilty()
            if seen.has_pass and (
                seen.p_value > _NO_WORSE or (is_clean and (runs >= _CLEAN_ROUND or not seen.has_plain_pass))
            ):
                break
        return (yield from self._as_flake()) if seen.has_pass else self.undecided("the base seldom passes either")

    def _where_neither_passes(self) -> Generator[RunRequest, None, Attribution | None]:
        """None if the base passes after all."""
        seen = self.seen
        if not (seen.fails_as_the_base_does and seen.has_same_inputs) and not seen.flakes_case_by_case:
            yield from self._attempts(_ATTEMPTS_WHERE_BOTH_FAIL)
        if seen.has_plain_pass:
            return seen.attribution(Result.FLAKE, None)
        if not seen.has_same_inputs:  # failures with other seeds do not show that plain `bazel test` is red there
            yield _PLAIN_RUN_AT_BASE
            if seen.base_trouble:
                return (yield from self._without_base())
            if seen.base_has_plain_pass:
                return None
        if seen.flakes_case_by_case:
            return seen.attribution(Result.FLAKE, None)
        return (yield from self._where_both_fail_unless_otherwise())

    def _where_both_fail_unless_otherwise(self) -> Steps:
        seen = self.seen
        if seen.fails_as_the_base_does or seen.other_cases_only_flake:
            return (yield from self._where_both_fail())
        blame = None if seen.has_same_inputs else Blame.CHANGE
        return seen.attribution(Result.FAILED, blame, "it fails at the base too, but not in this way")

    def _where_both_fail(self) -> Steps:
        seen = self.seen
        if not (is_run := self.base_runs_it()):
            return (
                self.undecided("the base cannot list its tests") if is_run is None else (yield from self._on_new_test())
            )
        if seen.last_passed_at_base:
            why = (
                "it last passed on the base's inputs, so something outside broke it, and may hide what the change does"
            )
            return seen.attribution(Result.INCONCLUSIVE, Blame.OUTSIDE, why, base_fails=True)
        if seen.has_same_inputs:
            return seen.attribution(
                Result.FAILED, Blame.BASE, "the change leaves its inputs as they were", base_fails=True
            )
        if seen.fails_only_confirmed_cases:
            return seen.attribution(
                Result.FAILED, Blame.BASE, "the same cases were confirmed broken there", base_fails=True
            )
        why = "its inputs are not shown to be the base's, so the old failure may hide a new one"
        return seen.attribution(Result.INCONCLUSIVE, None, why, base_fails=True)

    def _on_new_test(self) -> Steps:
        seen = self.seen
        for runs in _ROUNDS:
            failures = len(seen.failures)
            if failures < _FAILURES_OF_A_NEW_TEST:
                yield from self._wide(runs)
            if len(seen.failures) >= _FAILURES_OF_A_NEW_TEST:
                return self._guilty("the base does not run it")
            if len(seen.failures) == failures and runs >= _CLEAN_ROUND:
                break
        yield from self._attempts(_FAILURES_OF_A_NEW_TEST - len(seen.failures))
        return seen.attribution(Result.FLAKE, None) if seen.has_plain_pass else self._guilty("the base does not run it")

    def _without_base(self) -> Steps:
        if self.base_runs_it() is False:
            return (yield from self._on_new_test())
        yield from self._streak()
        return self.undecided(f"the base gives no result: {self.seen.base_trouble}")

    def _as_flake(self) -> Steps:
        """Wide rounds set seeds. Only a pass of the very run that plain `bazel test` makes excuses its failure."""
        seen = self.seen
        yield from self._streak()
        if seen.has_plain_pass:
            return seen.attribution(Result.FLAKE, None)
        if not seen.base_has_plain_pass:
            seen.at_base.clear()  # its other seeds say nothing of this failure
        while len(seen.at_base) < _PLAIN_RUNS_AT_BASE and not seen.base_has_plain_pass and not seen.base_trouble:
            yield _PLAIN_RUN_AT_BASE
        if seen.base_trouble:
            return (yield from self._without_base())
        if seen.base_has_plain_pass:
            return self._guilty("it passes only with other seeds than plain bazel test gives")
        return (yield from self._where_both_fail_unless_otherwise())

    def _guilty(self, remark: str = "") -> Attribution:
        seen = self.seen
        is_flake = seen.has_plain_pass or (seen.has_pass and any(run.failure and not run.is_plain for run in seen.here))
        return seen.attribution(Result.FLAKE if is_flake else Result.FAILED, Blame.CHANGE, remark)

    def _streak(self) -> Runs:
        wanted = _STREAK_OF_A_KNOWN_FLAKE if self.seen.is_known_flaky else _STREAK
        yield from self._attempts(wanted - sum(run.is_plain for run in self.seen.here))

    def _attempts(self, most: int) -> Runs:
        """Until one passes."""
        end = len(self.seen.here) + most
        while (left := end - len(self.seen.here)) > 0 and not self.seen.has_plain_pass:
            yield RunRequest(min(left, ATTEMPTS_LIMIT), Repeat.UNTIL_PASS)

    def _wide(self, runs: int) -> Runs:
        if runs > 0:
            yield RunRequest(runs, Repeat.WIDE)
