"""Jobs of one commit split the tests alike only if a duration, as known at that commit, never changes."""

from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from orchestrator.engine import lifecycle
from orchestrator.engine.timings import duration_as_of
from orchestrator.model.records import Run, TestRecord, Timing

DAY = 86400
DURATIONS = st.lists(st.sampled_from([None, 10, 2000, 60_000]), min_size=1, max_size=3)


def runs(*durations, time=0, passed=True):
    return [Run(passed, "c", time=time, duration_ms=ms) for ms in durations]


def stored(record, now, *durations, **run):
    return lifecycle.add_runs(record, runs(*durations, **run), datetime.fromtimestamp(now, UTC))


@given(
    untimed=DURATIONS | st.just([]),
    before=st.lists(st.tuples(st.integers(1, 5 * DAY), DURATIONS), max_size=12),
    after=st.lists(st.tuples(st.integers(1, DAY // 2), DURATIONS), max_size=12),
)
def test_what_is_stored_after_a_commit_does_not_change_what_its_jobs_see(untimed, before, after):
    record, now = TestRecord(history=tuple(runs(*untimed))), 0
    for seconds, durations in before:
        record = stored(record, now := now + seconds, *durations, time=now)
    committed, seen = now, duration_as_of(record, now)
    for seconds, durations in after:
        record = stored(record, now := now + seconds, *durations, time=committed)  # they began before it
        assert duration_as_of(record, committed) == seen


def test_only_a_notable_change_in_the_passes_is_kept():
    record = stored(TestRecord(), 5, 9000, 1000, 10, 2000)
    assert record.timings == (Timing(5, 1000),)
    assert (duration_as_of(record, 4), duration_as_of(record, 5)) == (None, 1000)
    assert stored(record, 6, 2000).timings == stored(record, 6, 9000, passed=False).timings == record.timings
    assert stored(record, 6, 2001).timings == (Timing(5, 1000), Timing(6, 2001))
    assert duration_as_of(stored(record, 6, 10), 6) == 10


def test_a_history_with_no_timings_goes_by_its_last_ten_runs():
    record = TestRecord(history=(*runs(*[1] * 20, time=1), *runs(*[50] * 6, time=2), *runs(*[900] * 10, time=3)))
    assert [duration_as_of(record, moment) for moment in range(4)] == [None, 1, 50, 900]
    assert stored(record, 9, 9000, time=9).timings == (Timing(3, 900), Timing(9, 9000))


def test_timings_are_few_and_give_way_after_a_week():
    record = TestRecord()
    for now in range(1, 11):
        record = stored(record, now, 9000 if now % 2 else 10)
    assert [timing.since for timing in record.timings] == [*range(1, 9)]
    assert [timing.since for timing in stored(record, 7 * DAY + 5, 9000).timings] == [4, 5, 6, 7, 8, 7 * DAY + 5]
