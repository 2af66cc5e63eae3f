"""Recording into each store, with 10,000 tests of 500 runs. TESTSET_BENCH_TESTS makes it smaller."""

import json
import multiprocessing
import os
import random
import resource
import statistics
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from benchmarks.figures import Figure, seconds
from devtools.postgres import running_postgres
from devtools.workspace import Folder
from orchestrator.engine.session import Origin, Session
from orchestrator.history.store import Contents, VariantHistory, WholeStore
from orchestrator.history.stores import URL_VARIABLE, open_store
from orchestrator.model.policy import Policy
from orchestrator.model.records import HISTORY_LIMIT, Run, State, TestRecord
from orchestrator.model.results import Execution, Outcome, RoundResult
from orchestrator.model.settings import Settings

_TESTS = int(os.environ.get("TESTSET_BENCH_TESTS", 10_000))
_WRITERS, _COMMANDS_EACH, _SHARED_TESTS = 32, 3, 20
# One test in five has failed now and then, so the path for a clean record is not the only one measured.
_UNCLEAN_EVERY, _FAILURE_RATE = 5, 0.004
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class _Place:
    root: Path
    url: str | None = None

    def open(self) -> WholeStore:
        return open_store(Settings(history_url=self.url), self.root, "", print)


def measure() -> Iterator[Figure]:
    os.environ.pop(URL_VARIABLE, None)
    with tempfile.TemporaryDirectory() as folder, running_postgres() as postgres:
        urls: dict[str, Callable[[], str | None]] = {
            "status file": lambda: None,
            "SQLite": lambda: "sqlite:///history.db",
            "PostgreSQL": postgres.new_database,
        }
        for name, url in urls.items():
            large, small, shared = (_Place(Path(tempfile.mkdtemp(dir=folder)), url()) for _ in range(3))
            _apart(_fill, large, _TESTS)
            yield from _sql(name, large, small) if large.url else _status_file(large)
            yield _writers_at_once(name, shared)


def _status_file(place: _Place) -> Iterator[Figure]:
    path = place.root / Settings().status_file
    (ours, megabytes), bare = _apart(_record_measured, place, _TESTS), _apart(_bare_load, path)
    detail = f"{ours:.2f} s against {bare:.2f} s, for {path.stat().st_size / 1e6:,.0f} MB"
    yield Figure("status file: record every test, over json.load", ours / bare, 3, detail=detail)
    yield Figure("status file: record every test, MB", megabytes, 1500)
    path.unlink()


def _sql(name: str, large: _Place, small: _Place) -> Iterator[Figure]:
    _apart(_fill, small, _TESTS // 10)
    turns = [(_apart(_record_measured, large, _TESTS), _apart(_record_measured, small, _TESTS // 10)) for _ in range(3)]
    every, tenth = (statistics.median(took for took, _ in side) for side in zip(*turns, strict=True))
    has_goals = name == "SQLite"
    yield Figure(f"{name}: record every test, s", every, 2 if has_goals else None)
    yield Figure(f"{name}: record every test, MB", max(turn[0][1] for turn in turns), 200 if has_goals else None)
    if has_goals:
        took, megabytes = _apart(_ingest_measured, large)
        yield Figure(f"{name}: the whole of `testset ingest` for every test, s", took, 2)
        yield Figure(f"{name}: the whole of `testset ingest` for every test, MB", megabytes, 200)
    detail = f"{every:.2f} s against {tenth:.2f} s"
    yield Figure(f"{name}: ten times the tests, times the time", every / tenth, 12, detail=detail)
    pairs = [(seconds(lambda: _record(large, 100)), seconds(lambda: _record(small, 100))) for _ in range(11)]
    many, few = (statistics.median(times) for times in zip(*pairs, strict=True))
    detail = f"{many * 1000:.0f} ms against {few * 1000:.0f} ms"
    yield Figure(f"{name}: record 100 tests, with ten times as many stored", many / few, 1.5, detail=detail)


def _writers_at_once(name: str, place: _Place) -> Figure:
    commands = _WRITERS * _COMMANDS_EACH
    with ProcessPoolExecutor(_WRITERS, multiprocessing.get_context("fork")) as pool:
        list(pool.map(_record, [place] * commands, [_SHARED_TESTS] * commands))
    stored = place.open().read()
    ids = [[run.id for run in stored.get(label, TestRecord()).history] for label in _labels(_SHARED_TESTS)]
    wrong = sum(abs(commands - len(set(runs))) + len(runs) - len(set(runs)) for runs in ids)
    detail = f"of {commands * _SHARED_TESTS:,}"
    return Figure(f"{name}: runs lost or doubled by {_WRITERS} processes at once", wrong, 0, detail=detail)


def _labels(count: int) -> list[str]:
    return [f"//services/service_{index // 20}:case_{index}_test" for index in range(count)]


def _fill(place: _Place, count: int) -> None:
    """Stable tests with full histories, whose runs carry all that a real one does."""
    rng = random.Random(1)
    commands = [(rng.randbytes(20).hex(), f"{rng.randbytes(5).hex()}.{rng.getrandbits(20):05x}0") for _ in range(500)]

    def record(index: int) -> TestRecord:
        rate, inputs = 0 if index % _UNCLEAN_EVERY else _FAILURE_RATE, f"fp:{rng.randbytes(8).hex()}"
        runs = (
            Run(rng.random() >= rate, commit, run_id, 1_780_000_000 + 900 * age, "main", inputs, rng.getrandbits(12))
            for age, (commit, run_id) in enumerate(commands[:HISTORY_LIMIT])
        )
        return TestRecord(State.STABLE, tuple(runs), "2026-06-01T00:00:00+00:00")

    def edit(contents: Contents) -> None:
        contents[""] = VariantHistory({label: record(index) for index, label in enumerate(_labels(count))})

    place.open().rewrite(edit)


def _record(place: _Place, count: int) -> None:
    """What `run` and `ingest` do with one passing run of each test, from opening the store to the verdict."""
    labels = _labels(count)
    passed = [Execution(Outcome.PASSED, started=int(time.time()), duration_ms=250)]
    session = Session(place.open(), Settings(), Policy())
    session.enrol(labels)
    origin = Origin("c" * 40, "main", dict.fromkeys(labels, "fp:0123456789abcdef"))
    session.absorb(RoundResult(uuid.uuid4().hex, dict.fromkeys(labels, passed)), origin)
    judgement = session.conclude()
    if judgement.inconclusive or judgement.notes:
        raise RuntimeError(f"Not recorded: {judgement.inconclusive or judgement.notes}")


def _record_measured(place: _Place, count: int) -> tuple[float, float]:
    """Seconds, and the process's peak megabytes."""
    place.open()  # the time to import SQLAlchemy would flatter the ratios; the figure for `ingest` includes it
    took = seconds(lambda: _record(place, count))
    return took, _peak_megabytes(resource.RUSAGE_SELF)


def _ingest_measured(place: _Place) -> tuple[float, float]:
    folder = Folder(place.root)
    events: list[dict[str, Any]] = [{"id": {"started": {}}, "started": {"uuid": uuid.uuid4().hex, "command": "test"}}]
    for label in _labels(_TESTS):
        result = {"label": label, "run": 1, "shard": 1, "attempt": 1}
        events.append({"id": {"testResult": result}, "testResult": {"status": "PASSED"}})
        events.append({"id": {"testSummary": {"label": label}}, "testSummary": {"overallStatus": "PASSED"}})
    events.append({"id": {"buildFinished": {}}, "finished": {"exitCode": {"name": "SUCCESS"}}, "lastMessage": True})
    stream = folder.write("events.json", "\n".join(map(json.dumps, events)))
    start = time.perf_counter()
    finished = folder.testset("ingest", stream, TESTSET_HISTORY_URL=place.url or "")
    if finished.code or "out of reach" in finished.output:
        raise RuntimeError(f"Not recorded: {finished.output}")
    return time.perf_counter() - start, _peak_megabytes(resource.RUSAGE_CHILDREN)


def _peak_megabytes(who: int) -> float:
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def _bare_load(path: Path) -> float:
    loaded = []  # freeing it is not part of loading it
    with path.open() as file:
        return seconds(lambda: loaded.append(json.load(file)))


def _apart(work: Callable[..., _Result], *arguments: Any) -> _Result:
    """In a fresh process, whose memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(work, *arguments).result()
