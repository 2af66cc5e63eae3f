from collections import Counter
from dataclasses import replace
from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.engine import lifecycle
from orchestrator.engine.merging import merge_contents, merge_records
from orchestrator.history.store import VariantHistory
from orchestrator.model.records import Mute, Run, State, TestRecord
from orchestrator.model.settings import Settings
from orchestrator.stats import demotion
from orchestrator.stats.evidence import Evidence

NOW = datetime(2026, 1, 1, tzinfo=UTC)
HYPOTHESES = Settings().hypotheses
BURNING_IN = TestRecord(State.BURNING_IN)


def runs(outcomes, name=None, commit="abc"):
    return [Run(outcome == "P", commit, name and f"{name}.{index}") for index, outcome in enumerate(outcomes)]


def after(record, *batches):
    for batch in batches:
        record = lifecycle.record_runs(record, batch, HYPOTHESES, NOW)
    return record


def merged(base, ours, theirs):
    """Either way round, the state and the runs must be the same."""
    one, other = (merge_records(base, *sides, HYPOTHESES, NOW) for sides in ((ours, theirs), (theirs, ours)))
    assert (one.state, len(one.history)) == (other.state, len(other.history))
    return one


def tally(history):
    return Counter((run.id, run.passed, run.commit) for run in history)


@st.composite
def batches(draw, name):
    """Runs with and without ids and times, many of which look alike."""
    shapes = st.tuples(st.booleans(), st.sampled_from(["x", "y", None]), st.booleans(), st.none() | st.integers(0, 9))
    return [
        Run(passed, commit, f"{name}.{index}" if has_id else None, time)
        for index, (passed, commit, has_id, time) in enumerate(draw(st.lists(shapes, max_size=25)))
    ]


@given(st.sampled_from(State), batches("base"), batches("ours"), batches("theirs"), batches("later"))
def test_merge_loses_nothing_and_doubles_nothing(state, shared, ours, theirs, later):
    base = after(TestRecord(state), shared)
    left, right = after(base, ours), after(base, theirs)
    result = merge_records(base, left, right, HYPOTHESES, NOW)
    expected = [*shared, *ours, *(theirs if left != right else ())]
    assert tally(result.history) == tally(expected)
    for side in (left, right):
        ids = [run.id for run in side.history if run.id]
        assert [run.id for run in result.history if run.id in ids] == ids
    # Their branch goes on and is merged again, now from where it was last merged.
    further = after(right, later)
    again = merge_records(right, result, further, HYPOTHESES, NOW)
    assert tally(again.history) == tally([*expected, *(later if further != result else ())])


@given(
    st.lists(st.lists(st.integers(0, 60).map(lambda passes: "P" * passes + "F"), max_size=2).map("".join), max_size=4)
)
def test_the_shortcut_for_harmless_failures_never_changes_a_demotion(commands):
    record = TestRecord(State.STABLE)
    for index, outcomes in enumerate(commands):
        batch = runs(f"{outcomes}P", f"c{index}")
        evidence = lifecycle.evidence_in_state(lifecycle.add_runs(record, batch, NOW))
        expected = demotion.watch(evidence, HYPOTHESES, len(record.history)).demoted_after
        record = after(record, batch)
        assert (record.state is State.FLAKY) == (expected is not None)
        if expected:
            assert record.since.run == expected
            break


@pytest.mark.parametrize("named", [True, False])
def test_full_histories_keep_the_newest_500(named):
    base = after(TestRecord(), [Run(True, f"c{index}", f"b.{index}" if named else None) for index in range(500)])
    result = merged(
        base,
        after(base, runs("PPP", "o" if named else None, "ours")),
        after(base, runs("PF", "t" if named else None, "t")),
    )
    assert [run.commit for run in result.history] == [*(f"c{n}" for n in range(5, 500)), *["ours"] * 3, "t", "t"]


def test_runs_are_put_in_order_of_time():
    ours, theirs = ([Run(True, "abc", f"r.{time}", time) for time in times] for times in ((1, 4), (2, 3, 5)))
    result = merged(TestRecord(), after(TestRecord(), ours), after(TestRecord(), theirs))
    assert [run.time for run in result.history] == [1, 2, 3, 4, 5]


def test_with_no_base_what_both_sides_hold_is_kept_once():
    shared = after(TestRecord(), runs("PPF"))
    result = merged(None, after(shared, runs("P", commit="ours")), after(shared, runs("P", commit="theirs")))
    assert [run.commit for run in result.history] == ["abc", "abc", "abc", "ours", "theirs"]


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "state"),
    [
        (BURNING_IN, "P" * 32, "P" * 31, State.STABLE),
        (BURNING_IN, "P" * 31, "P" * 31, State.BURNING_IN),
        (BURNING_IN, "P" * 63, "PFP", State.FLAKY),
        (TestRecord(State.STABLE), "FPFP", "FPFP", State.FLAKY),
        (TestRecord(State.STABLE), "FPFPFP", "P" * 200, State.FLAKY),
        (TestRecord(State.STABLE), "FFF", "P", State.STABLE),
    ],
)
def test_states_are_decided_again(base, ours, theirs, state):
    assert merged(base, after(base, runs(ours, "o")), after(base, runs(theirs, "t"))).state is state


def test_runs_from_before_burn_in_began_do_not_count_towards_it():
    base = after(TestRecord(), runs("P" * 40, "b"))
    result = merged(base, lifecycle.start_burn_in(base, NOW), after(base, runs("P" * 70, "t")))
    assert (result.state, len(result.history), result.since.run) == (State.BURNING_IN, 110, 110)


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("says_when", [True, False])
@pytest.mark.parametrize(("passes", "state"), [(0, State.BURNING_IN), (5, State.BURNING_IN), (90, State.STABLE)])
def test_a_deflake_holds_against_failures_from_before_the_fix(named, says_when, passes, state):
    base = after(TestRecord(State.FLAKY), runs("PFPF", "b" if named else None))
    fixed = after(lifecycle.deflake(base, NOW), runs("P" * passes, "o" if named else None, "fixed"))
    unfixed = after(base, runs("FPFPFP", "t" if named else None, "unfixed"))
    result = merged(base, fixed if says_when else replace(fixed, deflaked=None), unfixed)
    assert [run.commit for run in result.history] == ["unfixed"] * 6 + ["fixed"] * passes
    assert (result.state, Evidence.FAILURE in lifecycle.evidence_in_state(result)) == (state, False)


def test_an_unmute_holds_and_of_two_mutes_the_shorter_does():
    def muted(day):
        return TestRecord(mute=Mute("why", date(2030, 1, day)))

    assert merged(muted(1), TestRecord(), after(muted(1), runs("P"))).mute is None
    assert merged(TestRecord(), muted(1), after(TestRecord(), runs("P"))).mute == muted(1).mute
    assert merged(TestRecord(), muted(9), muted(2)).mute == muted(2).mute


def test_a_removal_holds_unless_the_other_side_has_news():
    old = after(TestRecord(), runs("P", "b"))
    base = {"": VariantHistory({"//:gone": old, "//:ran": old}, {"kept": 1, "removed": 2})}
    ours = {"": VariantHistory({"//:ours": old}, {"kept": 1})}
    theirs = {
        "": VariantHistory(
            {"//:gone": old, "//:ran": after(old, runs("P", "t"))}, {"kept": 1, "removed": 2, "added": 3}
        ),
        "arm": VariantHistory({"//:theirs": old}),
    }
    result = merge_contents(base, ours, theirs, HYPOTHESES, NOW)
    assert (set(result[""].tests), result[""].unknown_keys) == ({"//:ours", "//:ran"}, {"kept": 1, "added": 3})
    assert result["arm"] == theirs["arm"]
