"""Reads blobs and trees."""

import os
from pathlib import Path
from typing import IO, Self

from orchestrator.git.command import Refusal, start


class Unreadable(Exception):
    """A file is there, but cannot be judged. The message says why."""


def too_large(limit: int) -> Unreadable:
    return Unreadable(f"larger than the limit of {limit >> 20} MiB")


def lost(name: str) -> Refusal:
    return Refusal(f"git cannot read {name}", "Check the repository with git fsck; or fetch, if it is partial.")


class Objects:
    """One git process that serves every blob and tree."""

    def __init__(self, top: Path) -> None:
        self._git = start(top, "cat-file", "--batch")
        assert self._git.stdin is not None and self._git.stdout is not None
        self._requests: IO[bytes] = self._git.stdin
        self._replies: IO[bytes] = self._git.stdout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._git.kill()
        self._git.communicate()

    def get(self, name: str, kind: bytes, limit: int) -> tuple[bytes, bytes] | None:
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
            raise lost(name)
        if not header[-1].isdigit():
            return None
        size = int(header[2])
        if size > limit:
            for done in range(0, size + 1, limit):
                self._replies.read(min(limit, size + 1 - done))
            raise too_large(limit)
        content = self._replies.read(size + 1)[:-1]
        return (header[0], content) if header[1] == kind else None
