"""Runs each round's tests in parallel, as processes of our own."""

import os
import secrets
import tempfile
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from threading import Lock

from orchestrator.local.attempt import STOPPED, Job, ShardingIgnored
from orchestrator.local.environment import TestEnvironment
from orchestrator.local.manifest import BuiltSet
from orchestrator.local.worker import Worker
from orchestrator.model.errors import InfrastructureError
from orchestrator.model.filters import FAIL_FAST_VARIABLE, narrows
from orchestrator.model.labels import Label
from orchestrator.model.results import Execution, OnResult, Outcome, Repeat, Round, RoundResult
from orchestrator.model.shards import whole_runs
from orchestrator.system import interrupts
from orchestrator.system.scratch import remove_tree

_POLL_SECONDS = 0.02
_EXCLUSIVE_TAGS = frozenset({"exclusive", "exclusive-if-local"})


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class LocalRunner:
    built: BuiltSet
    conditions: TestEnvironment
    describe: Callable[[RoundResult], RoundResult]
    """Takes what it needs from the failures' files, which are then removed."""
    workers: int

    def run(self, plan: Round, on_result: OnResult) -> RoundResult:
        jobs = [job for label in plan.counts for job in self._jobs(plan, label)]
        tally = _RoundResults(plan, on_result)
        with _scratch() as scratch:
            workers = [Worker(self.built, self.conditions, scratch / str(number)) for number in range(self.workers)]
            _work_through([job for job in jobs if not _is_exclusive(job)], workers, tally)
            _work_through([job for job in jobs if _is_exclusive(job)], workers[:1], tally)
            filtered = narrows(self.conditions.extra_args, self.conditions.common)
            fails_fast = self.conditions.common.get(FAIL_FAST_VARIABLE) == "1"
            return self.describe(replace(tally.result(jobs), filtered=filtered, fails_fast=fails_fast))

    def _jobs(self, plan: Round, label: Label) -> Iterator[Job]:
        member, count = self.built.members[label], plan.counts[label]
        if plan.repeat is Repeat.WIDE:
            for run, shard in product(range(1, count + 1), range(member.shards)):
                yield Job(label, member, run, shard, seed=plan.seeds_used + run)
        else:
            for shard in range(member.shards):
                yield Job(label, member, 1, shard, attempts=count if plan.repeat is Repeat.UNTIL_PASS else None)


class _RoundResults:
    """Collects one round's results from the workers' threads."""

    def __init__(self, plan: Round, on_result: OnResult) -> None:
        self._plan = plan
        self._on_result = on_result
        self._lock = Lock()
        self._attempts: dict[tuple[Label, int, int], list[Execution]] = {}
        self._failed: set[Label] = set()
        self._unbuilt: dict[Label, str] = {}
        self.abandoned = False

    @property
    def should_stop(self) -> bool:
        plan = self._plan
        out_of_time = plan.deadline is not None and time.monotonic() >= plan.deadline
        failed_enough = plan.failure_limit is not None and len(self._failed) >= plan.failure_limit
        return self.abandoned or interrupts.interrupted() or out_of_time or failed_enough

    def add(self, job: Job, attempts: list[Execution]) -> None:
        with self._lock:
            self._attempts[job.label, job.run, job.shard] = attempts
            if attempts[-1].outcome is Outcome.FAILED:
                self._failed.add(job.label)
            for attempt in attempts:
                self._on_result(job.label, attempt.outcome)

    def refuse(self, job: Job, reason: str) -> None:
        self._unbuilt[job.label] = reason

    def result(self, jobs: Sequence[Job]) -> RoundResult:
        runs: defaultdict[tuple[Label, int], list[list[Execution]]] = defaultdict(list)
        for job in jobs:
            runs[job.label, job.run].append(self._attempts.get((job.label, job.run, job.shard), [STOPPED]))
        executions: defaultdict[Label, list[Execution]] = defaultdict(list)
        for (label, _), shards in runs.items():
            executions[label].extend(whole_runs(shards))
        incomplete = any(run.outcome is Outcome.LOST for found in executions.values() for run in found)
        return RoundResult(
            identity=secrets.token_hex(),
            executions=dict(executions),
            unbuilt=self._unbuilt,
            stopped_early=incomplete and self.should_stop,
        )


def _is_exclusive(job: Job) -> bool:
    return not _EXCLUSIVE_TAGS.isdisjoint(job.member.tags)


def _work_through(jobs: Sequence[Job], workers: Sequence[Worker], tally: _RoundResults) -> None:
    queue = deque(jobs)

    def work(worker: Worker) -> None:
        while not tally.should_stop and (job := _take(queue)):
            try:
                tally.add(job, worker.run(job))
            except ShardingIgnored as error:
                tally.refuse(job, str(error))
            except BaseException:
                tally.abandoned = True
                raise

    with ThreadPoolExecutor(len(workers)) as pool:
        futures = [pool.submit(work, worker) for worker in workers[: len(jobs)]]
        # The workers block on their processes, so that no run waits for a poll. This thread keeps the time.
        while wait(futures, _POLL_SECONDS).not_done:
            for worker in workers:
                worker.watch(tally.should_stop)
    for future in futures:
        future.result()


def _take(queue: deque[Job]) -> Job | None:
    with suppress(IndexError):
        return queue.popleft()
    return None


@contextmanager
def _scratch() -> Iterator[Path]:
    try:
        folder = Path(tempfile.mkdtemp(prefix="testset-", dir=os.environ.get("TEST_TMPDIR"))).resolve()
    except OSError as error:
        raise InfrastructureError(f"A temporary folder failed: {error}", "Check the free space in $TMPDIR.") from error
    try:
        yield folder
    finally:
        remove_tree(folder)
