"""What a benchmark reports, and how it times things on a noisy machine."""

import csv
import os
import random
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from devtools.environment import ROOT

SAMPLE_DATA = Path(os.environ.get("TESTSET_SAMPLE_DATA") or ROOT.parent / "shared/data")
"""Public data sets, which are not part of the project. What needs them is skipped where they are absent."""


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    at_most: float | None = None
    at_least: float | None = None
    detail: str = ""

    def __str__(self) -> str:
        parts = [f"{self.name}: {self.value:,.{0 if isinstance(self.value, int) or self.value >= 1000 else 3}f}"]
        if self.at_most is not None:
            parts.append(f"[{'met' if self.value <= self.at_most else 'MISSED'}: at most {self.at_most:g}]")
        if self.at_least is not None:
            parts.append(f"[{'met' if self.value >= self.at_least else 'MISSED'}: at least {self.at_least:g}]")
        return "  ".join([*parts, self.detail]).rstrip()


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def time_ratio(
    name: str, ours: Callable[[], object], baseline: Callable[[], object], at_most: float, repeats: int = 3
) -> Figure:
    """The ratio of median times. The two take turns, so that they meet the same noise."""
    pairs = [(seconds(ours), seconds(baseline)) for _ in range(repeats)]
    our_time, baseline_time = (statistics.median(times) for times in zip(*pairs, strict=True))
    return Figure(name, our_time / baseline_time, at_most, detail=f"{our_time:.2f} s against {baseline_time:.2f} s")


def real_failure_rates(rng: random.Random, count: int, flaky: bool | None = None) -> list[float]:
    """Failure rates drawn from the FlakeFlagger counts, less the tests that always fail."""
    with (SAMPLE_DATA / "failure-counts.csv").open(newline="") as file:
        rows = [(int(row["failing_runs"]), int(row["passing_runs"]), int(row["tests"])) for row in csv.DictReader(file)]
    rows = [row for row in rows if row[1] and flaky in (None, row[0] > 0)]
    return rng.choices([failed / (failed + passed) for failed, passed, _ in rows], [row[2] for row in rows], k=count)
