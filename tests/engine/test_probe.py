"""Runs that answer a question, and which of them count."""

from dataclasses import replace

from benchmarks.simulation import PASS, failure
from orchestrator.engine.probe import Probed, probe
from orchestrator.model.results import PLAIN, Conditions, Repeat, Round, RoundResult
from orchestrator.model.settings import Settings
from tests.engine.suite import Bazel, round_of


def probed(result):
    bazel = Bazel(lambda label: PASS)
    bazel.answers = [result]
    return probe(["t"], bazel, PLAIN, 1, Settings(inconclusive_exit_codes=(75,)))["t"]


def test_one_run_is_plain_and_further_runs_get_new_seeds():
    bazel, conditions = Bazel(lambda label: PASS), Conditions(flags=("--config=asan",))
    assert probe("ab", bazel, conditions, 2, Settings(), deadline=9.0) == dict.fromkeys("ab", Probed([PASS, PASS]))
    probe("a", bazel, PLAIN, 1, Settings())
    probe("a", bazel, PLAIN, 1, Settings(), seeds_used=2)
    assert bazel.rounds == [
        Round({"a": 2, "b": 2}, Repeat.WIDE, 0, conditions, deadline=9.0),
        Round({"a": 1}, Repeat.NONE),
        Round({"a": 1}, Repeat.WIDE, 2),
    ]


def test_lost_and_cached_results_are_no_runs():
    assert probed(round_of(t="LpFfP")) == Probed([failure(), PASS])
    assert probed(round_of(t="pL")) == Probed([], loss="the executor died")
    assert probed(round_of(t="p")) == probed(round_of()) == Probed([], loss="Bazel reported no result for the test")


def test_an_inconclusive_exit_code_loses_a_failure_but_not_a_timeout():
    failed = replace(failure(), exit_code=75)
    cause = "it exited with 75, one of the inconclusive_exit_codes"
    assert probed(RoundResult("round", {"t": [failed]})) == Probed([], loss=cause)
    others = [replace(failed, timed_out=True), replace(failed, exit_code=1), replace(PASS, exit_code=75)]
    assert probed(RoundResult("round", {"t": others})) == Probed(others)


def test_the_code_is_blamed_only_when_the_round_itself_was_sound():
    for parts, obstacle in [
        ({"unbuilt": {"t": "no header"}, "build_errors": ["other"]}, "it does not build: no header"),
        ({"build_errors": ["one", "two"]}, "it does not build: one\ntwo"),
        ({"skipped": {"t": "incompatible"}}, "the test is incompatible"),
    ]:
        assert probed(round_of(**parts)) == Probed([], obstacle=obstacle, is_skipped="skipped" in parts)
        assert probed(round_of(t="L", infra_error="Bazel died", **parts)) == Probed([], loss="Bazel died")
