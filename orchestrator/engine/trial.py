"""What one command has seen of one test."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

import msgspec

from orchestrator.engine import lifecycle
from orchestrator.engine.failing_cases import FailingCases
from orchestrator.model.labels import Label
from orchestrator.model.records import Run, TestRecord
from orchestrator.model.results import Execution, Failure
from orchestrator.model.settings import Hypotheses
from orchestrator.model.verdicts import Attribution
from orchestrator.stats.confirmation import Confirmation, confirm, confirming_streak


@dataclass
class Trial:
    label: Label
    record: TestRecord
    """As stored when the command began."""
    runs: list[Run] = field(default_factory=list)
    cached: list[Run] = field(default_factory=list)
    """Results from a cache: a verdict, but no evidence."""
    described: list[Execution] = field(default_factory=list)
    """The executions whose cases were read, in order."""
    failures: list[tuple[Run, Execution]] = field(default_factory=list)
    overruled: set[Run] = field(default_factory=set)
    """Passes with one seed, beside failures with another."""
    attempts: int = 0
    """The attempts that have been asked for since the first run."""
    first_failure: Execution | None = None
    first_failing_round: int = 0
    lost_runs: int = 0
    lost_rounds: int = 0
    loss: str = ""
    """Why the latest round lost a run of this test, if it did."""
    build_failure: str = ""
    skip_reason: str = ""
    blocked_by: Label = ""
    held_back: str = ""
    """Why it must not be rerun."""
    waiver: str = ""
    """Why its failure counts as confirmed without the reruns."""
    attribution: Attribution | None = None
    was_retested: bool = False

    @property
    def has_result(self) -> bool:
        return bool(self.runs or self.cached)

    @property
    def is_ruled_out(self) -> bool:
        return bool(self.build_failure or self.skip_reason or self.blocked_by)

    @property
    def saw_failure(self) -> bool:
        return self.first_failure is not None

    @property
    def is_failing(self) -> bool:
        """Whether some failure has no fresh pass, on the same inputs and with the same seed, to excuse it."""
        if not self.saw_failure:
            return False
        excused = {run.inputs for run in self.runs if run.passed and run not in self.overruled}
        return any(not run.passed and run.inputs not in excused for run in (*self.cached, *self.runs))

    @property
    def failing_cases(self) -> FailingCases:
        return FailingCases.of(
            self.failures, {run.inputs for run in self.runs if run.passed and run not in self.overruled}
        )

    @property
    def never_flaky(self) -> Failure | None:
        """The first failure that no rerun excuses."""
        return next((each.failure for _, each in self.failures if each.failure and each.failure.never_flaky), None)

    @property
    def earlier_runs(self) -> list[Run]:
        """The history without this command's runs, which it holds when a stream is read again."""
        ours = {run.id for run in self.runs}
        return [run for run in self.record.history if run.id is None or run.id not in ours]

    @property
    def passes(self) -> int:
        return sum(run.passed for run in self.runs)

    @property
    def failing_inputs(self) -> str | None:
        return next((run.inputs for run in (*self.cached, *self.runs) if not run.passed), None)

    @property
    def passed_with_other_seeds(self) -> bool:
        """Whether all of its passes were overruled."""
        return 0 < self.passes == len(self.overruled)

    @property
    def runs_spent(self) -> int:
        return len(self.runs) + self.lost_runs

    @property
    def signature(self) -> str | None:
        failure = self.first_failure.failure if self.first_failure else None
        return failure.signature if failure else None

    @cached_property
    def confirming_streak(self) -> int:
        return confirming_streak(self.record)

    @property
    def confirmation(self) -> Confirmation:
        """Of the run that failed. Only attempts repeat that where other seeds pass."""
        failures = 1 + self.attempts if self.passed_with_other_seeds else len(self.runs)
        return confirm(failures, self.confirming_streak, self.waiver)

    @property
    def is_confirmed(self) -> bool:
        """Whether all of its runs are a breakage."""
        is_long_enough = self.is_failing and not self.passes and self.confirmation.is_confirmed
        return is_long_enough and not self.changed_inputs and not self.failing_cases.are_scattered

    @property
    def changed_inputs(self) -> bool:
        """Whether its runs are no one streak."""
        return not self.waiver and any(run.inputs != self.runs[0].inputs for run in self.runs)

    def runs_to_record(self) -> list[Run]:
        return [msgspec.structs.replace(run, confirmed=True) for run in self.runs] if self.is_confirmed else self.runs

    def applied_to(self, record: TestRecord, hypotheses: Hypotheses, now: datetime) -> TestRecord:
        """The record with this command's runs in it, and its state decided again."""
        return lifecycle.record_runs(record, self.runs_to_record(), hypotheses, now)
