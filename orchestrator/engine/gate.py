"""The one place that says what a test's runs amount to, and whether that blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from orchestrator.engine import lifecycle, reruns
from orchestrator.engine.failing_cases import FailingCases
from orchestrator.engine.suspects import Suspect, Suspects
from orchestrator.engine.trial import Trial
from orchestrator.model.labels import Label
from orchestrator.model.policy import Effort, Policy
from orchestrator.model.records import Mute, Run, State, TestRecord
from orchestrator.model.results import Failure
from orchestrator.model.settings import Settings
from orchestrator.model.text import counted, listed
from orchestrator.model.times import parse_moment
from orchestrator.model.verdicts import Attribution, Blame, CaseVerdict, Judgement, Result, TestVerdict
from orchestrator.stats.by_case import case_histories, known_flaky_cases
from orchestrator.stats.confirmation import confirm, evidence_of
from orchestrator.stats.evidence import Evidence, failure_streak


@dataclass(frozen=True)
class Ruling:
    result: Result
    reason: str
    blocking: bool = False


@dataclass(frozen=True)
class Gate:
    policy: Policy
    settings: Settings
    now: datetime
    suspects: Suspects | None = None
    """Where the command judges case by case."""

    def rule(self, trial: Trial) -> Ruling:
        ruling = self._rule_on_target(trial)
        if self.suspects is None:
            return ruling
        blocking = any(self._blocks(self.suspects, suspect) for suspect in self.suspects.of(trial.label))
        let_through = "; against the baseline, none of its cases blocks" if ruling.blocking and not blocking else ""
        return Ruling(ruling.result, ruling.reason + let_through, blocking)

    def rule_on_cases(self) -> list[CaseVerdict]:
        if (suspects := self.suspects) is None:
            return []
        return [
            CaseVerdict(
                case=suspect.case,
                error=suspect.error,
                is_flaky=suspect.is_flake,
                blocking=self._blocks(suspects, suspect),
                is_confirmed=suspects.confirmation(suspect).is_confirmed,
                failed_retries=suspect.failed_retries,
                passed_alone=suspect.passed_alone,
                muted=suspects.is_muted(suspect.case),
                why="never_flaky matches its output, so no retry clears it" if suspect.never_flaky else suspect.why,
            )
            for suspect in suspects.all
        ]

    def _blocks(self, suspects: Suspects, suspect: Suspect) -> bool:
        is_let_through = suspects.accepted or suspects.is_muted(suspect.case)
        return not is_let_through and (self.settings.flakes_block or not suspect.is_flake)

    def rule_on_attribution(self, found: Attribution, of_a_build: bool = True) -> Ruling:
        if self.policy.on_trunk and found.base_fails and found.blame is not Blame.OUTSIDE:
            reason = _sentence(found.remark, "on the main branch that blocks, whoever broke it")
            return Ruling(Result.BUILD_FAILED if of_a_build else Result.FAILED, reason, blocking=True)
        is_broken = found.result in (Result.FAILED, Result.BUILD_FAILED) and found.blame is not Blame.BASE
        return Ruling(found.result, found.remark, blocking=is_broken or found.blame is Blame.CHANGE)

    def _rule_on_comparison(self, trial: Trial, found: Attribution) -> Ruling:
        ruling, cases = self.rule_on_attribution(found, not trial.has_result), trial.failing_cases
        if not trial.has_result:
            return replace(ruling, reason=f"{ruling.reason}\n{trial.build_failure}")
        ruling = replace(ruling, reason=_sentence(found.evidence, cases.description, ruling.reason))
        if ruling.blocking or ruling.result is not Result.FLAKE:
            return ruling
        if objection := self._objection_to_flake(trial):
            return Ruling(Result.FLAKE, f"{ruling.reason}; {objection}", blocking=True)
        if why := _why_never_excused(trial):
            return Ruling(Result.INCONCLUSIVE, f"{ruling.reason}; {why}")
        return replace(ruling, result=Result.QUARANTINED) if not trial.passes and self._mutes(trial, cases) else ruling

    def _rule_on_target(self, trial: Trial) -> Ruling:
        if trial.attribution:
            return self._rule_on_comparison(trial, trial.attribution)
        if trial.is_failing:
            return self._rule_on_failure(trial)
        if trial.build_failure:
            return Ruling(Result.BUILD_FAILED, trial.build_failure, blocking=True)
        if trial.blocked_by:
            return Ruling(Result.DEPENDENCIES_FAILED, f"not run, because {trial.blocked_by} blocks")
        if trial.skip_reason:
            return Ruling(Result.SKIPPED, trial.skip_reason)
        if trial.saw_failure and (objection := self._objection_to_flake(trial)):
            reason = _sentence(_tally(trial), trial.failing_cases.description, objection)
            return Ruling(Result.FLAKE, reason, blocking=True)
        if trial.loss or not trial.has_result:
            held_back = f"; not rerun, as {trial.held_back}" if trial.held_back else ""
            return Ruling(Result.INCONCLUSIVE, (trial.loss or "the command ended before it ran") + held_back)
        if trial.saw_failure:
            reason = _sentence(f"{_tally(trial)}, on the same inputs", trial.failing_cases.description)
            if (why := _why_never_excused(trial)) and not trial.record.muted_on(self.now.date()):
                return Ruling(Result.INCONCLUSIVE, f"{reason}; {why}")
            return Ruling(Result.FLAKE, reason)
        return Ruling(Result.PASSED, _tally(trial))

    def verdict(self, trial: Trial, record: TestRecord) -> TestVerdict:
        """The ruling, with what the reports need. `record` is the test as it is now stored."""
        ruling = self.rule(trial)
        breaker = record.breaker
        escalated = (
            ruling.result is Result.FAILED
            and breaker is not None
            and breaker.signature == trial.signature
            and breaker.commands >= self.settings.circuit_breaker_threshold
        )
        remarks = [ruling.reason, self._progress(trial, record)]
        if record.old_flake and (trial.record.state is State.BURNING_IN or trial.was_retested):
            remarks.append(lifecycle.before_and_after(record))
        if breaker and escalated:
            remarks.append(f"it has failed this way in {breaker.commands} commands in a row, and needs a person")
        return TestVerdict(
            result=ruling.result,
            blocking=ruling.blocking,
            reason=_sentence(*remarks),
            record=record,
            previous_state=trial.record.state,
            runs=trial.runs_to_record(),
            cached=bool(trial.cached),
            failure=self._telling_failure(trial),
            escalated=escalated,
            attribution=trial.attribution,
        )

    def _telling_failure(self, trial: Trial) -> Failure | None:
        """The first failure, unless it is only of muted cases and a later one is not."""
        first = trial.first_failure.failure if trial.first_failure else None
        if not (trial.record.muted_cases and first):
            return trial.never_flaky or first
        muted = {*self._mutes(trial, trial.failing_cases)}
        failures = (execution.failure for _, execution in trial.failures if execution.failure)
        unmuted = (each for each in failures if not each.is_complete or not muted.issuperset(each.cases))
        return trial.never_flaky or next(unmuted, first)

    def _rule_on_failure(self, trial: Trial) -> Ruling:
        cases, record, today = trial.failing_cases, trial.record, self.now.date()
        reason = _sentence(_tally(trial), self._how_sure(trial, cases), cases.description)
        if trial.build_failure:
            return Ruling(Result.FAILED, f"{reason}; then it did not build: {trial.build_failure}", blocking=True)
        if record.mute and record.muted_on(today):
            return Ruling(Result.QUARANTINED, f"{reason}; muted until {record.mute.until}: {record.mute.reason}")
        if not _why_never_excused(trial):
            if ruling := self._rule_by_case(trial, cases, reason):
                return ruling
            if why := self._quarantine_reason(trial, cases):
                return Ruling(Result.QUARANTINED, f"{reason}; {why}")
        is_untried_flake = trial.passed_with_other_seeds and not trial.attempts
        reason = _sentence(reason, self._limit_of_mutes(trial, cases))
        return Ruling(Result.FLAKE if is_untried_flake else Result.FAILED, reason, blocking=True)

    def _rule_by_case(self, trial: Trial, cases: FailingCases, reason: str) -> Ruling | None:
        """On a target that never passed whole, if each of its failing cases is muted or has flaked."""
        mutes = self._mutes(trial, cases)
        others = [name for name in cases.names if name not in mutes]
        if cases.doubt or any(name in cases.steady for name in others):
            return None
        # A run in which only muted cases fail excuses the others as a pass would.
        if others and not cases.has_run_with_only(mutes) and not {*others} <= known_flaky_cases(trial.earlier_runs):
            return None
        if others and (objection := self._objection_to_flake(trial)):
            return Ruling(Result.FLAKE, f"{reason}; {objection}", blocking=True)
        if not mutes:
            return Ruling(Result.FLAKE, f"{reason}; each is known to be flaky")
        name, mute = min(mutes.items(), key=lambda item: item[1].until)
        return Ruling(Result.QUARANTINED, f"{reason}; {name} is muted until {mute.until}: {mute.reason}")

    def _mutes(self, trial: Trial, cases: FailingCases) -> dict[str, Mute]:
        return {name: mute for name in cases.names if (mute := trial.record.mute_of(name, self.now.date()))}

    def _limit_of_mutes(self, trial: Trial, cases: FailingCases) -> str:
        """Why a failure blocks that the user may think muted."""
        if not (mutes := self._mutes(trial, cases)):
            return ""
        if why := _why_never_excused(trial) or cases.doubt:
            return f"the mute of {listed([*mutes])} does not cover this" + ("" if why == cases.crash else f": {why}")
        return f"not muted: {listed([name for name in cases.names if name not in mutes])}"

    def _how_sure(self, trial: Trial, cases: FailingCases) -> str:
        if failure := trial.never_flaky:
            return f"not rerun, as never_flaky matches its output: {failure.never_flaky}"
        if trial.held_back:
            return f"not rerun, as {trial.held_back}"
        if trial.passed_with_other_seeds:
            advice = "" if self.policy.effort else "; --effort converge would rerun those that failed"
            return f"it passed only with other seeds of --runs_per_test, which excuses nothing{advice}"
        if trial.passes:
            return "it passed only on other inputs, which excuses nothing"
        if cases.are_scattered or self.policy.compares_with_base:
            return ""
        confirmation = trial.confirmation
        if confirmation.is_confirmed and trial.changed_inputs:
            return "not confirmed, since its inputs changed between those runs"
        if confirmation.is_confirmed:
            is_outside = not trial.waiver and _passed_before(trial.record, trial.runs[-1])
            outside = "; it passed on these same inputs before, so something outside Bazel broke it"
            return confirmation.reason + (outside if is_outside else "")
        if not self.policy.effort:
            return self._confirmation_by_history(trial) or "--effort converge would tell a flake from a breakage"
        return f"{confirmation.reason}, and {'its reruns were lost' if trial.loss else 'the reruns were cut off'}"

    def _confirmation_by_history(self, trial: Trial) -> str:
        """Earlier commands' failures on the same inputs count too, as they do in the history's strip."""
        if not trial.runs or not trial.runs[-1].id:
            return ""
        is_breakage = evidence_of(lifecycle.add_runs(trial.record, trial.runs, self.now))[-1] is Evidence.BREAKAGE
        return "confirmed by its earlier failures on these inputs" if is_breakage else ""

    def _quarantine_reason(self, trial: Trial, cases: FailingCases) -> str:
        record = trial.record
        if not self.policy.quarantine or record.state is not State.FLAKY or trial.is_confirmed:
            return ""
        if quarantine_has_ended(record, self.settings, self.now):
            return ""
        before, mutes = case_histories(trial.earlier_runs), self._mutes(trial, cases)
        has_flaked = (name in mutes or (name in before and before[name].flakes) for name in cases.names)
        if (before or cases.names) and (cases.doubt or not all(has_flaked)):
            return ""
        streak = failure_streak(lifecycle.add_runs(record, trial.runs, self.now).history)
        if confirm(streak, trial.confirming_streak).is_confirmed:
            return ""
        return f"quarantined as flaky, at {streak} of the {trial.confirming_streak} failures in a row that would block"

    def _objection_to_flake(self, trial: Trial) -> str:
        if trial.record.muted_on(self.now.date()):
            return ""
        if failure := trial.never_flaky:
            return f"never_flaky matches its output, so no pass excuses it: {failure.never_flaky}"
        cases = trial.failing_cases
        if not cases.doubt and len(self._mutes(trial, cases)) == len(cases.names):
            return ""
        if self.settings.flakes_block:
            return "treat_flaky_as_regression is set"
        before = trial.record
        # Worked out here, not read from the store, so that it holds under --no-record too.
        after = trial.applied_to(before, self.settings.hypotheses, self.now)
        if self.policy.compares_with_base or before.state is not State.STABLE or after.state is not State.FLAKY:
            return ""
        passed_earlier = {run.inputs for run in trial.earlier_runs if run.passed}
        unproven = [run for run in trial.runs if not run.passed and run.inputs not in passed_earlier]
        if not unproven:
            return ""
        doubt = "" if unproven[0].has_fingerprint else " (with no fingerprint, any change makes new inputs)"
        return f"it was stable, now fails too often, and has no earlier pass on these inputs{doubt}"

    def _progress(self, trial: Trial, record: TestRecord) -> str:
        if record.state is not trial.record.state:
            return f"now {record.state} ({record.since.reason})"
        if trial.is_failing or not trial.runs:
            return ""
        if record.state is State.BURNING_IN:
            if (flake := record.old_flake) and flake.awaits_retest:
                if flake.retest and flake.retest.inputs == trial.runs[-1].inputs:
                    return "not fixed, and so not promoted: it still fails where it did"
                return "not promoted until testset run --effort converge sees it pass where it failed"
            needed = lifecycle.runs_needed(record, self.settings.hypotheses)
            return f"burn-in needs {counted(needed, 'more pass', 'more passes')}"
        if self.policy.effort is Effort.MAX:
            return f"by these runs alone it is {reruns.own_sprt_state(trial, self.settings).decision.value}"
        return ""


def case_blockers(cases: Sequence[CaseVerdict]) -> list[str]:
    flakes, regressions = (sum(each.blocking and each.is_flaky is kind for each in cases) for kind in (True, False))
    found = {
        f"{counted(regressions, 'regression')} against the baseline": regressions,
        f"{counted(flakes, 'flaky case')}, and treat_flaky_as_regression is set": flakes,
    }
    return [blocker for blocker, applies in found.items() if applies]


def time_in_state(record: TestRecord, now: datetime) -> timedelta | None:
    """None where the record does not say when its state began."""
    began = parse_moment(record.since.time or record.last_updated)
    return now - began if began else None


def quarantine_has_ended(record: TestRecord, settings: Settings, now: datetime) -> bool:
    days, flaky_for = settings.quarantine_days, time_in_state(record, now)
    return days is not None and (flaky_for is None or flaky_for > timedelta(days=days))


def worst_of(judgements: Sequence[Judgement]) -> Judgement:
    """Results that were judged one by one, as one judgement in which each test's worst result stands."""
    tests: dict[Label, TestVerdict] = {}
    for judgement in judgements:
        for label, later in judgement.tests.items():
            if earlier := tests.get(label):
                runs = {run.id: run for run in (*earlier.runs, *later.runs)}
                worst = min(earlier, later, key=lambda verdict: verdict.urgency)
                later = replace(
                    worst, record=later.record, previous_state=earlier.previous_state, runs=[*runs.values()]
                )
            tests[label] = later
    return Judgement(
        tests=tests,
        build_errors=[error for judgement in judgements for error in judgement.build_errors],
        blockers=[blocker for judgement in judgements for blocker in judgement.blockers],
        inconclusive=[why for judgement in judgements for why in judgement.inconclusive],
        notes=[note for judgement in judgements for note in judgement.notes],
        invocations=sum(judgement.invocations for judgement in judgements),
        build_attributions={error: each for it in judgements for error, each in it.build_attributions.items()},
        interrupted=any(judgement.interrupted for judgement in judgements),
    )


def _sentence(*clauses: str) -> str:
    return "; ".join(filter(None, clauses))


def _why_never_excused(trial: Trial) -> str:
    if trial.never_flaky:
        return "never_flaky matches its output"
    is_unscreened = any(execution.failure and execution.failure.is_unscreened for _, execution in trial.failures)
    return "a failure's log is not on this machine, so never_flaky could not be applied" if is_unscreened else ""


def _passed_before(record: TestRecord, failure: Run) -> bool:
    return any(run.passed and run.has_fingerprint and run.inputs == failure.inputs for run in record.history)


def _tally(trial: Trial) -> str:
    runs, passes = len(trial.runs), trial.passes
    failed = "timed out" if trial.first_failure and trial.first_failure.timed_out else "failed"
    if not runs:
        return f"{failed if trial.saw_failure else 'passed'} (cached)"
    if not trial.saw_failure:
        return f"passed {counted(runs, 'run')}"
    if not passes:
        return f"{failed} {runs} times in a row" if runs > 1 else f"{failed} once"
    if passes == runs:
        return f"{failed} (cached), and passed {counted(runs, 'run')}"
    return f"{failed} in {runs - passes} of {runs} runs"
