"""Recording into each store, with 10,000 tests of 500 runs. TESTSET_BENCH_TESTS makes it smaller."""

import json
import multiprocessing
import os
import resource
import statistics
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.figures import Figure, seconds
from benchmarks.stored import HistoryPlace, apart, fill, green_stream, labels_of, peak_megabytes
from devtools.postgres import running_postgres
from devtools.workspace import Folder
from orchestrator.engine.session import Origin, Session
from orchestrator.history.stores import URL_VARIABLE
from orchestrator.model.policy import Policy
from orchestrator.model.records import TestRecord
from orchestrator.model.results import Execution, Outcome, RoundResult
from orchestrator.model.settings import Settings

_TESTS = int(os.environ.get("TESTSET_BENCH_TESTS", 10_000))
_WRITERS, _COMMANDS_EACH, _SHARED_TESTS = 32, 3, 20


def measure() -> Iterator[Figure]:
    os.environ.pop(URL_VARIABLE, None)
    with tempfile.TemporaryDirectory() as folder, running_postgres() as postgres:
        urls: dict[str, Callable[[], str | None]] = {
            "status file": lambda: None,
            "SQLite": lambda: "sqlite:///history.db",
            "PostgreSQL": postgres.new_database,
        }
        for name, url in urls.items():
            large, small, shared = (HistoryPlace(Path(tempfile.mkdtemp(dir=folder)), url()) for _ in range(3))
            apart(fill, large, _TESTS)
            yield from _sql(name, large, small) if large.url else _status_file(large)
            yield _writers_at_once(name, shared)


def _status_file(place: HistoryPlace) -> Iterator[Figure]:
    path = place.root / Settings().status_file
    (ours, megabytes), bare = apart(_record_measured, place, _TESTS), apart(_bare_load, path)
    detail = f"{ours:.2f} s against {bare:.2f} s, for {path.stat().st_size / 1e6:,.0f} MB"
    yield Figure("status file: record every test, over json.load", ours / bare, 3, detail=detail)
    yield Figure("status file: record every test, MB", megabytes, 1500)
    path.unlink()


def _sql(name: str, large: HistoryPlace, small: HistoryPlace) -> Iterator[Figure]:
    apart(fill, small, _TESTS // 10)
    turns = [(apart(_record_measured, large, _TESTS), apart(_record_measured, small, _TESTS // 10)) for _ in range(3)]
    every, tenth = (statistics.median(took for took, _ in side) for side in zip(*turns, strict=True))
    has_goals = name == "SQLite"
    yield Figure(f"{name}: record every test, s", every, 2 if has_goals else None)
    yield Figure(f"{name}: record every test, MB", max(turn[0][1] for turn in turns), 200 if has_goals else None)
    if has_goals:
        took, megabytes = apart(_ingest_measured, large)
        yield Figure(f"{name}: the whole of `testset ingest` for every test, s", took, 2)
        yield Figure(f"{name}: the whole of `testset ingest` for every test, MB", megabytes, 200)
    detail = f"{every:.2f} s against {tenth:.2f} s"
    yield Figure(f"{name}: ten times the tests, times the time", every / tenth, 12, detail=detail)
    pairs = [(seconds(lambda: _record(large, 100)), seconds(lambda: _record(small, 100))) for _ in range(11)]
    many, few = (statistics.median(times) for times in zip(*pairs, strict=True))
    detail = f"{many * 1000:.0f} ms against {few * 1000:.0f} ms"
    yield Figure(f"{name}: record 100 tests, with ten times as many stored", many / few, 1.5, detail=detail)


def _writers_at_once(name: str, place: HistoryPlace) -> Figure:
    commands = _WRITERS * _COMMANDS_EACH
    with ProcessPoolExecutor(_WRITERS, multiprocessing.get_context("fork")) as pool:
        list(pool.map(_record, [place] * commands, [_SHARED_TESTS] * commands))
    stored = place.open().read()
    ids = [[run.id for run in stored.get(label, TestRecord()).history] for label in labels_of(_SHARED_TESTS)]
    wrong = sum(abs(commands - len(set(runs))) + len(runs) - len(set(runs)) for runs in ids)
    detail = f"of {commands * _SHARED_TESTS:,}"
    return Figure(f"{name}: runs lost or doubled by {_WRITERS} processes at once", wrong, 0, detail=detail)


def _record(place: HistoryPlace, count: int) -> None:
    """What `run` and `ingest` do with one passing run of each test, from opening the store to the verdict."""
    labels = labels_of(count)
    passed = [Execution(Outcome.PASSED, started=int(time.time()), duration_ms=250)]
    session = Session(place.open(), Settings(), Policy())
    session.enrol(labels)
    origin = Origin("c" * 40, "main", dict.fromkeys(labels, "fp:0123456789abcdef"))
    session.absorb(RoundResult(uuid.uuid4().hex, dict.fromkeys(labels, passed)), origin)
    judgement = session.conclude()
    if judgement.inconclusive or judgement.notes:
        raise RuntimeError(f"Not recorded: {judgement.inconclusive or judgement.notes}")


def _record_measured(place: HistoryPlace, count: int) -> tuple[float, float]:
    """Seconds, and the process's peak megabytes."""
    place.open()  # the time to import SQLAlchemy would flatter the ratios; the figure for `ingest` includes it
    took = seconds(lambda: _record(place, count))
    return took, peak_megabytes(resource.RUSAGE_SELF)


def _ingest_measured(place: HistoryPlace) -> tuple[float, float]:
    folder = Folder(place.root)
    stream = folder.write("events.json", green_stream(labels_of(_TESTS)))
    start = time.perf_counter()
    finished = folder.testset("ingest", stream, TESTSET_HISTORY_URL=place.url or "")
    if finished.code or "out of reach" in finished.output:
        raise RuntimeError(f"Not recorded: {finished.output}")
    return time.perf_counter() - start, peak_megabytes(resource.RUSAGE_CHILDREN)


def _bare_load(path: Path) -> float:
    loaded = []  # freeing it is not part of loading it
    with path.open() as file:
        return seconds(lambda: loaded.append(json.load(file)))
