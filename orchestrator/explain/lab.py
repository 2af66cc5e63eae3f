"""Keeps every run of an investigation, by its condition."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from statistics import median

from orchestrator.explain.observing import Observation
from orchestrator.model.flakes import Condition, RunCount, Sample
from orchestrator.stats.fisher import chance_of_so_many
from orchestrator.system import interrupts

# What Bazel adds to each run.
_OVERHEAD_SECONDS = 0.1


class OutOfTime(Exception):
    """The budget is spent, or the user has interrupted."""


class Lab:
    def __init__(
        self,
        observe: Callable[[Condition, int], list[Observation]],
        deadline: float,
        announce: Callable[[str], None],
        case: str = "",
        usual_case: str = "",
    ) -> None:
        """`case` is the one that the user asks about, and `usual_case` the one that the history has seen flake."""
        self._observe, self._deadline, self._announce = observe, deadline, announce
        self._named_case, self._usual_case = case, usual_case
        self.seen: dict[Condition, list[Observation]] = {}

    @property
    def case(self) -> str:
        """The one under study. Empty where the target's failures name none."""
        whole = (run for condition, runs in self.seen.items() if not condition.cases for run in runs)
        counts = Counter(name for run in whole if run.failure for name in run.failure.cases)
        if self._named_case or self._usual_case in counts or not counts:
            return self._named_case or self._usual_case
        return counts.most_common(1)[0][0]

    def settle_on(self, case: str) -> None:
        self._named_case = case

    def run(self, condition: Condition, runs: int, quietly: bool = False) -> RunCount:
        """Gives the tally of these runs alone."""
        made: list[Observation] = []
        while len(made) < runs:
            if self.seconds_left <= 0 or interrupts.interrupted():
                raise OutOfTime
            made += (new := self._observe(condition, runs - len(made)))
            self.seen.setdefault(condition, []).extend(new)
        tally = self._tally(made)
        if not quietly:
            self._announce(f"Failed {tally} {condition}")
        return tally

    def always(self, condition: Condition, runs: int, fails: bool) -> bool:
        """Whether so many more runs all fail, or all pass."""
        return self.run(condition, runs).failures == runs * fails

    def tally(self, condition: Condition) -> RunCount:
        return self._tally(self.seen.get(condition, []))

    def sample(self, condition: Condition) -> Sample:
        return Sample(condition, self.tally(condition))

    def p_value(self, worse: Condition, better: Condition) -> float:
        one, other = self.tally(worse), self.tally(better)
        return chance_of_so_many(one.failures, one.runs, other.failures, other.runs)

    def runs_under(self, *conditions: Condition) -> Iterator[Observation]:
        """Or under any."""
        return (run for each in conditions or list(self.seen) for run in self.seen.get(each, ()))

    def seconds_per_run(self, condition: Condition) -> float:
        runs = self.seen.get(condition) or list(self.runs_under())
        return median([run.duration_ms for run in runs] or [0]) / 1000 + _OVERHEAD_SECONDS

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def _tally(self, runs: list[Observation]) -> RunCount:
        case = self.case
        return RunCount(sum(run.fails_in(case) for run in runs), len(runs))
