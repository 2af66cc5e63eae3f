"""Figures and commands, worded the same in every report."""

import math
import shlex
from collections.abc import Sequence
from datetime import UTC, datetime

from orchestrator.model.times import parse_moment

_HASH_LENGTHS = (40, 64)
_SHORT_HASH_LENGTH = 12
_YEAR_10000 = 253_402_300_800


def percent(share: float) -> str:
    """Never rounded to a certainty."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{_to_tenths(share * 100):g}%"


def duration(milliseconds: float) -> str:
    for unit, size in (("h", 3_600_000), ("min", 60_000), ("s", 1000)):
        if milliseconds >= size:
            return f"{_to_tenths(milliseconds / size):,.1f} {unit}"
    return f"{milliseconds:.0f} ms"


def day(seconds: int | None) -> str:
    """Empty for a time that is missing, or beyond the calendar."""
    is_known = seconds is not None and 0 <= seconds < _YEAR_10000
    return f"{datetime.fromtimestamp(seconds or 0, UTC):%Y-%m-%d}" if is_known else ""


def moment(text: str) -> str:
    """An ISO time, to the minute. Anything else stays as it is."""
    parsed = parse_moment(text)
    return f"{parsed:%Y-%m-%d %H:%M} UTC" if parsed else text


def short_commit(commit: str) -> str:
    return commit[:_SHORT_HASH_LENGTH] if len(commit) in _HASH_LENGTHS else commit


def command_line(*words: str, variant: str = "", flags: Sequence[str] = ()) -> str:
    """A `testset` command that is safe to paste into a shell."""
    return shlex.join(
        ["testset", *words, *(["--variant", variant] if variant else []), *(["--", *flags] if flags else [])]
    )


def _to_tenths(number: float) -> float:
    """Halves go up, as in the page's scripts. Otherwise 1 in 16 would be 6.2% in one table and 6.3% in the next."""
    return math.floor(number * 10 + 0.5) / 10
