"""Joins the results of shards and retries into whole runs of a target."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlparse

from orchestrator.bazel.proto import build_event_stream_pb2 as bep
from orchestrator.model.results import Execution, Outcome, ShardOutput

OUTCOMES = {
    bep.PASSED: Outcome.PASSED,
    bep.FLAKY: Outcome.PASSED,
    bep.FAILED: Outcome.FAILED,
    bep.TIMEOUT: Outcome.FAILED,
}

Slot = tuple[int, str, int, int]
"""Run, configuration, shard and attempt."""


@dataclass(frozen=True, slots=True)
class Attempt:
    """One try at one shard."""

    outcome: Outcome
    cached: bool = False
    timed_out: bool = False
    exit_code: int | None = None
    started: int | None = None
    duration_ms: int = 0
    output: ShardOutput | None = None


AWAITED = Attempt(Outcome.LOST)


def slot_of(result_id: bep.BuildEventId.TestResultId) -> Slot:
    # Old streams omit the numbers.
    return result_id.run or 1, result_id.configuration.id, result_id.shard or 1, result_id.attempt or 1


def attempt_of(result: bep.TestResult, keep_passing_outputs: bool) -> Attempt:
    outcome = OUTCOMES.get(result.status, Outcome.LOST)
    info = result.execution_info
    return Attempt(
        outcome=outcome,
        cached=result.cached_locally or info.cached_remotely,
        timed_out=result.status == bep.TIMEOUT,
        exit_code=info.exit_code or None,
        started=result.test_attempt_start_millis_epoch // 1000 or result.test_attempt_start.seconds or None,
        duration_ms=result.test_attempt_duration_millis or result.test_attempt_duration.ToMilliseconds(),
        output=_output_of(result, outcome) if keep_passing_outputs or outcome is Outcome.FAILED else None,
    )


def local_path(uri: str) -> Path | None:
    return Path(unquote(urlparse(uri).path)) if uri.startswith("file:") else None


def executions_of(attempts: Mapping[Slot, Attempt]) -> list[Execution]:
    """A target's executions in run-number order. Each of Bazel's own retries is a further one."""
    runs: defaultdict[tuple[int, str], defaultdict[int, list[Attempt]]] = defaultdict(lambda: defaultdict(list))
    for (run, configuration, shard, _), attempt in sorted(attempts.items()):
        runs[run, configuration][shard].append(attempt)
    return [execution for shards in runs.values() for execution in _retries_of(list(shards.values()))]


def _retries_of(shards: list[list[Attempt]]) -> Iterator[Execution]:
    # The cache replays a flake's old failures before its pass; only its last word is a result.
    shards = [[attempt for attempt in tries[:-1] if not attempt.cached] + tries[-1:] for tries in shards]
    for index in range(max(map(len, shards))):
        standing = [tries[min(index, len(tries) - 1)] for tries in shards]
        yield _joined(standing, ran=[tries[index] for tries in shards if index < len(tries)])


def _joined(standing: list[Attempt], ran: list[Attempt]) -> Execution:
    """`standing` has the latest attempt of every shard, and `ran` those of them that this try made."""
    failed = [attempt for attempt in standing if attempt.outcome is Outcome.FAILED]
    if not failed and any(attempt.outcome is Outcome.LOST for attempt in standing):
        return Execution(Outcome.LOST)
    exit_codes = {attempt.exit_code for attempt in failed}
    return Execution(
        outcome=Outcome.FAILED if failed else Outcome.PASSED,
        cached=all(attempt.cached for attempt in failed) if failed else any(attempt.cached for attempt in ran),
        timed_out=any(attempt.timed_out for attempt in failed),
        # Shards that disagree have no one exit code, so one shard's inconclusive code cannot hide another's failure.
        exit_code=exit_codes.pop() if len(exit_codes) == 1 else None,
        started=min((attempt.started for attempt in ran if attempt.started), default=None),
        duration_ms=sum(attempt.duration_ms for attempt in ran),
        outputs=tuple(attempt.output for attempt in standing if attempt.output),
    )


def _output_of(result: bep.TestResult, outcome: Outcome) -> ShardOutput:
    paths = {file.name: path for file in result.test_action_output if (path := local_path(file.uri))}
    undeclared = tuple(path for name, path in paths.items() if name.startswith("test.outputs"))
    return ShardOutput(outcome is Outcome.PASSED, paths.get("test.log"), paths.get("test.xml"), undeclared)
