"""Exact chances, by following every path of the log ratio at once."""

from collections.abc import Iterator
from itertools import accumulate, islice, pairwise
from operator import mul

from orchestrator.stats.sprt import Sprt

_NEGLIGIBLE = 1e-12


def demotion_chance(sprt: Sprt, bound: float, pass_rate: float, runs: int) -> float:
    """The chance that a stable test with this true pass rate is demoted within `runs`."""
    walk = list(islice(exit_chances(sprt, bound, 0.0, pass_rate), runs))
    cleared, demoted_by = [above for above, _ in walk], list(accumulate(below for _, below in walk))
    # Every return to zero starts the same walk afresh.
    at_zero = [1.0]
    while len(at_zero) < runs:
        at_zero.append(sum(map(mul, cleared, reversed(at_zero))))
    return sum(chance * demoted_by[min(runs - run, len(walk)) - 1] for run, chance in enumerate(at_zero))


def exit_chances(sprt: Sprt, lower: float, upper: float, pass_rate: float) -> Iterator[tuple[float, float]]:
    """For each run in turn, the chances that a walk from zero first leaves there, above and below."""
    walking = [1.0]  # the chance of still walking with `fewest_failures`, with one more, and so on
    runs = fewest_failures = 0
    while sum(walking) > _NEGLIGIBLE:
        runs += 1
        chances = [same * pass_rate + fewer * (1 - pass_rate) for fewer, same in pairwise([0.0, *walking, 0.0])]
        walking, above, below = [], 0.0, 0.0
        for failures, chance in enumerate(chances, fewest_failures):
            ratio = sprt.log_ratio(runs - failures, failures)
            if ratio >= upper:
                above += chance
                fewest_failures += 1
            elif ratio <= lower:
                below += chance
            else:
                walking.append(chance)
        yield above, below
