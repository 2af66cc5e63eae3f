"""The real engine, with Bazel and the store simulated, for what needs more runs than real tests could make."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count

from orchestrator.blame.edits import Touch
from orchestrator.blame.inquest import Inquest
from orchestrator.engine.driver import Driver, Progress
from orchestrator.engine.planner import Planner
from orchestrator.engine.probe import Probed, probe
from orchestrator.engine.session import Session
from orchestrator.history.memory import MemoryStore
from orchestrator.model.cases import Case, CaseReport, CaseStatus
from orchestrator.model.catalog import Catalog
from orchestrator.model.labels import Label
from orchestrator.model.policy import Mode, Policy
from orchestrator.model.records import FINGERPRINT_PREFIX
from orchestrator.model.results import PLAIN, Execution, Failure, OnResult, Outcome, Repeat, Round, RoundResult
from orchestrator.model.settings import Settings
from orchestrator.model.verdicts import Judgement

PASS = Execution(Outcome.PASSED)
LOST = Execution(Outcome.LOST, cause="the executor died")
CASES = tuple("abcde")
PULL_REQUEST = Policy(Mode.DETECTION, burn_in=False, record=False, compares_with_base=True)
"""As `testset gate` has it."""
MAIN_BRANCH = replace(PULL_REQUEST, record=True, on_trunk=True)
_CACHED_PASS = Execution(Outcome.PASSED, cached=True)
_round_numbers = count()


def failure(signature: str | None = None) -> Execution:
    return Execution(Outcome.FAILED, failure=Failure(signature))


def failure_of_cases(cases: Collection[str], error: str = "") -> Execution:
    """A complete run, in which the rest of `CASES` pass."""
    names = tuple(sorted(cases))
    report = CaseReport([Case(name, CaseStatus.FAILED if name in names else CaseStatus.PASSED) for name in CASES])
    return Execution(Outcome.FAILED, failure=Failure(f"{names} {error}", cases=names), cases=report)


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

    def gate(
        self,
        tests: Collection[Label],
        store: MemoryStore,
        base: "SimulatedBase",
        touched: Mapping[Label, Touch],
        policy: Policy = PULL_REQUEST,
        deadline: float | None = None,
    ) -> Judgement:
        """One `testset gate`, with this as the change."""
        self.rounds = []
        session, driver = Session(store, base.settings, policy), Driver(self, self, Progress())
        session.admit(tests, {})
        driver.run(session, Planner(session, Catalog(), build=False))
        return driver.drive(session, Inquest(session, base, touched, deadline))


@dataclass
class SimulatedBase:
    bazel: SimulatedBazel
    lacks: Collection[Label] = ()
    settings: Settings = field(default_factory=Settings)

    def run(self, tests: Collection[Label], runs: int, seeds_used: int) -> Mapping[Label, Probed]:
        present = [test for test in tests if test not in self.lacks]
        found = probe(present, self.bazel, PLAIN, runs, self.settings, seeds_used=seeds_used)
        return dict.fromkeys(tests, Probed([], obstacle="no such target")) | found

    def fingerprints(self, targets: Collection[Label]) -> Mapping[Label, str]:
        return self.bazel.identify(target for target in targets if target not in self.lacks)

    def runs_it(self, test: Label) -> bool | None:
        return test not in self.lacks
