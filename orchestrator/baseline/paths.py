"""Makes a case's file the same whatever the checkout's path."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from msgspec import structs

from orchestrator.baseline.results import Results
from orchestrator.model import labels
from orchestrator.model.cases import Case
from orchestrator.model.labels import is_label

_ANCHORED = re.compile(r"/|[A-Za-z]:/|\.\./|~/")
_FOLDERS_COMPARED = 64


def files_of(results: Results) -> set[str]:
    return set(map(attrgetter("file"), results.cases))


def relative_to(root: Path, results: Results) -> Results:
    """The results with each file in one spelling, and from the workspace where it is inside it."""
    names, movable = {}, set(results.movable)
    for file in files_of(results):
        if is_label(file):
            names[file] = labels.normalize(file)
            continue
        path = file.replace("\\", "/").removeprefix("file://")
        names[file] = path.removeprefix(f"{root.as_posix()}/").removeprefix("./")
        if _ANCHORED.match(path):
            movable.add(names[file])
    return replace(renamed(results, names), movable=movable)


def aligned_with(present: Results, other: Results) -> Results:
    """`other`, with the files of another checkout named as in `present`."""
    if not present.movable and not other.movable:
        return other
    ours, theirs = files_of(present), files_of(other)
    return renamed(other, _by_longest_ending(theirs - ours, ours - theirs, present.movable | other.movable))


def renamed(results: Results, names: Mapping[str, str]) -> Results:
    if not (names := {old: new for old, new in names.items() if old != new}):
        return results

    def moved(case: Case) -> Case:
        file = names[case.file]
        return structs.replace(case, file=file, name=file if case.name == case.file else case.name)

    cases = [moved(case) if case.file in names else case for case in results.cases]
    return replace(results, cases=cases, crashes={names.get(file, file): why for file, why in results.crashes.items()})


def _by_longest_ending(old: Collection[str], new: Collection[str], movable: Collection[str]) -> dict[str, str]:
    """Pair the files whose paths end alike for longest, where only those two do."""
    sides = [{file: file.split("/") for file in files if file and not is_label(file)} for files in (old, new)]
    longest = max((len(parts) for side in sides for parts in side.values()), default=0)
    pairs = {}
    for length in range(min(longest, _FOLDERS_COMPARED), 0, -1):
        endings: defaultdict[tuple[str, ...], tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for index, side in enumerate(sides):
            for file, parts in side.items():
                if len(parts) >= length:
                    endings[tuple(parts[-length:])][index].append(file)
        for olds, news in endings.values():
            if len(olds) == len(news) == 1 and (olds[0] in movable or news[0] in movable):
                pairs[olds[0]] = news[0]
                del sides[0][olds[0]], sides[1][news[0]]
    return pairs
