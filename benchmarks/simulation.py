"""The real engine, with Bazel and the store simulated, for what needs more runs than real tests could make."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count

from orchestrator.engine.driver import Driver, Progress
from orchestrator.engine.planner import Planner
from orchestrator.engine.session import Session
from orchestrator.history.memory import MemoryStore
from orchestrator.model.catalog import Catalog
from orchestrator.model.labels import Label
from orchestrator.model.policy import Policy
from orchestrator.model.records import FINGERPRINT_PREFIX
from orchestrator.model.results import Execution, Failure, OnResult, Outcome, Repeat, Round, RoundResult
from orchestrator.model.settings import Settings
from orchestrator.model.verdicts import Judgement

PASS = Execution(Outcome.PASSED)
LOST = Execution(Outcome.LOST, cause="the executor died")
_CACHED_PASS = Execution(Outcome.PASSED, cached=True)
_round_numbers = count()


def failure(signature: str | None = None) -> Execution:
    return Execution(Outcome.FAILED, failure=Failure(signature))


@dataclass
class SimulatedBazel:
    """Runs tests by calling `execute`. Like Bazel, it caches a pass until the test's inputs change."""

    execute: Callable[[Label], Execution]
    versions: dict[Label, int] = field(default_factory=dict)
    """Raise a test's version to change its inputs."""
    rounds: list[Round] = field(default_factory=list)
    commit: str | None = None
    branch: str | None = None
    _cache: dict[Label, int] = field(default_factory=dict)

    def identify(self, labels: Iterable[Label]) -> Mapping[Label, str]:
        return {label: f"{FINGERPRINT_PREFIX}{self.versions.get(label, 0)}" for label in labels}

    def run(self, plan: Round, on_result: OnResult) -> RoundResult:
        self.rounds.append(plan)
        until_pass = plan.repeat is Repeat.UNTIL_PASS
        executions = {
            label: self.executions(label, runs, plan.fresh, until_pass) for label, runs in plan.counts.items()
        }
        return RoundResult(f"round {next(_round_numbers)}", executions)

    def executions(self, label: Label, runs: int, fresh: bool, until_pass: bool = False) -> list[Execution]:
        version = self.versions.get(label, 0)
        if not fresh and self._cache.get(label) == version:
            return [_CACHED_PASS]
        made = [self.execute(label)]
        while len(made) < runs and (not until_pass or made[-1].outcome is Outcome.FAILED):
            made.append(self.execute(label))
        self._cache[label] = version if made[-1].outcome is Outcome.PASSED else -1
        return made

    def command(
        self,
        tests: Collection[Label],
        store: MemoryStore,
        policy: Policy,
        settings: Settings | None = None,
        catalog: Catalog | None = None,
        workers: int = 1,
    ) -> Judgement:
        """One `testset run`."""
        self.rounds = []
        session = Session(store, settings or Settings(), policy)
        session.admit(tests, {})
        planner = Planner(session, catalog or Catalog(), workers=workers, build=False)
        return Driver(self, self, Progress()).drive(session, planner)
