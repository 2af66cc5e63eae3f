"""The tables, and the steps from each version of them to the next."""

from collections.abc import Callable

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Dialect,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    inspect,
    select,
)


class _Bytes(LargeBinary):
    """Both drivers take bytes as they are, so the wrapping of each value is spared."""

    def bind_processor(self, dialect: Dialect) -> None:
        return None


_metadata = MetaData()

versions = Table("testset_schema", _metadata, Column("version", Integer, nullable=False))
variants = Table(
    "testset_variants",
    _metadata,
    Column("variant", Text, primary_key=True),
    Column("unknown_keys", _Bytes, nullable=False),
)
# `rows` says what these columns hold.
tests = Table(
    "testset_tests",
    _metadata,
    Column("variant", Text, primary_key=True),
    Column("label", Text, primary_key=True),
    Column("header", Text, nullable=False),
    Column("layout", Text, nullable=False),
    Column("outcomes", _Bytes, nullable=False),
    Column("id_hashes", _Bytes, nullable=False),
    Column("recent_runs", _Bytes, nullable=False),
)
blocks = Table(
    "testset_blocks",
    _metadata,
    # In SQLite only INTEGER makes the key the row's own address.
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
    Column("runs", _Bytes, nullable=False),
)


def _create(connection: Connection) -> None:
    _metadata.create_all(connection)
    connection.execute(versions.insert().values(version=0))


MIGRATIONS: list[Callable[[Connection], None]] = [_create]
"""Step N takes version N to N + 1, and an empty database is at 0. A step that was released never changes."""


def latest_version() -> int:
    return len(MIGRATIONS)


def stored_version(connection: Connection) -> int:
    if not inspect(connection).has_table(versions.name):
        return 0
    return int(connection.execute(select(versions.c.version)).scalar_one())


def migrate(connection: Connection, version: int) -> None:
    """Bring the tables from `version` up to date, as part of the caller's transaction."""
    if steps := MIGRATIONS[version:]:
        for step in steps:
            step(connection)
        connection.execute(versions.update().values(version=latest_version()))
