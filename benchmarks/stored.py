"""Large histories and streams, and fresh processes to measure them in."""

import json
import multiprocessing
import random
import resource
import sys
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from orchestrator.history.store import Contents, VariantHistory, WholeStore
from orchestrator.history.stores import open_store
from orchestrator.model.records import HISTORY_LIMIT, Run, State, TestRecord
from orchestrator.model.settings import Settings

# One test in five has failed now and then, so the path for a clean record is not the only one measured.
_UNCLEAN_EVERY, _FAILURE_RATE = 5, 0.004
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class HistoryPlace:
    root: Path
    url: str | None = None

    def open(self) -> WholeStore:
        return open_store(Settings(history_url=self.url), self.root, "", print)


def labels_of(count: int) -> list[str]:
    return [f"//services/service_{index // 20}:case_{index}_test" for index in range(count)]


def fill(place: HistoryPlace, count: int) -> None:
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
        contents[""] = VariantHistory({label: record(index) for index, label in enumerate(labels_of(count))})

    place.open().rewrite(edit)


def green_stream(labels: Iterable[str]) -> str:
    events: list[dict[str, Any]] = [{"id": {"started": {}}, "started": {"uuid": uuid.uuid4().hex, "command": "test"}}]
    for label in labels:
        result = {"label": label, "run": 1, "shard": 1, "attempt": 1}
        events.append({"id": {"testResult": result}, "testResult": {"status": "PASSED"}})
        events.append({"id": {"testSummary": {"label": label}}, "testSummary": {"overallStatus": "PASSED"}})
    events.append({"id": {"buildFinished": {}}, "finished": {"exitCode": {"name": "SUCCESS"}}, "lastMessage": True})
    return "\n".join(map(json.dumps, events))


def peak_megabytes(who: int) -> float:
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def apart(work: Callable[..., _Result], *arguments: Any) -> _Result:
    """In a fresh process, whose memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(work, *arguments).result()
