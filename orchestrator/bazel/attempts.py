"""Joins the results of shards and retries into whole runs of a target."""

import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from orchestrator.bazel.proto import build_event_stream_pb2 as bep
from orchestrator.bazel.spelling import local_path
from orchestrator.model.results import Execution, Outcome, ShardOutput
from orchestrator.model.shards import whole_runs

PASSED, FAILED, LOST = Outcome.PASSED, Outcome.FAILED, Outcome.LOST
OUTCOMES = {bep.PASSED: PASSED, bep.FLAKY: PASSED, bep.FAILED: FAILED, bep.TIMEOUT: FAILED}

Slot = tuple[str, int, int, int]
"""Configuration, run, shard and attempt."""

Attempt = Execution
"""One try at one shard. For most tests that is a whole execution."""

AWAITED = Attempt(LOST)
_CUT_SHORT = Attempt(LOST)


def slot_of(result_id: bep.BuildEventId.TestResultId) -> Slot:
    # Old streams omit the numbers.
    return sys.intern(result_id.configuration.id), result_id.run or 1, result_id.shard or 1, result_id.attempt or 1


def attempt_of(result: bep.TestResult, keep_passing_outputs: bool) -> Attempt:
    status, info = result.status, result.execution_info
    outcome = OUTCOMES.get(status, LOST)
    if outcome is LOST:
        return _CUT_SHORT if status == bep.INCOMPLETE else AWAITED
    return Attempt(
        outcome,
        result.cached_locally or info.cached_remotely,
        status == bep.TIMEOUT,
        (info.exit_code or None) if outcome is FAILED else None,
        result.test_attempt_start_millis_epoch // 1000 or result.test_attempt_start.seconds or None,
        result.test_attempt_duration_millis or result.test_attempt_duration.ToMilliseconds(),
        "",
        (_output_of(result, outcome),) if keep_passing_outputs or outcome is FAILED else (),
    )


def executions_of(attempts: Mapping[Slot, Attempt]) -> list[Execution]:
    """A target's executions in run-number order. Each of Bazel's own retries is a further one."""
    if len(attempts) == 1:
        return [*attempts.values()]
    slots = sorted(attempts)
    if not slots or slots[0][0] != slots[-1][0]:
        return _in_worst_configuration(attempts)
    if all(slot[2] == slot[3] == 1 for slot in slots):
        return [attempts[slot] for slot in slots]
    runs: defaultdict[int, defaultdict[int, list[Attempt]]] = defaultdict(lambda: defaultdict(list))
    for slot in slots:
        runs[slot[1]][slot[2]].append(attempts[slot])
    return [execution for shards in runs.values() for execution in whole_runs(list(shards.values()))]


def last_attempts(attempts: Mapping[Slot, Attempt]) -> set[tuple[object, ...]]:
    """How and when each shard of each run ended. Nothing if one of them was lost."""
    last = {slot[:3]: attempts[slot] for slot in sorted(attempts)}
    if any(attempt.outcome is LOST for attempt in last.values()):
        return set()
    return {(*slot[1:], attempt.outcome, attempt.started, attempt.duration_ms) for slot, attempt in last.items()}


def without_cancelled(attempts: Mapping[Slot, Attempt]) -> Mapping[Slot, Attempt]:
    """Once a run of a shard passes, Bazel may cancel the shard's other runs. The rest are numbered anew."""
    if not any(attempt is _CUT_SHORT for attempt in attempts.values()):
        return attempts
    kept = {slot: attempt for slot, attempt in attempts.items() if attempt is not _CUT_SHORT}
    runs_of_shard: dict[int, list[int]] = {shard: [] for _, _, shard, _ in attempts}
    for run, shard in sorted({slot[1:3] for slot in kept}):
        runs_of_shard[shard].append(run)
    whole_runs_left = min(map(len, runs_of_shard.values()))
    renumbered = {
        (configuration, number, shard, tries): attempt
        for (configuration, run, shard, tries), attempt in kept.items()
        if (number := runs_of_shard[shard].index(run) + 1) <= whole_runs_left or attempt.outcome is not PASSED
    }
    return renumbered if whole_runs_left else attempts


def _in_worst_configuration(attempts: Mapping[Slot, Attempt]) -> list[Execution]:
    """Configurations are different inputs, so a pass in one must not excuse a failure in another."""
    by_configuration: defaultdict[str, dict[Slot, Attempt]] = defaultdict(dict)
    for slot in sorted(attempts):
        by_configuration[slot[0]][slot] = attempts[slot]
    groups = [executions_of(group) for group in by_configuration.values()]
    broken = [runs for runs in groups if {run.outcome for run in runs} - {LOST} == {FAILED}]
    return [replace(run, overruled=len(broken) > 1) for runs in broken or groups for run in runs]


def _output_of(result: bep.TestResult, outcome: Outcome) -> ShardOutput:
    log, xml, undeclared = None, None, []
    for file in result.test_action_output:
        name, uri = file.name, file.uri
        # The endings are checked so that a stream from elsewhere cannot have just any local file shown as a log.
        if name == "test.log" and uri.endswith(".log"):
            log = local_path(uri)
        elif name == "test.xml" and uri.endswith(".xml"):
            xml = local_path(uri)
        elif name.startswith("test.outputs") and (path := local_path(uri)):
            undeclared.append(path)
    return ShardOutput(outcome is PASSED, log, xml, tuple(undeclared))
