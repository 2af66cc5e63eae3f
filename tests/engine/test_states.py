"""How a record moves between states, and which runs it keeps."""

from dataclasses import replace
from datetime import UTC, datetime

from msgspec import structs

from orchestrator.engine import lifecycle
from orchestrator.model.flakes import OldFlake, RunCount
from orchestrator.model.records import Breaker, Run, Since, State, TestRecord
from orchestrator.model.settings import Settings
from tests.engine.suite import history, spelled

NOW, STAMP = datetime(2026, 1, 1, 0, 0, 0, 5, UTC), "2026-01-01T00:00:00+00:00"
HYPOTHESES = Settings().hypotheses


def after(record, runs, hypotheses=HYPOTHESES):
    return lifecycle.record_runs(record, history(runs) if isinstance(runs, str) else runs, hypotheses, NOW)


def numbered(numbers, passed=True):
    return tuple(Run(passed, "a", f"c.{number}", number) for number in numbers)


def test_only_a_new_test_starts_burn_in_and_only_a_flaky_one_is_deflaked():
    new, flaky = TestRecord(history=history("PP")), TestRecord(State.FLAKY, history("PF"), breaker=Breaker("boom", 1))
    started = Since(2, STAMP, "burn-in was started", transition="burn_in_started")
    assert lifecycle.start_burn_in(new, NOW) == TestRecord(State.BURNING_IN, new.history, STAMP, started)
    deflaked = Since(0, STAMP, "deflaked", transition="deflaked")
    kept = {"deflaked": STAMP, "old_flake": OldFlake(RunCount(1, 2))}
    assert lifecycle.deflake(flaky, NOW) == TestRecord(State.BURNING_IN, (), STAMP, deflaked, **kept)
    assert (lifecycle.start_burn_in(flaky, NOW), lifecycle.deflake(new, NOW)) == (flaky, new)


def test_a_decision_says_at_which_run_it_fell_counting_those_that_were_trimmed():
    record = TestRecord(State.BURNING_IN, history("PP"), since=Since(2, dropped_passes=110, dropped_failures=1))
    record = after(record, "PPPPP")
    decided = Since(5, STAMP, "burn-in decided after 114 runs", transition="burn_in_decided", burn_in_runs=114)
    assert (record.state, record.since) == ("stable", decided)
    record = after(record, "FPFPFP")
    demoted = Since(12, STAMP, "demoted: its recent runs fail too often", transition="demoted")
    assert (record.state, record.since) == ("flaky", demoted)


def test_failures_from_before_a_promotion_or_that_have_cleared_demote_nothing():
    promoted = TestRecord(State.STABLE, history("FPFPFP"), since=Since(6))
    assert after(promoted, "FP").state == "stable"
    cleared = TestRecord(State.STABLE, history("P" * 200 + "FPFPF" + "P" * 160), since=Since(200))
    assert after(cleared, "FP").state == "stable"
    assert after(cleared, [Run(False, commit) for commit in "xyz"]).state == "stable"


def test_a_bad_stretch_among_the_new_runs_demotes_even_if_it_clears():
    promoted = TestRecord(State.STABLE, history("P" * 200), since=Since(200))
    assert after(promoted, "FPFPFP" + "P" * 200).state == "flaky"


def test_failures_add_up_across_commands_until_passes_clear_them():
    def state(*commands):
        record = TestRecord(State.STABLE, history("P" * 9), since=Since(9))
        for runs in commands:
            record = after(record, runs)
        return record.state

    start = "PF" + "P" * 60
    assert state(start + "FPF" + "P" * 39, "F") == "flaky"
    assert state(start + "FPF" + "P" * 42, "F") == "stable"
    assert state("PF" + "P" * 20 + "F" + "P" * 20, "F") == "flaky"


def test_runs_needed_to_promote_or_to_clear():
    def needed(state, letters):
        return lifecycle.runs_needed(TestRecord(state, history(letters)), HYPOTHESES)

    assert (needed(State.BURNING_IN, "PPP"), needed(State.STABLE, "PFP"), needed(State.FLAKY, "PF")) == (60, 49, 0)
    assert needed(State.STABLE, "FPFPF" + "P" * 160 + "F") == 50


def test_a_streak_across_commands_is_stored_as_confirmed_on_the_newest_inputs_only():
    record = TestRecord(State.STABLE, history("FFF", "old") + history("PFF", "new"))
    assert [run.confirmed for run in after(record, history("F", "new")).history] == [False] * 4 + [True] * 3
    assert not any(run.confirmed for run in after(record, history("P", "old")).history)


def test_a_run_that_is_offered_again_is_kept_once_and_stays_confirmed():
    plain = numbered(range(3), passed=False)
    confirmed = tuple(structs.replace(run, confirmed=True) for run in plain)
    record = TestRecord(history=(*history("P"), plain[0], confirmed[1]), last_updated="before")
    assert lifecycle.add_runs(record, plain[:2], NOW) is lifecycle.add_runs(record, [], NOW) is record
    added = lifecycle.add_runs(record, [confirmed[0], *plain[1:], *history("P")], NOW)
    assert (added.history, added.last_updated) == ((*history("P"), *confirmed[:2], plain[2], *history("P")), STAMP)


def test_runs_that_a_full_history_has_trimmed_do_not_come_back():
    def ids_added(stored, offered):
        record = lifecycle.add_runs(TestRecord(history=numbered(stored)), numbered(offered), NOW)
        return [run.time for run in record.history[len(stored) :]]

    assert ids_added(range(2, 502), range(503)) == [502]
    assert ids_added(range(2, 502), range(3)) == []
    assert ids_added(range(2, 501), range(502)) == [0, 1, 501]
    assert ids_added(range(500), [600, 499]) == [600]


def test_late_runs_are_dropped_if_a_full_history_has_moved_past_them():
    late, full = (*numbered([9, 10, 600]), *history("P")), TestRecord(history=numbered(range(10, 510)))
    assert list(lifecycle.not_outlived(late, full)) == list(late[1:])
    assert lifecycle.not_outlived(late, replace(full, history=full.history[1:])) == late
    assert lifecycle.not_outlived(history("P"), full) == history("P")
    undated = replace(full, history=(*history("P"), *full.history[1:]))
    assert list(lifecycle.not_outlived(late, undated)) == list(late)
    deflaked = TestRecord(deflaked="1970-01-01T00:00:10+00:00")
    assert list(lifecycle.not_outlived(late, deflaked)) == list(late[1:])


def test_trimming_keeps_the_newest_500_and_what_burn_in_has_counted():
    strict = Settings(min_reliability=0.9999).hypotheses
    since = Since(1, dropped_passes=1000)
    record = after(TestRecord(State.BURNING_IN, history("PPF" + "P" * 497), since=since), "PPPP", strict)
    assert (spelled(record.history), record.last_updated) == ("P" * 500, STAMP)
    assert record.since == Since(0, dropped_passes=1002, dropped_failures=1)
    assert after(record, "P", strict).since == Since(0, dropped_passes=1003, dropped_failures=1)
    assert after(TestRecord(State.STABLE, history("P" * 500), since=Since(9)), "PP").since == Since(7)
