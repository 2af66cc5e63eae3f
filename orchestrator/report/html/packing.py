"""Fits millions of runs into one file. scripts/data.js unpacks them."""

import base64
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from orchestrator.model.records import Run
from orchestrator.model.text import printable
from orchestrator.report.wording import short_commit
from orchestrator.stats.evidence import Evidence

TESTS_PER_BLOCK = 64
DURATION_LEVELS = 25
FIRST_LEVEL = "A"
# Hashes do not compress, so past this many only the commits of failures get a name, up to twice as many.
_COMMITS_NAMED = 100_000
_MARKS = {Evidence.PASS: "p", Evidence.FAILURE: "f", Evidence.SUSPECT: "s", Evidence.BREAKAGE: "b"}


class Commits:
    """Which commit each run was on. Number 0 is an unknown one."""

    def __init__(self) -> None:
        self._numbers: dict[str | None, int] = {None: 0, "": 0, "unknown": 0}
        self._table: list[tuple[str, int | None]] = [("", None)]
        self._histories: list[NDArray[np.int32]] = []

    def add(self, history: Sequence[Run]) -> None:
        known = self._numbers
        numbers = [known[run.commit] if run.commit in known else self._number(run) for run in history]
        self._histories.append(np.array(numbers, dtype=np.int32))

    def packed(self) -> tuple[str, list[str]]:
        """Each commit's name with the time of a run on it; and for each block of tests, their runs' commits."""
        order = self._oldest_first()
        renumbered = np.argsort(order).astype(np.int32)
        starts = range(0, len(self._histories), TESTS_PER_BLOCK)
        blocks = [renumbered[np.concatenate(self._histories[start : start + TESTS_PER_BLOCK])] for start in starts]
        return pack([self._table[number] for number in order]), [*map(_pack_steps, blocks)]

    def _number(self, run: Run) -> int:
        if len(self._table) > _COMMITS_NAMED * (1 if run.passed else 2):
            return 0
        self._numbers[run.commit] = len(self._table)
        self._table.append((short_commit(run.commit or ""), run.time))
        return self._numbers[run.commit]

    def _oldest_first(self) -> list[int]:
        """By time, else by where in the histories they lie. Any order is right, but this one has small steps."""
        places, counts = np.zeros(len(self._table)), np.zeros(len(self._table))
        for numbers in self._histories:
            places[numbers] += np.linspace(0, 1, len(numbers))
            counts[numbers] += 1
        keys = [(time or 0, place) for (_, time), place in zip(self._table, places / counts.clip(1), strict=True)]
        return [0, *sorted(range(1, len(keys)), key=keys.__getitem__)]


def _pack_steps(numbers: NDArray[np.int32]) -> str:
    """Each number less the one before, with its sign in the lowest bit, as three planes of bytes, lowest first."""
    steps = np.diff(numbers, prepend=0)
    unsigned = 2 * np.abs(steps) - (steps < 0)
    return _compressed(b"".join((unsigned >> shift).astype(np.uint8).tobytes() for shift in (0, 8, 16)))


def marks(evidence: Iterable[Evidence]) -> str:
    return "".join(["p" if run is Evidence.PASS else _MARKS[run] for run in evidence])


def durations(history: Sequence[Run]) -> tuple[str, dict[str, float] | None]:
    """A letter for each run, on a log scale from the shortest to the longest; and the exact figures."""
    times = np.array([run.duration_ms for run in history], dtype=float)  # None becomes NaN
    timed = times >= 0
    if not timed.any():
        return "", None
    known = np.sort(times[timed])
    low, high = np.log1p(known[[0, -1]])
    levels = np.full(len(times), ord(" "), dtype=np.uint8)
    levels[timed] = ord(FIRST_LEVEL) + np.rint((np.log1p(times[timed]) - low) / (high - low or 1) * DURATION_LEVELS)
    count = len(known)
    figures = {
        "shortest": known[0],
        "median": (known[(count - 1) // 2] + known[count // 2]) / 2,
        "p95": known[(95 * count - 1) // 100],
        "longest": known[-1],
        "newest": times[timed][-1],
    }
    return levels.tobytes().decode(), {name: float(value) for name, value in figures.items()}


def pack_block(details: Sequence[dict[str, Any]]) -> str:
    """Column by column, since like compresses best beside like."""
    return pack({key: [detail[key] for detail in details] for key in details[0]})


def pack(value: object) -> str:
    return _compressed(msgspec.json.encode(_printable(value)))


def script_json(value: object) -> str:
    """JSON that cannot end the script element which holds it."""
    return msgspec.json.encode(_printable(value)).decode().replace("<", "\\u003c")


def _compressed(content: bytes) -> str:
    # Much of it is noise, in which short matches cost more than they save.
    compressor = zlib.compressobj(strategy=zlib.Z_FILTERED)
    return base64.b64encode(compressor.compress(content) + compressor.flush()).decode()


def _printable(value: object) -> object:
    if isinstance(value, str):
        return value if value.isprintable() else printable(value)
    if isinstance(value, dict):
        return {_printable(key): _printable(item) for key, item in value.items()}
    return [_printable(item) for item in value] if isinstance(value, list | tuple) else value
