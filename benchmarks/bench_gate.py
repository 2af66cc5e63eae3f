"""`testset gate` beside the usual ways to live with flaky tests: the real engine, through simulated pull requests."""

import random
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import count, islice

from benchmarks.figures import SAMPLE_DATA, Figure
from benchmarks.gate_world import Change, Code, Machine, PullRequest, draw_pull_requests, draw_suite
from benchmarks.simulation import MAIN_BRANCH, PULL_REQUEST, SimulatedBase, SimulatedBazel
from orchestrator.blame.edits import Touch
from orchestrator.history.memory import MemoryStore
from orchestrator.model.errors import ExitCode
from orchestrator.model.labels import Label
from orchestrator.model.policy import Effort, Policy
from orchestrator.model.records import State, TestRecord
from orchestrator.model.results import Outcome
from orchestrator.model.verdicts import Judgement, Result

# To tune the rule, use seeds below 1000.
_SEEDS, _PULL_REQUESTS = range(1000, 1020), 1000
_WORKERS = 8
_CAUSES = ("flakes", "a broken main", "an outage")


@dataclass(frozen=True)
class Job:
    tests: Collection[Label]
    """Those that the cache does not answer."""
    bazel: SimulatedBazel
    base: SimulatedBase
    touched: Mapping[Label, Touch]
    store: MemoryStore
    on_main: bool


@dataclass(frozen=True)
class Answer:
    exit_code: ExitCode
    red: set[Label]
    """The tests that keep it from being green."""
    passed: set[Label]

    @classmethod
    def of(cls, judgement: Judgement) -> "Answer":
        tests = judgement.tests
        red = {label for label, test in tests.items() if test.blocking or test.result is Result.INCONCLUSIVE}
        return cls(judgement.exit_code, red, {label for label, test in tests.items() if test.passes})


Strategy = Callable[[Job], Answer]


def with_attempts(attempts: int, job: Job) -> Answer:
    last = {label: job.bazel.executions(label, attempts, fresh=True, until_pass=True)[-1] for label in job.tests}
    red = {label for label, execution in last.items() if execution.outcome is Outcome.FAILED}
    return Answer(ExitCode.BLOCKED if red else ExitCode.OK, red, last.keys() - red)


def with_converge(job: Job) -> Answer:
    policy = Policy(effort=Effort.CONVERGE, record=job.on_main, burn_in=job.on_main)
    if not job.store.records:  # it needs states, where the gate starts with nothing
        job.store.records.update(dict.fromkeys(job.tests, TestRecord(State.BURNING_IN)))
    return Answer.of(job.bazel.command(job.tests, job.store, policy, workers=_WORKERS))


def with_gate(job: Job) -> Answer:
    policy = MAIN_BRANCH if job.on_main else PULL_REQUEST
    return Answer.of(job.bazel.gate(job.tests, job.store, job.base, job.touched, policy))


STRATEGIES: dict[str, Strategy] = {
    "1 attempt": partial(with_attempts, 1),
    "3 attempts": partial(with_attempts, 3),
    "10 attempts": partial(with_attempts, 10),
    "converge": with_converge,
    "gate": with_gate,
}


@dataclass
class Team:
    """One strategy's main branch. Only the main branch's job writes the history and the cache."""

    strategy: Strategy
    rng: random.Random
    main: dict[Label, Code]
    tally: Counter[str] = field(default_factory=Counter)
    _store: MemoryStore = field(default_factory=MemoryStore)
    _uncached: set[Label] = field(default_factory=set)
    _versions: Iterator[int] = field(default_factory=lambda: count(1))

    def live_through(self, pull_requests: Iterable[PullRequest]) -> Counter[str]:
        self._uncached = set(self.main)
        self._land(Change([]))
        self.tally.clear()
        for request in pull_requests:
            for pushed in request.pushed_before:
                self._land(pushed)
            change = request.change
            answer = self._test(change, self._code_of(change), request.down, on_main=False)
            self._score(request, answer)
            is_held_up = change.makes_flaky and answer.exit_code is not ExitCode.OK and not request.is_forced
            if not change.breaks and not is_held_up:
                self._land(change, request.down)
        return self.tally

    def _code_of(self, change: Change) -> dict[Label, Code]:
        changed = change.applied_to(self.main, next(self._versions))
        return {label: code for label, code in changed.items() if label in self.main or label in change.touched}

    def _land(self, change: Change, down: frozenset[Label] = frozenset()) -> None:
        changed = self._code_of(change)
        answer = self._test(change, changed, down, on_main=True)
        self._uncached = (self._uncached | changed.keys()) - answer.passed
        self.main |= changed

    def _test(self, change: Change, changed: dict[Label, Code], down: frozenset[Label], on_main: bool) -> Answer:
        machine, tests = Machine(self.rng, down), sorted(self._uncached | changed.keys())

        def bazel_for(code: Mapping[Label, Code]) -> SimulatedBazel:
            versions = {label: each.version for label, each in code.items()}
            return SimulatedBazel(lambda label: machine.execute(label, code[label]), versions)

        before = {label: self.main[label] for label in tests if label in self.main}
        new = changed.keys() - before.keys()
        base, touched = SimulatedBase(bazel_for(before), new), {**change.touched, **dict.fromkeys(new, Touch.NEW)}
        answer = self.strategy(Job(tests, bazel_for(before | changed), base, touched, self._store, on_main))
        self.tally["runs on main" if on_main else "runs"] += machine.runs
        return answer

    def _score(self, request: PullRequest, answer: Answer) -> None:
        change, tally = request.change, self.tally
        broken = {label: code.broken_cases for label, code in self.main.items() if code.broken_cases}
        if change.breaks:
            is_inside = all(case in broken.get(label, ()) for label, case in change.breaks.items())
            kind = "breakages inside a failing case" if is_inside else "breakages"
            tally[kind] += 1
            tally[f"{kind} let through"] += answer.exit_code is ExitCode.OK
            tally["hidden breakages"] += not is_inside and change.breaks.keys() <= broken.keys()
            tally["breakages in an outage"] += not is_inside and bool(request.down)
        elif change.makes_flaky:
            tally["flaky changes"] += 1
            # To be red by another test's failure is not to be caught.
            tally["flaky changes let through"] += answer.red.isdisjoint(change.makes_flaky)
        else:
            tally["innocent"] += 1
            culprits = answer.red - request.down - broken.keys(), answer.red & broken.keys(), answer.red & request.down
            for cause, tests in zip(_CAUSES, culprits, strict=True):
                tally[cause] += bool(tests)
                tally[f"{cause}, exit 3"] += bool(tests) and answer.exit_code is ExitCode.INCONCLUSIVE


def simulate(strategy: Strategy, seeds: Iterable[int], pull_requests: int) -> Counter[str]:
    total: Counter[str] = Counter()
    for seed in seeds:
        suite = draw_suite(world := random.Random(seed))
        requests = list(islice(draw_pull_requests(world, suite), pull_requests))
        total += Team(strategy, random.Random(f"runs {seed}"), suite).live_through(requests)
    return total


def measure() -> Iterator[Figure]:
    if not SAMPLE_DATA.is_dir():
        print(f"  skipped: the failure counts are not in {SAMPLE_DATA}")
        return
    tallies: dict[str, Counter[str]] = {}
    for name, strategy in STRATEGIES.items():
        tallies[name] = simulate(strategy, _SEEDS, _PULL_REQUESTS)
        yield from _figures_of(name, tallies[name], tallies["1 attempt"])
    ours, plain, ten = tallies["gate"], tallies["1 attempt"], tallies["10 attempts"]
    yield Figure("breakages let through", ours["breakages let through"], at_most=0)
    yield Figure("reds from flakes, against 10 attempts", ours["flakes"] / ten["flakes"], at_most=0.2)
    yield Figure("reds from a broken main, against 1 attempt", ours["a broken main"] / plain["a broken main"], 0.1)
    yield Figure("flaky changes let through", ours["flaky changes let through"] / ours["flaky changes"], at_most=0.45)
    yield Figure("runs for pull requests, against 1 attempt", ours["runs"] / plain["runs"], at_most=1.1)


def _figures_of(name: str, tally: Counter[str], plain: Counter[str]) -> Iterator[Figure]:
    hard = f": {tally['hidden breakages']} in tests that fail already, {tally['breakages in an outage']} in an outage"
    for kind, remark in (("breakages", hard), ("breakages inside a failing case", "")):
        yield Figure(f"{name}, {kind} let through", tally[f"{kind} let through"], detail=f"of {tally[kind]}{remark}")
    for cause in _CAUSES:
        detail = f"{tally[cause]} of {tally['innocent']}, {tally[f'{cause}, exit 3']} of them with exit 3"
        yield Figure(f"{name}, reds per 10,000 from {cause}", 1e4 * tally[cause] / tally["innocent"], detail=detail)
    flaky = tally["flaky changes"]
    yield Figure(f"{name}, flaky changes let through", tally["flaky changes let through"] / flaky, detail=f"of {flaky}")
    for runs in ("runs", "runs on main"):
        yield Figure(f"{name}, {runs} against 1 attempt", tally[runs] / plain[runs], detail=f"{tally[runs]:,}")
