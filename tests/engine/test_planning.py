"""Which rounds a command asks Bazel for."""

from types import SimpleNamespace

import pytest

from orchestrator.engine import order, planner, reruns
from orchestrator.engine.trial import Trial
from orchestrator.model.errors import UsageError
from orchestrator.model.policy import Mode
from orchestrator.model.records import Run, Since, State, TestRecord
from orchestrator.model.results import Repeat, Round, RoundResult
from orchestrator.model.settings import Settings
from tests.engine.suite import CONVERGE, LETTERS, MAX, Suite, absorb, depending, history, round_of


def test_the_first_round_is_plain_bazel_test_and_only_max_bypasses_the_cache():
    for effort in (None, CONVERGE, MAX):
        suite = Suite()
        suite.finish(suite.begin({"a": "P", "b": "P"}, effort=effort, max_reruns=0), build=True)
        assert suite.bazel.rounds == [Round({"a": 1, "b": 1}, Repeat.NONE, fresh=effort is MAX, build_everything=True)]


def test_by_default_everything_is_built_even_with_no_test_to_run():
    session = Suite().begin({})
    plan = planner.Planner(session, depending()).next_round()
    assert plan == Round({}, Repeat.NONE, fresh=False, build_everything=True)


@pytest.mark.parametrize("cut_short", [{"infra_error": "Bazel died"}, {"stopped_early": True}])
def test_a_build_that_was_cut_short_is_made_again(cut_short):
    suite = Suite()
    assert suite.finish(suite.begin({"t": "P"}, [round_of(t="P", **cut_short)]), build=True).exit_code == 0
    assert [(plan.counts, plan.build_everything) for plan in suite.bazel.rounds] == [({"t": 1}, True), ({}, True)]


def test_the_command_gives_up_after_three_failed_rounds_in_a_row():
    died, suite = round_of(infra_error="Bazel died"), Suite()
    judgement = suite.finish(suite.begin({}, [died] * 9), build=True)
    assert (judgement.exit_code, judgement.invocations) == (3, 3)
    judgement = suite.finish(suite.begin({}, [died, round_of(stopped_early=True), died, died]), build=True)
    assert (judgement.inconclusive, judgement.invocations) == ([], 5)


def test_attempts_go_before_lost_runs_and_those_before_evidence():
    suite = Suite(a=State.BURNING_IN, c=State.STABLE)
    suite.run({"a": "P", "b": "P", "c": "F"}, answers=[round_of(a="P", b="PL", c="F")], effort=CONVERGE, max_reruns=7)
    assert suite.bazel.rounds[1:] == [
        Round({"c": 2}, Repeat.UNTIL_PASS),
        Round({"b": 1}, Repeat.NONE),
        Round({"a": 7}, Repeat.WIDE),
    ]


def test_a_long_streak_takes_several_rounds_of_attempts():
    suite = Suite(t=TestRecord(State.FLAKY, history("FFFFP" * 4)))
    suite.one("F", answers=[round_of(t="FV")], effort=CONVERGE)
    assert suite.counts == [{"t": 1}, {"t": 10}, {"t": 10}, {"t": 1}]


def test_no_seed_is_used_twice_in_a_command_or_in_the_next():
    suite = Suite(t=TestRecord(State.BURNING_IN, history("PP"), since=Since(dropped_passes=3)))
    seeds = []
    for _ in range(2):
        suite.one("P", effort=CONVERGE, max_reruns=20)
        seeds += [(plan.seeds_used, plan.counts["t"]) for plan in suite.bazel.rounds if plan.repeat is Repeat.WIDE]
    assert seeds == [(5, 7), (12, 13), (26, 7), (33, 13)]


def test_idle_workers_are_shared_out_evenly():
    suite = Suite()
    suite.run({"a": "P", "b": "P"}, workers=21, effort=MAX, max_reruns=12)
    assert suite.counts[1:] == [{"a": 10, "b": 10}, {"a": 2, "b": 2}]


def test_a_sound_suite_gets_the_rest_in_one_round_from_150_runs_for_tests_with_8_passes():
    def next_round(**runs):
        session = absorb(Suite().begin({}, effort=MAX), round_of(**{name: "P" * it for name, it in runs.items()}))
        return planner.Planner(session, depending(), build=False).next_round().counts

    assert next_round(a=8, b=7, c=135) == {"a": 55, "b": 14}
    assert next_round(a=8, b=7, c=134) == {"a": 16, "b": 14}


def test_a_cached_result_stands_in_for_the_first_run():
    for max_reruns, runs in ((0, 0), (1, 2)):
        test = Suite(t=State.BURNING_IN).one("pP", effort=CONVERGE, max_reruns=max_reruns)
        assert len(test.runs) == runs


def test_a_test_that_stops_building_or_is_not_stable_gets_no_runs_to_clear_it():
    suite = Suite(t=State.BURNING_IN)
    suite.one("P", answers=[None, round_of(unbuilt={"t": "no header"})], effort=CONVERGE)
    assert len(suite.counts) == 2
    assert len(Suite(t=State.FLAKY).one("FP", effort=CONVERGE).runs) == 2
    assert len(Suite(t=State.BURNING_IN).one("P").runs) == 1


def test_a_stable_test_that_passes_is_not_rerun_for_an_earlier_flake():
    assert len(Suite(t=TestRecord(State.STABLE, history("FP"))).one("P", effort=CONVERGE).runs) == 1


def test_the_time_budget_bounds_every_rerun(monkeypatch):
    suite = Suite(a=State.BURNING_IN)
    monkeypatch.setattr(planner, "time", SimpleNamespace(monotonic=lambda: 100 + 10 * len(suite.bazel.rounds)))
    suite.run({"a": "P", "b": "FP"}, effort=CONVERGE, time_budget=30)
    assert [plan.deadline for plan in suite.bazel.rounds] == [None, 130, 130]
    assert suite.run({"c": "L"}, time_budget=10).invocations == 1


def test_with_a_limit_on_failures_batches_grow_and_the_rest_is_built_last():
    suite, tests = Suite(), dict.fromkeys("abcdefghijklm", "P") | {"a": "F"}
    suite.finish(suite.begin(tests, max_failures=2), build=True)
    assert [(len(plan.counts), plan.failure_limit, plan.build_everything) for plan in suite.bazel.rounds] == [
        (2, None, False),
        (8, 1, False),
        (3, 1, True),
    ]
    suite.run(tests, max_failures=2, effort=CONVERGE)
    assert {plan.failure_limit for plan in suite.bazel.rounds} == {None}


def test_a_broken_build_counts_towards_the_limit_and_what_is_left_says_why():
    tests = Suite().run({"a": "-", "b": "P"}, answers=[round_of(unbuilt={"a": "no header"})], max_failures=1).tests
    assert (tests["a"].result, tests["b"].result) == ("build_failed", "skipped")
    assert tests["b"].reason == "not run: the command stopped after 1 failure (--max-failures)"


def test_a_ranking_orders_the_tests_and_those_it_leaves_out_go_last():
    suite = Suite()
    suite.finish(suite.begin(dict.fromkeys("abcd", "P")), ranking="dbc")
    assert list(suite.counts[0]) == list("dbca")


def test_the_likeliest_failure_for_its_time_goes_first():
    def record(letters, duration_ms=None):
        return TestRecord(history=tuple(Run(it == "P", None, duration_ms=duration_ms) for it in letters))

    assert order.failure_chance(record("")) == pytest.approx(0.01)
    assert order.failure_chance(record("FFP")) == pytest.approx((0.9025 + 0.95 + 0.1) / (0.9025 + 0.95 + 1 + 10))
    assert order.failure_chance(record("F" + "P" * 100)) == order.failure_chance(record("P" * 100))
    assert [order.expected_seconds(record("P", it)) for it in (None, 0, 2500)] == [1, 0.05, 2.5]
    records = {"slow": record("F", 60_000), "sound": record("P", 100), "likely": record("F", 100)}
    suite = Suite(**records)
    suite.run(dict.fromkeys(records, "P"), max_failures=3)
    assert list(suite.counts[0]) == ["likely", "sound", "slow"]


def test_only_diagnostic_mode_waits_for_dependencies():
    suite = Suite(catalog=depending(b="a"))
    suite.run({"a": "F", "b": "F"}, mode=Mode.DETECTION)
    assert suite.counts == [{"a": 1, "b": 1}]


def test_a_failure_in_the_middle_of_a_chain_stops_what_follows():
    tests = Suite(catalog=depending(b="a", c="b")).run({"a": "P", "b": "F", "c": "P"}).tests
    assert [test.result for test in tests.values()] == ["passed", "failed", "dependencies_failed"]


def test_a_dependency_that_is_not_run_passes_on_its_own():
    catalog = depending(d="xb", x="ab", b="a", y="d")
    assert order.prerequisites("abd", catalog) == {"b": ["a"], "d": ["a", "b"]}


def test_a_cycle_is_spelled_out_in_the_direction_of_depends_on():
    with pytest.raises(UsageError) as raised:
        order.prerequisites("a", depending(a="b", b="c", c="a"))
    assert raised.value.problem == "depends_on forms a cycle: a -> b -> c -> a"
    assert raised.value.hint == "Remove one of these dependencies."


def alike(script, count=20):
    return {f"t{index:02}": script for index in range(count)}


def test_a_shared_cause_takes_twenty_tests_and_samples_those_quickest_to_confirm():
    suite = Suite(t19=State.STABLE)
    tests = suite.run({"plain": "F", "other": "O"} | alike("S"), effort=CONVERGE).tests
    assert suite.counts[1:] == [{"plain": 7, "other": 7, "t19": 2, "t00": 7, "t01": 7}]
    assert tests["t05"].reason == "failed once; a shared cause: 20 tests failed alike, and t19 is confirmed"
    suite.run(alike("S", 19), effort=CONVERGE)
    assert len(suite.counts[1]) == 19


@pytest.mark.parametrize("script", ["SP", "SL"])
def test_one_sample_that_is_not_confirmed_gets_the_rest_their_reruns(script):
    tests = Suite().run(alike("SP") | {"t00": "S", "t01": "S", "t02": script}, effort=CONVERGE).tests
    assert tests["t19"].result == "flake"


def test_nothing_waits_on_a_sample_that_cannot_be_rerun():
    suite = Suite()
    session = suite.begin(alike("SP") | {"t00": "S", "t01": "S", "t02": "S"}, effort=CONVERGE)
    absorb(session, RoundResult("first", {label: [LETTERS["S"]] for label in alike("S")}))
    session.hold_back({"t00": "it is gone"})
    assert suite.finish(session).tests["t19"].result == "flake"


def test_failures_from_different_rounds_share_no_cause():
    suite = Suite()
    session = suite.begin(alike("S"), effort=CONVERGE)
    for index, half in enumerate((list(alike("S"))[:10], list(alike("S"))[10:])):
        absorb(session, RoundResult(str(index), {key: [LETTERS["S"]] for key in half}))
    suite.finish(session)
    assert len(suite.counts[0]) == 20


def test_a_dependent_waits_while_its_dependency_waits_on_a_sample():
    tests = Suite(catalog=depending(z=["t19"])).run(alike("SP") | {"z": "P"}, effort=CONVERGE).tests
    assert tests["z"].result == "passed"


def test_max_can_skip_a_test_only_when_stored_runs_on_these_very_inputs_decide():
    def is_decided(letters, state=State.STABLE, stored="fp:1", inputs="fp:1", **settings):
        record = TestRecord(state, tuple(Run(it == "P", None, inputs=stored) for it in letters))
        return reruns.already_decided(Trial("t", record), inputs, Settings(**settings))

    enough = "P" * 63
    assert is_decided(enough) and is_decided("FPFP") and is_decided(enough, treat_flaky_as_regression=True)
    assert not is_decided("") and not is_decided(enough[1:]) and not is_decided(f"{enough}F")
    assert is_decided(f"FFF{enough}") and not is_decided("FFFP")
    assert not is_decided(enough, State.BURNING_IN)
    assert not is_decided(enough, inputs="fp:2")
    assert not is_decided(enough, stored="a checkout", inputs="a checkout")
    assert not is_decided("FPFP", treat_flaky_as_regression=True)
