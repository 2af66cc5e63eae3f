"""The reverse-chronological SPRT that watches stable tests."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from orchestrator.model.records import HISTORY_LIMIT
from orchestrator.model.settings import Hypotheses
from orchestrator.stats.evidence import Evidence
from orchestrator.stats.exact import demotion_chance
from orchestrator.stats.sprt import Sprt

FALSE_DEMOTION_RISK = 0.06
# A finer bound would sit right at the risk, and catch decay less than one run sooner.
_BOUND_STEP = 0.5


@dataclass(frozen=True)
class Watch:
    demoted_after: int | None
    """How many runs it took to reach the bound, if it was reached."""
    passes_to_clear: int


def lowest_sums(evidence: Sequence[Evidence], sprt: Sprt) -> list[float]:
    """After each run, the lowest log ratio over any stretch of runs that ends there."""
    steps = {Evidence.PASS: sprt.pass_step, Evidence.FAILURE: sprt.failure_step}
    total = 0.0
    return [total := min(0.0, total + steps.get(run, 0.0)) for run in evidence]


def watch(evidence: Sequence[Evidence], hypotheses: Hypotheses, first_new_run: int = 0) -> Watch:
    """Judge the runs since a test's promotion. A bad stretch that cleared before `first_new_run` is past."""
    if Evidence.FAILURE not in evidence:
        return Watch(None, 0)
    sprt = Sprt.of(hypotheses)
    sums = lowest_sums(evidence, sprt)
    start = max(0, min(first_new_run, len(sums)))
    while start > 0 and sums[start - 1] < 0:
        start -= 1
    # The bound is never above Wald's, so most histories are judged without computing it.
    for index in range(start, len(sums)):
        if sums[index] <= sprt.lower and sums[index] <= demotion_bound(hypotheses):
            return Watch(index + 1, 0)
    return Watch(None, sprt.passes_to_climb(-sums[-1]))


@cache
def demotion_bound(hypotheses: Hypotheses) -> float:
    """The most sensitive bound that wrongly demotes few enough tests at `p0` over a full history."""
    sprt = Sprt.of(hypotheses)
    bound = math.floor(sprt.lower / _BOUND_STEP) * _BOUND_STEP
    while demotion_chance(sprt, bound, hypotheses.p0, HISTORY_LIMIT) > FALSE_DEMOTION_RISK:
        bound -= _BOUND_STEP
    return bound
