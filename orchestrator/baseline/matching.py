"""Pairs the cases of the baseline with those of the present."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress, zip_longest
from typing import NamedTuple

from orchestrator.model.cases import FAILED, PASSED, Case, CaseKey, key_of


class Occurrence(NamedTuple):
    """A case, and its place among those that share its name and file."""

    case: Case
    position: int = 0
    namesakes: int = 1


_Groups = dict[CaseKey, list[Occurrence]]


def changed_pairs(before: Sequence[Case], now: Sequence[Case]) -> Iterator[tuple[Occurrence | None, Occurrence | None]]:
    """Every pair but most of those that passed both times."""
    old_keys, new_keys = list(map(key_of, before)), list(map(key_of, now))
    wanted = {key_of(case) for cases in (before, now) for case in cases if case.status is not PASSED or case.retries}
    if old_keys != new_keys:
        wanted.update(key for key, _ in Counter(old_keys).items() ^ Counter(new_keys).items())
    old, new = _groups(before, old_keys, wanted), _groups(now, new_keys, wanted)
    _match_those_without_a_file(old, new)
    _match_those_without_a_file(new, old)
    for key in {**new, **old}:
        yield from _paired(old.get(key, []), new.get(key, []))


def _groups(cases: Sequence[Case], keys: list[CaseKey], wanted: set[CaseKey]) -> _Groups:
    groups: defaultdict[CaseKey, list[Case]] = defaultdict(list)
    for case in compress(cases, map(wanted.__contains__, keys)):
        groups[key_of(case)].append(case)
    return {
        key: [Occurrence(case, index, len(group)) for index, case in enumerate(group)] for key, group in groups.items()
    }


def _match_those_without_a_file(fileless: _Groups, others: _Groups) -> None:
    """The file is optional, and a case that has none matches by its name."""
    names = {name for name, file in fileless.keys() - others.keys() if not file}
    for key in [key for key in others if key[0] in names and key not in fileless]:
        others.setdefault((key[0], ""), []).extend(others.pop(key))


def _paired(old: list[Occurrence], new: list[Occurrence]) -> Iterator[tuple[Occurrence | None, Occurrence | None]]:
    """Namesakes pair in order. Where some have come or gone, the order proves nothing, so failures pair first."""
    if old and new and len(old) != len(new):
        failing = [[each for each in side if each.case.status is FAILED] for side in (old, new)]
        still_failing = list(zip(*failing, strict=False))
        yield from still_failing
        taken = {id(each) for pair in still_failing for each in pair}
        old, new = ([each for each in side if id(each) not in taken] for side in (old, new))
        old.sort(key=lambda each: each.case.status is not PASSED)
        # A second report may hold the case again, and a runner may write each of its attempts as a case.
        new.sort(key=lambda each: each.case.status is not FAILED)
    yield from zip_longest(old, new)
