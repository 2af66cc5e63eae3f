"""What burn-in costs in runs and rounds, on suites with real failure rates."""

import math
import random
from collections.abc import Iterator
from functools import partial

from benchmarks.figures import SAMPLE_DATA, Figure, real_failure_rates
from benchmarks.simulation import PASS, SimulatedBazel, failure
from orchestrator.history.memory import MemoryStore
from orchestrator.model.labels import Label
from orchestrator.model.policy import Effort, Policy
from orchestrator.model.records import State, TestRecord
from orchestrator.model.settings import Settings
from orchestrator.stats.evidence import Evidence
from orchestrator.stats.sprt import Sprt

_POLICY = Policy(effort=Effort.CONVERGE)
_CLUSTER_WORKERS = 1000


def measure() -> Iterator[Figure]:
    if not SAMPLE_DATA.is_dir():
        print(f"  skipped: the failure counts are not in {SAMPLE_DATA}")
        return
    rng = random.Random(1)
    rates = real_failure_rates(rng, 500, flaky=True) + real_failure_rates(rng, 500, flaky=False)
    outcomes = _draw_outcomes(rng, rates)
    runs, rounds, _ = _burn_in(outcomes, workers=1)
    ideal = sum(map(_one_at_a_time, outcomes.values()))
    yield Figure("runs against a one-at-a-time SPRT", runs / ideal, at_most=1.15, detail=f"{runs:,} against {ideal:,}")
    yield Figure("Bazel invocations", rounds, at_most=8)

    for tests in (10, 100_000):
        outcomes = _draw_outcomes(rng, real_failure_rates(rng, tests))
        for workers in (1, _CLUSTER_WORKERS) if tests < _CLUSTER_WORKERS else (_CLUSTER_WORKERS,):
            runs, rounds, waves = _burn_in(outcomes, workers)
            detail = f"{runs:,} runs, which take {_CLUSTER_WORKERS:,} workers {waves:,} test durations"
            yield Figure(f"rounds to burn in {tests:,} tests, --jobs={workers}", rounds, detail=detail)


def _draw_outcomes(rng: random.Random, rates: list[float]) -> dict[Label, list[bool]]:
    """Whether each run that the budget allows would pass. Both methods see the same ones."""
    budget = 1 + _POLICY.max_reruns
    always = [True] * budget
    return {
        f"//suite:{index}": [rng.random() >= rate for _ in range(budget)] if rate else always
        for index, rate in enumerate(rates)
    }


def _burn_in(outcomes: dict[Label, list[bool]], workers: int) -> tuple[int, int, int]:
    """The runs, the rounds, and how many test durations they would take on the cluster."""
    remaining = {label: partial(next, iter(passes)) for label, passes in outcomes.items()}
    bazel = SimulatedBazel(lambda label: PASS if remaining[label]() else failure())
    store = MemoryStore(dict.fromkeys(outcomes, TestRecord(State.BURNING_IN)))
    bazel.command(outcomes, store, _POLICY, workers=workers)
    sizes = [sum(plan.counts.values()) for plan in bazel.rounds]
    return sum(sizes), len(sizes), sum(math.ceil(size / _CLUSTER_WORKERS) for size in sizes)


def _one_at_a_time(passes: list[bool]) -> int:
    return Sprt.of(Settings().hypotheses).walk(Evidence.PASS if passed else Evidence.FAILURE for passed in passes).runs
