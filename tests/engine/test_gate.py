"""From rounds of results to the exit code."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.simulation import LOST, PASS, failure
from orchestrator.engine.gate import worst_of
from orchestrator.engine.session import Origin, Session
from orchestrator.history.memory import MemoryStore
from orchestrator.model.policy import Policy
from orchestrator.model.records import State
from orchestrator.model.results import Execution, Failure, Outcome, RoundResult
from orchestrator.model.settings import Settings
from orchestrator.model.verdicts import Judgement
from tests.engine.suite import Suite, spelled


def judge(executions, **rest):
    session = Session(MemoryStore(), Settings(), Policy())
    session.absorb(RoundResult("round", executions, **rest), Origin(None, None, {}))
    return session.conclude()


@pytest.mark.parametrize(
    ("executions", "rest", "code"),
    [
        ({"a": [PASS]}, {}, 0),
        ({"a": [PASS]}, {"skipped": {"b": "incompatible"}}, 0),
        ({"a": [PASS]}, {"unbuilt": {"b": "no such header"}}, 1),
        ({"a": [PASS]}, {"build_errors": ["//lib: no such header"]}, 1),
        ({"a": [failure()]}, {"infra_error": "the executor died"}, 1),
        ({"a": [PASS]}, {"infra_error": "the executor died"}, 3),
        ({"a": [PASS, LOST]}, {}, 3),
        ({"a": []}, {}, 3),
        ({}, {}, 4),
        ({}, {"skipped": {"b": "incompatible"}}, 4),
    ],
)
def test_exit_codes(executions, rest, code):
    assert judge(executions, **rest).exit_code == code


def test_a_failure_with_no_files_is_reported_by_the_log_of_its_rerun():
    logged = Failure(signature="boom", log_tail="the reason")
    runs = [Execution(Outcome.FAILED, failure=it) for it in (Failure(), logged, Failure(signature="later"))]
    assert judge({"a": runs}).tests["a"].failure == logged


streams = st.dictionaries(st.sampled_from("abc"), st.lists(st.sampled_from([PASS, failure(), LOST]), max_size=3))


@given(st.lists(streams, min_size=1, max_size=4))
def test_no_mix_of_results_hides_a_failed_test(streams):
    failed = {label for it in streams for label, runs in it.items() if failure() in runs and PASS not in runs}
    together = worst_of([judge(stream) for stream in streams])
    assert {label for label, test in together.tests.items() if test.result == "failed"} == failed
    assert (together.exit_code == 1) == bool(failed)


@pytest.mark.parametrize("order", ["FP", "PF"])
def test_of_two_streams_the_worse_result_stands_with_the_runs_of_both_and_the_later_record(order):
    suite = Suite(t=State.NEW)
    first = suite.run({"t": order[0]})
    suite.store.records["t"] = replace(suite.store.records["t"], state=State.STABLE)
    suite.change()
    test = worst_of([first, suite.run({"t": order[1]}), Judgement()]).tests["t"]
    assert (test.result, test.blocking, test.previous_state, test.record.state) == ("failed", True, "new", "stable")
    assert spelled(test.runs) == spelled(test.record.history) == order


def test_nothing_that_one_stream_found_is_dropped():
    def found(word, **rest):
        return Judgement({}, [f"{word} error"], [f"{word} blocker"], [f"{word} doubt"], [f"{word} note"], **rest)

    together = worst_of([found("a", invocations=1, interrupted=True), found("b", invocations=2)])
    both = ([f"a {kind}", f"b {kind}"] for kind in ("error", "blocker", "doubt", "note"))
    assert together == Judgement({}, *both, invocations=3, interrupted=True)
