"""How much it takes to believe that a flake is fixed."""

import math
from functools import lru_cache

from orchestrator.model.flakes import RunCount
from orchestrator.model.settings import Hypotheses
from orchestrator.stats.interval import pass_rate_interval

# A test is found flaky when its luck is bad, so its history overstates its rate. Hence a bound, and a wide one.
_CONFIDENCE = 0.98
_LOWEST_RATE = 0.01
# The rest of alpha covers the histories whose bound is still too high.
_SHARE_OF_ALPHA = 0.7
# Unless the old rate was seen to be lower, nothing under `1 - min_reliability` needs ruling out.
_P1_OVER_TOLERATED = 5
_FEWEST_RETESTS, _MOST_RETESTS = 20, 300


@lru_cache(maxsize=256)
def after_fix(hypotheses: Hypotheses, old: RunCount) -> Hypotheses:
    """A burn-in that rules out the old rate too, where that is under the rate of `p1`."""
    usual = 1 - hypotheses.p1
    rate = max(_least_rate(old), min(old.rate, usual / _P1_OVER_TOLERATED))
    if not old.failures or rate >= usual:
        return hypotheses
    p0 = 1 - (1 - hypotheses.p0) * rate / usual
    return Hypotheses(p0, 1 - rate, hypotheses.alpha * _SHARE_OF_ALPHA, hypotheses.beta)


def retest_runs(old: RunCount, hypotheses: Hypotheses) -> int:
    """Passes in a row that rule out this rate."""
    return min(max(runs_to_see(_least_rate(old), hypotheses.alpha), _FEWEST_RETESTS), _MOST_RETESTS)


def runs_to_see(rate: float, risk: float) -> int:
    """After so many runs, what has this rate has not happened only with that risk."""
    return math.ceil(math.log(risk, 1 - rate)) if rate < 1 else 1


def _least_rate(old: RunCount) -> float:
    _, highest_pass_rate = pass_rate_interval(max(0, old.passes), old.runs, _CONFIDENCE)
    return max(1 - highest_pass_rate, _LOWEST_RATE)
