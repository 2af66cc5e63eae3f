"""Exact operating characteristics, by following every path of the log ratio at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from orchestrator.stats.sprt import Sprt

_NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Characteristics:
    ends_stable: float
    mean_runs: float


def burn_in_characteristics(sprt: Sprt, pass_rate: float) -> Characteristics:
    """How burn-in treats a test with this true pass rate, given no cap on runs."""
    ends_stable = mean_runs = 0.0
    for runs, (above, below) in enumerate(_exits(sprt, sprt.lower, sprt.upper, pass_rate), 1):
        ends_stable += above
        mean_runs += runs * (above + below)
    return Characteristics(ends_stable, mean_runs)


def demotion_chance(sprt: Sprt, bound: float, pass_rate: float, runs: int) -> float:
    """The chance that a stable test with this true pass rate is demoted within `runs`."""
    cleared, demoted = np.zeros(runs + 1), np.zeros(runs + 1)
    for run, (above, below) in enumerate(islice(_exits(sprt, bound, 0.0, pass_rate), runs), 1):
        cleared[run], demoted[run] = above, below
    # Every return to zero starts the same walk afresh.
    at_zero = np.zeros(runs + 1)
    at_zero[0] = 1.0
    for run in range(1, runs + 1):
        at_zero[run] = at_zero[:run] @ cleared[run:0:-1]
    return float(at_zero @ np.cumsum(demoted)[::-1])


def _exits(sprt: Sprt, lower: float, upper: float, pass_rate: float) -> Iterator[tuple[float, float]]:
    """For each run in turn, the chances that a walk from zero first leaves there, above and below."""
    chances = np.ones(1)  # of still walking, with `fewest_failures`, one more, and so on
    runs = fewest_failures = 0
    while chances.sum() > _NEGLIGIBLE:
        runs += 1
        chances = np.convolve(chances, (pass_rate, 1 - pass_rate))
        failures = fewest_failures + np.arange(len(chances))
        ratios = (runs - failures) * sprt.pass_step + failures * sprt.failure_step
        above, below = ratios >= upper, ratios <= lower
        yield float(chances[above].sum()), float(chances[below].sum())
        fewest_failures += int(above.sum())
        chances = chances[~(above | below)]
