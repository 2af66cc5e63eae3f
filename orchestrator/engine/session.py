"""One command's trials: takes in results from any source, saves the runs, and gives the judgement."""

import hashlib
import secrets
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache
from itertools import chain

from orchestrator.engine.counting import is_run, screened
from orchestrator.engine.gate import Gate, case_blockers
from orchestrator.engine.recording import Recorder, why_unsaved
from orchestrator.engine.suspects import Suspects
from orchestrator.engine.trial import Trial
from orchestrator.history.spool import Contribution
from orchestrator.history.store import Store
from orchestrator.model.errors import CommandError
from orchestrator.model.labels import Label
from orchestrator.model.policy import Policy
from orchestrator.model.records import Run, State, TestRecord
from orchestrator.model.results import PLAIN, Execution, Failure, Outcome, Round, RoundResult
from orchestrator.model.settings import Settings
from orchestrator.model.text import counted
from orchestrator.model.verdicts import Attribution, Judgement, Result
from orchestrator.system.logs import kept_name

_FILTERED = "No run was recorded: a filter in --test_filter, --test_arg or --test_env leaves out some cases."
_NO_EXIT_CODE = "Bazel gave no exit code for a failed test, so inconclusive_exit_codes could not be applied to it."
_CODE_CHANGED = "The code changed during the check, so the retries clear nothing."
_NO_PLAN = Round({})


@dataclass(frozen=True)
class Origin:
    """The code that a round ran."""

    commit: str | None
    branch: str | None
    inputs: Mapping[Label, str]
    """A test that is not here shares its inputs only with its other runs in the same round."""


class Session:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        policy: Policy,
        identity: str | None = None,
        recorder: Recorder | None = None,
    ) -> None:
        """Give the `identity` of results that may be seen again, so that they are recorded once.

        Sessions that follow one another may share a `recorder`.
        """
        self.settings = settings
        self.policy = policy
        self.gate = Gate(policy, settings, datetime.now(UTC))
        self.trials: dict[Label, Trial] = {}
        self.notes: list[str] = []
        self.infra_error: str | None = None
        """What went wrong in the latest round."""
        self.invocations = 0
        self._store = store
        self._recorder = recorder or Recorder(store, settings.hypotheses)
        self._command = _short_hash(identity or secrets.token_hex(), 10)
        self._build_errors: dict[str, Attribution | None] = {}
        self._rounds = 0

    @property
    def build_errors(self) -> list[str]:
        """Those that belong to no test."""
        return list(self._build_errors)

    @property
    def is_blocked_by_attribution(self) -> bool:
        """Whether a comparison with the base has found something that blocks."""
        attributed = (trial for trial in self.trials.values() if trial.attribution)
        of_builds = (self.gate.rule_on_attribution(each) for each in self._build_errors.values() if each)
        return any(ruling.blocking for ruling in chain(of_builds, map(self.gate.rule, attributed)))

    def add_build_errors(self, errors: Iterable[str]) -> None:
        self._build_errors |= {error: self._build_errors.get(error) for error in errors}

    def attribute(self, build_error: str, attribution: Attribution) -> None:
        self._build_errors[build_error] = attribution

    def admit(self, tests: Collection[Label], skipped: Mapping[Label, str]) -> None:
        """Take on the tests that are in the policy's states. The `skipped` ones are only reported."""
        self.enrol([*tests, *skipped])
        if self.policy.states != frozenset(State):
            self._store.require("to choose the tests by state; --state all would do without")
        self.skip(skipped)
        left_out = [label for label in tests if self.trials[label].record.state not in self.policy.states]
        for label in left_out:
            del self.trials[label]
        if left_out:
            states = " or ".join(sorted(self.policy.states))
            self.notes.append(f"Left out as not {states}: {counted(len(left_out), 'test')}. See --state all.")

    def enrol(self, labels: Iterable[Label]) -> None:
        if new := [label for label in labels if label not in self.trials]:
            if self.policy.record and not self.trials:
                self._recorder.catch_up()
            records = self._recorder.read(new)
            self.trials.update((label, Trial(label, records.get(label) or TestRecord())) for label in new)

    def absorb(self, result: RoundResult, origin: Origin, plan: Round = _NO_PLAN) -> None:
        """Take in one round. A test of the `plan` that the round says nothing of was lost."""
        self._rounds += 1
        self.infra_error = result.infra_error
        if result.filtered:
            self.policy = replace(self.policy, record=False, burn_in=False)
            self._note(_FILTERED)
        self.add_build_errors(result.build_errors)
        labels = dict.fromkeys([*plan.counts, *result.executions, *result.unbuilt, *result.skipped])
        self.enrol(labels)
        for label in labels:
            trial = self.trials[label]
            executions = [self._screened(execution) for execution in result.executions.get(label, ())]
            inputs = origin.inputs.get(label) or _short_hash(result.identity, 12)
            if (suspects := self.gate.suspects) and suspects.of(label):
                self._retry_suspects(suspects, trial, executions, inputs, plan)
            if label in result.unbuilt:
                trial.build_failure = result.unbuilt[label]
            elif label in result.skipped and not trial.has_result:
                trial.skip_reason = result.skipped[label]
            elif plan.conditions == PLAIN:
                self._take(trial, executions, result, origin, inputs)

    def judge_by_case(self, suspects: Suspects) -> None:
        """From now on only these cases are rerun, and only they can block."""
        self.gate = replace(self.gate, suspects=suspects)

    def skip(self, reasons: Mapping[Label, str]) -> None:
        for label, reason in reasons.items():
            self.trials[label].skip_reason = reason

    def hold_back(self, reasons: Mapping[Label, str]) -> None:
        """Never rerun these tests."""
        for label, reason in reasons.items():
            self.trials[label].held_back = reason

    def checkpoint(self) -> None:
        """Save the runs so far without deciding on them, since a streak of failures may be half done."""
        tests = {label: Contribution(trial.runs) for label, trial in self.trials.items() if trial.runs}
        if self.policy.record and tests:
            self._recorder.checkpoint(tests)

    def conclude(self, interrupted: bool = False) -> Judgement:
        """Save the runs, decide the states, and judge."""
        inconclusive = [self.infra_error] if self.infra_error else []
        saved: Mapping[Label, TestRecord] = {}
        changed = [label for label, trial in self.trials.items() if trial.runs or trial.record.breaker]
        if self.policy.record and changed:
            try:
                saved = self._recorder.conclude({label: self._contribution(label) for label in changed})
            except CommandError as error:
                inconclusive.append(why_unsaved(error))
        cases = self.gate.rule_on_cases()
        attributed = {error: found for error, found in self._build_errors.items() if found}
        rulings = {error: self.gate.rule_on_attribution(found) for error, found in attributed.items()}
        in_doubt = [error for error, ruling in rulings.items() if ruling.result is Result.INCONCLUSIVE]
        inconclusive += [f"{counted(len(in_doubt), 'build error')} may be the base's, or the change's"] * bool(in_doubt)
        blocking = [error for error in self._build_errors if error not in rulings or rulings[error].blocking]
        return Judgement(
            cases=cases,
            blockers=case_blockers(cases),
            tests={
                label: self.gate.verdict(trial, saved.get(label) or trial.record)
                for label, trial in sorted(self.trials.items())
            },
            build_errors=[] if self.gate.suspects else blocking,
            build_attributions=attributed,
            inconclusive=inconclusive,
            notes=[*self.notes, self._recorder.note] if self._recorder.note else self.notes,
            invocations=self.invocations,
            interrupted=interrupted,
        )

    def _take(
        self, trial: Trial, executions: list[Execution], result: RoundResult, origin: Origin, inputs: str
    ) -> None:
        silence = Execution(Outcome.LOST, cause=result.infra_error or "no result was reported for it")
        serial_prefix = f"{self._command}.{_short_hash(result.identity, 5)}"
        losses = []
        for serial, execution in enumerate(executions or [silence]):
            if execution.outcome is Outcome.LOST:
                losses.append(execution.cause or silence.cause)
                continue
            run = _run_of(execution, f"{serial_prefix}{serial}", inputs, origin, result.started)
            (trial.runs if is_run(execution) else trial.cached).append(run)
            if not run.passed:
                trial.failures.append((run, execution))
            if execution.cases:
                trial.described.append(execution)
            if execution.overruled and run.passed and is_run(execution):
                trial.overruled.add(run)
            # A failure whose files stayed on a remote executor gives way to one that can be shown.
            if not run.passed and (trial.first_failure is None or (run.signature and not trial.signature)):
                trial.first_failure, trial.first_failing_round = execution, self._rounds
        if not result.stopped_early:
            trial.loss = losses[0] if losses else ""
            trial.lost_runs += len(losses)
            trial.lost_rounds += bool(losses)

    def _retry_suspects(
        self, suspects: Suspects, trial: Trial, executions: list[Execution], inputs: str, plan: Round
    ) -> None:
        label, asked = trial.label, plan.counts.get(trial.label, 0)
        reports = [run.cases for run in executions if run.cases and is_run(run) and not run.overruled]
        if any(run.failure and run.failure.never_flaky for run in executions):
            suspects.never_clear(label)
        if inputs != trial.failing_inputs:
            trial.held_back = "the code changed"
            self._note(_CODE_CHANGED)
        elif plan.conditions.test_filter:
            suspects.take_narrowed(label, reports, asked)
        else:
            suspects.spend(label, asked)
            for report in reports:
                suspects.take(label, report)

    def _screened(self, execution: Execution) -> Execution:
        is_unscreenable = (
            execution.outcome is Outcome.FAILED and execution.exit_code is None and not execution.timed_out
        )
        if is_unscreenable and self.settings.inconclusive_exit_codes:
            self._note(_NO_EXIT_CODE)
        return screened(execution, self.settings)

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def _contribution(self, label: Label) -> Contribution:
        trial = self.trials[label]
        failed = None
        if trial.has_result and not trial.is_failing:
            failed = False
        elif trial.runs and self.gate.rule(trial).result is Result.FAILED:
            failed = True
        return Contribution(trial.runs_to_record(), failed, trial.signature, label in self._recorder.checkpointed)


def _run_of(execution: Execution, identity: str, inputs: str, origin: Origin, round_started: int | None) -> Run:
    failure = execution.failure or Failure()
    return Run(
        passed=execution.outcome is Outcome.PASSED,
        commit=origin.commit and _storable(origin.commit),
        id=identity,
        time=execution.started or round_started,
        branch=origin.branch and _storable(origin.branch),
        inputs=inputs,
        duration_ms=execution.duration_ms,
        signature=failure.signature,
        cases=failure.cases,
        complete=failure.is_complete if failure.cases else None,
        errors=failure.errors,
        log=kept_name(failure.log_path) if failure.cases else None,
    )


@lru_cache(maxsize=8)
def _storable(name: str) -> str:
    """Git allows names that are not UTF-8, and JSON does not."""
    return name.encode(errors="replace").decode()


@lru_cache(maxsize=8)
def _short_hash(text: str, length: int) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]
