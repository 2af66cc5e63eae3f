"""The engine's rules, with each test's runs spelled out: P passes, F fails, L is lost. The last letter repeats."""

import dataclasses
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.simulation import PASS, failure
from orchestrator.engine import lifecycle
from orchestrator.engine.session import Origin, Session
from orchestrator.history.memory import MemoryStore
from orchestrator.model.errors import UsageError
from orchestrator.model.policy import Effort, Mode, Policy
from orchestrator.model.records import Mute, Run, Since, State, TestRecord
from orchestrator.model.results import RoundResult
from orchestrator.model.settings import Settings
from tests.engine.suite import CONVERGE, LETTERS, MAX, Suite, depending, history, outline


@pytest.mark.parametrize("effort", [CONVERGE, MAX])
@pytest.mark.parametrize(("state", "runs"), [("new", 8), ("burning_in", 8), ("stable", 3), ("flaky", 8)])
def test_a_broken_test_is_confirmed_and_keeps_its_state(state, runs, effort):
    test = Suite(t=State(state)).one("F", effort=effort)
    assert outline(test) == ("failed", state, runs, True)
    assert all(run.confirmed for run in test.record.history)


def test_a_very_flaky_test_needs_a_longer_streak():
    test = Suite(t=TestRecord(State.FLAKY, history("FFFFP" * 20))).one("F", effort=CONVERGE)
    assert outline(test) == ("failed", "flaky", 22, True)


def test_a_pass_at_the_last_rerun_makes_a_flake():
    assert outline(Suite().one("FFFFFFFP", effort=CONVERGE)) == ("flake", "new", 8, False)


def test_with_no_effort_a_failure_is_not_rerun_and_no_earlier_pass_excuses_it():
    suite = Suite()
    suite.one("P")
    assert outline(suite.one("FP")) == ("failed", "new", 1, True)


def test_a_cached_pass_excuses_nothing():
    suite = Suite(t=State.BURNING_IN)
    suite.run({"t": "P"})
    test = suite.run({"t": "F"}, effort=CONVERGE).tests["t"]
    assert test.cached
    assert outline(test) == ("failed", "burning_in", 8, True)


def test_a_pass_on_other_inputs_excuses_nothing():
    session = Session(MemoryStore(), Settings(), Policy())
    session.absorb(RoundResult("1", {"t": [failure()]}), Origin("a", None, {"t": "before"}))
    session.absorb(RoundResult("2", {"t": [PASS]}), Origin("a", None, {"t": "after"}))
    assert outline(session.conclude().tests["t"]) == ("failed", "new", 2, True)


def test_inputs_that_change_under_a_round_match_nothing():
    suite = Suite()
    letters = iter("FP")

    def edit_while_failing(label):
        if (letter := next(letters)) == "F":
            suite.change()
        else:
            suite.bazel.versions["t"] = 0
        return LETTERS[letter]

    suite.bazel.execute = edit_while_failing
    assert suite.one("-", effort=CONVERGE).result == "failed"


def test_burn_in_goes_on_next_time_when_the_budget_ends():
    suite = Suite(t=State.BURNING_IN)
    assert outline(suite.one("P" * 40 + "FP", effort=MAX)) == ("flake", "burning_in", 101, False)
    assert outline(suite.one("P", effort=MAX)) == ("passed", "stable", 13, False)


def test_burn_in_counts_only_the_runs_since_it_began():
    record = lifecycle.start_burn_in(TestRecord(history=history("P" * 100)), datetime.now(UTC))
    assert outline(Suite(t=record).one("P", effort=CONVERGE)) == ("passed", "stable", 63, False)


def test_burn_in_can_need_more_runs_than_the_history_keeps():
    suite = Suite(Settings(min_reliability=0.999), t=State.BURNING_IN)
    tests = [suite.one("P", effort=CONVERGE) for _ in range(7)]
    assert [test.record.state for test in tests[-2:]] == ["burning_in", "stable"]
    assert sum(len(test.runs) for test in tests) == 641
    assert len(tests[-1].record.history) == 500


def test_no_burn_in_spares_the_reruns():
    assert outline(Suite(t=State.BURNING_IN).one("P", effort=CONVERGE, burn_in=False)) == (
        "passed",
        "burning_in",
        1,
        False,
    )


@pytest.mark.parametrize("state", ["new", "stable", "flaky"])
def test_max_promotes_only_tests_that_are_burning_in(state):
    assert outline(Suite(t=State(state)).one("P", effort=MAX)) == ("passed", state, 63, False)


def test_max_does_not_demote_on_its_own_sprt():
    assert Suite(t=State.STABLE).one("PFP", effort=MAX).record.state == "stable"


def test_a_stable_test_that_flaked_runs_until_it_is_cleared():
    assert outline(Suite(t=State.STABLE).one("FP", effort=CONVERGE)) == ("flake", "stable", 51, False)


def test_a_demotion_blocks_only_on_inputs_that_never_passed_before():
    suite = Suite(t=State.STABLE)
    suite.one("P")
    assert outline(suite.one("FP" * 50, effort=CONVERGE)) == ("flake", "flaky", 8, False)
    suite = Suite(t=State.STABLE)
    suite.one("P")
    suite.change()
    assert outline(suite.one("FP" * 50, effort=CONVERGE, record=False)) == ("flake", "stable", 8, True)
    assert outline(suite.one("FP" * 50, effort=CONVERGE)) == ("flake", "flaky", 8, True)


def test_a_demotion_blocks_with_no_fingerprint_too():
    suite = Suite(t=State.STABLE)
    suite.bazel.identify = lambda labels: dict.fromkeys(labels, "a checkout")
    test = suite.one("FP" + "F" * 99, effort=CONVERGE)
    assert (test.result, test.blocking) == ("flake", True) and "no fingerprint" in test.reason


def test_flakes_block_where_the_settings_say_so():
    assert Suite(Settings(treat_flaky_as_regression=True)).one("FP", effort=CONVERGE).blocking


@pytest.mark.parametrize("effort", [None, CONVERGE])
def test_an_outage_demotes_nothing(effort):
    suite = Suite(t=State.STABLE)
    tests = [suite.one(script, effort=effort) for script in "PFFFFFPP"]
    assert {test.record.state for test in tests} == {"stable"}
    assert len(tests[-1].runs) == 1


def test_failures_on_inputs_that_never_passed_demote_nothing():
    suite = Suite(t=State.STABLE)
    for script in "FPFPFPFPFP":
        suite.change()
        assert suite.one(script).record.state == "stable"


def test_single_runs_across_commands_demote_a_test_that_fails_on_and_off():
    suite = Suite(t=State.STABLE)
    assert [suite.one(script).record.state for script in "PFPFPF"] == ["stable"] * 5 + ["flaky"]


def test_failures_from_a_command_that_saw_a_pass_are_never_confirmed():
    assert Suite(t=State.STABLE).one("PF", effort=MAX).record.state == "flaky"


def test_in_a_minimal_history_the_commit_stands_for_the_inputs():
    def state_after_a_pass(runs):
        return Suite(t=TestRecord(State.STABLE, runs)).one("P").record.state

    assert state_after_a_pass(history("PFPFPF")) == "flaky"
    assert state_after_a_pass(history("PFFFP")) == "stable"
    assert state_after_a_pass(history("PFPFPF", commit="unknown")) == "stable"


def test_max_reruns_caps_everything_and_the_failure_stands():
    test = Suite().one("F", effort=MAX, max_reruns=2)
    assert outline(test) == ("failed", "new", 3, True)
    assert "not confirmed" in test.reason


def test_a_spent_time_budget_still_runs_each_test_once():
    assert outline(Suite(t=State.BURNING_IN).one("P", effort=MAX, time_budget=0)) == ("passed", "burning_in", 1, False)


def test_a_lost_run_is_retried_and_never_recorded():
    assert outline(Suite().one("LLP")) == ("passed", "new", 1, False)
    suite = Suite()
    judgement = suite.run({"t": "L", "u": "P"})
    assert (judgement.exit_code, judgement.invocations, judgement.tests["t"].result) == (3, 3, "inconclusive")
    assert "t" not in suite.store.records


def test_lost_reruns_leave_a_failure_standing_and_a_burn_in_without_a_verdict():
    assert Suite().run({"t": "FL"}, effort=CONVERGE).exit_code == 1
    assert Suite(t=State.BURNING_IN).run({"t": "PL"}, effort=CONVERGE).exit_code == 3


def test_the_breaker_trips_on_one_signature_and_resets_on_another_or_a_pass():
    suite = Suite(t=State.STABLE)
    tests = [suite.one(script, effort=CONVERGE) for script in "SSSLSOSSPS"]
    assert [len(test.runs) for test in tests] == [3, 3, 3, 0, 1, 3, 3, 3, 1, 3]
    assert [test.escalated for test in tests] == [False, False, True, False, True] + [False] * 5
    assert tests[4].blocking and tests[4].runs[0].confirmed


def test_a_shared_cause_is_confirmed_on_a_sample():
    judgement = Suite().run({f"t{index}": "S" for index in range(30)} | {"other": "OP"}, effort=CONVERGE)
    assert sorted(len(test.runs) for test in judgement.tests.values()) == [1] * 27 + [2] + [8] * 3
    assert sum(test.blocking and test.runs[0].confirmed for test in judgement.tests.values()) == 30


def test_a_shared_cause_that_passes_gets_every_test_its_rerun():
    judgement = Suite().run({f"t{index}": "SP" for index in range(30)}, effort=CONVERGE)
    assert {test.result for test in judgement.tests.values()} == {"flake"}


def test_quarantine_covers_only_a_flaky_tests_short_streak():
    suite = Suite(t=State.FLAKY)
    results = []
    for _ in range(8):
        suite.change()
        results.append(suite.one("F", quarantine=True).result)
    assert results == ["quarantined"] * 7 + ["failed"]
    assert Suite(t=State.FLAKY).one("F").blocking
    assert Suite(t=State.STABLE).one("F", quarantine=True).blocking
    assert Suite(t=State.FLAKY).one("F", quarantine=True, effort=CONVERGE).blocking


@pytest.mark.parametrize(("days", "result"), [(3, "quarantined"), (30, "failed")])
def test_quarantine_runs_out(days, result):
    record = TestRecord(State.FLAKY, since=Since(time=(datetime.now(UTC) - timedelta(days)).isoformat()))
    assert Suite(Settings(quarantine_days=14), t=record).one("F", quarantine=True).result == result


@pytest.mark.parametrize(("until", "result"), [(date.max, "quarantined"), (date(2020, 1, 1), "failed")])
def test_a_mute_runs_out(until, result):
    assert Suite(t=TestRecord(mute=Mute("known", until))).one("F").result == result


def test_dependents_wait_for_a_flake_and_fall_with_a_failure():
    suite = Suite(catalog=depending(b="a", c="b", e="d", f="x", x="d"))
    tests = suite.run({"a": "F", "b": "P", "c": "P", "d": "FP", "e": "P", "f": "P"}, effort=CONVERGE).tests
    assert [test.result for test in tests.values()] == [
        "failed",
        *["dependencies_failed"] * 2,
        "flake",
        *["passed"] * 2,
    ]
    assert [sorted(plan.counts) for plan in suite.bazel.rounds[:3]] == [["a", "d"], ["a", "d"], ["e", "f"]]


def test_a_cycle_of_dependencies_is_named():
    with pytest.raises(UsageError, match="cycle"):
        Suite(catalog=depending(a="b", b="a")).run({"a": "P", "b": "P"})


def test_detection_starts_with_the_likeliest_failure_and_stops():
    def record(letters, duration_ms):
        return TestRecord(State.STABLE, tuple(Run(it == "P", None, duration_ms=duration_ms) for it in letters))

    suite = Suite(a=record("PPP", 100), b=record("PFP", 60_000), c=record("PFP", 100))
    tests = suite.run(dict.fromkeys("abc", "F"), mode=Mode.DETECTION, max_failures=1, effort=CONVERGE).tests
    assert [(test.result, len(test.runs)) for test in tests.values()] == [("skipped", 0), ("skipped", 0), ("failed", 3)]


def test_a_flake_does_not_stop_detection():
    tests = Suite().run({"a": "FP", "b": "F"}, mode=Mode.DETECTION, max_failures=1, effort=CONVERGE).tests
    assert [test.result for test in tests.values()] == ["flake", "failed"]


def test_idle_workers_make_rounds_fewer_not_runs_more():
    narrow, wide = (Suite(t=State.BURNING_IN).run({"t": "P"}, workers, effort=MAX) for workers in (1, 1000))
    assert (narrow.invocations, wide.invocations) == (4, 2)
    assert len(narrow.tests["t"].runs) == len(wide.tests["t"].runs) == 63


def test_a_suite_with_no_failure_skips_a_round():
    scripts = {f"t{index}": "P" for index in range(20)}
    sound, unsound = (Suite().run(scripts | {"t0": first}, effort=MAX) for first in ("P", "PF"))
    assert (sound.invocations, unsound.invocations) == (3, 4)
    assert {len(test.runs) for test in sound.tests.values()} == {63}


scripts = st.dictionaries(st.sampled_from("abcde"), st.text("PPFSL", min_size=1, max_size=10), min_size=1)
states = st.dictionaries(st.sampled_from("abcde"), st.sampled_from(State))


@given(scripts, states, st.sampled_from([None, *Effort]), st.sampled_from([None, 1, 2]), st.integers(0, 12))
def test_green_means_that_every_test_passed_afresh(scripts, states, effort, max_failures, max_reruns):
    suite = Suite(catalog=depending(b="a", c="ab"), **states)
    judgement = suite.run(scripts, effort=effort, max_failures=max_failures, max_reruns=max_reruns)
    for test in judgement.tests.values():
        assert len(test.runs) <= 1 + max_reruns
        assert test.passes or judgement.exit_code != 0
        assert test.result != "failed" or judgement.exit_code == 1


@given(scripts, states, st.data())
def test_order_and_batching_never_change_a_verdict(scripts, states, data):
    def verdicts(rounds):
        session = Session(Suite(**states).store, Settings(), Policy())
        for index, batch in enumerate(rounds):
            executions = {label: [LETTERS[letter] for letter in letters] for label, letters in batch.items()}
            session.absorb(RoundResult(str(index), executions), Origin("a", None, dict.fromkeys(batch, "same")))
        judgement = session.conclude()
        return judgement.exit_code, {label: outline(test) for label, test in judgement.tests.items()}

    scripts = {label: script.replace("L", "P") for label, script in scripts.items()}
    arrivals = data.draw(st.permutations([label for label, script in scripts.items() for _ in script]))
    remaining = {label: iter(script) for label, script in scripts.items()}
    assert verdicts([{label: next(remaining[label])} for label in arrivals]) == verdicts([scripts])


def test_a_record_keeps_all_else_when_its_history_is_replaced():
    record = TestRecord(**{field.name: field.name for field in dataclasses.fields(TestRecord)})
    changed = dataclasses.replace(record, history="runs", last_updated="now", since="then", timings="new")
    assert record.with_history("runs", "now", "then", "new") == changed
