"""Results with no test run: the gate's ruling on each test's newest recorded runs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import takewhile

from orchestrator.engine.gate import Gate
from orchestrator.engine.trial import Trial
from orchestrator.model.cases import FAILED, Case, CaseReport
from orchestrator.model.catalog import Catalog
from orchestrator.model.labels import Label
from orchestrator.model.policy import Policy
from orchestrator.model.records import Run, TestRecord
from orchestrator.model.results import Execution, Failure, Outcome
from orchestrator.model.settings import Settings
from orchestrator.model.verdicts import Judgement, Result, TestVerdict
from orchestrator.stats.confirmation import evidence_of
from orchestrator.stats.evidence import Evidence, failure_streak
from orchestrator.system.logs import kept_log


def judge_records(
    records: Mapping[Label, TestRecord], settings: Settings, now: datetime, catalog: Catalog, gone: Collection[Label]
) -> Judgement:
    gate, tests = Gate(Policy(), settings, now), {}
    for label, record in sorted(records.items()):
        tests[label] = gate.verdict(_trial_of(label, record), record)
        if label in gone:
            tests[label] = _set_aside(tests[label], "gone: this checkout has no such test")
        elif why := catalog.why_disabled(label):
            tests[label] = _set_aside(tests[label], f"disabled: {why}")
    return Judgement(tests)


def _trial_of(label: Label, record: TestRecord) -> Trial:
    trial = Trial(label, record, runs=_newest_runs(record.history))
    if not trial.runs:
        trial.skip_reason = "no run is recorded"
    elif failures := [(run, _as_execution(run)) for run in trial.runs if not run.passed]:
        trial.failures, trial.first_failure = failures, failures[0][1]
        if not trial.passes:
            _take_whole_streak(trial)
    return trial


def _take_whole_streak(trial: Trial) -> None:
    """The failures in a row may come from many commands. Only the history can say whether they are confirmed."""
    streak = failure_streak(trial.record.history)
    trial.runs, evidence = list(trial.record.history[-streak:]), evidence_of(trial.record)[-streak:]
    if evidence[-1] is Evidence.BREAKAGE:
        trial.waiver = "confirmed"
    elif confirmed := evidence.count(Evidence.BREAKAGE):
        trial.waiver = f"{confirmed:,} of them confirmed, on earlier inputs"
    else:
        trial.confirming_streak = streak + 1


def _set_aside(test: TestVerdict, why: str) -> TestVerdict:
    """The newest runs of a test that no longer runs say nothing of the present."""
    has_failed = test.result in (Result.FAILED, Result.QUARANTINED)
    reason = f"{why}; it failed when it last ran" if has_failed else why
    return replace(test, result=Result.SKIPPED, blocking=False, reason=reason, failure=None, escalated=False)


def _as_execution(run: Run) -> Execution:
    incomplete = "" if run.complete else "it is not known to have run to its end"
    failure = Failure(run.signature, "\n".join(run.errors), run.cases, errors=run.errors, incomplete=incomplete)
    cases = CaseReport([Case(name, FAILED) for name in run.cases], has_unnamed_passes=True)
    return Execution(Outcome.FAILED, failure=replace(failure, log_path=kept_log(run.log)), cases=cases)


def _newest_runs(history: Sequence[Run]) -> list[Run]:
    """The last command's runs. Where runs do not say which command made them, a pass stands alone."""
    if not (history := tuple(history)):
        return []
    newest = history[-1]

    def made_with_newest(run: Run) -> bool:
        if newest.id:
            return run.command == newest.command
        on_same_inputs = run.inputs_key is not None and run.inputs_key == newest.inputs_key
        return on_same_inputs and not newest.passed and not run.passed

    return [*takewhile(made_with_newest, reversed(history))][::-1] or [newest]
