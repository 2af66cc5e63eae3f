"""Chooses the store that the settings name."""

import os
from collections.abc import Callable
from pathlib import Path

from orchestrator.history.spool import Spool
from orchestrator.history.status_file import StatusFile
from orchestrator.history.store import WholeStore
from orchestrator.model.settings import Settings

URL_VARIABLE = "TESTSET_HISTORY_URL"
_SPOOL = ".tests/spool"


def open_store(settings: Settings, root: Path, variant: str, warn: Callable[[str], None]) -> WholeStore:
    if not (given := _history_url(settings)):
        return StatusFile(root / settings.status_file, variant)
    return _open_database(given, root, variant, warn)


def open_copy(settings: Settings, copy: Path, variant: str, warn: Callable[[str], None]) -> WholeStore:
    """A copy of the first of the `history_files`."""
    if not _history_url(settings):
        return StatusFile(copy, variant)
    return _open_database((f"sqlite:///{copy}", "history_url"), copy.parent, variant, warn)


def _open_database(given: tuple[str, str], root: Path, variant: str, warn: Callable[[str], None]) -> WholeStore:
    # SQLAlchemy is slow to import.
    from orchestrator.history.sql.address import Address
    from orchestrator.history.sql.database import Database
    from orchestrator.history.sql.store import SqlStore

    return SqlStore(Database(Address.parse(*given, root), root), variant, Spool(root / _SPOOL, warn), warn)


def history_files(settings: Settings, root: Path) -> list[Path]:
    """The files that hold the history: the status file, or a SQLite file and its journal, or none."""
    if not (given := _history_url(settings)):
        return [root / settings.status_file]
    from orchestrator.history.sql.address import Address

    file = Address.parse(*given, root).file
    return [file, file.with_name(f"{file.name}-journal")] if file else []


def _history_url(settings: Settings) -> tuple[str, str] | None:
    """The URL, and where it was set. CI gives an empty variable to a job that may not have the secret."""
    if url := os.environ.get(URL_VARIABLE, "").strip():
        return url, URL_VARIABLE
    return (settings.history_url, "history_url") if settings.history_url else None
