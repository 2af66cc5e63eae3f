"""Splits tests among CI jobs."""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median_low

from orchestrator.model.labels import Label

# No run is cheaper than starting it.
_SHORTEST_MS = 50


@dataclass(frozen=True)
class Shard:
    number: int
    """From 1."""
    count: int

    def share_of(self, durations: Mapping[Label, int | None]) -> set[Label]:
        """The longest test goes first, each to the job with the least to do."""
        usual = median_low([ms for ms in durations.values() if ms is not None] or [0])
        costs = {label: max(usual if ms is None else ms, _SHORTEST_MS) for label, ms in durations.items()}
        jobs = [(0, number) for number in range(1, min(self.count, len(costs)) + 1)]
        share = set()
        for label in sorted(costs, key=lambda label: (-costs[label], label)):
            load, number = jobs[0]
            heapq.heapreplace(jobs, (load + costs[label], number))
            if number == self.number:
                share.add(label)
        return share
