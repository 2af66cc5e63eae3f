"""The one place that says what a test's runs amount to, and whether that blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from orchestrator.engine import lifecycle, reruns
from orchestrator.engine.suspects import Suspect, Suspects
from orchestrator.engine.trial import Trial
from orchestrator.model.labels import Label
from orchestrator.model.policy import Effort, Policy
from orchestrator.model.records import Run, State, TestRecord
from orchestrator.model.settings import Settings
from orchestrator.model.text import counted
from orchestrator.model.times import parse_moment
from orchestrator.model.verdicts import CaseVerdict, Judgement, Result, TestVerdict
from orchestrator.stats.confirmation import confirm
from orchestrator.stats.evidence import failure_streak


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
                is_flaky=suspect.cleared,
                blocking=self._blocks(suspects, suspect),
                is_confirmed=suspects.confirmation(suspect).is_confirmed,
                failed_retries=suspect.failed_retries,
                passed_alone=suspect.passed_alone,
                muted=suspect.case.file in suspects.muted,
                why=suspect.why,
            )
            for suspect in suspects.all
        ]

    def _blocks(self, suspects: Suspects, suspect: Suspect) -> bool:
        is_let_through = suspects.accepted or suspect.case.file in suspects.muted
        return not is_let_through and (self.settings.flakes_block or not suspect.cleared)

    def _rule_on_target(self, trial: Trial) -> Ruling:
        if trial.is_failing:
            return self._rule_on_failure(trial)
        if trial.build_failure:
            return Ruling(Result.BUILD_FAILED, trial.build_failure, blocking=True)
        if trial.blocked_by:
            return Ruling(Result.DEPENDENCIES_FAILED, f"not run, because {trial.blocked_by} blocks")
        if trial.skip_reason:
            return Ruling(Result.SKIPPED, trial.skip_reason)
        if trial.saw_failure and (objection := self._objection_to_flake(trial)):
            return Ruling(Result.FLAKE, f"{_tally(trial)}; {objection}", blocking=True)
        if trial.loss or not trial.has_result:
            held_back = f"; not rerun, as {trial.held_back}" if trial.held_back else ""
            return Ruling(Result.INCONCLUSIVE, (trial.loss or "the command ended before it ran") + held_back)
        if trial.saw_failure:
            return Ruling(Result.FLAKE, f"{_tally(trial)}, on the same inputs")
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
        if breaker and escalated:
            remarks.append(f"it has failed this way in {breaker.commands} commands in a row, and needs a person")
        return TestVerdict(
            result=ruling.result,
            blocking=ruling.blocking,
            reason="; ".join(filter(None, remarks)),
            record=record,
            previous_state=trial.record.state,
            runs=trial.runs_to_record(),
            cached=bool(trial.cached),
            failure=trial.first_failure.failure if trial.first_failure else None,
            escalated=escalated,
        )

    def _rule_on_failure(self, trial: Trial) -> Ruling:
        reason = f"{_tally(trial)}; {self._how_sure(trial)}"
        if trial.build_failure:
            return Ruling(Result.FAILED, f"{reason}; then it did not build: {trial.build_failure}", blocking=True)
        if why := self._quarantine_reason(trial):
            return Ruling(Result.QUARANTINED, f"{reason}; {why}")
        is_untried_flake = trial.passed_with_other_seeds and not trial.attempts
        return Ruling(Result.FLAKE if is_untried_flake else Result.FAILED, reason, blocking=True)

    def _how_sure(self, trial: Trial) -> str:
        if trial.held_back:
            return f"not rerun, as {trial.held_back}"
        if trial.passed_with_other_seeds:
            advice = "" if self.policy.effort else "; --effort converge would rerun those that failed"
            return f"it passed only with other seeds of --runs_per_test, which excuses nothing{advice}"
        if trial.passes:
            return "it passed only on other inputs, which excuses nothing"
        confirmation = trial.confirmation
        if confirmation.is_confirmed and trial.changed_inputs:
            return "not confirmed, since its inputs changed between those runs"
        if confirmation.is_confirmed:
            is_outside = not trial.waiver and _passed_before(trial.record, trial.runs[-1])
            outside = "; it passed on these same inputs before, so something outside Bazel broke it"
            return confirmation.reason + (outside if is_outside else "")
        if not self.policy.effort:
            return "--effort converge would tell a flake from a breakage"
        return f"{confirmation.reason}, and {'its reruns were lost' if trial.loss else 'the reruns were cut off'}"

    def _quarantine_reason(self, trial: Trial) -> str:
        record = trial.record
        if record.mute and record.muted_on(self.now.date()):
            return f"muted until {record.mute.until}: {record.mute.reason}"
        if not self.policy.quarantine or record.state is not State.FLAKY or trial.is_confirmed:
            return ""
        if quarantine_has_ended(record, self.settings, self.now):
            return ""
        streak = failure_streak(lifecycle.add_runs(record, trial.runs, self.now).history)
        if confirm(streak, trial.confirming_streak).is_confirmed:
            return ""
        return f"quarantined as flaky, at {streak} of the {trial.confirming_streak} failures in a row that would block"

    def _objection_to_flake(self, trial: Trial) -> str:
        if trial.record.muted_on(self.now.date()):
            return ""
        if self.settings.flakes_block:
            return "treat_flaky_as_regression is set"
        before = trial.record
        # Worked out here, not read from the store, so that it holds under --no-record too.
        after = trial.applied_to(before, self.settings.hypotheses, self.now)
        if before.state is not State.STABLE or after.state is not State.FLAKY:
            return ""
        ours = {run.id for run in trial.runs}
        passed_earlier = {run.inputs for run in before.history if run.passed and run.id not in ours}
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
        interrupted=any(judgement.interrupted for judgement in judgements),
    )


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
