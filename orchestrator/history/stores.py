"""Chooses the store that the settings name."""

import os
from collections.abc import Callable
from pathlib import Path

from orchestrator.git.lines_file import pattern_of
from orchestrator.history.spool import Spool
from orchestrator.history.status_file import StatusFile
from orchestrator.history.store import WholeStore
from orchestrator.model.settings import Settings

URL_VARIABLE = "TESTSET_HISTORY_URL"
DEFAULT_DATABASE = "sqlite:///.tests/history.db"
LARGE_FILE_BYTES = 25_000_000
"""Every command reads a status file whole. Past this size that is felt; at four times it, GitHub refuses it."""
_SPOOL = ".tests/spool"


def open_store(settings: Settings, root: Path, variant: str, warn: Callable[[str], None]) -> WholeStore:
    if not (given := _history_url(settings)):
        return StatusFile(root / settings.status_file, variant)
    return open_database(given, root, variant, warn)


def open_copy(settings: Settings, copy: Path, variant: str, warn: Callable[[str], None]) -> WholeStore:
    """A copy of the first of the `history_files`."""
    if not _history_url(settings):
        return StatusFile(copy, variant)
    return open_database((f"sqlite:///{copy}", "history_url"), copy.parent, variant, warn)


def open_database(given: tuple[str, str], root: Path, variant: str, warn: Callable[[str], None]) -> WholeStore:
    """`given` is a URL, and where it was set."""
    # SQLAlchemy is slow to import.
    from orchestrator.history.sql.address import Address
    from orchestrator.history.sql.database import Database
    from orchestrator.history.sql.store import SqlStore

    return SqlStore(Database(Address.parse(*given, root), root), variant, Spool(root / _SPOOL, warn), warn)


def history_files(settings: Settings, root: Path) -> list[Path]:
    """The files that hold the history: the status file, or a SQLite file and its journal, or none."""
    given = _history_url(settings)
    return _database_files(given, root) if given else [root / settings.status_file]


def ignore_lines_for(url: str, root: Path) -> list[str]:
    """For the .gitignore at `root`, since git cannot merge a SQLite file."""
    files = [file for file in _database_files((url, "history_url"), root) if file.is_relative_to(root)]
    return [pattern_of(file.relative_to(root)) for file in files]


def _database_files(given: tuple[str, str], root: Path) -> list[Path]:
    from orchestrator.history.sql.address import Address

    file = Address.parse(*given, root).file
    return [file, file.with_name(f"{file.name}-journal")] if file else []


def url_of_environment() -> str:
    """CI gives an empty variable to a job that may not have the secret."""
    return os.environ.get(URL_VARIABLE, "").strip()


def _history_url(settings: Settings) -> tuple[str, str] | None:
    """The URL, and where it was set."""
    if url := url_of_environment():
        return url, URL_VARIABLE
    return (settings.history_url, "history_url") if settings.history_url else None
