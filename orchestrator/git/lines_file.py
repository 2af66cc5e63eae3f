"""Adds to .gitignore and .gitattributes."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from orchestrator.model.errors import UsageError
from orchestrator.system.files import as_utf8, encoding_of, write_atomically


class LinesFile:
    """A file of git's that is only ever added to, in its own line endings."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._content = path.read_bytes() if path.exists() else b""
        except OSError as error:
            raise UsageError(f"{path}: cannot be read: {error.strerror}", "Check its permissions.") from error
        if not encoding_of(self._content).startswith("utf-8"):
            raise UsageError(
                f"{path}: is UTF-16, which git does not read", "Save it as UTF-8, and run the command again."
            )

    def add(self, lines: Sequence[str]) -> str:
        present = {line.rstrip() for line in as_utf8(self._content).splitlines()}
        missing = [line for line in map(os.fsencode, lines) if line not in present]
        if not missing:
            return f"Kept {self._path.name} as it is"
        ending = b"\r\n" if b"\r\n" in self._content else b"\n"
        joint = ending if self._content and not self._content.endswith(b"\n") else b""
        write_atomically(self._path, [self._content, joint, *(line + ending for line in missing)])
        return "\n  ".join([f"Added to {self._path.name}:", *map(os.fsdecode, missing)])


def pattern_of(path: Path) -> str:
    """What matches just this path, which starts from the file's folder."""
    return "/" + re.sub(r"[*?\[\\]", r"\\\g<0>", path.as_posix())
