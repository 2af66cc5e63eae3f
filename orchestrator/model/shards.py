"""Joins the attempts of a test's shards into runs of the whole test."""

from collections.abc import Iterator
from dataclasses import replace

from orchestrator.model.results import Execution, Outcome


def whole_runs(shards: list[list[Execution]]) -> Iterator[Execution]:
    """From each shard's attempts at one run. A run passes when every shard has, and each retry is a further run."""
    # The cache replays a flake's old failures before its pass; only its last word is a result.
    shards = [[attempt for attempt in tries[:-1] if not attempt.cached] + tries[-1:] for tries in shards]
    for index in range(max(map(len, shards))):
        latest = [tries[min(index, len(tries) - 1)] for tries in shards]
        yield _joined(latest, ran=[tries[index] for tries in shards if index < len(tries)])


def _joined(latest: list[Execution], ran: list[Execution]) -> Execution:
    """`latest` has the latest attempt of every shard, and `ran` those of them that this try made."""
    failed = [attempt for attempt in latest if attempt.outcome is Outcome.FAILED]
    lost = [attempt for attempt in latest if attempt.outcome is Outcome.LOST]
    if lost and not failed:
        return lost[0]
    exit_codes = {attempt.exit_code for attempt in failed}
    return Execution(
        outcome=Outcome.FAILED if failed else Outcome.PASSED,
        cached=all(attempt.cached for attempt in failed) if failed else any(attempt.cached for attempt in ran),
        timed_out=any(attempt.timed_out for attempt in failed),
        # Shards that disagree have no one exit code, so one shard's inconclusive code cannot hide another's failure.
        exit_code=exit_codes.pop() if len(exit_codes) == 1 else None,
        started=min((attempt.started for attempt in ran if attempt.started), default=None),
        duration_ms=sum(attempt.duration_ms or 0 for attempt in ran),
        outputs=tuple(replace(output, exit_code=each.exit_code) for each in latest for output in each.outputs),
        passed_shards=len(latest) - len(failed) - len(lost) if failed else 0,
        lost_shards=len(lost) + sum(not attempt.outputs for attempt in failed),
    )
