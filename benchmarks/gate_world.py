"""A suite, its main branch and its pull requests, for `bench_gate`. Only the first failure rates are measured ones."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import count

from benchmarks.figures import real_failure_rates
from benchmarks.simulation import CASES, PASS, failure, failure_of_cases
from orchestrator.blame.edits import Touch
from orchestrator.model.labels import Label
from orchestrator.model.results import Execution

_TESTS, _AFFECTED = 1000, 100
# The share of pull requests that do each thing, or at which it happens.
_BREAKS, _MAKES_FLAKY, _ADDS_FLAKY_TEST, _ADDS_TEST, _EDITS_TESTS = 0.03, 0.02, 0.005, 0.1, 0.3
_MAIN_BREAKS, _OUTAGE = 0.01, 0.003
_NEW_FAILURE_RATES = (0.1, 0.3, 0.5, 0.9)
_MOST_BROKEN_TESTS, _LONGEST_BROKEN_MAIN, _SHARE_IN_OUTAGE = 5, 20, 0.3
# How flaky tests fail, after the ordered reruns of Lam et al.
_INDEPENDENT, _BURSTY, _HIGHEST_BURSTY_RATE = 0.69, 0.1, 0.05
_BURST_LENGTHS = range(4, 11)
_MEAN_BURST = sum(_BURST_LENGTHS) / len(_BURST_LENGTHS)
_DOWN = failure("outage")


@dataclass(frozen=True)
class Flakiness:
    case: str
    rate: float
    """On a good machine."""
    is_bursty: bool = False
    bad_machines: float = 0.0
    rate_on_bad_machine: float = 0.0

    @classmethod
    def draw(cls, rng: random.Random, rate: float) -> "Flakiness":
        """One that fails at this `rate` in the long run."""
        case, kind = rng.choice(CASES), rng.random()
        if kind < _INDEPENDENT:
            return cls(case, rate)
        if kind < _INDEPENDENT + _BURSTY and rate < _HIGHEST_BURSTY_RATE:
            return cls(case, rate, is_bursty=True)
        bad = rng.uniform(0.1, 0.5)
        otherwise = max(rng.uniform(0, 0.8) * rate, (rate - bad) / (1 - bad))
        return cls(case, otherwise, False, bad, (rate - (1 - bad) * otherwise) / bad)


@dataclass(frozen=True)
class Code:
    """One version of a test and all that it depends on."""

    version: int
    flakiness: Flakiness | None = None
    broken_cases: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Change:
    affected: list[Label]
    touched: Mapping[Label, Touch] = field(default_factory=dict)
    breaks: Mapping[Label, str] = field(default_factory=dict)
    """A case of each test."""
    mends: bool = False
    makes_flaky: Mapping[Label, Flakiness] = field(default_factory=dict)

    def applied_to(self, tests: Mapping[Label, Code], version: int) -> dict[Label, Code]:
        """Only the tests that it affects."""
        changed = {}
        for label in self.affected:
            old = tests.get(label) or Code(0)
            broken = frozenset() if self.mends else old.broken_cases
            broken |= {self.breaks[label]} if label in self.breaks else set()
            changed[label] = Code(version, self.makes_flaky.get(label, old.flakiness), broken)
        return changed


@dataclass(frozen=True)
class PullRequest:
    change: Change
    pushed_before: list[Change]
    """Commits that reach the main branch with no gate: those that break it, and those that mend it."""
    is_forced: bool
    """A flaky change that lands even when it is red."""
    down: frozenset[Label]
    """The tests that an outage fails, here and in the main branch's job that follows."""


@dataclass
class Machine:
    """Where one command runs both the change and the base."""

    rng: random.Random
    down: frozenset[Label] = frozenset()
    runs: int = 0
    _luck: dict[Label, float] = field(default_factory=dict)
    _bursts: Counter[Label] = field(default_factory=Counter)

    def execute(self, label: Label, code: Code) -> Execution:
        self.runs += 1
        if label in self.down:
            return _DOWN
        failing = code.broken_cases
        if code.flakiness and self._flakes(label, code.flakiness):
            failing |= {code.flakiness.case}
        return _failure_of(failing) if failing else PASS

    def _flakes(self, label: Label, flakiness: Flakiness) -> bool:
        rng = self.rng
        if not flakiness.is_bursty:
            is_bad = self._luck.setdefault(label, rng.random()) < flakiness.bad_machines
            return rng.random() < (flakiness.rate_on_bad_machine if is_bad else flakiness.rate)
        if label not in self._bursts:  # the command may begin in the middle of one
            (length,) = rng.choices(_BURST_LENGTHS, weights=_BURST_LENGTHS)
            self._bursts[label] = rng.randint(1, length) if rng.random() < flakiness.rate else 0
        elif not self._bursts[label] and rng.random() < flakiness.rate / _MEAN_BURST:
            self._bursts[label] = rng.choice(_BURST_LENGTHS)
        fails = self._bursts[label] > 0
        self._bursts[label] -= fails
        return fails


_failure_of = cache(failure_of_cases)


def draw_suite(rng: random.Random) -> dict[Label, Code]:
    return {
        f"//suite:{index}": Code(0, Flakiness.draw(rng, rate) if rate else None)
        for index, rate in enumerate(real_failure_rates(rng, _TESTS))
    }


def draw_pull_requests(rng: random.Random, suite: Mapping[Label, Code]) -> Iterator[PullRequest]:
    """They are the same whatever a gate says of them, so that every strategy meets the same ones."""
    tests, sound = list(suite), {label for label, code in suite.items() if not code.flakiness}
    mended_at: dict[Label, int] = {}
    for number in count():
        mended = [label for label, at in mended_at.items() if at == number]
        pushed = [Change(mended, mends=True)] if mended else []
        if rng.random() < _MAIN_BREAKS:
            victims = rng.sample(tests, rng.randint(1, _MOST_BROKEN_TESTS))
            mended_at |= dict.fromkeys(victims, number + rng.randint(1, _LONGEST_BROKEN_MAIN))
            pushed.append(Change(victims, breaks={label: rng.choice(CASES) for label in victims}))
        broken = [label for label, at in mended_at.items() if at > number]
        change = _draw_change(rng, rng.sample(tests, _AFFECTED), sound, broken, f"//new:{number}")
        sound -= change.makes_flaky.keys()
        down = rng.sample(tests, int(len(tests) * _SHARE_IN_OUTAGE)) if rng.random() < _OUTAGE else ()
        yield PullRequest(change, pushed, rng.random() < 0.5, frozenset(down))
        # A new flaky test is there for later changes to affect only under some strategies.
        tests += [label for label, touch in change.touched.items() if touch is Touch.NEW and not change.breaks]


def _draw_change(
    rng: random.Random, affected: list[Label], sound: set[Label], broken: list[Label], new: Label
) -> Change:
    edited = rng.sample(affected, rng.randint(1, 2)) if rng.random() < _EDITS_TESTS else []
    touched = dict.fromkeys(edited, Touch.EDITED) | ({new: Touch.NEW} if rng.random() < _ADDS_TEST else {})
    breaks, makes_flaky, kind = {}, {}, rng.random()
    if kind < _BREAKS:
        # By chance alone, next to no breakage would hide behind one of the main branch's.
        hides = broken and rng.random() < 0.5
        victims = [rng.choice(broken)] if hides else affected[: rng.randint(1, _MOST_BROKEN_TESTS)]
        breaks = {label: rng.choice(CASES) for label in victims}
    elif kind < _BREAKS + _MAKES_FLAKY + _ADDS_FLAKY_TEST:
        victim = next(filter(sound.__contains__, affected)) if kind < _BREAKS + _MAKES_FLAKY else new
        makes_flaky = {victim: Flakiness.draw(rng, rng.choice(_NEW_FAILURE_RATES))}
        if victim == new or rng.random() < 0.5:
            touched[victim] = Touch.NEW if victim == new else Touch.EDITED
    return Change([*dict.fromkeys([*affected, *touched, *breaks])], touched, breaks, makes_flaky=makes_flaky)
