"""Connections, transactions and errors: all that differs between SQLite and PostgreSQL.

Behind a pooler such as PgBouncer, each transaction may get another session, so nothing may outlast a transaction.
"""

import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection, Engine, create_engine
from sqlalchemy.exc import DBAPIError, MultipleResultsFound, NoResultFound, SQLAlchemyError

from orchestrator.history.locking import LOCK_TIMEOUT_SECONDS
from orchestrator.history.sql import schema
from orchestrator.history.sql.address import Address
from orchestrator.history.store import Unreachable
from orchestrator.model.errors import UsageError

_WRITERS_LOCK = int.from_bytes(b"testset")
# Without these, a server that has vanished would hold a job for a quarter of an hour or more.
_PATIENCE = {"connect_timeout": 10, "keepalives_idle": 30, "keepalives_interval": 10, "tcp_user_timeout": 60_000}
# Pages that hold several rows each, and a cache (in KiB) that seldom has to sync in the middle of a transaction.
_SQLITE_TUNING = ("PRAGMA page_size = 16384", "PRAGMA cache_size = -16000")
_DAMAGE = (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT)
DAMAGE_HINT = "It was left as it is. Check history_url, or restore the database from a backup."


class Database:
    def __init__(self, address: Address, root: Path) -> None:
        self.name = address.name
        self.outage: Unreachable | None = None
        """Why the latest call failed. Reads then fail at once; only a write tries again."""
        self._address = address
        self._root = root
        self._engine = _engine_for(address)
        self._thread = threading.local()
        weakref.finalize(self, self._engine.dispose)

    @property
    def is_writing(self) -> bool:
        return getattr(self._thread, "writer", None) is not None

    def has_tables(self) -> bool:
        """Tables from an older version are brought up to date. Asking creates nothing."""
        file = self._address.file
        if file and not os.path.lexists(file) and (file.parent.is_dir() or self._is_in_workspace(file)):
            return False
        with self.reading() as connection:
            version = self._version(connection)
        if 0 < version < schema.latest_version():
            with self.writing():
                pass
        return version > 0

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        if self.is_writing:
            yield self._thread.writer
        elif self.outage:
            raise self.outage
        else:
            with self._connected() as connection:
                yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, on up-to-date tables, with every other writer held off from its start."""
        # Elsewhere, a missing folder is more likely a share that is not mounted.
        if (file := self._address.file) and self._is_in_workspace(file):
            with suppress(OSError):  # connecting says what is wrong
                file.parent.mkdir(parents=True, exist_ok=True)
        with self._connected() as connection:
            if file:
                for statement in (*_SQLITE_TUNING, "BEGIN IMMEDIATE"):
                    connection.exec_driver_sql(statement)
            else:
                # A job that hangs with the lock loses it before those that wait for it give up.
                connection.exec_driver_sql(
                    f"SET LOCAL lock_timeout = '{LOCK_TIMEOUT_SECONDS}s';"
                    f"SET LOCAL idle_in_transaction_session_timeout = '{LOCK_TIMEOUT_SECONDS // 2}s';"
                    f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})"
                )
            schema.migrate(connection, self._version(connection))
            self._thread.writer = connection
            try:
                yield connection
            finally:
                self._thread.writer = None
            connection.commit()
        self.outage = None

    def _is_in_workspace(self, file: Path) -> bool:
        return Path(os.path.normpath(file)).is_relative_to(self._root)

    def _version(self, connection: Connection) -> int:
        try:
            version, ours = schema.stored_version(connection), schema.latest_version()
        except (NoResultFound, MultipleResultsFound, ValueError) as error:
            raise UsageError(f"{self.name}: {schema.versions.name} must hold one version", DAMAGE_HINT) from error
        if version > ours:
            problem = f"{self.name}: written by a newer rules_test_set (schema {version}; this one reads {ours})"
            raise UsageError(problem, "The database was left as it is. Upgrade rules_test_set.")
        return version

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except (SQLAlchemyError, UnicodeError) as error:
            # The driver's own error, without the statement. It is not chained, since it may hold the password.
            original = error.orig if isinstance(error, DBAPIError) else error
            cause = self._address.without_secrets(str(original)).strip().partition("\n")[0]
            if getattr(original, "sqlite_errorcode", 0) & 0xFF in _DAMAGE:
                raise UsageError(f"{self.name}: {cause}", DAMAGE_HINT) from None
            hint = "Check the database, and history_url or TESTSET_HISTORY_URL; then run the command again."
            self.outage = Unreachable(f"The history database {self.name} is out of reach: {cause}", hint)
            raise self.outage from None


def _engine_for(address: Address) -> Engine:
    if address.file:
        # Left to itself, the driver would begin a transaction only at the first write, after our reads.
        return create_engine(address.url, connect_args={"timeout": LOCK_TIMEOUT_SECONDS, "isolation_level": None})
    patience = {key: value for key, value in _PATIENCE.items() if key not in address.url.query}
    try:
        return create_engine(
            address.url,
            # A prepared statement belongs to its session.
            connect_args={**patience, "prepare_threshold": None},
            # At any stricter level, a writer would read from before its wait for the lock.
            isolation_level="READ COMMITTED",
            # A connection lies idle for as long as the tests take.
            pool_pre_ping=True,
        )
    except ImportError as error:
        hint = "Install it with: pip install 'rules_test_set[postgresql]'"
        if "BUILD_WORKSPACE_DIRECTORY" in os.environ:
            hint = (
                "The Bazel module lacks it. In a clone, run pip install '.[postgresql]', and use the `testset` command."
            )
        raise UsageError(f"{address.name} needs the PostgreSQL driver, which is not installed", hint) from error
    except (SQLAlchemyError, ValueError):
        raise UsageError(f"{address.name}: the URL's options are not valid", "Check its host and port.") from None
