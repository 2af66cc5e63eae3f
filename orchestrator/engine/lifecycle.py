"""Moves tests between states. Each function takes a record and gives back the next one."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache

import msgspec

from orchestrator.engine.timings import timings_after
from orchestrator.model.flakes import Explanation, OldFlake, RunCount
from orchestrator.model.history import FAILED, PASSED, extended, holds_any, outcomes_of, revised, without_oldest
from orchestrator.model.records import HISTORY_LIMIT, Breaker, Run, Since, State, TestRecord, Transition
from orchestrator.model.settings import Hypotheses
from orchestrator.model.text import counted
from orchestrator.model.times import parse_moment
from orchestrator.stats import demotion
from orchestrator.stats.by_case import case_histories
from orchestrator.stats.confirmation import confirming_streak, evidence_of
from orchestrator.stats.evidence import Evidence, confirmed_failures
from orchestrator.stats.fixes import after_fix
from orchestrator.stats.sprt import Decision, Sprt, SprtState

_ROUNDING_MARGIN = 1e-9
_CASES_KEPT = 20
_REASONS = {
    Transition.BURN_IN_STARTED: "burn-in was started",
    Transition.BURN_IN_DECIDED: "burn-in decided after {runs}",
    Transition.DEMOTED: "demoted: its recent runs fail too often",
    Transition.DEFLAKED: "deflaked",
}
# A round cannot stop half way, so the test has often run, and flaked, more than the burn-in needed.
_FAILED_BURN_IN = "the flake at run {run:,} of its burn-in was one too many"


def start_burn_in(record: TestRecord, now: datetime) -> TestRecord:
    if record.state is not State.NEW:
        return record
    return _enter(record, State.BURNING_IN, len(record.history), Transition.BURN_IN_STARTED, now)


def deflake(record: TestRecord, now: datetime) -> TestRecord:
    if record.state is not State.FLAKY:
        return record
    timings = timings_after(record, (), int(now.timestamp()))
    cleared = replace(
        record, history=(), breaker=None, deflaked=timestamp(now), timings=timings, old_flake=_old_flake(record)
    )
    return _enter(cleared, State.BURNING_IN, 0, Transition.DEFLAKED, now)


def explained(record: TestRecord, found: Explanation) -> TestRecord:
    """A flake that is reproduced while its fix is burning in is one more thing for the fix to pass."""
    flake = record.old_flake
    if flake and record.state is State.BURNING_IN and found.reproduces:
        flake = msgspec.structs.replace(flake, explanation=found, retest=None)
    return replace(record, explanation=found, old_flake=flake)


def before_and_after(record: TestRecord) -> str:
    """Empty unless the test has been deflaked, and is not flaky again."""
    if not (flake := record.old_flake) or record.state is State.FLAKY:
        return ""
    if flake.explanation:
        now = (
            f"now {flake.retest.tally.failures:,} of {flake.retest.tally.runs:,}"
            if flake.retest
            else "not yet retested"
        )
        return f"failed {flake.explanation.worst}; {now}"
    new = _flake_tally(record)
    return f"failed {flake.tally} before its fix; now {new.failures:,} of {new.runs:,}" if flake.tally.failures else ""


def why_in_state(record: TestRecord) -> str | None:
    """In this release's words, whichever release stored it."""
    runs = record.since.burn_in_runs
    return _reason(record.state, Transition.BURN_IN_DECIDED, runs) if runs else record.since.reason


def since_deflake(runs: Sequence[Run], record: TestRecord) -> Sequence[Run]:
    """The runs that began after the last deflake. Had the others come in time, it would have cleared them."""
    if (cleared := parse_moment(record.deflaked)) is None:
        return runs
    return [run for run in runs if run.time is None or run.time >= cleared.timestamp()]


def not_outlived(runs: Sequence[Run], record: TestRecord) -> Sequence[Run]:
    """The runs that neither a deflake nor the trimming of a full history would have removed by now."""
    runs, history = since_deflake(runs, record), record.history
    earliest = min((run.time for run in runs if run.time is not None), default=None)
    # The newest run is at hand, where the oldest has to be fetched.
    if earliest is None or len(history) < HISTORY_LIMIT or earliest >= (history[-1].time or 0):
        return runs
    oldest = min(run.time or 0 for run in history)
    return [run for run in runs if run.time is None or run.time >= oldest]


def add_runs(record: TestRecord, runs: Sequence[Run], now: datetime) -> TestRecord:
    """Append runs without deciding anything. One that is already there gives way to its newer copy."""
    if not runs:
        return record
    if not holds_any(record.history, runs):
        timings = timings_after(record, runs, int(now.timestamp()))
        return record.with_history(extended(record.history, runs), timestamp(now), record.since, timings)
    before = tuple(record.history)
    newer = {run.id: run for run in runs if run.id}
    kept = [run if run.confirmed else newer.get(run.id or "", run) for run in before]
    known = {run.id for run in before if run.id}
    # Where a full history begins part of the way through these runs, the earlier ones were trimmed from it.
    is_trimmed = len(before) >= HISTORY_LIMIT and before[0].id in newer
    first = [run.id for run in runs].index(before[0].id) if is_trimmed else 0
    history = (*kept, *(run for run in runs[first:] if run.id not in known))
    if history == before:
        return record
    return replace(record, history=revised(record.history, history), last_updated=timestamp(now))


def record_runs(record: TestRecord, runs: Sequence[Run], hypotheses: Hypotheses, now: datetime) -> TestRecord:
    """Add the runs and decide. Where that changes nothing, the record is given back as it came."""
    return decide(add_runs(record, runs, now), len(runs), hypotheses, now) if runs else record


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
        return replace(record, breaker=None) if record.breaker else record
    earlier = record.breaker.commands if record.breaker and record.breaker.signature == signature else 0
    return replace(record, breaker=Breaker(signature, earlier + 1))


def evidence_in_state(record: TestRecord) -> list[Evidence]:
    return evidence_of(record)[record.since.run :]


def burn_in_sprt(record: TestRecord, hypotheses: Hypotheses) -> Sprt:
    return Sprt.of(after_fix(hypotheses, record.old_flake.tally) if record.old_flake else hypotheses)


def burn_in_sprt_state(record: TestRecord, hypotheses: Hypotheses) -> SprtState:
    since = record.since
    return burn_in_sprt(record, hypotheses).walk(
        evidence_in_state(record), since.dropped_passes, since.dropped_failures
    )


def runs_needed(record: TestRecord, hypotheses: Hypotheses) -> int:
    """The passes that would promote a test that is burning in, or clear a stable one that has flaked."""
    if record.state is State.BURNING_IN:
        return burn_in_sprt_state(record, hypotheses).passes_needed
    if record.state is State.STABLE:
        evidence = evidence_in_state(record)
        return demotion.watch(evidence, hypotheses, len(evidence)).passes_to_clear
    return 0


@lru_cache(maxsize=1)
def timestamp(now: datetime) -> str:
    return now.isoformat(timespec="seconds")


def _enter(
    record: TestRecord, state: State, first_run: int, how: Transition, now: datetime, burn_in_runs: int | None = None
) -> TestRecord:
    since = Since(
        first_run,
        timestamp(now),
        _reason(state, how, burn_in_runs or 0),
        transition=how.value,
        burn_in_runs=burn_in_runs,
    )
    return replace(record, state=state, since=since, last_updated=timestamp(now))


def _reason(state: State, how: Transition, burn_in_runs: int) -> str:
    has_failed = how is Transition.BURN_IN_DECIDED and state is State.FLAKY
    return (_FAILED_BURN_IN if has_failed else _REASONS[how]).format(
        run=burn_in_runs, runs=counted(burn_in_runs, "run")
    )


def _old_flake(record: TestRecord) -> OldFlake:
    """A fix that did not hold adds its runs to what was known of the flake."""
    tally, earlier = _flake_tally(record), record.old_flake or OldFlake(RunCount())
    if record.since.transition == Transition.BURN_IN_DECIDED:
        tally = RunCount(tally.failures + earlier.tally.failures, tally.runs + earlier.tally.runs)
    cases = tuple(name for name, case in case_histories(record.history).items() if case.flakes)
    found = record.explanation if record.explanation and record.explanation.reproduces else earlier.explanation
    return OldFlake(tally, cases[:_CASES_KEPT], found)


def _flake_tally(record: TestRecord) -> RunCount:
    evidence = evidence_of(record)
    failures = evidence.count(Evidence.FAILURE)
    return RunCount(failures, failures + evidence.count(Evidence.PASS))


def _mark_confirmed(record: TestRecord) -> TestRecord:
    """Store each confirmation, so that it outlives a change of state or the trimming of its streak."""
    if not record.history or record.history[-1].passed:
        return record
    history = tuple(record.history)
    confirmed = confirmed_failures(history, confirming_streak(record))
    newest = history[-1].inputs_key
    marked = tuple(
        msgspec.structs.replace(run, confirmed=True) if index in confirmed and run.inputs_key == newest else run
        for index, run in enumerate(history)
    )
    return record if marked == history else replace(record, history=revised(record.history, marked))


def _decide_burn_in(record: TestRecord, hypotheses: Hypotheses, now: datetime) -> TestRecord:
    walked = burn_in_sprt_state(record, hypotheses)
    awaits_retest = record.old_flake is not None and record.old_flake.awaits_retest
    if walked.decision is Decision.CONTINUE or (walked.decision is Decision.ACCEPT and awaits_retest):
        return record
    since = record.since
    state = State.STABLE if walked.decision is Decision.ACCEPT else State.FLAKY
    runs = since.dropped_passes + since.dropped_failures + walked.runs
    return _enter(record, state, since.run + walked.runs, Transition.BURN_IN_DECIDED, now, runs)


def _decide_demotion(record: TestRecord, first_new_run: int, hypotheses: Hypotheses, now: datetime) -> TestRecord:
    start = record.since.run
    if not _may_be_demoted(outcomes_of(record.history)[start:], first_new_run - start, hypotheses):
        return record
    runs = demotion.watch(evidence_in_state(record), hypotheses, first_new_run - start).demoted_after
    if runs is None:
        return record
    return _enter(record, State.FLAKY, start + runs, Transition.DEMOTED, now)


def _may_be_demoted(outcomes: bytes, first_new_run: int, hypotheses: Hypotheses) -> bool:
    """Whether the test would be demoted if every failure counted. That needs no run to be decoded."""
    if FAILED not in outcomes:
        return False
    sprt = Sprt.of(hypotheses)
    # Step from failure to failure, to where the sum was last at 0 before the new runs; nothing earlier matters.
    total, stretch, position = 0.0, 0, 0
    for passes in map(len, outcomes[: max(0, first_new_run)].split(bytes([FAILED]))):
        total += passes * sprt.pass_step
        position += passes
        if total > _ROUNDING_MARGIN:
            total, stretch = 0.0, position
        total += sprt.failure_step
        position += 1
    worst = [Evidence.PASS if outcome == PASSED else Evidence.FAILURE for outcome in outcomes[stretch:]]
    return demotion.watch(worst, hypotheses).demoted_after is not None


def _trim(record: TestRecord) -> TestRecord:
    excess = len(record.history) - HISTORY_LIMIT
    if excess <= 0:
        return record
    since = record.since
    if record.state is State.BURNING_IN:
        dropped = evidence_of(record)[since.run : excess]
        since = msgspec.structs.replace(
            since,
            dropped_passes=since.dropped_passes + dropped.count(Evidence.PASS),
            dropped_failures=since.dropped_failures + dropped.count(Evidence.FAILURE),
        )
    since = msgspec.structs.replace(since, run=max(0, since.run - excess))
    return record.with_history(without_oldest(record.history, excess), record.last_updated, since, record.timings)
