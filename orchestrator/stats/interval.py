"""The uncertainty of a measured pass rate."""

from functools import lru_cache


@lru_cache(maxsize=4096)
def pass_rate_interval(passes: int, runs: int, confidence: float) -> tuple[float, float]:
    """The Clopper-Pearson interval, which never claims more than the runs show."""
    from scipy.special import betaincinv  # slow to import, though far lighter than scipy.stats

    tail = (1 - confidence) / 2
    failures = runs - passes
    low = float(betaincinv(passes, failures + 1, tail)) if passes else 0.0
    high = float(betaincinv(passes + 1, failures, 1 - tail)) if failures else 1.0
    return low, high
