"""Results with no test run: the gate's ruling on each test's newest recorded runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import takewhile

from orchestrator.engine.gate import Gate
from orchestrator.engine.trial import Trial
from orchestrator.model.cases import FAILED, Case, CaseReport
from orchestrator.model.labels import Label
from orchestrator.model.policy import Policy
from orchestrator.model.records import Run, TestRecord
from orchestrator.model.results import Execution, Failure, Outcome
from orchestrator.model.settings import Settings
from orchestrator.model.verdicts import Judgement, TestVerdict
from orchestrator.system.logs import kept_log


def judge_records(records: Mapping[Label, TestRecord], settings: Settings, now: datetime) -> Judgement:
    gate = Gate(Policy(), settings, now)
    return Judgement({label: _judge(label, records[label], gate) for label in sorted(records)})


def _judge(label: Label, record: TestRecord, gate: Gate) -> TestVerdict:
    trial = Trial(label, record, runs=_newest_runs(record.history))
    if not trial.runs:
        trial.skip_reason = "no run is recorded"
    elif failures := [(run, _as_execution(run)) for run in trial.runs if not run.passed]:
        trial.failures, (failed, trial.first_failure) = failures, failures[0]
        trial.waiver = "confirmed" if failed.confirmed else ""
    return gate.verdict(trial, record)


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
