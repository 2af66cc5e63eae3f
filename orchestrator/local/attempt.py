"""One process of one test, started and judged as Bazel's test encyclopedia says."""

import errno
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from orchestrator.local.environment import TestEnvironment
from orchestrator.local.manifest import Member
from orchestrator.model import labels
from orchestrator.model.results import Execution, Outcome, ShardOutput

# Bazel's own --local_termination_grace_seconds. A stop is brisker: Bazel may be waiting to kill us.
_TIMEOUT_GRACE_SECONDS = 15
_STOP_GRACE_SECONDS = 2
_KILLED_BY_SIGNAL = 128
# As a shell reports them. Any other failure to start is the machine's fault, not the test's.
_EXIT_CODES_OF_START_ERRORS = {errno.ENOENT: 127, errno.EACCES: 126}
_OUTPUT_FOLDERS = {
    "TEST_TMPDIR": "tmp",
    "TEST_UNDECLARED_OUTPUTS_DIR": "test.outputs",
    "TEST_UNDECLARED_OUTPUTS_ANNOTATIONS_DIR": "test.outputs_manifest",
}
_OUTPUT_FILES = {
    "TEST_INFRASTRUCTURE_FAILURE_FILE": "test.infrastructure_failure",
    "TEST_LOGSPLITTER_OUTPUT_FILE": "test.splitlogs",
    "TEST_PREMATURE_EXIT_FILE": "test.exited_prematurely",
    "TEST_UNUSED_RUNFILES_LOG_FILE": "test.unused_runfiles_log",
    "TEST_WARNINGS_OUTPUT_FILE": "test.warnings",
    "XML_OUTPUT_FILE": "test.xml",
}
_SHARD_STATUS = "test.shard"

STOPPED = Execution(Outcome.LOST, cause="the round was stopped")


class ShardingIgnored(Exception):
    """Every shard would run every case, which Bazel reports as a failure to build."""


@dataclass(frozen=True)
class Job:
    """One shard of one run."""

    label: labels.Label
    member: Member
    run: int
    shard: int
    seed: int | None = None
    """Only a wide round gives one."""
    attempts: int | None = None
    """The most to make, in place of what the member's `flaky` says."""


class Attempt:
    """One thread calls `run`, while another calls `watch`."""

    def __init__(self, job: Job, conditions: TestEnvironment, working_folder: Path, outputs: Path) -> None:
        self._job = job
        self._conditions = conditions
        self._working_folder = working_folder
        self._outputs = outputs
        self._timeout = conditions.timeouts[job.member.timeout]
        self._group: int | None = None
        self._ends_at = self._kill_at = float("inf")
        self._timed_out = self._stopped = False

    def run(self) -> Execution:
        for name in _OUTPUT_FOLDERS.values():
            (self._outputs / name).mkdir(parents=True)
        started, clock = time.time(), time.monotonic()
        log_path = self._outputs / "test.log"
        with log_path.open("ab", buffering=0) as log:
            code = self._execute(log)
            if self._stopped:
                return STOPPED
            objection = self._objection(code)
            log.write(objection.encode())
        passed = code == 0 and not objection
        ran_sharded = (self._outputs / _SHARD_STATUS).exists()
        if passed and self._job.member.shards > 1 and not ran_sharded:
            raise ShardingIgnored("it has a shard_count, but did not touch TEST_SHARD_STATUS_FILE")
        xml = self._outputs / _OUTPUT_FILES["XML_OUTPUT_FILE"]
        return Execution(
            outcome=Outcome.PASSED if passed else Outcome.FAILED,
            timed_out=self._timed_out,
            exit_code=code or None,
            started=int(started),
            duration_ms=round((time.monotonic() - clock) * 1000),
            outputs=() if passed else (ShardOutput(passed, log_path, xml),),
        )

    def watch(self, stop: bool) -> None:
        """End the process group if its time is up or `stop` is set: politely, and then by force."""
        if (group := self._group) is None:
            return
        now = time.monotonic()
        if not (self._timed_out or self._stopped) and (stop or now >= self._ends_at):
            self._timed_out, self._stopped = not stop, stop
            self._kill_at = now + _TIMEOUT_GRACE_SECONDS
            _signal_group(group, signal.SIGTERM)
        if stop:
            self._kill_at = min(self._kill_at, now + _STOP_GRACE_SECONDS)
        if now >= self._kill_at:
            _signal_group(group, signal.SIGKILL)

    def _execute(self, log: IO[bytes]) -> int:
        member = self._job.member
        executable = os.path.normpath(self._working_folder / member.executable)
        try:
            process = self._start([executable, *member.args, *self._conditions.extra_args], log)
        except OSError as error:
            if error.errno not in _EXIT_CODES_OF_START_ERRORS:
                raise
            log.write(f"{member.executable}: {error.strerror}\n".encode())
            return _EXIT_CODES_OF_START_ERRORS[error.errno]
        self._ends_at, self._group = time.monotonic() + self._timeout, process.pid
        code = process.wait()
        self._group = None
        _signal_group(process.pid, signal.SIGKILL)  # whatever it left running
        return code if code >= 0 else _KILLED_BY_SIGNAL - code

    def _start(self, command: Sequence[str], log: IO[bytes]) -> subprocess.Popen[bytes]:
        def start(*words: str) -> subprocess.Popen[bytes]:
            return subprocess.Popen(
                words,
                cwd=self._working_folder,
                env=self._environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                umask=0o022,
            )

        try:
            return start(*command)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            # Bazel starts tests from bash, which takes a file with no #! line for a script.
            return start("bash", *command)

    def _objection(self, code: int) -> str:
        """Why it failed, whatever its exit code says."""
        if self._timed_out:
            return "-- Test timed out --\n"
        if code == 0 and (self._outputs / _OUTPUT_FILES["TEST_PREMATURE_EXIT_FILE"]).exists():
            return "-- Test exited prematurely (TEST_PREMATURE_EXIT_FILE exists) --\n"
        return ""

    def _environment(self) -> Mapping[str, str]:
        job, member = self._job, self._job.member
        runfiles, tmp = str(self._working_folder.parent), f"{self._outputs}/{_OUTPUT_FOLDERS['TEST_TMPDIR']}"
        environment = {
            "HOME": tmp,
            **self._conditions.environment_of(member),
            **{variable: f"{self._outputs}/{name}" for variable, name in (_OUTPUT_FOLDERS | _OUTPUT_FILES).items()},
            **dict.fromkeys(("TEST_SRCDIR", "RUNFILES_DIR", "JAVA_RUNFILES", "PYTHON_RUNFILES"), runfiles),
            "BAZEL_TEST": "1",
            "GTEST_TMP_DIR": tmp,
            "PWD": str(self._working_folder),
            "RUN_UNDER_RUNFILES": "1",
            "TEST_BINARY": member.executable,
            "TEST_SIZE": member.size,
            "TEST_TARGET": job.label,
            "TEST_TIMEOUT": str(self._timeout),
            "TEST_WORKSPACE": self._working_folder.name,
        }
        environment["PATH"] = f".:{environment['PATH']}"
        if job.seed is not None:
            environment["TEST_RUN_NUMBER"] = str(job.run)
            environment.setdefault("TEST_RANDOM_SEED", str(job.seed))
        if member.shards > 1:
            for prefix in ("TEST", "GTEST"):
                environment[f"{prefix}_SHARD_INDEX"] = str(job.shard)
                environment[f"{prefix}_TOTAL_SHARDS"] = str(member.shards)
                environment[f"{prefix}_SHARD_STATUS_FILE"] = f"{self._outputs}/{_SHARD_STATUS}"
        return environment


def _signal_group(group: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
