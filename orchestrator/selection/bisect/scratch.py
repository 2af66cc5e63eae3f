"""The folder for a search's worktree and output base. It is removed however the search ends."""

import os
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator.selection.bisect.worktree import forget_lost_worktrees
from orchestrator.selection.removal import remove_tree
from orchestrator.system import interrupts
from orchestrator.system.files import cache_folder
from orchestrator.system.scratch import janitor_for

OUTPUT_BASE = "output"
_PREFIX, _IN_USE = "testset-bisect-", "in-use"
# A folder that has no lock file yet may be one that is just being made.
_YOUNG_SECONDS = 60


@contextmanager
def scratch_folder(top: Path) -> Iterator[Path]:
    """Also has git forget the worktree of a search that was killed."""
    from filelock import FileLock

    forget_lost_worktrees(top, _PREFIX)
    scratch = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=_home()))
    with FileLock(scratch / _IN_USE), janitor_for(scratch, scratch / OUTPUT_BASE / "server/server.pid.txt"):
        try:
            yield scratch
        finally:
            with interrupts.deferred():
                remove_tree(scratch)
                forget_lost_worktrees(top, _PREFIX)


def remove_abandoned_folders() -> None:
    """Those of searches, of any repository, that died with their janitor."""
    for folder in (
        folder for home in {cache_folder(), Path(tempfile.gettempdir())} for folder in home.glob(f"{_PREFIX}*")
    ):
        from filelock import FileLock  # slow to import, and seldom needed

        with suppress(OSError):
            status = folder.lstat()
            is_settled = (folder / _IN_USE).exists() or time.time() - status.st_mtime > _YOUNG_SECONDS
            if stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and is_settled:
                with FileLock(folder / _IN_USE, timeout=0):
                    remove_tree(folder)


def _home() -> Path:
    """An output base can be too large for a temporary folder that is kept in memory."""
    with suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
        if os.access(cache_folder(), os.W_OK):
            return cache_folder().resolve()
    return Path(tempfile.gettempdir()).resolve()
