"""Keeps what the report needs of a failure before the next round overwrites its files."""

import os
import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from orchestrator.model.labels import Label
from orchestrator.model.results import Execution, Failure, Outcome, RoundResult
from orchestrator.model.text import printable
from orchestrator.system.files import cache_folder

_TAIL_LINES = 30
_TAIL_BYTES = 8 << 10
_KEPT_BYTES = 4 << 20
_KEPT_SECONDS = 7 * 24 * 3600
_FILE_NAME_LIMIT = 200


def tail_of(path: Path) -> str:
    """The last lines of a log, or nothing if it cannot be read."""
    text = printable(last_bytes(path, _TAIL_BYTES).decode(errors="replace"))
    return "\n".join(text.rstrip().splitlines()[-_TAIL_LINES:])


def last_bytes(path: Path, count: int) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                file.seek(max(0, os.fstat(file.fileno()).st_size - count))
                return file.read(count)
    return b""


class FailureKeeper:
    """Copies the end of each test's first failing log into the user's cache, where it stays for a week."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._kept: set[Label] = set()

    def describe(self, result: RoundResult) -> RoundResult:
        """The result, with a `Failure` on every failed execution."""
        executions = {
            label: [
                replace(run, failure=self._failure(label, run)) if run.outcome is Outcome.FAILED else run
                for run in runs
            ]
            for label, runs in result.executions.items()
        }
        return replace(result, executions=executions)

    def _failure(self, label: Label, execution: Execution) -> Failure:
        log = next((output.log for output in execution.outputs if output.log and not output.passed), None)
        if log is None or label in self._kept:
            return Failure()
        self._kept.add(label)
        return Failure(log_tail=tail_of(log), log_path=self._copy(label, log))

    def _copy(self, label: Label, log: Path) -> Path | None:
        if not log.is_file():
            return None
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
