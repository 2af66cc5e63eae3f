"""Moves tests between states. Each function takes a record and gives back the next one."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import msgspec

from orchestrator.model.records import HISTORY_LIMIT, Breaker, Run, Since, State, TestRecord
from orchestrator.model.settings import Hypotheses
from orchestrator.model.text import counted
from orchestrator.stats import demotion
from orchestrator.stats.confirmation import confirming_streak, evidence_of
from orchestrator.stats.evidence import Evidence, confirmed_failures
from orchestrator.stats.sprt import Decision, Sprt, Standing


def start_burn_in(record: TestRecord, now: datetime) -> TestRecord:
    if record.state is not State.NEW:
        return record
    return _enter(record, State.BURNING_IN, len(record.history), "burn-in was started", now)


def deflake(record: TestRecord, now: datetime) -> TestRecord:
    if record.state is not State.FLAKY:
        return record
    return _enter(replace(record, history=(), breaker=None), State.BURNING_IN, 0, "deflaked", now)


def add_runs(record: TestRecord, runs: Sequence[Run], now: datetime) -> TestRecord:
    """Append runs without deciding anything. One that is already there gives way to its newer copy."""
    newer = {run.id: run for run in runs if run.id}
    kept = [run if run.confirmed else newer.get(run.id or "", run) for run in record.history]
    known = {run.id for run in record.history if run.id}
    history = (*kept, *(run for run in runs if run.id not in known))
    if history == tuple(record.history):
        return record
    return replace(record, history=history, last_updated=timestamp(now))


def decide(record: TestRecord, new_runs: int, hypotheses: Hypotheses, now: datetime) -> TestRecord:
    """Promote or demote a test that has just gained `new_runs`, and trim its history."""
    record = _mark_confirmed(record)
    if record.state is State.BURNING_IN:
        record = _decide_burn_in(record, hypotheses, now)
    if record.state is State.STABLE:
        record = _decide_demotion(record, len(record.history) - new_runs, hypotheses, now)
    return _trim(record)


def count_failed_command(record: TestRecord, signature: str | None) -> TestRecord:
    """Advance the circuit breaker. A failure with no signature cannot be told to be the same one."""
    if signature is None:
        return reset_breaker(record)
    earlier = record.breaker.commands if record.breaker and record.breaker.signature == signature else 0
    return replace(record, breaker=Breaker(signature, earlier + 1))


def reset_breaker(record: TestRecord) -> TestRecord:
    return replace(record, breaker=None) if record.breaker else record


def evidence_in_state(record: TestRecord) -> list[Evidence]:
    return evidence_of(record)[record.since.run :]


def burn_in_standing(record: TestRecord, hypotheses: Hypotheses) -> Standing:
    since = record.since
    return Sprt.of(hypotheses).walk(evidence_in_state(record), since.dropped_passes, since.dropped_failures)


def runs_needed(record: TestRecord, hypotheses: Hypotheses) -> int:
    """The passes that would promote a test that is burning in, or clear a stable one that has flaked."""
    if record.state is State.BURNING_IN:
        return burn_in_standing(record, hypotheses).passes_needed
    if record.state is State.STABLE:
        evidence = evidence_in_state(record)
        return demotion.watch(evidence, hypotheses, len(evidence)).passes_to_clear
    return 0


def timestamp(now: datetime) -> str:
    return now.isoformat(timespec="seconds")


def _enter(record: TestRecord, state: State, first_run: int, reason: str, now: datetime) -> TestRecord:
    return replace(record, state=state, since=Since(first_run, timestamp(now), reason), last_updated=timestamp(now))


def _mark_confirmed(record: TestRecord) -> TestRecord:
    """Store each confirmation, so that it outlives a change of state or the trimming of its streak."""
    history = record.history
    if not history or history[-1].passed:
        return record
    confirmed = confirmed_failures(history, confirming_streak(record))
    newest = history[-1].inputs_key
    marked = (
        msgspec.structs.replace(run, confirmed=True) if index in confirmed and run.inputs_key == newest else run
        for index, run in enumerate(history)
    )
    return replace(record, history=tuple(marked))


def _decide_burn_in(record: TestRecord, hypotheses: Hypotheses, now: datetime) -> TestRecord:
    standing = burn_in_standing(record, hypotheses)
    if standing.decision is Decision.CONTINUE:
        return record
    since = record.since
    state = State.STABLE if standing.decision is Decision.ACCEPT else State.FLAKY
    runs = since.dropped_passes + since.dropped_failures + standing.runs
    return _enter(record, state, since.run + standing.runs, f"burn-in decided after {counted(runs, 'run')}", now)


def _decide_demotion(record: TestRecord, first_new_run: int, hypotheses: Hypotheses, now: datetime) -> TestRecord:
    start = record.since.run
    runs = demotion.watch(evidence_in_state(record), hypotheses, first_new_run - start).demoted_after
    if runs is None:
        return record
    return _enter(record, State.FLAKY, start + runs, "demoted: its recent runs fail too often", now)


def _trim(record: TestRecord) -> TestRecord:
    excess = len(record.history) - HISTORY_LIMIT
    if excess <= 0:
        return record
    since = record.since
    dropped = evidence_of(record)[since.run : excess] if record.state is State.BURNING_IN else []
    since = msgspec.structs.replace(
        since,
        run=max(0, since.run - excess),
        dropped_passes=since.dropped_passes + dropped.count(Evidence.PASS),
        dropped_failures=since.dropped_failures + dropped.count(Evidence.FAILURE),
    )
    return replace(record, history=record.history[excess:], since=since)
