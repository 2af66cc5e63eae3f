"""What the gate tells the user of each result, and whether it blocks."""

from datetime import UTC, date, datetime, timedelta

import pytest

from orchestrator.engine.gate import quarantine_has_ended, time_in_state
from orchestrator.model.flakes import Condition, Explanation, FlakeCause, OldFlake, Retest, RunCount, Sample
from orchestrator.model.records import Mute, Run, State, TestRecord
from orchestrator.model.settings import Settings
from tests.engine.suite import CONVERGE, MAX, Suite, absorb, depending, history, round_of

ADVICE = "--effort converge would tell a flake from a breakage"
SEEDS = "it passed only with other seeds of --runs_per_test, which excuses nothing"
MUTED = TestRecord(mute=Mute("known", date.max))


def ruling(test):
    return test.result, test.blocking, test.reason


def judged(*rounds, suite=None, **policy):
    session = (suite or Suite()).begin({"t": "-"}, **policy)
    for result in rounds:
        absorb(session, result)
    return session.conclude().tests["t"]


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ("P", ("passed", False, "passed 1 run")),
        ("PP", ("passed", False, "passed 2 runs")),
        ("p", ("passed", False, "passed (cached)")),
        ("f", ("failed", True, f"failed (cached); {ADVICE}")),
        ("F", ("failed", True, f"failed once; {ADVICE}")),
        ("TT", ("failed", True, f"timed out 2 times in a row; {ADVICE}")),
        ("FPP", ("flake", False, "failed in 1 of 3 runs, on the same inputs")),
        ("fP", ("flake", False, "failed (cached), and passed 1 run, on the same inputs")),
        ("FV", ("flake", True, f"failed in 1 of 2 runs; {SEEDS}; --effort converge would rerun those that failed")),
        ("L", ("inconclusive", False, "the executor died")),
        ("", ("inconclusive", False, "no result was reported for it")),
    ],
)
def test_one_round(runs, expected):
    test = judged(round_of(t=runs))
    assert ruling(test) == expected
    assert test.cached is (runs[:1] in ("p", "f"))


def test_a_test_that_did_not_run_says_why():
    assert ruling(judged()) == ("inconclusive", False, "the command ended before it ran")
    assert ruling(judged(round_of(unbuilt={"t": "no header"}))) == ("build_failed", True, "no header")
    assert ruling(judged(round_of(skipped={"t": "incompatible"}))) == ("skipped", False, "incompatible")
    tests = Suite(catalog=depending(b="a", c="b")).run(dict.fromkeys("abc", "F")).tests
    assert ruling(tests["b"]) == ruling(tests["c"]) == ("dependencies_failed", False, "not run, because a blocks")


def test_a_failure_and_then_a_broken_build_blocks_even_when_muted():
    test = judged(round_of(t="F"), round_of("2", unbuilt={"t": "no header"}), suite=Suite(t=MUTED))
    assert ruling(test) == ("failed", True, f"failed once; {ADVICE}; then it did not build: no header")


def test_a_test_that_is_held_back_is_not_rerun():
    suite = Suite()
    session = suite.begin({"a": "P", "b": "P"}, effort=CONVERGE)
    absorb(session, round_of(a="F", b="L")).hold_back({"a": "the code changed", "b": "it is gone"})
    assert [ruling(test) for test in suite.finish(session).tests.values()] == [
        ("failed", True, "failed once; not rerun, as the code changed"),
        ("inconclusive", False, "the executor died; not rerun, as it is gone"),
    ]
    assert suite.counts == []


def test_a_pass_on_other_inputs_is_named_and_ends_the_reruns():
    suite = Suite()
    session = absorb(suite.begin({"t": "P"}, effort=CONVERGE), round_of(t="F"), "fp:before")
    reason = "failed in 1 of 2 runs; it passed only on other inputs, which excuses nothing"
    assert ruling(suite.finish(session).tests["t"]) == ("failed", True, reason)


def test_a_failure_with_one_seed_is_attempted_until_it_is_confirmed():
    suite = Suite()
    test = suite.one("F", answers=[round_of(t="FVV")], effort=CONVERGE)
    assert ruling(test) == ("failed", True, f"failed in 8 of 10 runs; {SEEDS}")
    assert suite.counts == [{"t": 1}, {"t": 7}]
    assert not any(run.confirmed for run in test.runs)
    assert not Suite().one("P", answers=[round_of(t="FV")], effort=CONVERGE).blocking


def test_an_unconfirmed_failure_says_what_became_of_its_reruns():
    unconfirmed = "failed once; not confirmed: that takes 8 failures in a row, and"
    assert Suite().one("FL", effort=CONVERGE).reason == f"{unconfirmed} its reruns were lost"
    assert Suite().one("F", effort=CONVERGE, max_reruns=0).reason == f"{unconfirmed} the reruns were cut off"


@pytest.mark.parametrize(
    ("earlier", "inputs", "is_outside"),
    [
        (Run(True, "a", inputs="fp:0"), "fp:0", True),
        (Run(True, "a", inputs="fp:1"), "fp:0", False),
        (Run(False, "a", inputs="fp:0"), "fp:0", False),
        (Run(True, "a", inputs="a checkout"), "a checkout", False),
    ],
)
def test_only_an_earlier_pass_with_the_same_fingerprint_points_outside_bazel(earlier, inputs, is_outside):
    session = Suite(t=TestRecord(State.STABLE, (earlier,))).begin({"t": "-"})
    test = absorb(session, round_of(t="FFFFFF"), inputs).conclude().tests["t"]
    outside = "; it passed on these same inputs before, so something outside Bazel broke it"
    assert test.reason == "failed 6 times in a row; confirmed" + outside * is_outside


def test_a_tripped_breaker_asks_for_a_person():
    suite = Suite(t=State.STABLE)
    *_, test = (suite.one(script, effort=CONVERGE) for script in "PSSSS")
    assert test.reason == (
        "failed once; the circuit breaker has tripped, so this failure is not rerun; "
        "it has failed this way in 4 commands in a row, and needs a person"
    )
    assert not suite.one("O", record=False).escalated
    flake = suite.one("SP", answers=[round_of(t="SP")], record=False)
    assert (flake.result, flake.escalated) == ("flake", False)


def test_a_quarantined_failure_says_what_covers_it():
    assert ruling(Suite(t=MUTED).one("F")) == (
        "quarantined",
        False,
        f"failed once; {ADVICE}; muted until 9999-12-31: known",
    )
    test = Suite(t=TestRecord(State.FLAKY, history("PPPFF"))).one("F", quarantine=True)
    assert (
        test.reason == f"failed once; {ADVICE}; quarantined as flaky, at 3 of the 8 failures in a row that would block"
    )


def test_a_flake_that_blocks_says_why_and_a_mute_lets_it_through():
    strict = Settings(treat_flaky_as_regression=True)
    test = Suite(strict).one("FP", effort=CONVERGE)
    assert ruling(test) == ("flake", True, "failed in 1 of 2 runs; treat_flaky_as_regression is set")
    assert ruling(Suite(strict, t=MUTED).one("FP", effort=CONVERGE))[:2] == ("flake", False)


@pytest.mark.parametrize(
    ("inputs", "doubt"), [("fp:0", ""), ("a checkout", " (with no fingerprint, any change makes new inputs)")]
)
def test_a_demotion_that_blocks_says_why(inputs, doubt):
    earlier = (*history("FPFP"), Run(False, "a", inputs=inputs))
    session = Suite(t=TestRecord(State.STABLE, earlier)).begin({"t": "-"})
    test = absorb(session, round_of(t="FP"), inputs).conclude().tests["t"]
    assert (test.blocking, test.previous_state, test.record.state) == (True, "stable", "flaky")
    assert test.reason == (
        f"failed in 1 of 2 runs; it was stable, now fails too often, and has no earlier pass on these inputs{doubt}; "
        "now flaky (demoted: its recent runs fail too often)"
    )


def test_a_demotion_does_not_block_for_new_inputs_that_only_passed():
    session = Suite(t=TestRecord(State.STABLE, (Run(True, "a", inputs="fp:0"),))).begin({"t": "-"})
    absorb(session, round_of(t="FPFPFP"))
    test = absorb(session, round_of("2", t="P"), "fp:edited").conclude().tests["t"]
    assert (test.result, test.blocking, test.record.state) == ("flake", False, "flaky")


def test_a_test_that_was_never_stable_does_not_block_by_turning_flaky():
    test = judged(round_of(t="FPF"), suite=Suite(t=State.BURNING_IN))
    assert ruling(test)[:2] == ("flake", False) and test.record.state == "flaky"


def test_a_failure_that_the_history_confirms_is_not_put_in_doubt():
    suite = Suite(t=State.STABLE)
    reasons = [suite.one("F").reason.split("; ")[1] for _ in range(3)]
    assert reasons == [ADVICE, ADVICE, "confirmed by its earlier failures on these inputs"]
    suite.change()
    assert ADVICE in suite.one("F").reason


def test_progress_towards_a_decision_is_told():
    def reason(state, runs, **policy):
        return judged(round_of(t=runs), suite=Suite(t=state), **policy).reason

    assert reason(State.BURNING_IN, "P") == "passed 1 run; burn-in needs 62 more passes"
    assert reason(State.BURNING_IN, "P" * 62) == "passed 62 runs; burn-in needs 1 more pass"
    assert reason(State.BURNING_IN, "P" * 63) == "passed 63 runs; now stable (burn-in decided after 63 runs)"
    assert reason(State.BURNING_IN, "p") == "passed (cached)"
    assert reason(State.BURNING_IN, "F") == f"failed once; {ADVICE}"
    assert reason(State.NEW, "P", effort=MAX) == "passed 1 run; by these runs alone it is undecided"


def test_quarantine_lasts_its_days_to_the_second_and_ends_where_the_start_is_unknown():
    began, settings = datetime(2026, 1, 1, tzinfo=UTC), Settings(quarantine_days=14)
    record, end = TestRecord(State.FLAKY, last_updated=began.isoformat()), began + timedelta(days=14)
    assert time_in_state(record, end) == timedelta(days=14)
    assert not quarantine_has_ended(record, settings, end)
    assert quarantine_has_ended(record, settings, end + timedelta(seconds=1))
    assert quarantine_has_ended(TestRecord(State.FLAKY), settings, end)
    assert not quarantine_has_ended(TestRecord(State.FLAKY), Settings(), end)


def test_failures_on_different_inputs_are_no_streak():
    session = absorb(Suite(t=State.STABLE).begin({"t": "-"}), round_of(t="FF"), "fp:a")
    test = absorb(session, round_of("second", t="F"), "fp:b").conclude().tests["t"]
    assert test.reason == "failed 3 times in a row; not confirmed, since its inputs changed between those runs"
    assert test.blocking and not any(run.confirmed for run in test.record.history)


@pytest.mark.parametrize(
    ("retest", "says"),
    [
        (None, "not promoted until"),
        (Retest(RunCount(20, 20), "fp:older"), "not promoted until"),
        (Retest(RunCount(20, 20), "fp:0"), "not fixed"),
    ],
)
def test_a_fix_is_called_no_fix_only_on_the_inputs_that_still_failed(retest, says):
    found = Explanation("2026-01-01", FlakeCause.SEED, Sample(Condition(), RunCount(10, 10)))
    record = TestRecord(State.BURNING_IN, old_flake=OldFlake(RunCount(3, 10), (), found, retest))
    reason = judged(round_of(t="P"), suite=Suite(t=record)).reason
    assert says in reason and "failed 10 of 10 runs" in reason
