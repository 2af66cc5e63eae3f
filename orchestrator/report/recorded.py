"""Results with no test run: the gate's ruling on each test's newest recorded runs."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import takewhile

from orchestrator.engine.gate import Gate
from orchestrator.engine.trial import Trial
from orchestrator.model.labels import Label
from orchestrator.model.policy import Policy
from orchestrator.model.records import Run, TestRecord
from orchestrator.model.results import Execution, Failure, Outcome
from orchestrator.model.settings import Settings
from orchestrator.model.verdicts import Judgement, TestVerdict


def judge_records(records: Mapping[Label, TestRecord], settings: Settings, now: datetime) -> Judgement:
    gate = Gate(Policy(), settings, now)
    return Judgement({label: _judge(label, records[label], gate) for label in sorted(records)})


def _judge(label: Label, record: TestRecord, gate: Gate) -> TestVerdict:
    trial = Trial(label, record, runs=_newest_runs(record.history))
    if not trial.runs:
        trial.skip_reason = "no run is recorded"
    elif failed := next((run for run in trial.runs if not run.passed), None):
        trial.first_failure = Execution(Outcome.FAILED, failure=Failure(failed.signature, cases=failed.cases))
        trial.waiver = "confirmed" if failed.confirmed else ""
    return gate.verdict(trial, record)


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
