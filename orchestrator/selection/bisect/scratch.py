"""The folder for a search's worktree and output base. It is removed however the search ends."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from orchestrator.selection.bisect.worktree import forget_worktrees_in
from orchestrator.selection.removal import remove_tree
from orchestrator.system import interrupts
from orchestrator.system.files import cache_folder

_IN_USE = "in-use"


@contextmanager
def scratch_folder(top: Path) -> Iterator[Path]:
    """Also clears what a killed search of the same repository left behind."""
    home, prefix = _home(), f"testset-bisect-{hashlib.sha256(bytes(top)).hexdigest()[:8]}-"
    for marker in list(home.glob(f"{prefix}*/{_IN_USE}")):
        with suppress(OSError), filelock.FileLock(marker, timeout=0):
            _remove(marker.parent, top)
    scratch = Path(tempfile.mkdtemp(prefix=prefix, dir=home))
    with filelock.FileLock(scratch / _IN_USE):
        try:
            yield scratch
        finally:
            with interrupts.deferred():
                _remove(scratch, top)


def _home() -> Path:
    """An output base can be too large for a temporary folder that is kept in memory."""
    with suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
        if os.access(cache_folder(), os.W_OK):
            return cache_folder().resolve()
    return Path(tempfile.gettempdir()).resolve()


def _remove(scratch: Path, top: Path) -> None:
    remove_tree(scratch)
    forget_worktrees_in(scratch, top)
