"""The files at one moment: in a commit, in the index, or on disk."""

import os
import subprocess
from pathlib import Path
from typing import IO, Protocol, Self

from orchestrator.dodging.paths import join
from orchestrator.model.errors import InfrastructureError

SIZE_LIMIT = 2 << 20


class Unreadable(Exception):
    """A file is there, but cannot be judged. The message says why."""


class Snapshot(Protocol):
    def read(self, path: str, limit: int = SIZE_LIMIT) -> bytes | None:
        """The file's bytes, or None if there is no such file. Raises `Unreadable`."""

    def names(self, folder: str) -> list[str]:
        """What a folder holds. The names of folders end with a slash."""


def _too_large(limit: int) -> Unreadable:
    return Unreadable(f"larger than the limit of {limit >> 20} MiB")


class Disk:
    def __init__(self, top: Path) -> None:
        self._top = top

    def read(self, path: str, limit: int = SIZE_LIMIT) -> bytes | None:
        file = self._top / path
        try:
            if file.is_symlink() or not file.is_file():
                return None
            if file.stat().st_size > limit:
                raise _too_large(limit)
            return file.read_bytes()
        except OSError as error:
            raise Unreadable(f"cannot be read: {error.strerror}") from error

    def names(self, folder: str) -> list[str]:
        try:
            return sorted(entry.name + "/" * entry.is_dir() for entry in os.scandir(self._top / folder))
        except OSError:
            return []


class Objects:
    """One git process that serves every blob and tree."""

    def __init__(self, top: Path) -> None:
        command = ["git", "cat-file", "--batch"]
        self._git = subprocess.Popen(command, cwd=top, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._git.stdin is not None and self._git.stdout is not None
        self._requests: IO[bytes] = self._git.stdin
        self._replies: IO[bytes] = self._git.stdout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._git.kill()
        self._git.communicate()

    def get(self, name: str, kind: bytes, limit: int = SIZE_LIMIT) -> tuple[bytes, bytes] | None:
        """The id and content of an object of this kind."""
        if "\n" in name:
            raise Unreadable("its name has a line break")
        try:
            self._requests.write(os.fsencode(name) + b"\n")
            self._requests.flush()
            header = self._replies.readline().split()
        except BrokenPipeError:
            header = []
        if not header:
            raise InfrastructureError(f"git stopped while reading {name}", "Check the repository with git fsck.")
        if not header[-1].isdigit():
            return None
        size = int(header[2])
        if size > limit:
            for start in range(0, size + 1, limit):
                self._replies.read(min(limit, size + 1 - start))
            raise _too_large(limit)
        content = self._replies.read(size + 1)[:-1]
        return (header[0], content) if header[1] == kind else None


class Commit:
    def __init__(self, objects: Objects, commit: str | None) -> None:
        """None stands for the emptiness before the first commit."""
        self._objects = objects
        self._commit = commit

    def read(self, path: str, limit: int = SIZE_LIMIT) -> bytes | None:
        found = self._commit and self._objects.get(f"{self._commit}:{path}", b"blob", limit)
        return found[1] if found else None

    def id_of(self, path: str) -> bytes | None:
        try:
            found = self._objects.get(f"{self._commit}:{path}", b"blob")
        except Unreadable:
            return None
        return found[0] if found else None

    def names(self, folder: str) -> list[str]:
        found = self._commit and self._objects.get(f"{self._commit}:{folder}", b"tree", 64 << 20)
        if not found:
            return []
        id_size, entries, names, at = len(found[0]) // 2, found[1], [], 0
        while at < len(entries):
            end = entries.index(b"\0", at)
            mode, _, name = entries[at:end].partition(b" ")
            names.append(os.fsdecode(name) + "/" * (mode == b"40000"))
            at = end + 1 + id_size
        return names


class Index(Disk):
    """What is staged. Folders are listed from the disk, which is near enough to find helpers."""

    def __init__(self, top: Path, objects: Objects) -> None:
        super().__init__(top)
        self._objects = objects

    def read(self, path: str, limit: int = SIZE_LIMIT) -> bytes | None:
        found = self._objects.get(f":0:{path}", b"blob", limit)
        return found[1] if found else None


def files_in(snapshot: Snapshot, folder: str) -> list[str]:
    return [join(folder, name) for name in snapshot.names(folder) if not name.endswith("/")]
