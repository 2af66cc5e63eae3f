"""Histories that are decoded only when someone looks at their runs.

Most commands add one pass to a test with hundreds of runs. The functions here do that, and answer
the commonest questions, without decoding. Each takes a plain tuple of runs as well.
"""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Protocol, overload

from orchestrator.model.records import Run

FAILED, PASSED = 0, 1
_passed, _id = attrgetter("passed"), attrgetter("id")


class StoredRuns(Protocol):
    """A test's runs in a store's own form, as they were when the test was read."""

    @property
    def outcomes(self) -> bytes:
        """`PASSED` or `FAILED` for each run."""

    def may_hold(self, run_id: str) -> bool:
        """False is certain; True is not."""

    def load(self, start: int, stop: int) -> tuple[Run, ...]: ...


class LazyHistory(Sequence[Run]):
    """The stored runs from `start` up to `stop`, and then the `added` ones. It acts as the tuple of them."""

    __slots__ = ("added", "start", "stop", "stored")

    def __init__(self, stored: StoredRuns, start: int, stop: int, added: tuple[Run, ...] = ()) -> None:
        self.stored = stored
        self.start = start
        self.stop = stop
        self.added = added

    def __len__(self) -> int:
        return self.stop - self.start + len(self.added)

    def __iter__(self) -> Iterator[Run]:
        return iter(self[:])

    def __reversed__(self) -> Iterator[Run]:
        return reversed(self[:])

    @overload
    def __getitem__(self, index: int) -> Run: ...

    @overload
    def __getitem__(self, index: slice) -> tuple[Run, ...]: ...

    def __getitem__(self, index: int | slice) -> Run | tuple[Run, ...]:
        if not isinstance(index, slice):
            if -len(self.added) <= index < 0:
                return self.added[index]
            index = range(len(self))[index]
            return self[index : index + 1][0]
        first, end, step = index.indices(len(self))
        if step != 1:
            return self[:][index]
        kept = self.stop - self.start
        loaded = self.stored.load(self.start + first, self.start + min(end, kept)) if first < min(end, kept) else ()
        return loaded + self.added[max(0, first - kept) : max(0, end - kept)]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(self) == len(other) and self[:] == tuple(other)

    def __repr__(self) -> str:
        return repr(self[:])


def outcomes_of(history: Sequence[Run]) -> bytes:
    if isinstance(history, LazyHistory):
        return history.stored.outcomes[history.start : history.stop] + bytes(map(_passed, history.added))
    return bytes(map(_passed, history))


def holds_any(history: Sequence[Run], runs: Sequence[Run]) -> bool:
    """Whether one of the runs is in the history. A run with no id never is."""
    ids = {run.id for run in runs if run.id}
    if isinstance(history, LazyHistory) and not any(map(history.stored.may_hold, ids)):
        history = history.added
    return not ids.isdisjoint(map(_id, history))


def extended(history: Sequence[Run], runs: Sequence[Run]) -> Sequence[Run]:
    if isinstance(history, LazyHistory):
        return LazyHistory(history.stored, history.start, history.stop, (*history.added, *runs))
    return (*history, *runs)


def without_oldest(history: Sequence[Run], count: int) -> Sequence[Run]:
    if isinstance(history, LazyHistory) and count <= history.stop - history.start:
        return LazyHistory(history.stored, history.start + count, history.stop, history.added)
    return history[count:]


def revised(history: Sequence[Run], runs: tuple[Run, ...]) -> Sequence[Run]:
    """`runs` in place of the history, so that the store need not write again the beginning that they share."""
    if not isinstance(history, LazyHistory):
        return runs
    pairs = zip(history[: history.stop - history.start], runs, strict=False)
    most = min(history.stop - history.start, len(runs))
    shared = next((index for index, (old, new) in enumerate(pairs) if old != new), most)
    return LazyHistory(history.stored, history.start, history.start + shared, runs[shared:])
