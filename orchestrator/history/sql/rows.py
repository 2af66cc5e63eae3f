"""How a test is laid out in the tables, so that adding a run reads and writes one small row.

The row holds the state, each run's outcome and a hash of its id, and the newest few runs as lines of
JSON. Older runs are sealed in compressed blocks, which are fetched only when someone looks at them.
A block never changes, and outlives its use by a few days: so a command can go on reading a test as
it was when the command began, whatever other jobs have written since, without holding a transaction.
"""

import itertools
import secrets
import time
import zlib
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Protocol

import msgspec

from orchestrator.history.encoding import decode_header, decode_runs, encode, encode_header, encode_runs
from orchestrator.history.store import Unreachable
from orchestrator.model.errors import UsageError
from orchestrator.model.history import LazyHistory, outcomes_of
from orchestrator.model.labels import Label
from orchestrator.model.records import Run, TestRecord

_RETIREMENT_SECONDS = 3 * 86400
# Sizes differ from test to test, so that no one command has to seal a block for every test.
_BLOCK_SIZES = range(8, 24)
# Short, since a chance match only costs a look at that one run.
_HASH_BYTES = 2


class BlockLayout(msgspec.Struct, gc=False):
    blocks: list[int] = []
    """Oldest first."""
    sizes: list[int] = []
    """How many runs each block holds."""
    skipped: int = 0
    """How many runs at the start of the first block have been trimmed from the history."""
    retired: list[tuple[int, int]] = []
    """Blocks that are no longer part of the history, each with the time at which it may be deleted."""


_LAYOUT = msgspec.json.Decoder(BlockLayout)


class BlockSource(Protocol):
    def fetch(self, ids: Sequence[int]) -> list[bytes]: ...

    def go_on_despite(self, outage: Unreachable) -> None:
        """Raise the outage, unless the command can do with the outcomes alone."""

    def damaged(self, cause: Exception) -> UsageError: ...


@dataclass(eq=False, slots=True)
class RowRuns:
    """The runs that one row stood for when it was read."""

    header: str
    layout_json: str
    outcomes: bytes
    id_hashes: bytes
    recent_runs: bytes
    source: BlockSource

    @property
    def layout(self) -> BlockLayout:
        try:
            return _LAYOUT.decode(self.layout_json)
        except ValueError as error:
            raise self.source.damaged(error) from error

    def may_hold(self, run_id: str) -> bool:
        wanted, found = _hash(run_id), -1
        while (found := self.id_hashes.find(wanted, found + 1)) >= 0:
            index, is_astride = divmod(found, _HASH_BYTES)
            # Tests share their runs' ids, so a chance match comes to all at once, and must not decode them whole.
            if not is_astride and self.load(index, index + 1)[0].id == run_id:
                return True
        return False

    def load(self, start: int, stop: int) -> tuple[Run, ...]:
        try:
            return _load(self, start, stop)
        except Unreachable as outage:
            self.source.go_on_despite(outage)
            return tuple(Run(bool(outcome), None) for outcome in self.outcomes[start:stop])
        except (ValueError, zlib.error) as error:
            raise self.source.damaged(error) from error


@lru_cache(maxsize=16)
def _load(row: RowRuns, start: int, stop: int) -> tuple[Run, ...]:
    layout = row.layout
    edges = list(itertools.accumulate(layout.sizes, initial=-layout.skipped))
    wanted = [index for index in range(len(layout.blocks)) if edges[index] < stop and edges[index + 1] > start]
    blocks = row.source.fetch([layout.blocks[index] for index in wanted]) if wanted else []
    lines = b"".join([*map(zlib.decompress, blocks), row.recent_runs if stop > edges[-1] else b""])
    first = edges[wanted[0]] if wanted else edges[-1]
    return decode_runs(b"[%s]" % lines.rstrip().replace(b"\n", b","))[start - first : stop - first]


def decode_row(columns: tuple[Any, ...], source: BlockSource, earlier: TestRecord | None) -> TestRecord:
    """From the columns after the label. If the row is as it was when `earlier` was read, that serves again."""
    row = row_behind(earlier)
    if earlier and row and columns == (row.header, row.layout_json, row.outcomes, row.id_hashes, row.recent_runs):
        return earlier
    header, layout, outcomes, id_hashes, recent_runs = columns
    history = LazyHistory(RowRuns(header, layout, outcomes, id_hashes, recent_runs, source), 0, len(outcomes))
    try:
        return decode_header(header.encode(), history)
    except ValueError as error:
        raise source.damaged(error) from error


def row_behind(record: TestRecord | None) -> RowRuns | None:
    history = record.history if record else None
    return history.stored if isinstance(history, LazyHistory) and isinstance(history.stored, RowRuns) else None


def blocks_of(record: TestRecord) -> list[int]:
    layout = row.layout if (row := row_behind(record)) else BlockLayout()
    return [*layout.blocks, *(block for block, _ in layout.retired)]


@dataclass
class BlockChanges:
    """The blocks to insert and delete along with some rows."""

    new: list[dict[str, Any]] = field(default_factory=list)
    expired: list[int] = field(default_factory=list)
    ids: "itertools.count[int]" = field(default_factory=lambda: itertools.count(secrets.randbits(62)))

    def seal(self, lines: Sequence[bytes]) -> int:
        block = next(self.ids)
        self.new.append({"id": block, "runs": zlib.compress(b"".join(lines), level=1)})
        return block


def encode_row(label: Label, record: TestRecord, old: RowRuns | None, changes: BlockChanges) -> dict[str, Any]:
    """The columns, from `header` on, that replace the row `old`. Its blocks are used again where they still hold."""
    history = record.history
    before = old.layout if old else BlockLayout()
    if old and isinstance(history, LazyHistory) and history.stored is old:
        layout, lines = _what_remains(old, before, history.start, history.stop)
        hashes, added = old.id_hashes[history.start * _HASH_BYTES : history.stop * _HASH_BYTES], history.added
    else:
        layout, lines, hashes, added = BlockLayout(), b"", b"", tuple(history)
    lines += _as_lines(added)
    size = _BLOCK_SIZES[zlib.crc32(label.encode()) % len(_BLOCK_SIZES)]
    if lines.count(b"\n") >= size:
        waiting = lines.splitlines(keepends=True)
        sealed = len(waiting) - len(waiting) % size
        layout.blocks += [changes.seal(waiting[first : first + size]) for first in range(0, sealed, size)]
        layout.sizes += [size] * (sealed // size)
        lines = b"".join(waiting[sealed:])
    _retire(before, layout, changes)
    return {
        "header": encode_header(record).decode(),
        "layout": encode(layout).decode(),
        "outcomes": outcomes_of(history),
        "id_hashes": hashes + b"".join([_hash(run.id or "") for run in added]),
        "recent_runs": lines,
    }


def _retire(before: BlockLayout, after: BlockLayout, changes: BlockChanges) -> None:
    now = int(time.time())
    # A block is only ever dropped from one end or the other.
    if before.blocks and (before.blocks[0] not in after.blocks or before.blocks[-1] not in after.blocks):
        after.retired = [(block, now + _RETIREMENT_SECONDS) for block in set(before.blocks).difference(after.blocks)]
    for block, until in before.retired:
        if until > now:
            after.retired.append((block, until))
        else:
            changes.expired.append(block)


def _what_remains(row: RowRuns, layout: BlockLayout, start: int, stop: int) -> tuple[BlockLayout, bytes]:
    """The row's runs from `start` up to `stop`: the blocks that can stay, and lines for the runs after them."""
    edges = list(itertools.accumulate(layout.sizes, initial=-layout.skipped))
    first, end = bisect_right(edges, start) - 1, bisect_right(edges, stop) - 1
    kept = (
        BlockLayout(layout.blocks[first:end], layout.sizes[first:end], start - edges[first])
        if first < end
        else BlockLayout()
    )
    loose = max(start, edges[end])
    if loose == edges[-1] and stop == len(row.outcomes):
        return kept, row.recent_runs
    return kept, _as_lines(row.load(loose, stop))


def _as_lines(runs: Sequence[Run]) -> bytes:
    return b"\n".join([*encode_runs(runs), b""])


@lru_cache(maxsize=1024)
def _hash(run_id: str) -> bytes:
    return zlib.crc32(run_id.encode()).to_bytes(4)[:_HASH_BYTES]
