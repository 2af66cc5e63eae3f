"""The loop of rounds: what it shows, and what it saves when it is cut short."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from orchestrator.engine import driver
from orchestrator.engine.driver import Progress
from orchestrator.model.errors import InfrastructureError
from orchestrator.model.records import State
from orchestrator.model.results import Outcome
from orchestrator.system import interrupts
from tests.engine.suite import CONVERGE, MAX, Suite, spelled

DIED = InfrastructureError("Bazel died.", "Try again.")


def test_progress_and_the_observer_hear_of_each_round():
    heard = []

    class Listener(Progress):
        def round_started(self, number, plan):
            heard.append((number, plan.counts))

        def result_arrived(self, label, outcome):
            heard.append((label, outcome))

        def round_ended(self, result):
            heard.append(len(result.executions["t"]))

    suite = Suite()
    suite.driver = replace(suite.driver, progress=Listener(), observer=lambda result: heard.append(*result.executions))
    suite.one("FFP", effort=CONVERGE)
    assert heard == [(1, {"t": 1}), ("t", Outcome.FAILED), 1, "t", (2, {"t": 7}), ("t", Outcome.PASSED), 2, "t"]


def test_runs_are_stored_with_the_commit_and_branch():
    suite = Suite()
    suite.bazel.commit, suite.bazel.branch = "abc", "main"
    (run,) = suite.one("P").record.history
    assert (run.commit, run.branch, run.inputs) == ("abc", "main", "fp:0")


def test_an_error_ends_the_command_but_keeps_the_results_so_far():
    with pytest.raises(InfrastructureError):
        Suite().one("P", answers=[DIED])
    judgement = Suite().run({"t": "P"}, answers=[None, DIED], effort=MAX)
    assert (judgement.exit_code, judgement.inconclusive) == (3, ["Bazel died. Try again."])
    assert spelled(judgement.tests["t"].record.history) == "P"


@pytest.mark.parametrize("record", [True, False])
def test_a_crash_saves_the_runs_and_decides_nothing(record):
    suite = Suite(t=State.BURNING_IN)
    with pytest.raises(MemoryError):
        suite.run({"t": "FP", "u": "P"}, answers=[None, None, MemoryError()], effort=MAX, record=record)
    assert (suite.store.records["t"].state, spelled(suite.store.records["t"].history)) == ("burning_in", "FP" * record)


def test_an_interrupt_ends_the_rounds_and_saves_the_runs(monkeypatch):
    suite = Suite()
    monkeypatch.setattr(interrupts, "interrupted", lambda: bool(suite.bazel.rounds))
    judgement = suite.run({"t": "P"}, effort=MAX)
    assert (judgement.exit_code, spelled(suite.store.records["t"].history)) == (130, "P")


def test_a_long_command_saves_its_runs_every_minute(monkeypatch):
    suite, stored = Suite(t=State.BURNING_IN), []
    monkeypatch.setattr(driver, "time", SimpleNamespace(monotonic=lambda: 1000 + 40 * len(suite.bazel.rounds)))
    suite.driver = replace(suite.driver, observer=lambda _: stored.append(len(suite.store.records["t"].history)))
    test = suite.one("P", effort=CONVERGE)
    assert (stored, len(test.record.history), test.record.state) == ([0, 0, 8, 8], 63, "stable")


def test_a_store_that_cannot_be_written_costs_no_round_and_gives_no_green(monkeypatch):
    def refuse(labels, change):
        raise InfrastructureError("the disk is full", "Free some space.")

    suite = Suite()
    suite.store.update = refuse
    monkeypatch.setattr(driver, "time", SimpleNamespace(monotonic=lambda: 100 * len(suite.bazel.rounds)))
    judgement = suite.run({"t": "P"}, effort=MAX)
    assert (judgement.exit_code, len(judgement.tests["t"].runs)) == (3, 63)
    assert judgement.inconclusive == ["the runs were not saved: the disk is full. Free some space."]
