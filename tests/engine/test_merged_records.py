"""What a merge of two versions of a record keeps of each."""

from dataclasses import replace
from datetime import UTC, date, datetime

from msgspec import structs

from orchestrator.engine.merging import merge_contents, merge_records, merge_renamed
from orchestrator.history.store import VariantHistory
from orchestrator.model.records import Breaker, Mute, Run, Since, State, TestRecord
from orchestrator.model.settings import Settings
from tests.engine.suite import history, spelled

NOW = datetime(2026, 1, 1, tzinfo=UTC)
HYPOTHESES = Settings().hypotheses
EARLIER, LATER = "2025-01-01T00:00:00+00:00", "2025-06-01T00:00:00+00:00"


def record(names="", state=State.NEW, **rest):
    """Each letter is a pass with that id, and later letters ran later."""
    return TestRecord(state, tuple(Run(True, "abc", name, ord(name)) for name in names), **rest)


def names(record):
    return "".join(run.id for run in record.history)


def merged(base, ours, theirs):
    """It must not matter which side is ours."""
    one, other = (merge_records(base, *sides, HYPOTHESES, NOW) for sides in ((ours, theirs), (theirs, ours)))
    if one.state is State.NEW:  # nothing is counted from its `since`
        other = replace(other, since=one.since)
    assert one == other
    return one


def test_a_side_that_changed_nothing_gives_way():
    base, changed = record("ab", State.FLAKY), record("ba", State.STABLE)
    assert merged(base, base, changed) == merged(base, changed, changed) == changed


def test_runs_that_both_sides_gained_are_kept_once_in_each_sides_order():
    assert names(merged(record("a"), record("abdf"), record("acde"))) == "abcdef"
    assert names(merged(record(), record("za"), record("ab"))) == "zab"
    assert names(merge_records(record(), record("abc"), record("bad"), HYPOTHESES, NOW)) == "abcd"
    assert names(merge_records(record(), record("bac"), record("abd"), HYPOTHESES, NOW)) == "abcd"


def test_ours_go_first_where_time_does_not_tell():
    for times in ((None, 1), (2, None), (1, 1)):
        ours, theirs = (TestRecord(history=(Run(True, "c", name, it),)) for name, it in zip("ot", times, strict=True))
        assert names(merge_records(record(), ours, theirs, HYPOTHESES, NOW)) == "ot"


def test_runs_with_no_id_that_look_alike_are_new_on_each_side():
    base, ours, theirs = (TestRecord(history=history("P" * count)) for count in (2, 3, 4))
    assert len(merged(base, ours, theirs).history) == 5
    assert len(merged(None, ours, theirs).history) == 4


def test_runs_with_no_id_are_told_apart_from_those_that_a_full_history_trimmed():
    base = TestRecord(history=history("F" + "P" * 499))
    ours = replace(base, history=base.history[1:] + history("F"))
    theirs = replace(base, history=base.history[2:] + history("F") + history("P", "theirs"))
    result = merge_records(base, ours, theirs, HYPOTHESES, NOW)
    assert result.history == history("P" * 497 + "FF") + history("P", "theirs")


def test_a_run_that_one_side_removed_stays_removed():
    assert names(merged(record("ab"), record("bc"), record("abd"))) == "bcd"


def test_a_run_keeps_what_either_side_learned_of_it():
    run = Run(False, "abc", "a")
    ours = structs.replace(run, confirmed=True, unknown_keys={"ours": 1})
    theirs = structs.replace(run, unknown_keys={"theirs": 2})
    base, left, right = (TestRecord(history=(it,)) for it in (run, ours, theirs))
    assert merged(base, left, right).history == (structs.replace(ours, unknown_keys={"ours": 1, "theirs": 2}),)
    left = TestRecord(history=(structs.replace(run, confirmed=True),))
    assert merged(base, left, replace(base, last_updated=LATER)).history == left.history


def test_the_later_update_is_kept():
    result = merged(record(), record("a", last_updated=EARLIER), record("b", last_updated=LATER))
    assert (result.last_updated, result.deflaked) == (LATER, None)
    assert merged(record(), record("a", last_updated=EARLIER), record("b")).last_updated == EARLIER
    assert merged(record(), record("a"), record("b")).last_updated is None


def test_in_doubt_the_breaker_is_the_lower_and_the_mute_is_off():
    def breaker(base, ours, theirs):
        return merged(record(breaker=base), record("a", breaker=ours), record("b", breaker=theirs)).breaker

    one, two, three = (Breaker("boom", count) for count in (1, 2, 3))
    assert (breaker(one, two, three), breaker(one, one, three), breaker(one, two, two)) == (two, three, two)
    assert breaker(one, two, None) is breaker(one, two, Breaker("other", 1)) is None
    old, longer = (Mute("why", date(2030, 1, day)) for day in (1, 2))
    assert merged(record(mute=old), record(mute=longer), record()).mute is None
    assert merged(record(mute=old), record(mute=longer), record("a", mute=old)).mute == longer


def test_another_writers_keys_are_merged_one_by_one():
    base = record(unknown_keys={"changed": 0, "removed": 0, "contested": 0})
    ours = record(unknown_keys={"changed": 1, "removed": 0, "ours": None})
    theirs = record(unknown_keys={"changed": 0, "contested": 2})
    assert merged(base, ours, theirs).unknown_keys == {"changed": 1, "ours": None, "contested": 2}
    ours, theirs = record(unknown_keys={"both": 1}), record(unknown_keys={"both": 2})
    assert merge_records(record(), ours, theirs, HYPOTHESES, NOW).unknown_keys == {"both": 1}


def test_the_state_comes_from_the_side_that_changed_it_or_else_the_one_further_on():
    stable = record("a", State.STABLE)
    assert merged(stable, record("ab", State.NEW), record("ac", State.STABLE)).state == "new"
    assert merged(record("a"), record("ab", State.STABLE), record("ac", State.FLAKY)).state == "flaky"
    ours = record("a", State.BURNING_IN, since=Since(dropped_passes=2, dropped_failures=1))
    theirs = record("b", State.BURNING_IN, since=Since(dropped_passes=2))
    assert merged(record("", State.BURNING_IN), ours, theirs).since == ours.since


def test_the_other_sides_runs_count_from_when_it_too_began_burn_in():
    ours, theirs = record("abe", State.BURNING_IN, since=Since(2)), record("acd", State.BURNING_IN, since=Since(2))
    assert merged(record("a"), ours, theirs).since.run == 3


def test_a_bad_stretch_that_both_sides_had_cleared_demotes_nothing():
    base = TestRecord(State.STABLE, history("FPFPF" + "P" * 160))
    ours, theirs = (replace(base, history=base.history + history("P", side)) for side in "ot")
    assert merge_records(base, ours, theirs, HYPOTHESES, NOW).state == "stable"


def test_a_bad_stretch_that_only_the_merge_brings_together_demotes():
    base = TestRecord(State.STABLE)
    ours, theirs = replace(base, history=history("FPFP")), replace(base, history=history("F" + "P" * 200))
    assert merge_records(base, ours, theirs, HYPOTHESES, NOW).state == "flaky"


def test_a_deflake_drops_the_old_runs_and_the_breaker():
    base = record("a", State.FLAKY)
    fixed = record("b", State.BURNING_IN, deflaked=LATER)
    unfixed = record("ac", State.FLAKY, breaker=Breaker("boom", 1))
    assert merged(base, fixed, unfixed) == record("cb", State.BURNING_IN, since=Since(1), deflaked=LATER)
    assert merged(None, fixed, unfixed) == record("acb", State.BURNING_IN, since=Since(2), deflaked=LATER)
    assert merged(base, replace(fixed, breaker=Breaker("new", 1)), unfixed).breaker == Breaker("new", 1)


def test_of_two_deflakes_the_later_gives_the_state_and_an_old_one_clears_nothing():
    first = record("b", State.STABLE, deflaked=EARLIER)
    second = record("c", State.BURNING_IN, deflaked=LATER)
    assert merged(record("a", State.FLAKY), first, second) == record("bc", State.BURNING_IN, deflaked=LATER)
    ours, theirs = record("bd", State.STABLE, deflaked=EARLIER), record("bc", State.FLAKY, deflaked=EARLIER)
    result = merged(first, ours, theirs)
    assert (result.state, names(result)) == ("flaky", "bcd")


def test_a_deflake_is_recognised_in_a_file_that_does_not_date_it():
    base = TestRecord(State.FLAKY, history("PF"))
    unfixed = replace(base, history=history("PFF"))
    result = merged(base, TestRecord(State.BURNING_IN, history("PP")), unfixed)
    assert (spelled(result.history), result.state, result.since.run) == ("FPP", "burning_in", 1)
    result = merged(record("", State.FLAKY), record("a", State.BURNING_IN), record("b", State.FLAKY))
    assert (names(result), result.since.run) == ("ba", 1)
    result = merged(record("a", State.FLAKY), record("ab", State.BURNING_IN), record("ac", State.FLAKY))
    assert (names(result), result.since.run) == ("abc", 0)


def test_a_renamed_test_keeps_the_runs_under_both_labels():
    moved = record("a", State.BURNING_IN, deflaked=EARLIER)
    assert names(merge_renamed(moved, record("b"), HYPOTHESES, NOW)) == "ab"
    result = merge_renamed(moved, record("b", State.FLAKY), HYPOTHESES, NOW)
    assert (names(result), result.state) == ("ba", "burning_in")
    almost = TestRecord(State.BURNING_IN, history("P" * 62))
    assert merge_renamed(almost, replace(almost, history=history("P")), HYPOTHESES, NOW).state == "stable"


def test_a_test_that_both_sides_ran_is_merged_and_decided_again():
    def contents(passes, **variants):
        return {"": VariantHistory({"t": TestRecord(State.BURNING_IN, history("P" * passes))}), **variants}

    arm = VariantHistory({"t": record("a")}, {"key": 1})
    result = merge_contents(contents(60), contents(61, arm=arm), contents(62), HYPOTHESES, NOW)
    assert (result[""].tests["t"].state, len(result[""].tests["t"].history), result["arm"]) == ("stable", 63, arm)
