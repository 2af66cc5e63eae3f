"""The runs that a set made inside `bazel test`, left in its undeclared outputs for `ingest` to record."""

import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import IO

import msgspec

from orchestrator.model.cases import PASSED, Case, CaseReport
from orchestrator.model.errors import InfrastructureError
from orchestrator.model.labels import Label
from orchestrator.model.results import Execution, Failure, Outcome, RoundResult
from orchestrator.system.files import write_atomically

EXPORTED_RUNS_NAME = "test_set_runs.json"
# About a million runs.
SIZE_LIMIT = 128 << 20
_SCHEMA = 1


@dataclass(frozen=True)
class ExportedRuns:
    """One execution of a set or gate. Its rounds all ran on the same inputs."""

    identity: str
    """The same whenever this execution is read again, as it is when Bazel's cache replays it."""
    rounds: Sequence[RoundResult]
    """In order, under the members' own labels. Executions have their failures, but no files."""


class _StoredRun(msgspec.Struct, omit_defaults=True, gc=False):
    outcome: Outcome
    timed_out: bool = False
    exit_code: int | None = None
    started: int | None = None
    duration_ms: int | None = None
    cause: str = ""
    signature: str | None = None
    error: str = ""
    cases: tuple[str, ...] = ()
    log_tail: str = ""
    complete: bool = False
    passed_cases: tuple[str, ...] = ()
    """Of those that failed in another run."""
    errors: tuple[str, ...] = ()
    incomplete: str = ""
    crash: str = ""
    excerpt: str = ""
    rerun_flags: tuple[str, ...] = ()
    never_flaky: str = ""


_OF_THE_FAILURE = [each.name for each in fields(Failure) if each.name in _StoredRun.__struct_fields__]


class _StoredRound(msgspec.Struct, omit_defaults=True):
    runs: dict[Label, list[_StoredRun]]
    unbuilt: dict[Label, str] = {}
    infra_error: str | None = msgspec.field(default=None, name="trouble")
    stopped_early: bool = False


class _Versioned(msgspec.Struct):
    schema: int


class _Document(_Versioned):
    identity: str
    rounds: list[_StoredRound]


def write_exported_runs(exported: ExportedRuns, folder: Path) -> None:
    failed: defaultdict[Label, set[str]] = defaultdict(set)
    for label, runs in (item for result in exported.rounds for item in result.executions.items()):
        failed[label].update(name for run in runs if run.failure for name in run.failure.cases)
    rounds = [
        _StoredRound(
            {label: [_stored(run, failed[label]) for run in runs] for label, runs in result.executions.items()},
            dict(result.unbuilt),
            result.infra_error,
            result.stopped_early,
        )
        for result in exported.rounds
    ]
    write_atomically(folder / EXPORTED_RUNS_NAME, [msgspec.json.encode(_Document(_SCHEMA, exported.identity, rounds))])


def read_exported_runs(paths: Iterable[Path]) -> ExportedRuns | None:
    """The exported runs among one test's undeclared outputs: loose files, their folder, or an outputs.zip.

    None where there is none, as for any test that is not a set. One that cannot be read is an `InfrastructureError`.
    """
    for path in paths:
        try:
            if (content := _content_of(path)) is not None:
                return _decoded(content)
        except (OSError, ValueError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            problem = f"{path}: the runs of a test_set cannot be read: {error}"
            raise InfrastructureError(problem, "Run bazel test again, with --nocache_test_results.") from error
    return None


def _content_of(path: Path) -> bytes | None:
    if path.is_dir():
        path = path / EXPORTED_RUNS_NAME
    if not path.is_file():
        return None
    if path.name == EXPORTED_RUNS_NAME:
        with path.open("rb") as file:
            return _within_limit(file, path.stat().st_size)
    if path.name != "outputs.zip":
        return None
    with zipfile.ZipFile(path) as archive:
        if EXPORTED_RUNS_NAME not in archive.namelist():
            return None
        with archive.open(EXPORTED_RUNS_NAME) as member:
            return _within_limit(member, archive.getinfo(EXPORTED_RUNS_NAME).file_size)


def _within_limit(file: IO[bytes], size: int) -> bytes:
    if size > SIZE_LIMIT:
        raise ValueError(f"larger than the limit of {SIZE_LIMIT >> 20} MiB")
    return file.read(size)


def _decoded(content: bytes) -> ExportedRuns:
    if (schema := msgspec.json.decode(content, type=_Versioned).schema) > _SCHEMA:
        raise ValueError(f"schema {schema} needs a newer testset")
    document = msgspec.json.decode(content, type=_Document)
    rounds = [
        RoundResult(
            identity=f"{document.identity}/{number}",
            executions={label: list(map(_restored, runs)) for label, runs in stored.runs.items()},
            unbuilt=stored.unbuilt,
            infra_error=stored.infra_error,
            stopped_early=stored.stopped_early,
        )
        for number, stored in enumerate(document.rounds)
    ]
    return ExportedRuns(document.identity, rounds)


def _stored(run: Execution, failed_at_times: Iterable[str]) -> _StoredRun:
    failure = run.failure or Failure()
    return _StoredRun(
        outcome=run.outcome,
        timed_out=run.timed_out,
        exit_code=run.exit_code,
        started=run.started,
        duration_ms=run.duration_ms,
        cause=run.cause,
        complete=failure.is_complete,
        passed_cases=tuple(sorted(filter(run.cases.shows_passing, failed_at_times))) if run.cases else (),
        **{name: getattr(failure, name) for name in _OF_THE_FAILURE},
    )


def _restored(run: _StoredRun) -> Execution:
    failure = Failure(**{name: getattr(run, name) for name in _OF_THE_FAILURE})
    if failure.is_complete and not run.complete:
        failure = replace(failure, incomplete="the set's release did not say whether it ran to its end")
    return Execution(
        outcome=run.outcome,
        timed_out=run.timed_out,
        exit_code=run.exit_code,
        started=run.started,
        duration_ms=run.duration_ms,
        cause=run.cause,
        failure=failure if run.outcome is Outcome.FAILED else None,
        cases=CaseReport([Case(name, PASSED) for name in run.passed_cases]) if run.passed_cases else None,
    )
