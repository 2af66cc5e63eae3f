"""A simulated quarter: the real engine beside the usual ways to live with flaky tests."""

import random
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from statistics import median

from benchmarks.figures import SAMPLE_DATA, Figure, real_failure_rates
from benchmarks.simulation import PASS, SimulatedBazel, failure
from orchestrator.history.memory import MemoryStore
from orchestrator.model.labels import Label
from orchestrator.model.policy import Effort, Policy
from orchestrator.model.records import State, TestRecord
from orchestrator.model.results import Execution, Outcome
from orchestrator.model.settings import Settings

_COMMITS, _TESTS = 2000, 1000
_MEAN_AFFECTED_TESTS = 100
# The chance of each event at a commit.
_BREAKAGE, _NEW_FLAKINESS, _BURST, _OUTAGE = 0.03, 0.01, 0.01, 0.003
_NEW_FAILURE_RATES = (0.05, 0.3)
_BURST_LENGTHS = (2, 6)
_OUTAGE_SHARE = 0.3


@dataclass(frozen=True)
class Commit:
    changed: list[Label]
    broken: frozenset[Label]
    newly_flaky: dict[Label, float]
    bursts: dict[Label, int]
    """Tests whose next few runs fail."""
    down: frozenset[Label]
    """Tests that an outage fails for as long as this commit is being tested."""


@dataclass
class World:
    """The suite as one strategy meets it."""

    rates: dict[Label, float]
    rng: random.Random = field(default_factory=lambda: random.Random(3))
    commit: Commit = field(default_factory=lambda: Commit([], frozenset(), {}, {}, frozenset()))
    bursts: Counter[Label] = field(default_factory=Counter)
    hit_by_burst: set[Label] = field(default_factory=set)
    runs: int = 0
    tally: Counter[str] = field(default_factory=Counter)
    causes: Counter[str] = field(default_factory=Counter)

    def execute(self, label: Label) -> Execution:
        self.runs += 1
        if label in self.commit.down:
            return failure("outage")
        if label in self.commit.broken:
            return failure(f"broken {label}")
        if self.bursts[label]:
            self.bursts[label] -= 1
            self.hit_by_burst.add(label)
            return failure(f"burst {label}")
        return failure(f"flake {label}") if self.rng.random() < self.rates[label] else PASS

    def live_through(
        self, commits: list[Commit], bazel: SimulatedBazel, blocking: Callable[[], dict[Label, str]]
    ) -> None:
        self.runs = 0
        for self.commit in commits:
            self.rates.update(self.commit.newly_flaky)
            self.bursts.update(self.commit.bursts)
            self.hit_by_burst.clear()
            for label in self.commit.changed:
                bazel.versions[label] = bazel.versions.get(label, 0) + 1
            self._score(blocking())

    def _score(self, blocking: dict[Label, str]) -> None:
        """`blocking` gives the rule by which each test blocks."""
        self.tally["let through"] += bool(self.commit.broken - blocking.keys())
        if not blocking or self.commit.broken or blocking.keys() & self.commit.down:
            return
        innocent = blocking.keys() - self.hit_by_burst
        self.tally["false reds" if innocent else "false reds from bursts"] += 1
        if innocent:
            self.causes[blocking[min(innocent)]] += 1


def measure() -> Iterator[Figure]:
    if not SAMPLE_DATA.is_dir():
        print(f"  skipped: the failure counts are not in {SAMPLE_DATA}")
        return
    rng = random.Random(2)
    rates = {f"//suite:{index}": rate for index, rate in enumerate(real_failure_rates(rng, _TESTS))}
    commits = list(_draw_commits(rng, rates))
    worlds = {
        "plain bazel test": _with_attempts(1, rates, commits),
        "--flaky_test_attempts=3": _with_attempts(3, rates, commits),
        "ten retries": _with_attempts(11, rates, commits),
    }
    ours, demoted_at = _with_converge(rates, commits)
    for name, world in (worlds | {"converge": ours}).items():
        counts = ", ".join(
            f"{world.tally[key]} {key}" for key in ("false reds", "false reds from bursts", "let through")
        )
        yield Figure(f"{name}, runs", world.runs, detail=counts)
    broken = sum(bool(commit.broken) for commit in commits)
    yield Figure("broken commits let through", ours.tally["let through"], at_most=0, detail=f"of {broken}")
    three_attempts = worlds["--flaky_test_attempts=3"].tally["false reds"]
    yield Figure("false reds against three attempts", ours.tally["false reds"] / three_attempts, at_most=0.1)
    for cause, builds in ours.causes.most_common():
        yield Figure(f"  false reds from a {cause}", builds)
    yield Figure("runs against plain bazel test", ours.runs / worlds["plain bazel test"].runs, at_most=1.1)
    began = {label: index for index, commit in enumerate(commits) for label in commit.newly_flaky}
    delays = [demoted_at[label] - index for label, index in began.items() if demoted_at.get(label, -1) >= index]
    yield Figure("newly flaky tests noticed", len(delays), detail=f"of {len(began)}, median {median(delays)} commits")
    healthy = {label for label, rate in rates.items() if 1 - rate >= Settings().hypotheses.p0} - began.keys()
    after_burst = {label for commit in commits for label in commit.bursts}
    wronged = healthy & demoted_at.keys()
    detail = f"of {len(healthy)}; {len(wronged & after_burst)} of them had a burst"
    yield Figure("healthy tests demoted", len(wronged), detail=detail)


def _draw_commits(rng: random.Random, rates: dict[Label, float]) -> Iterator[Commit]:
    tests = list(rates)
    sound = {label for label, rate in rates.items() if rate == 0}
    fixed_at: dict[Label, int] = {}
    for index in range(_COMMITS):
        affected = rng.sample(tests, min(_TESTS, 1 + int(rng.expovariate(1 / _MEAN_AFFECTED_TESTS))))
        fixed = [label for label, at in fixed_at.items() if at == index]
        if rng.random() < _BREAKAGE:
            fixed_at.update(dict.fromkeys(affected[: rng.randint(1, 5)], index + rng.randint(1, 5)))
        turns_flaky = affected[-1] in sound and rng.random() < _NEW_FLAKINESS
        sound -= {affected[-1]} if turns_flaky else set()
        yield Commit(
            changed=affected + fixed,
            broken=frozenset(label for label, at in fixed_at.items() if at > index),
            newly_flaky={affected[-1]: rng.uniform(*_NEW_FAILURE_RATES)} if turns_flaky else {},
            bursts={rng.choice(affected): rng.randint(*_BURST_LENGTHS)} if rng.random() < _BURST else {},
            down=frozenset(rng.sample(tests, int(_TESTS * _OUTAGE_SHARE)) if rng.random() < _OUTAGE else ()),
        )


def _with_attempts(attempts: int, rates: dict[Label, float], commits: list[Commit]) -> World:
    world = World(dict(rates))
    bazel = SimulatedBazel(world.execute)

    def fails(label: Label) -> bool:
        return all(bazel.executions(label, 1, fresh=False)[0].outcome is Outcome.FAILED for _ in range(attempts))

    for label in rates:  # every strategy starts with a warm cache
        fails(label)
    world.live_through(commits, bazel, lambda: dict.fromkeys(filter(fails, rates), "failed"))
    return world


def _with_converge(rates: dict[Label, float], commits: list[Commit]) -> tuple[World, dict[Label, int]]:
    """Also gives the commit at which each demotion came."""
    world = World(dict(rates))
    bazel, policy = SimulatedBazel(world.execute), Policy(effort=Effort.CONVERGE)
    store = MemoryStore(dict.fromkeys(rates, TestRecord(State.BURNING_IN)))
    while any(record.state is State.BURNING_IN for record in store.records.values()):
        bazel.command(rates, store, policy)
    demoted_at: dict[Label, int] = {}
    numbers = iter(range(len(commits)))

    def blocking() -> dict[Label, str]:
        tests, number = bazel.command(rates, store, policy).tests, next(numbers)
        demoted = {label for label, test in tests.items() if test.record.state is not test.previous_state}
        demoted_at.update(dict.fromkeys(demoted, number))
        # Blocking the very change that made a test flaky is no false red.
        deserved = demoted & world.commit.newly_flaky.keys() - world.commit.broken
        return {
            label: f"{test.previous_state} test {'demoted' if label in demoted else 'confirmed as failed'}"
            for label, test in tests.items()
            if test.blocking and label not in deserved
        }

    world.live_through(commits, bazel, blocking)
    return world, demoted_at
