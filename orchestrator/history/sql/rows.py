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

from orchestrator.history.encoding import decode_runs, encode, encode_runs, header_to_json, record_from_json
from orchestrator.model.errors import UsageError
from orchestrator.model.history import LazyHistory, outcomes_of
from orchestrator.model.labels import Label
from orchestrator.model.records import Run, TestRecord

_RETIREMENT_SECONDS = 3 * 86400
# Sizes differ from test to test, so that no one command has to seal a block for every test.
_BLOCK_SIZES = range(8, 24)
# Short, since a chance match only costs a look at the runs themselves.
_HASH_BYTES = 2


class Layout(msgspec.Struct, gc=False):
    blocks: list[int] = []
    """Oldest first."""
    sizes: list[int] = []
    """How many runs each block holds."""
    skipped: int = 0
    """How many runs at the start of the first block have been trimmed from the history."""
    retired: list[tuple[int, int]] = []
    """Blocks that are no longer part of the history, each with the time at which it may be deleted."""


_LAYOUT = msgspec.json.Decoder(Layout)


class BlockSource(Protocol):
    def fetch(self, ids: Sequence[int]) -> list[bytes] | None:
        """The blocks; or None if the database has gone down, and the command is to go on without them."""

    def damaged(self, cause: Exception) -> UsageError: ...


@dataclass(frozen=True, eq=False, slots=True)
class RowRuns:
    """The runs that one row stood for when it was read."""

    layout_json: str
    outcomes: bytes
    id_hashes: bytes
    recent_runs: bytes
    source: BlockSource

    @property
    def layout(self) -> Layout:
        try:
            return _LAYOUT.decode(self.layout_json)
        except ValueError as error:
            raise self.source.damaged(error) from error

    def may_hold(self, run_id: str) -> bool:
        wanted, found = _hash(run_id), -1
        while (found := self.id_hashes.find(wanted, found + 1)) >= 0:
            if found % _HASH_BYTES == 0:
                return True
        return False

    def load(self, start: int, stop: int) -> tuple[Run, ...]:
        try:
            return _load(self, start, stop)
        except (ValueError, zlib.error) as error:
            raise self.source.damaged(error) from error


@lru_cache(maxsize=16)
def _load(row: RowRuns, start: int, stop: int) -> tuple[Run, ...]:
    layout = row.layout
    edges = list(itertools.accumulate(layout.sizes, initial=-layout.skipped))
    wanted = [index for index in range(len(layout.blocks)) if edges[index] < stop and edges[index + 1] > start]
    blocks = row.source.fetch([layout.blocks[index] for index in wanted]) if wanted else []
    if blocks is None:
        return tuple(Run(bool(outcome), None) for outcome in row.outcomes[start:stop])
    lines = b"".join([*map(zlib.decompress, blocks), row.recent_runs if stop > edges[-1] else b""])
    first = edges[wanted[0]] if wanted else edges[-1]
    return decode_runs(b"[%s]" % lines.rstrip().replace(b"\n", b","))[start - first : stop - first]


def decode_row(row: Sequence[Any], source: BlockSource) -> TestRecord:
    """The row's columns from `header` on."""
    header, layout, outcomes, id_hashes, recent_runs = row
    history = LazyHistory(RowRuns(layout, outcomes, id_hashes, recent_runs, source), 0, len(outcomes))
    try:
        return record_from_json(msgspec.json.decode(header, type=dict), history)
    except ValueError as error:
        raise source.damaged(error) from error


def row_behind(record: TestRecord | None) -> RowRuns | None:
    history = record.history if record else None
    return history.stored if isinstance(history, LazyHistory) and isinstance(history.stored, RowRuns) else None


def blocks_of(record: TestRecord) -> list[int]:
    layout = row.layout if (row := row_behind(record)) else Layout()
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
    before = old.layout if old else Layout()
    if old and isinstance(history, LazyHistory) and history.stored is old:
        layout, lines = _what_remains(old, before, history.start, history.stop)
        hashes, added = old.id_hashes[history.start * _HASH_BYTES : history.stop * _HASH_BYTES], history.added
    else:
        layout, lines, hashes, added = Layout(), b"", b"", tuple(history)
    lines += _as_lines(added)
    size = _BLOCK_SIZES[zlib.crc32(label.encode()) % len(_BLOCK_SIZES)]
    if lines.count(b"\n") >= size:
        waiting = lines.splitlines(keepends=True)
        sealed = len(waiting) - len(waiting) % size
        layout.blocks += [changes.seal(waiting[first : first + size]) for first in range(0, sealed, size)]
        layout.sizes += [size] * (sealed // size)
        lines = b"".join(waiting[sealed:])
    now = int(time.time())
    changes.expired += [block for block, until in before.retired if until <= now]
    layout.retired = [(block, until) for block, until in before.retired if until > now]
    layout.retired += [(block, now + _RETIREMENT_SECONDS) for block in set(before.blocks).difference(layout.blocks)]
    return {
        "header": encode(header_to_json(record)).decode(),
        "layout": encode(layout).decode(),
        "outcomes": outcomes_of(history),
        "id_hashes": hashes + b"".join([_hash(run.id or "") for run in added]),
        "recent_runs": lines,
    }


def _what_remains(row: RowRuns, layout: Layout, start: int, stop: int) -> tuple[Layout, bytes]:
    """The row's runs from `start` up to `stop`: the blocks that can stay, and lines for the runs after them."""
    edges = list(itertools.accumulate(layout.sizes, initial=-layout.skipped))
    first, end = bisect_right(edges, start) - 1, bisect_right(edges, stop) - 1
    kept = Layout(layout.blocks[first:end], layout.sizes[first:end], start - edges[first]) if first < end else Layout()
    loose = max(start, edges[end])
    if loose == edges[-1] and stop == len(row.outcomes):
        return kept, row.recent_runs
    return kept, _as_lines(row.load(loose, stop))


def _as_lines(runs: Sequence[Run]) -> bytes:
    return b"\n".join([*encode_runs(runs), b""])


def _hash(run_id: str) -> bytes:
    return zlib.crc32(run_id.encode()).to_bytes(4)[:_HASH_BYTES]
