"""What a command takes on, what it makes of a round, and what it stores of each run."""

from dataclasses import replace

import pytest
from msgspec import structs

from benchmarks.simulation import PASS, failure
from orchestrator.engine.session import Origin, Session
from orchestrator.history.memory import MemoryStore
from orchestrator.history.store import Unreachable
from orchestrator.model.cases import CaseReport
from orchestrator.model.policy import Policy
from orchestrator.model.records import Run, State
from orchestrator.model.results import Execution, Failure, Outcome, RoundResult
from orchestrator.model.settings import Settings
from tests.engine.suite import CONVERGE, Suite, absorb, outline, round_of, spelled


def test_only_tests_in_the_chosen_states_run():
    suite = Suite(a=State.STABLE, b=State.FLAKY, c=State.BURNING_IN)
    session = Session(suite.store, Settings(), Policy(states=frozenset({State.STABLE, State.NEW})))
    session.admit("abcd", {"e": "incompatible"})
    judgement = absorb(session, round_of(a="P", d="P")).conclude()
    assert {label: test.result for label, test in judgement.tests.items()} == {
        "a": "passed",
        "d": "passed",
        "e": "skipped",
    }
    assert judgement.tests["e"].reason == "incompatible"
    assert judgement.notes == ["Left out as not new or stable: 2 tests. See --state all."]


def test_choosing_by_state_needs_the_store():
    class Down(MemoryStore):
        def require(self, purpose):
            raise Unreachable("down")

    Session(Down(), Settings(), Policy()).admit("a", {})
    with pytest.raises(Unreachable):
        Session(Down(), Settings(), Policy(states=frozenset({State.STABLE}))).admit("a", {})


def test_a_run_is_stored_with_where_when_and_how_it_failed():
    cases = tuple("abcdefghijkl")
    failed = Execution(Outcome.FAILED, started=7, duration_ms=30, failure=Failure("boom", cases=cases))
    session = Suite().begin({})
    session.absorb(RoundResult("round", {"t": [failed, PASS]}, started=5), Origin("c\udcff", "b\udcff", {"t": "fp:1"}))
    assert [structs.replace(run, id=None) for run in session.conclude().tests["t"].record.history] == [
        Run(False, "c?", None, 7, "b?", "fp:1", 30, "boom", cases, complete=True),
        Run(True, "c?", None, 5, "b?", "fp:1"),
    ]


def test_results_that_are_read_again_keep_the_ids_that_they_are_stored_under():
    store = MemoryStore()
    for _ in range(2):
        session = Session(store, Settings(), Policy(), identity="abc")
        session.absorb(round_of("abc", t="FP"), Origin(None, None, {}))
        session.conclude()
    # The SHA-256 of "abc" begins ba7816bf8f01.
    assert [(run.id, run.inputs) for run in store.records["t"].history] == [
        ("ba7816bf8f.ba7810", "ba7816bf8f01"),
        ("ba7816bf8f.ba7811", "ba7816bf8f01"),
    ]


def test_a_filtered_command_is_judged_but_records_nothing_and_burns_nothing_in():
    suite = Suite(a=State.BURNING_IN)
    judgement = suite.run({"a": "P", "b": "P"}, answers=[round_of(a="P", b="F", filtered=True)], effort=CONVERGE)
    assert [outline(test) for test in judgement.tests.values()] == [
        ("passed", "burning_in", 1, False),
        ("flake", "new", 2, False),
    ]
    assert not any(record.history for record in suite.store.records.values())
    assert [note.split(":")[0] for note in judgement.notes] == ["No run was recorded"]


def test_a_failure_with_no_exit_code_is_noted_once_where_exit_codes_matter():
    def notes(execution, codes=(75,)):
        session = Suite(Settings(inconclusive_exit_codes=codes)).begin({})
        return absorb(session, RoundResult("round", {"t": [execution] * 2})).conclude().notes

    (note,) = notes(failure())
    assert "no exit code" in note
    assert not notes(failure(), codes=())
    assert not any(map(notes, [PASS, replace(failure(), exit_code=1), replace(failure(), timed_out=True)]))


def test_a_lost_run_is_put_down_to_its_own_cause_or_else_the_rounds():
    result = RoundResult("round", {"a": [Execution(Outcome.LOST)], "b": []}, infra_error="Bazel died")
    judgement = absorb(Suite().begin({}), result).conclude()
    assert [test.reason for test in judgement.tests.values()] == ["Bazel died"] * 2
    assert judgement.inconclusive == ["Bazel died"]


def test_a_lost_run_hides_no_later_one_and_a_round_that_we_stopped_loses_nothing():
    assert absorb(Suite().begin({}), round_of(t="LF")).conclude().exit_code == 1
    assert absorb(Suite().begin({}), round_of(t="PL", stopped_early=True)).conclude().exit_code == 0


def test_lost_runs_use_up_reruns():
    test = Suite().one("FLLF", effort=CONVERGE, max_reruns=4)
    assert (test.result, spelled(test.runs)) == ("failed", "FFF")


def test_a_later_skip_hides_no_result():
    session = absorb(Suite().begin({}), round_of(t="P"))
    assert absorb(session, round_of("2", skipped={"t": "incompatible"})).conclude().tests["t"].result == "inconclusive"


def test_each_build_error_is_told_once():
    session = absorb(Suite().begin({}), round_of(build_errors=["one", "two"]))
    assert absorb(session, round_of(build_errors=["one"])).conclude().build_errors == ["one", "two"]


def test_the_executions_whose_cases_were_read_are_kept_for_the_comparison():
    described = replace(PASS, cases=CaseReport())
    assert absorb(Suite().begin({}), RoundResult("round", {"t": [PASS, described]})).trials["t"].described == [
        described
    ]
