"""Keeps what the report needs of a failure before the next round overwrites its files."""

import os
import re
import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from orchestrator.bazel.diagnosis import diagnose
from orchestrator.cases.junit import read_junit
from orchestrator.model.cases import Case, CaseStatus, UnreadableCases, with_masked_names
from orchestrator.model.labels import Label
from orchestrator.model.results import Execution, Failure, Outcome, RoundResult
from orchestrator.model.secrets import masked
from orchestrator.model.text import printable
from orchestrator.system.files import cache_folder

_TAIL_LINES = 30
_TAIL_BYTES = 8 << 10
_DIAGNOSED_BYTES = 64 << 10
# A parsed test.xml takes several times its size in memory.
_XML_SIZE_LIMIT = 32 << 20
_KEPT_BYTES = 4 << 20
_KEPT_SECONDS = 7 * 24 * 3600
_FILE_NAME_LIMIT = 200
# Read beyond what is kept, so that a secret is not cut in two before it is masked.
_LONGEST_SECRET = 16 << 10
_BAZELS_HEADER = re.compile(r"\A(?:exec \$\{PAGER.*\n)?Executing tests from .*\n(?:.*\n)??-{70,}\n?")


def tail_of(path: Path) -> str:
    """The last lines of a log, or nothing if it cannot be read."""
    return "\n".join(_end_of(path, _TAIL_BYTES).rstrip().splitlines()[-_TAIL_LINES:])


def last_bytes(path: Path, count: int) -> bytes:
    """With secrets masked."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                file.seek(max(0, os.fstat(file.fileno()).st_size - count - _LONGEST_SECRET))
                text = file.read(count + _LONGEST_SECRET).decode(errors="surrogateescape")
                return masked(text).encode(errors="surrogateescape")[-count:]
    return b""


class FailureKeeper:
    """Copies the end of each test's first failing log into the user's cache, where it stays for a week."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._kept: set[Label] = set()
        self._seen: dict[tuple[Label, str | None], Failure] = {}
        """One copy serves every run in which a test fails in the same way."""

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
        failed = [output for output in execution.outputs if not output.passed]
        logs = [output.log if output.log and _is_readable(output.log) else None for output in failed]
        shards = [
            (_end_of(log, _DIAGNOSED_BYTES) if log else "", _failing_cases(output.xml))
            for output, log in zip(failed, logs, strict=True)
        ]
        log = next(filter(None, logs), None)
        if log is None and not any(cases for _, cases in shards):
            return Failure()  # with nothing to read, one failure cannot be told from another
        failure = diagnose(label, execution, shards)
        failure = self._seen.setdefault((label, failure.signature), failure)
        if log is None or label in self._kept:
            return failure
        self._kept.add(label)
        return replace(failure, log_tail=tail_of(log), log_path=self._copy(label, log))

    def _copy(self, label: Label, log: Path) -> Path:
        try:
            self._folder = self._folder or _new_folder()
            name = quote(label.lstrip("@/").replace("/", "_").replace(":", "_"))[-_FILE_NAME_LIMIT:]
            copy = self._folder / f"{len(self._kept)}-{name}.log"
            copy.write_bytes(last_bytes(log, _KEPT_BYTES))
        except OSError:
            return log
        return copy


def _end_of(log: Path, size: int) -> str:
    return _BAZELS_HEADER.sub("", printable(last_bytes(log, size).decode(errors="replace")))


def _failing_cases(xml: Path | None) -> list[Case]:
    """The stream has said that the run failed, so a test.xml that is unusable or shows only passes adds nothing."""
    with suppress(OSError, UnreadableCases):
        if xml and xml.is_file() and xml.stat().st_size <= _XML_SIZE_LIMIT:
            cases = read_junit(xml.read_bytes())
            return with_masked_names([case for case in cases if case.status is CaseStatus.FAILED and not case.stand_in])
    return []


def _is_readable(path: Path) -> bool:
    return os.access(path, os.R_OK) and path.is_file()


def _new_folder() -> Path:
    logs = cache_folder() / "logs"
    logs.mkdir(parents=True, exist_ok=True)
    for old in logs.iterdir():
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > _KEPT_SECONDS:
                shutil.rmtree(old)
    return Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=logs))
