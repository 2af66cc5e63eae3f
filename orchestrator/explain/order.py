"""Runs a case with only some of the others, and finds the fewest that decide its result."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from msgspec.structs import replace

from orchestrator.cases.frameworks import PYTEST
from orchestrator.explain.lab import Lab
from orchestrator.model.cases import Case, stored_name
from orchestrator.model.flakes import Condition

# Linux allows one argument 128 KiB.
_FILTER_LENGTH = 100_000
_FIRST_RUNS, _GROWTH = 4, 3


class Isolation:
    """A filter that has been seen to run the case under study by itself."""

    def __init__(self, lab: Lab, case: str, is_for_pytest: bool) -> None:
        self._lab, self.case, self._is_for_pytest = lab, case, is_for_pytest
        whole = [run for condition, runs in lab.seen.items() if not condition.cases for run in runs]
        self._cases: dict[str, Case] = {stored_name(each.name): each for run in whole for each in run.cases}
        self.framework = next((run.framework for run in whole if run.framework), None)

    @classmethod
    def find(cls, lab: Lab, case: str, may_tell_pytest: bool) -> "Isolation | str":
        """Or why there is none."""
        first = cls(lab, case, is_for_pytest=False)
        if case not in first._cases:
            return "the target's results do not name its cases"
        if not first.others:
            return "the target has no other case"
        ways = [first, cls(lab, case, is_for_pytest=True)] if may_tell_pytest and first.framework is PYTEST else [first]
        for isolation in ways:
            lab.run(alone := isolation.only(Condition(), ()), 1, quietly=True)
            if isolation.is_honoured(alone):
                return isolation
            del lab.seen[alone]  # it is not what its name says
        return "the test does not honour a filter"

    @property
    def others(self) -> list[str]:
        return [name for name in self._cases if name != self.case]

    def only(self, condition: Condition, others: Sequence[str]) -> Condition:
        names = (self.case, *others)
        wanted, rest = (
            [self._cases[name] for name in names],
            [self._cases[name] for name in self._cases.keys() - {*names}],
        )
        text = self.framework.exact_filter(wanted, sorted(rest, key=lambda case: case.name)) if self.framework else ""
        return replace(condition, cases=names, test_filter=text, is_for_pytest=self._is_for_pytest)

    def is_honoured(self, condition: Condition) -> bool:
        return self.ran_under(condition) == {*condition.cases}

    def ran_under(self, condition: Condition) -> set[str]:
        return {stored_name(case.name) for run in self._lab.runs_under(condition) for case in run.cases}

    def narrow_down(
        self,
        condition: Condition,
        suspects: Sequence[str],
        fails: bool,
        most_runs: int,
        on_step: Callable[[Condition], None],
    ) -> None:
        """Delta debugging: tells `on_step` of ever smaller sets of suspects with which the case fails, or passes."""
        parts = 2
        if len(suspects) == 1 and (found := self._race([self.only(condition, suspects)], fails, most_runs)):
            on_step(found)
        while len(suspects) > 1:
            ends = [len(suspects) * index // parts for index in range(parts + 1)]
            # The nearest to the case is the likeliest, so the last part goes first.
            subsets = [suspects[start:end] for start, end in pairwise(ends)][::-1]
            rests = [[*suspects[:start], *suspects[end:]] for start, end in pairwise(ends)] if parts > 2 else []
            if found := self._race([self.only(condition, each) for each in (*subsets, *rests)], fails, most_runs):
                is_part = len(found.cases) - 1 <= -(-len(suspects) // parts)
                suspects, parts = found.cases[1:], 2 if is_part else parts - 1
                on_step(found)
            elif parts >= len(suspects):
                if found := self._race([self.only(condition, suspects)], fails, most_runs):
                    on_step(found)
                return
            else:
                parts = min(len(suspects), 2 * parts)

    def _race(self, conditions: Sequence[Condition], fails: bool, most_runs: int) -> Condition | None:
        """The first to show the result. They take turns, since only one that never shows it costs all the runs."""
        conditions, runs = [each for each in conditions if len(each.test_filter) <= _FILTER_LENGTH], 0
        while runs < most_runs:
            runs = min(most_runs, max(_FIRST_RUNS, _GROWTH * runs))
            for condition in conditions:
                if (missing := runs - self._lab.tally(condition).runs) > 0:
                    self._lab.run(condition, missing)
                tally = self._lab.tally(condition)
                if (tally.failures if fails else tally.passes) and self.case in self.ran_under(condition):
                    return condition
        return None
