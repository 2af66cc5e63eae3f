"""The figures behind the report."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.model.flakes import RunCount
from orchestrator.model.records import Run, State, TestRecord
from orchestrator.model.settings import Hypotheses, Settings
from orchestrator.model.verdicts import Attribution, Blame, Judgement, Result, TestVerdict
from orchestrator.report.blame import leads
from orchestrator.report.model import BaseFacts, Report
from orchestrator.report.onset import flake_onset
from orchestrator.report.suite import fixed_sample_size


def command(name, outcomes, milliseconds, commit="c1"):
    return [
        {"passed": mark == ".", "commit": commit, "id": f"{name}.{serial}", "duration_ms": milliseconds}
        for serial, mark in enumerate(outcomes)
    ]


def test_the_summary_counts_what_the_history_holds(folder):
    decided = {"run": 63, "reason": "burn-in decided after 63 runs"}
    tests = {
        "@@//:slow": {"state": "flaky", "history": command("a", "x.", 60_000) + command("b", "..", 60_000)},
        "@@//:quick": {"state": "flaky", "history": command("a", "x.", 10) + command("b", "xx.", 10)},
        "@@//:broken": {"state": "stable", "history": command("a", ".", 5) + command("b", "xxx", 5, "c2")},
        "@@//:proven": {
            "state": "stable",
            "since": decided,
            "history": command("a", "." * 65, 5) + command("b", ".", 5),
        },
    }
    folder.write(".tests/status", {"tests": tests})
    finished = folder.testset("report", "--json", "-", "--markdown", "summary.md")
    summary = finished.json
    assert finished.code == 0
    assert summary["states"] == {"new": 0, "burning_in": 0, "stable": 2, "flaky": 2}
    assert summary["flakiest"] == [
        {"test": "//:slow", "flake_rate": 0.25, "red_builds": 1, "milliseconds": 120_000},
        {"test": "//:quick", "flake_rate": 0.6, "red_builds": 2, "milliseconds": 50},
    ]
    assert summary["green_by_luck"] == pytest.approx(0.75 * 0.4)
    assert summary["runs_saved"] == {"sprt": 93 - 65, "cache": None, "selection": None}
    results = {label: test["result"] for label, test in summary["tests"].items()}
    assert results == {"//:broken": "failed", "//:proven": "passed", "//:quick": "flake", "//:slow": "passed"}
    assert "2.0 min" in (folder.root / "summary.md").read_text()
    assert list(folder.testset("report", "--json", "-", "//:all", "//:slow").json["tests"]) == sorted(results)
    assert "Did you mean //:slow" in folder.testset("report", "//:slw").stderr


def test_an_empty_history_is_not_shown_as_a_pass(folder):
    finished = folder.testset("report", "--html", "-")
    assert finished.code == 0
    assert "<title>No runs yet" in finished.stdout
    assert "No history yet" in finished.stderr


@pytest.mark.parametrize("hypotheses", [Settings().hypotheses, Hypotheses(0.95, 0.8, 0.01, 0.05)])
def test_the_fixed_sample_size_is_the_smallest_that_meets_both_risks(hypotheses):
    def at_most(failures, runs, rate):
        return sum(math.comb(runs, k) * (1 - rate) ** k * rate ** (runs - k) for k in range(failures + 1))

    def is_enough(runs):
        return any(
            at_most(allowed, runs, hypotheses.p1) <= hypotheses.alpha
            and 1 - at_most(allowed, runs, hypotheses.p0) <= hypotheses.beta
            for allowed in range(min(runs, 15))
        )

    assert fixed_sample_size(hypotheses) == next(filter(is_enough, range(1, 200)))


def test_a_bisection_is_not_started_from_a_commit_at_which_the_test_was_broken():
    record = TestRecord(State.STABLE, [Run(False, "broken", confirmed=True)] * 3)
    found = Attribution(Result.FAILED, Blame.BASE, here=RunCount(1, 1), base_fails=True)
    test = TestVerdict(Result.FAILED, False, "", record, State.STABLE, attribution=found)

    def leads_from(start):
        return dict(leads(Report(Judgement(), Settings(), base=BaseFacts("base", start)), "//:t", test))

    assert leads_from("broken") == {"since": "broken"}
    assert leads_from("older")["find"] == "testset bisect //:t --good older --bad base"


def onset_of(outcomes):
    history = [Run(passed, str(index)) for index, passed in enumerate(outcomes)]
    return flake_onset(history, [index for index, passed in enumerate(outcomes) if not passed])


def test_a_stray_old_flake_is_not_taken_for_the_onset():
    onset = onset_of([index != 20 and (index < 300 or index % 4 != 3) for index in range(400)])
    assert (int(onset.good), int(onset.bad)) == (292, 303)


@given(st.lists(st.booleans(), min_size=1).filter(lambda outcomes: not all(outcomes)))
def test_a_flaky_range_runs_from_a_pass_to_a_later_failure(outcomes):
    onset = onset_of(outcomes)
    assert not outcomes[int(onset.bad)]
    assert onset.good is None or (int(onset.good) < int(onset.bad) and outcomes[int(onset.good)])
