"""Reads the ends of logs, with secrets masked, and keeps copies of them."""

import os
import re
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Collection, Sequence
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
_KEPT_PER_TEST = 10
_FILE_NAME_LIMIT = 200
_KEPT_NAME = re.compile(r"\w[\w-]*/\d[^/\0]*\.log")
# Read beyond what is kept, so that a secret is not cut in two before it is masked.
_LONGEST_SECRET = 16 << 10
_BAZELS_HEADER = re.compile(r"\A(?:exec \$\{PAGER.*\n)?Executing tests from .*\n(?:.*\n)??-{70,}\n?")


def tail_of(path: Path) -> str:
    """The last lines of a log, or nothing if it cannot be read."""
    return last_lines(end_of(path, _TAIL_BYTES))


def last_lines(text: str) -> str:
    return "\n".join(text[-_TAIL_BYTES:].rstrip().splitlines()[-_TAIL_LINES:])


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
    """Copies the ends of failing logs into the user's cache, where they stay for a week."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._counts: Counter[Label] = Counter()
        self._shown: set[tuple[Label, str]] = set()

    def keep(self, label: Label, logs: Sequence[Path], cases: Collection[str]) -> Path | None:
        """Where the logs of one run's shards can be read from now on. None if kept ones show all that these do."""
        shown = {(label, case) for case in ("", *cases)}
        if shown <= self._shown or self._counts[label] >= _KEPT_PER_TEST:
            return None
        self._shown |= shown
        self._counts[label] += 1
        try:
            self._folder = self._folder or _new_folder()
            name = quote(label.lstrip("@/").replace("/", "_").replace(":", "_"))[-_FILE_NAME_LIMIT:]
            copy = self._folder / f"{self._counts.total()}-{name}.log"
            copy.write_bytes(b"".join(last_bytes(log, _KEPT_BYTES // len(logs)) for log in logs))
        except OSError:
            return logs[0]
        return copy


def kept_name(log: Path | None) -> str | None:
    """For the history, which is no place for a path of this machine."""
    return f"{log.parent.name}/{log.name}" if log and log.parent.parent == _logs_folder() else None


def kept_log(name: str | None) -> Path | None:
    """None once it has gone, and on any other machine."""
    is_there = name and _KEPT_NAME.fullmatch(name) and os.path.isfile(_logs_folder() / name)  # noqa: PTH113 (never raises)
    return _logs_folder() / name if name and is_there else None


def _logs_folder() -> Path:
    return cache_folder() / "logs"


def _new_folder() -> Path:
    logs = _logs_folder()
    logs.mkdir(parents=True, exist_ok=True)
    for old in logs.iterdir():
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > _KEPT_SECONDS:
                shutil.rmtree(old)
    return Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=logs))
