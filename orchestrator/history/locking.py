"""Holds other processes off a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.model.errors import InfrastructureError

LOCK_TIMEOUT_SECONDS = 600


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The system lets go of the lock when its holder dies, so none is ever stale."""
    import filelock  # slow to import, and only writers need it

    lock = filelock.FileLock(f"{path.resolve()}.lock", timeout=LOCK_TIMEOUT_SECONDS)
    try:
        lock.acquire()
    except OSError as error:
        cause = error.strerror or "another process has held the lock for ten minutes"
        hint = "Check the folder's free space and permissions, or pass --no-record."
        raise InfrastructureError(f"{path}: cannot be locked: {cause}", hint) from error
    try:
        yield
    finally:
        lock.release()
