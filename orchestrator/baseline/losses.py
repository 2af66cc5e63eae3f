"""Cases that passed at the baseline and are gone: renamed, removed, or lost with a report."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from difflib import get_close_matches

from orchestrator.model import labels
from orchestrator.model.cases import FAILED, PASSED, Case
from orchestrator.model.text import counted

_SHARE_OF_SUITE = 0.10
# Past this many, comparing every pair of names would take too long. What is left over gives no verdict.
_PAIRS_COMPARED = 10_000
_SIMILARITY = 0.8
_PARAMETERS = re.compile(r"[\[(].*|/\d+$", re.DOTALL)


class Losses:
    def __init__(self, gone: Sequence[Case], new: Sequence[Case]) -> None:
        """`gone` passed at the baseline, and are not even skipped now."""
        self._gone, self._new = gone, new
        self._stems = set(map(_stem, gone))
        self._gone_by_file: defaultdict[str, list[str]] = defaultdict(list)
        for case in gone:
            self._gone_by_file[case.file].append(case.name.rpartition(".")[2])
        self._compares_names = len(gone) * sum(case.status is FAILED for case in new) <= _PAIRS_COMPARED

    def has_predecessor(self, case: Case) -> bool:
        """Whether a new case is one that is gone, under other parameters, in another file, or by a similar name."""
        neighbours = self._gone_by_file.get(case.file, ()) if self._compares_names else ()
        similar = get_close_matches(case.name.rpartition(".")[2], neighbours, 1, _SIMILARITY)
        return _stem(case) in self._stems or bool(similar)

    def doubts(
        self, before: Sequence[Case], files_now: Collection[str], is_removal: Callable[[str], bool]
    ) -> list[str]:
        """Why the cases that are gone leave no verdict. `is_removal` says whether a file is shown to have lost them."""
        if not (unreplaced := self._unreplaced()):
            return []
        if failing := [case for case in self._new if case.status is FAILED]:
            gone = counted(len(unreplaced), "case")
            return [f"{failing[0].name} is new and fails, and may be among the {gone} that passed and went missing"]
        removals = set(filter(is_removal, {case.file for case in unreplaced}))
        lost = [case for case in unreplaced if case.file not in removals]
        sizes, lost_of = Counter(map(_unit, before)), Counter(map(_unit, lost))
        whole = [unit for unit, count in lost_of.items() if count == sizes[unit] and unit not in files_now]
        # Without a file, one case alone does not make a suite.
        if whole := sorted(unit for unit in whole if unit and (lost_of[unit] > 1 or unit in self._gone_by_file)):
            return [f"every case of {whole[0]} is gone, and nothing shows that it was removed"]
        if len(lost) > _SHARE_OF_SUITE * len(before):
            return [f"{len(lost):,} of {len(before):,} cases are gone, and nothing shows that they were removed"]
        return []

    def _unreplaced(self) -> list[Case]:
        """The cases in whose place no passing case has come, with the same name or in the same file."""
        passing = [case for case in self._new if case.status is PASSED]
        moved = self._stems.intersection(map(_stem, passing))
        spare = Counter(case.file for case in passing if _stem(case) not in moved)
        left = []
        for case in self._gone:
            if _stem(case) not in moved:
                spare[case.file] -= 1
                left += [case] if spare[case.file] < 0 else []
        return left


def _stem(case: Case) -> str:
    return (
        labels.name_of(case.name) if case.is_target and labels.is_label(case.name) else _PARAMETERS.sub("", case.name)
    )


def _unit(case: Case) -> str:
    """Its file, or else its class."""
    return case.file or _PARAMETERS.sub("", case.name).rpartition(".")[0]
