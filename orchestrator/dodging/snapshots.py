"""The files at one moment: in a commit, in the index, or on disk."""

import os
from collections import defaultdict
from pathlib import Path
from typing import Protocol

from orchestrator import git
from orchestrator.dodging.paths import join
from orchestrator.git.objects import Objects, Unreadable, lost, too_large

SIZE_LIMIT = 2 << 20
_FOLDER, _SUBMODULE = b"40000", b"160000"


class Snapshot(Protocol):
    def read(self, path: str, limit: int = SIZE_LIMIT) -> bytes | None:
        """The file's bytes, or None if there is no such file. Raises `Unreadable`."""

    def names(self, folder: str) -> list[str]:
        """What a folder holds. The names of folders end with a slash."""


class Disk:
    def __init__(self, top: Path) -> None:
        self._top = top

    def read(self, path: str, limit: int = SIZE_LIMIT) -> bytes | None:
        file = self._top / path
        try:
            if file.is_symlink() or not file.is_file():
                return None
            if file.stat().st_size > limit:
                raise too_large(limit)
            return file.read_bytes()
        except OSError as error:
            raise Unreadable(f"cannot be read: {error.strerror}") from error

    def names(self, folder: str) -> list[str]:
        try:
            return sorted(entry.name + "/" * entry.is_dir() for entry in os.scandir(self._top / folder))
        except OSError:
            return []


class Commit:
    def __init__(self, objects: Objects, commit: str | None) -> None:
        """None stands for the emptiness before the first commit."""
        self._objects = objects
        self._commit = commit
        self._trees: dict[str, dict[str, bytes]] = {}

    def read(self, path: str, limit: int = SIZE_LIMIT) -> bytes | None:
        found = self._commit and self._objects.get(f"{self._commit}:{path}", b"blob", limit)
        if not found and self._mode_of(path) not in (None, _FOLDER, _SUBMODULE):
            raise lost(f"{self._commit}:{path}")
        return found[1] if found else None

    def id_of(self, path: str) -> bytes | None:
        try:
            found = self._objects.get(f"{self._commit}:{path}", b"blob", SIZE_LIMIT)
        except Unreadable:
            return None
        return found[0] if found else None

    def names(self, folder: str) -> list[str]:
        return [name + "/" * (mode == _FOLDER) for name, mode in self._tree(folder).items()]

    def _mode_of(self, path: str) -> bytes | None:
        folder, _, name = path.rpartition("/")
        return None if "//" in f"/{path}" else self._tree(folder).get(name)

    def _tree(self, folder: str) -> dict[str, bytes]:
        """The mode of each name in a folder. Git calls a lost object "missing", as it does a path that is not there."""
        folder = folder.rstrip("/")
        if folder not in self._trees:
            is_there = self._commit and (not folder or self._mode_of(folder) == _FOLDER)
            self._trees[folder] = self._read_tree(f"{self._commit}:{folder}") if is_there else {}
        return self._trees[folder]

    def _read_tree(self, tree: str) -> dict[str, bytes]:
        if not (found := self._objects.get(tree, b"tree", 64 << 20)):
            raise lost(tree)
        id_size, entries, modes, at = len(found[0]) // 2, found[1], {}, 0
        while at < len(entries):
            end = entries.index(b"\0", at)
            mode, _, name = entries[at:end].partition(b" ")
            modes[os.fsdecode(name)] = mode
            at = end + 1 + id_size
        return modes


class WorkingTree(Disk):
    """The files on disk, and from the index those that a sparse checkout leaves out."""

    def __init__(self, top: Path, objects: Objects) -> None:
        super().__init__(top)
        self._objects = objects
        self._left_out: dict[str, set[str]] = defaultdict(set)
        for path in git.left_out(top):
            folder, _, name = path.rpartition("/")
            self._left_out[folder].add(name)
            while folder:
                folder, _, name = folder.rpartition("/")
                self._left_out[folder].add(f"{name}/")

    def read(self, path: str, limit: int = SIZE_LIMIT) -> bytes | None:
        folder, _, name = path.rpartition("/")
        return self._staged(path, limit) if name in self._left_out.get(folder, ()) else super().read(path, limit)

    def names(self, folder: str) -> list[str]:
        return sorted({*super().names(folder), *self._left_out.get(folder, ())})

    def _staged(self, path: str, limit: int) -> bytes | None:
        found = self._objects.get(f":0:{path}", b"blob", limit)
        return found[1] if found else None


class Index(WorkingTree):
    """What is staged. Folders are listed from the working tree, which is near enough to find helpers."""

    def read(self, path: str, limit: int = SIZE_LIMIT) -> bytes | None:
        return self._staged(path, limit)


def files_in(snapshot: Snapshot, folder: str) -> list[str]:
    return [join(folder, name) for name in snapshot.names(folder) if not name.endswith("/")]
