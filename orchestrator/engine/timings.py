"""How long a test takes, as it was known at a given moment.

The jobs of one commit must split its tests alike, though others write to the history between their reads. So a timing
is dated by when it was stored, not by when its runs began, and an earlier one is kept for as long as a job may want it.
"""

from collections.abc import Sequence
from statistics import median_low

from orchestrator.model.records import Run, TestRecord, Timing

_RUNS_READ = 10
_MOST_KEPT, _KEPT_SECONDS = 8, 7 * 86400
# Less than this would not move a test to another shard.
_NOTABLE_RATIO, _NOTABLE_MS = 1.5, 500


def duration_as_of(record: TestRecord, moment: float) -> int | None:
    """In milliseconds."""
    if not record.timings:
        return _typical([run for run in record.history if (run.time or 0) <= moment][-_RUNS_READ:])
    return next((timing.ms for timing in reversed(record.timings) if timing.since <= moment), None)


def timings_after(record: TestRecord, runs: Sequence[Run], now: int) -> tuple[Timing, ...]:
    """`record` does not hold the runs yet."""
    timings, ms = record.timings, _typical(runs)
    if runs and ms is None:  # which spares a look at the older runs
        return timings
    if not timings and (earlier := record.history[-_RUNS_READ:]) and (before := _typical(earlier)) is not None:
        timings = (Timing(max(run.time or 0 for run in earlier), before),)  # until now, these runs have stood in
    known = timings[-1].ms if timings else None
    if ms is None or (known is not None and max(ms, known) <= _NOTABLE_RATIO * min(ms, known) + _NOTABLE_MS):
        return timings
    settled = sum(timing.since < now - _KEPT_SECONDS for timing in timings)
    kept = timings[max(0, settled - 1) :]
    return (*kept, Timing(now, ms)) if len(kept) < _MOST_KEPT else timings


def _typical(runs: Sequence[Run]) -> int | None:
    durations = [run.duration_ms for run in runs if run.passed and run.duration_ms is not None]
    return median_low(durations) if durations else None
