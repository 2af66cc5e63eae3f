"""What a comparison shows beyond its single cases: a deliberate change, or a restructured suite."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from orchestrator.baseline.comparison import Comparison
from orchestrator.cases.common import gist
from orchestrator.engine.suspects import Suspect

_SHARE_OF_SUITE, _FEWEST_CASES = 0.10, 3
_SIMILAR_TOTAL = 0.25
# A shorter name would be found inside other words.
_SHORTEST_NAME = 4
# With fewer words than this, the numbers are all that tells one error from another.
_WORDS_THAT_TELL = 5
_DELIBERATE = re.compile(r"(?i)\b(?:re-?factor|re-?writ|rewrote|breaking[ _-]+change)|^\w+(?:\([^)\n]*\))?!:")
_PLACE = re.compile(r"^\S+\.\w+:\d+(?::\d+)?:? *")
_NUMBER_IN_PATH = re.compile(r"(?<=\w/)\d+\b")
_SMALL_NUMBER = re.compile(r"(?<![\w.-])\d{1,4}(?![\w.:/-])")


@dataclass(frozen=True)
class SharedError:
    error: str
    cases: int


def shared_error(comparison: Comparison, unbuilt: Collection[str]) -> SharedError | None:
    """The error that a large part of the suite regressed with, if there is one. Nobody means not to build."""
    regressions = [regression for regression in comparison.regressions if regression.case.file not in unbuilt]
    if not _is_many(len(regressions), comparison):
        return None
    kinds = [_kind_of(regression) for regression in regressions]
    for kind, count in Counter(filter(None, kinds)).most_common(1):
        if _is_many(count, comparison):
            return SharedError(gist(regressions[kinds.index(kind)].error), count)
    return None


def is_restructured(comparison: Comparison) -> bool:
    new, missing = len(comparison.new), len(comparison.missing)
    similar = abs(new - missing) <= _SIMILAR_TOTAL * comparison.baseline_size
    return similar and _is_many(min(new, missing), comparison)


def speaks_of_deliberate_change(description: str) -> bool:
    return _DELIBERATE.search(description) is not None


def _is_many(count: int, comparison: Comparison) -> bool:
    return count >= _FEWEST_CASES and count > _SHARE_OF_SUITE * comparison.baseline_size


def _kind_of(suspect: Suspect) -> str:
    case, text = suspect.case, _PLACE.sub("", gist(suspect.error))
    for name in (case.name, case.name.removeprefix(f"{case.group}."), case.file):
        if len(name) >= _SHORTEST_NAME:
            text = text.replace(name, "<case>")
    text = _NUMBER_IN_PATH.sub("0", text)
    if len(re.findall("[A-Za-z]{2,}", text)) >= _WORDS_THAT_TELL:
        text = _SMALL_NUMBER.sub("0", text)
    return _normalized(text)


@lru_cache(maxsize=1024)
def _normalized(text: str) -> str:
    from orchestrator.cases.signature import normalized  # its patterns are slow to compile

    return normalized(text)
