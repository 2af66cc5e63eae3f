"""Runs one test under a condition, and reads each run before the next round overwrites its files."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from orchestrator.cases.frameworks import Framework, framework_of, seeds_in
from orchestrator.engine.probe import probe
from orchestrator.explain.conditions import Machine
from orchestrator.model.cases import SKIPPED, UNNAMED, Case
from orchestrator.model.errors import InfrastructureError, UsageError
from orchestrator.model.flakes import Condition
from orchestrator.model.labels import Label
from orchestrator.model.results import Execution, Failure, Outcome, Runner
from orchestrator.model.settings import Settings
from orchestrator.system import interrupts
from orchestrator.system.logs import end_of

_LOG_SIZE = 4 << 20
# googletest takes no larger seed, and 0 would mean the clock.
_SEED_LIMIT = 90_000


@dataclass(frozen=True)
class Observation:
    failure: Failure | None = None
    timed_out: bool = False
    duration_ms: int = 0
    seeds: Mapping[str, int] = field(default_factory=dict)
    cases: Sequence[Case] = ()
    """Those that ran, in that order. Of passes, only some are read."""
    framework: Framework | None = None

    def fails_in(self, case: str) -> bool:
        """A failure that its cases do not explain may be any case's."""
        failure = self.failure
        return failure is not None and (not case or case in failure.cases or not failure.is_complete)


class Observer:
    def __init__(
        self, test: Label, runner: Runner, machine: Machine, settings: Settings, deadline: float | None
    ) -> None:
        self._test, self._runner, self._machine = test, runner, machine
        self._settings, self._deadline, self._seeds_used = settings, deadline, 0

    def __call__(self, condition: Condition, runs: int) -> list[Observation]:
        """Fewer where it was stopped. A plain condition gives one."""
        conditions = self._machine.conditions_for(condition)
        runs, used = (1, 0) if condition.is_plain else (runs, self._seeds_used % _SEED_LIMIT + 1)
        self._seeds_used += runs
        test = self._test
        probed = probe(
            [test], self._runner, conditions, runs, self._settings, seeds_used=used, deadline=self._deadline
        )[test]
        if probed.obstacle:
            raise UsageError(f"{test} cannot be run: {probed.obstacle}", "Mend that first.")
        if probed.loss and not (probed.was_stopped or interrupts.interrupted()):
            raise InfrastructureError(f"{test} gave no result: {probed.loss}", "Run the command again.")
        # With a run missing, there is no telling which seed each of the others had.
        varied = conditions.seeded if len(probed.runs) == runs else ()
        return [
            self._read(run, {**dict.fromkeys(varied, used + number), **dict(condition.seeds)})
            for number, run in enumerate(probed.runs, 1)
        ]

    def _read(self, run: Execution, given: Mapping[str, int]) -> Observation:
        failure = None if run.outcome is Outcome.PASSED else run.failure or Failure()
        if not run.cases:
            return Observation(failure, run.timed_out, run.duration_ms or 0, given if failure else {})
        outputs = sorted(run.outputs, key=lambda output: output.passed)
        log = "\n".join(end_of(output.log, _LOG_SIZE // len(outputs)) for output in outputs if output.log)
        framework = framework_of(log)
        started = re.findall(framework.started, log) if framework.started else ()
        places = {name: place for place, name in enumerate(started)}
        cases = [case for case in run.cases.cases if case.status is not SKIPPED and not case.is_target]
        cases = sorted((case for case in cases if case.name != UNNAMED), key=lambda case: places.get(case.name, 0))
        logged = {name: seed for name, seed in seeds_in(log).items() if self._machine.may_set(name)}
        return Observation(failure, run.timed_out, run.duration_ms or 0, {**logged, **given}, cases, framework)
