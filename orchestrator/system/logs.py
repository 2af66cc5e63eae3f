"""Reads the ends of logs, with secrets masked, and keeps copies of them."""

import os
import re
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from orchestrator.model.labels import Label
from orchestrator.model.secrets import masked
from orchestrator.model.text import printable
from orchestrator.system.files import cache_folder

_TAIL_LINES = 30
_TAIL_BYTES = 8 << 10
_KEPT_BYTES = 4 << 20
_KEPT_SECONDS = 7 * 24 * 3600
_FILE_NAME_LIMIT = 200
# Read beyond what is kept, so that a secret is not cut in two before it is masked.
_LONGEST_SECRET = 16 << 10
_BAZELS_HEADER = re.compile(r"\A(?:exec \$\{PAGER.*\n)?Executing tests from .*\n(?:.*\n)??-{70,}\n?")


def tail_of(path: Path) -> str:
    """The last lines of a log, or nothing if it cannot be read."""
    return "\n".join(end_of(path, _TAIL_BYTES).rstrip().splitlines()[-_TAIL_LINES:])


def last_bytes(path: Path, count: int) -> bytes:
    """With secrets masked."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                file.seek(max(0, os.fstat(file.fileno()).st_size - count - _LONGEST_SECRET))
                text = file.read(count + _LONGEST_SECRET).decode(errors="surrogateescape")
                return masked(text).encode(errors="surrogateescape")[-count:]
    return b""


def end_of(log: Path, size: int) -> str:
    return _BAZELS_HEADER.sub("", printable(last_bytes(log, size).decode(errors="replace")))


class KeptLogs:
    """Copies the end of each test's first failing log into the user's cache, where it stays for a week."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._kept: set[Label] = set()

    def keep(self, label: Label, log: Path) -> Path | None:
        """Where the log can be read from now on. None if the test has one already."""
        if label in self._kept:
            return None
        self._kept.add(label)
        try:
            self._folder = self._folder or _new_folder()
            name = quote(label.lstrip("@/").replace("/", "_").replace(":", "_"))[-_FILE_NAME_LIMIT:]
            copy = self._folder / f"{len(self._kept)}-{name}.log"
            copy.write_bytes(last_bytes(log, _KEPT_BYTES))
        except OSError:
            return log
        return copy


def _new_folder() -> Path:
    logs = cache_folder() / "logs"
    logs.mkdir(parents=True, exist_ok=True)
    for old in logs.iterdir():
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > _KEPT_SECONDS:
                shutil.rmtree(old)
    return Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=logs))
