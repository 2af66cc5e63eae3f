"""The store on a SQL database."""

import copy
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
from sqlalchemy import Connection, bindparam, select

from orchestrator.history.encoding import encode
from orchestrator.history.spool import Spool
from orchestrator.history.sql import rows
from orchestrator.history.sql.database import DAMAGE_HINT, Database
from orchestrator.history.sql.schema import blocks, tests, variants
from orchestrator.history.store import Change, Contents, Unreachable, VariantHistory, copy_of
from orchestrator.model.errors import InfrastructureError, UsageError
from orchestrator.model.labels import Label
from orchestrator.model.records import TestRecord

_Item = TypeVar("_Item")
# Under every database's limit on parameters, and a bound on the rows that are in memory twice.
_BATCH = 500
_IN_VARIANT = tests.c.variant == bindparam("in_variant")
_IS_THE_TEST = _IN_VARIANT & (tests.c.label == bindparam("test"))
_EVERY_TEST = select(*list(tests.c)[1:]).where(_IN_VARIANT)
_SOME_TESTS = _EVERY_TEST.where(tests.c.label.in_(bindparam("labels", expanding=True)))
_IS_AMONG_BLOCKS = blocks.c.id.in_(bindparam("ids", expanding=True))
_SOME_BLOCKS = select(blocks).where(_IS_AMONG_BLOCKS)


@dataclass
class _Blocks:
    database: Database
    on_outage: Callable[[Unreachable], None] | None = None
    """Told when older runs cannot be had, and the command goes on with their outcomes. Without it, that is an error."""

    def fetch(self, ids: Sequence[int]) -> list[bytes]:
        with self.database.reading() as connection:
            found = {row[0]: row[1] for row in connection.execute(_SOME_BLOCKS, {"ids": ids}).all()}
        if len(found) < len(ids):
            problem = f"{self.database.name}: a test's history was removed while this command was using it"
            raise InfrastructureError(problem, "Run the command again.")
        return [found[block] for block in ids]

    def go_on_despite(self, outage: Unreachable) -> None:
        if self.on_outage is None:
            raise outage
        self.on_outage(outage)

    def damaged(self, cause: Exception) -> UsageError:
        return UsageError(f"{self.database.name}: a test's stored history is damaged: {cause}", DAMAGE_HINT)


class SqlStore:
    def __init__(self, database: Database, variant: str, spool: Spool, warn: Callable[[str], None]) -> None:
        self.variant = variant
        self.spool = spool
        self._database = database
        self._warn = warn
        self._has_warned = False
        self._last_read: dict[Label, TestRecord] = {}

    def of_variant(self, variant: str) -> "SqlStore":
        store = copy.copy(self)
        store.variant, store._last_read = variant, {}
        return store

    def require(self, purpose: str) -> None:
        try:
            self._database.has_tables()
        except Unreachable as outage:
            raise Unreachable(f"{outage.problem}. It is needed {purpose}", outage.hint) from None

    def labels(self) -> Collection[Label]:
        if not self._database.has_tables():
            return set()
        with self._database.reading() as connection:
            return set(connection.scalars(select(tests.c.label).where(tests.c.variant == self.variant)))

    def read(self, labels: Iterable[Label] | None = None) -> Mapping[Label, TestRecord]:
        source = _Blocks(self._database, None if labels is None else self._lose_older_runs)
        try:
            if not self._database.has_tables():
                return {}
            with self._database.reading() as connection:
                self._last_read = _select(connection, self.variant, labels, source, {})
            return dict(self._last_read)
        except Unreachable as outage:
            if labels is None:
                raise
            self._warn_once(f"{outage.problem}. Every test is judged as new.")
            return {}

    def update(self, labels: Iterable[Label], change: Change) -> Mapping[Label, TestRecord]:
        records: dict[Label, TestRecord] = {}
        # Inside the transaction a failed fetch undoes it all, so what is saved never rests on outcomes alone.
        source = _Blocks(self._database, self._lose_older_runs)
        with self._database.writing() as connection:
            for batch in _batches(dict.fromkeys(labels)):
                stored = _select(connection, self.variant, batch, source, self._last_read)
                changed = {}
                for label in batch:
                    before = stored.get(label) or TestRecord()
                    records[label] = change(label, before)
                    if records[label] is not before:
                        changed[label] = records[label]
                _save(connection, self.variant, changed, stored)
        return records

    def contents(self) -> Contents:
        if not self._database.has_tables():
            return {}
        with self._database.reading() as connection:
            return self._contents(connection)

    def rewrite(self, edit: Callable[[Contents], None]) -> None:
        with self._database.writing() as connection:
            before = self._contents(connection)
            edit(after := copy_of(before))
            unwanted: list[int] = []
            for variant in before | after:
                old, new = before.get(variant, VariantHistory()), after.get(variant, VariantHistory())
                for batch in _batches(item for item in new.tests.items() if item[1] is not old.tests.get(item[0])):
                    _save(connection, variant, dict(batch), old.tests)
                for label in old.tests.keys() - new.tests.keys():
                    connection.execute(tests.delete().where(_IS_THE_TEST), {"in_variant": variant, "test": label})
                    unwanted += rows.blocks_of(old.tests[label])
                if new.unknown_keys != old.unknown_keys:
                    connection.execute(variants.delete().where(variants.c.variant == variant))
                    connection.execute(variants.insert().values(variant=variant, unknown_keys=encode(new.unknown_keys)))
            _delete_blocks(connection, unwanted)  # last, since a renamed test is copied from them

    def _contents(self, connection: Connection) -> Contents:
        source = _Blocks(self._database)
        names = connection.scalars(select(tests.c.variant).distinct()).all()
        contents = {name: VariantHistory(_select(connection, name, None, source, {})) for name in names}
        for name, keys in connection.execute(select(variants)):
            contents.setdefault(name, VariantHistory()).unknown_keys = msgspec.json.decode(keys)
        return contents

    def _lose_older_runs(self, outage: Unreachable) -> None:
        self._warn_once(f"{outage.problem}. Of older runs, only the outcomes are known.")

    def _warn_once(self, message: str) -> None:
        if not self._has_warned:
            self._warn(message)
        self._has_warned = True


def _select(
    connection: Connection,
    variant: str,
    labels: Iterable[Label] | None,
    source: _Blocks,
    earlier: Mapping[Label, TestRecord],
) -> dict[Label, TestRecord]:
    results = (
        [connection.execute(_EVERY_TEST, {"in_variant": variant})]
        if labels is None
        else (connection.execute(_SOME_TESTS, {"in_variant": variant, "labels": batch}) for batch in _batches(labels))
    )
    return {row[0]: rows.decode_row(row[1:], source, earlier.get(row[0])) for result in results for row in result.all()}


def _save(
    connection: Connection, variant: str, changed: Mapping[Label, TestRecord], stored: Mapping[Label, TestRecord]
) -> None:
    changes = rows.BlockChanges()
    inserted: list[dict[str, Any]] = []
    updated: list[dict[str, Any]] = []
    for label, record in changed.items():
        columns = rows.encode_row(label, record, rows.row_behind(stored.get(label)), changes)
        if label in stored:
            updated.append({"in_variant": variant, "test": label, **columns})
        else:
            inserted.append({"variant": variant, "label": label, **columns})
    for statement, parameters in (
        (blocks.insert(), changes.new),
        (tests.insert(), inserted),
        (tests.update().where(_IS_THE_TEST), updated),
    ):
        if parameters:
            connection.execute(statement, parameters)
    _delete_blocks(connection, changes.expired)


def _delete_blocks(connection: Connection, ids: Iterable[int]) -> None:
    for batch in _batches(ids):
        connection.execute(blocks.delete().where(_IS_AMONG_BLOCKS), {"ids": batch})


def _batches(items: Iterable[_Item]) -> Iterator[list[_Item]]:
    listed = list(items)
    return (listed[first : first + _BATCH] for first in range(0, len(listed), _BATCH))
