"""The loop: plan a round, run it, take in its results."""

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from orchestrator.engine.recording import CHECKPOINT_SECONDS
from orchestrator.engine.session import Origin, Session
from orchestrator.model.errors import CommandError
from orchestrator.model.labels import Label
from orchestrator.model.results import Outcome, Round, RoundResult, Runner
from orchestrator.model.verdicts import Judgement
from orchestrator.system import interrupts

Observer = Callable[[RoundResult], None]
"""Given each round's result while its logs and XML files are still in place."""


class Inputs(Protocol):
    """Says what code the tests are about to run."""

    @property
    def commit(self) -> str | None: ...

    @property
    def branch(self) -> str | None: ...

    def identify(self, labels: Iterable[Label]) -> Mapping[Label, str]:
        """For each test, a value that changes when its inputs do. It is asked before and after each round."""


class RoundSource(Protocol):
    def next_round(self) -> Round | None: ...

    def observe(self, plan: Round, result: RoundResult) -> None: ...


class Progress:
    """Told what happens as it happens. This one shows nothing."""

    def round_started(self, number: int, plan: Round) -> None:
        pass

    def result_arrived(self, label: Label, outcome: Outcome) -> None:
        pass

    def round_ended(self, result: RoundResult) -> None:
        pass


@dataclass(frozen=True)
class Driver:
    runner: Runner
    inputs: Inputs
    progress: Progress
    observer: Observer | None = None

    def drive(self, session: Session, planner: RoundSource) -> Judgement:
        """Run rounds until nothing more is needed, save the runs, and judge."""
        with interrupts.deferred():
            self.run(session, planner)
            return session.conclude(interrupts.interrupted())

    def run(self, session: Session, planner: RoundSource) -> None:
        """Only run the rounds. The caller defers interrupts until it has concluded the session."""
        try:
            self._run_rounds(session, planner)
        except CommandError as error:
            if not any(trial.has_result for trial in session.trials.values()):
                raise
            session.infra_error = f"{error.problem} {error.hint}"
        except BaseException:
            session.checkpoint()
            raise

    def _run_rounds(self, session: Session, planner: RoundSource) -> None:
        saved_at = time.monotonic()
        while not interrupts.interrupted() and (plan := planner.next_round()):
            if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                with suppress(CommandError):  # the final save tries again, and reports it
                    session.checkpoint()
                saved_at = time.monotonic()
            before = self.inputs.identify(plan.counts)
            self.progress.round_started(session.invocations + 1, plan)
            result = self.runner.run(plan, self.progress.result_arrived)
            session.invocations += 1
            after = self.inputs.identify(plan.counts)
            # Where the code changed under the round, nobody knows which version ran.
            steady = {label: inputs for label, inputs in before.items() if after.get(label) == inputs}
            session.absorb(result, Origin(self.inputs.commit, self.inputs.branch, steady), plan)
            planner.observe(plan, result)
            self.progress.round_ended(result)
            if self.observer:
                self.observer(result)
