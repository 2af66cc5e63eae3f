"""A simulated target for the real investigation, where real runs would be too many."""

import random
import time
from collections.abc import Callable, Sequence

from orchestrator.cases.frameworks import GOOGLETEST
from orchestrator.explain.investigation import Conclusion, Investigation
from orchestrator.explain.lab import Lab
from orchestrator.explain.observing import Observation
from orchestrator.model.cases import PASSED, Case
from orchestrator.model.flakes import Condition, Load
from orchestrator.model.results import Failure

VICTIM = "S.victim"
CASES = [VICTIM, *(f"S.case{number}" for number in range(29))]
Behaviour = Callable[[Sequence[str], int, Load | None], bool]
"""Whether the victim fails, given the cases that ran before it, the seed and the load."""


def investigate(fails: Behaviour, rng: random.Random, seed_decides_order: bool = False) -> tuple[Conclusion, Lab]:
    def run(condition: Condition) -> Observation:
        seed = dict(condition.seeds).get("TEST_RANDOM_SEED", 0 if condition.is_plain else rng.randrange(1, 90_000))
        order = (random.Random(seed) if seed_decides_order else rng).sample(CASES, len(CASES))
        order = [name for name in order if name in (condition.cases or CASES)]
        failure = Failure(cases=(VICTIM,)) if fails(order[: order.index(VICTIM)], seed, condition.load) else None
        seeds = {} if condition.is_plain else {"TEST_RANDOM_SEED": seed}
        return Observation(failure, False, 100, seeds, [Case(name, PASSED) for name in order], GOOGLETEST)

    lab = Lab(lambda condition, runs: [run(condition) for _ in range(runs)], time.monotonic() + 600, lambda line: None)
    return Investigation(lab, list(Load), may_tell_pytest=False).conclude(), lab
