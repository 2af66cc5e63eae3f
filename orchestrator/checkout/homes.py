"""The folders in which copies of a workspace stay between commands."""

import hashlib
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from itertools import count
from pathlib import Path

from orchestrator.system.files import cache_folder
from orchestrator.system.scratch import remove_tree

# Each checkout path leaves a copy behind, and CI makes new paths all the time.
_KEPT_UNUSED = timedelta(days=14)
# The logs of the Bazel servers that 0.1.0 kept in these hold the environment.
_UNSAFE_LEFTOVERS = ("sidecars", "testset-bisect-*")


@contextmanager
def free_home(root: Path) -> Iterator[Path]:
    """One that no other command is using, and the same one whenever that can be."""
    from filelock import FileLock, Timeout  # slow to import, and most changes need no copy

    with ExitStack() as held:
        for home in (_place_for(root) / str(number) for number in count()):
            home.mkdir(parents=True, exist_ok=True)
            with suppress(Timeout):
                held.enter_context(FileLock(home / "lock", timeout=0))
                break
        os.utime(home.parent)  # marks it as in use
        yield home


def remove_unused_homes(root: Path) -> None:
    with suppress(OSError):
        for leftover in (path for pattern in _UNSAFE_LEFTOVERS for path in cache_folder().glob(pattern)):
            remove_tree(leftover)
        for place in filter(Path.is_dir, [_spare_place(root), *_places().glob("*")]):
            if not place.is_symlink() and time.time() - place.stat().st_mtime > _KEPT_UNUSED.total_seconds():
                remove_tree(place)


def _place_for(root: Path) -> Path:
    with suppress(OSError):
        # In the workspace, Bazel would find the copy's packages.
        if not _places().is_relative_to(root):
            _places().mkdir(parents=True, exist_ok=True)
            if os.access(_places(), os.W_OK):
                return _places() / _name_for(root)
    return _spare_place(root)


def _spare_place(root: Path) -> Path:
    return Path(tempfile.gettempdir()).resolve() / f"testset-{os.getuid()}-{_name_for(root)}"


def _name_for(root: Path) -> str:
    return hashlib.sha256(bytes(root)).hexdigest()[:16]


def _places() -> Path:
    return cache_folder().resolve() / "checkouts"
