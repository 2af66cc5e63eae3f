"""Fisher's exact test."""

from math import comb


def chance_of_so_many(failures: int, runs: int, other_failures: int, other_runs: int) -> float:
    """The one-sided p-value: how often the first side would get this many of all the failures, were the two alike."""
    total = failures + other_failures
    ways = sum(comb(runs, count) * comb(other_runs, total - count) for count in range(failures, min(runs, total) + 1))
    return ways / comb(runs + other_runs, total)
