"""A command that judges case by case, as `check` does: which rounds it asks for, and what blocks."""

from dataclasses import replace

from benchmarks.simulation import LOST
from orchestrator.engine.suspects import Suspect, Suspects
from orchestrator.model.cases import FAILED, PASSED, Case, CaseReport
from orchestrator.model.results import Execution, Outcome, Repeat, RoundResult
from orchestrator.model.settings import Settings
from orchestrator.model.verdicts import CaseVerdict
from tests.engine.suite import Suite, absorb, spelled


def ran(failing="", passing="", file="t", log=b""):
    """An execution. Each letter names a case."""
    cases = [Case(name, FAILED, file) for name in failing] + [Case(name, PASSED, file) for name in passing]
    return Execution(Outcome.FAILED if failing else Outcome.PASSED, cases=CaseReport(cases, log_end=log))


def suspect(name="a", file="t", **rest):
    return Suspect(Case(name, FAILED, file), "boom", **rest)


class Check:
    """The test `t` has failed once. Each of the `retries` is the next round's result, or its one execution of `t`."""

    def __init__(self, *retries, suspects=None, first=None, settings=None, inputs="fp:0", **rules):
        suite = Suite(settings)
        answers = [
            it if isinstance(it, RoundResult) else RoundResult(f"retry {index}", {"t": [it]})
            for index, it in enumerate(retries)
        ]
        self.session = suite.begin({}, [*answers, AssertionError("one round too many")])
        absorb(self.session, first or RoundResult("first", {"t": [ran("ab", "c")]}), inputs)
        self.session.judge_by_case(
            Suspects([suspect()] if suspects is None else suspects, **{"retries_to_confirm": 1} | rules)
        )
        self.judgement = suite.finish(self.session)
        self.plans = suite.bazel.rounds
        self.rounds = [(plan.conditions.test_filter, dict(plan.counts)) for plan in self.plans]
        self.test, self.case = self.judgement.tests.get("t"), next(iter(self.judgement.cases), None)


def test_a_narrowed_retry_confirms_a_regression_and_never_enters_the_history():
    check = Check(ran("a"), suspects=[suspect(why="it passed last week")])
    assert (check.rounds, check.plans[0].repeat) == ([("a", {"t": 1})], Repeat.UNTIL_PASS)
    assert check.case == CaseVerdict(
        suspect().case,
        "boom",
        is_flaky=False,
        blocking=True,
        is_confirmed=True,
        failed_retries=1,
        passed_alone=False,
        muted=False,
        why="it passed last week",
    )
    assert (check.judgement.blockers, check.test.blocking) == (["1 regression against the baseline"], True)
    assert (check.test.result, "baseline" in check.test.reason) == ("failed", False)
    assert spelled(check.test.record.history) == "F"


def test_a_case_that_passes_alone_is_cleared_only_by_the_whole_target():
    flaky, broken = (Check(ran("", "a"), whole) for whole in (ran("b", "ac"), ran("ab", "c")))
    assert flaky.rounds == broken.rounds == [("a", {"t": 1}), ("", {"t": 1})]
    assert (flaky.judgement.exit_code, flaky.case.is_flaky, flaky.case.blocking) == (0, True, False)
    assert (broken.judgement.exit_code, broken.case.is_flaky, broken.case.passed_alone) == (1, False, True)
    assert spelled(flaky.test.record.history) == "FF"


def test_known_failures_and_known_build_errors_are_let_through():
    first = RoundResult("first", {"t": [ran("b")], "u": [ran("", "c")]}, build_errors=["//lib: no header"])
    check = Check(suspects=[], first=first)
    assert (check.judgement.exit_code, check.rounds, check.test.result) == (0, [], "failed")
    assert check.test.reason.endswith("a breakage; against the baseline, none of its cases blocks")
    assert check.judgement.tests["u"].reason == "passed 1 run"


def test_a_mute_or_an_acceptance_lets_a_regression_through():
    muted, accepted = Check(ran("a"), is_muted=lambda case: case.file == "t"), Check(ran("a"), accepted=True)
    assert [(it.judgement.exit_code, it.case.muted) for it in (muted, accepted)] == [(0, True), (0, False)]
    assert Check(ran("a"), is_muted=lambda case: case.file == "other").judgement.exit_code == 1


def test_a_flaky_case_blocks_where_the_settings_say_so():
    suspects = [suspect(name, needs_whole_run=True) for name in "abc"]
    check = Check(ran("bc", "a"), suspects=suspects, settings=Settings(treat_flaky_as_regression=True))
    assert check.judgement.blockers == [
        "2 regressions against the baseline",
        "1 flaky case, and treat_flaky_as_regression is set",
    ]


def test_a_lost_cached_or_overruled_retry_leaves_the_regression_standing():
    passed = ran("", "abc")
    for retry in (LOST, replace(passed, cached=True), replace(passed, overruled=True)):
        check = Check(retry, suspects=[suspect(needs_whole_run=True)])
        assert (check.judgement.exit_code, check.case.is_flaky, check.case.is_confirmed) == (1, False, False)


def test_a_retry_after_the_code_changed_clears_nothing():
    check = Check(ran("", "abc"), suspects=[suspect(needs_whole_run=True)], inputs="fp:before", retries_to_confirm=5)
    assert (check.judgement.exit_code, check.case.is_flaky, len(check.rounds)) == (1, False, 1)
    assert check.judgement.notes == ["The code changed during the check, so the retries clear nothing."]
    assert check.test.reason.endswith("not rerun, as the code changed")


def test_a_retry_that_does_not_build_is_the_last():
    check = Check(RoundResult("retry", unbuilt={"t": "no header"}), retries_to_confirm=5)
    assert (check.judgement.exit_code, len(check.rounds)) == (1, 1)


def test_attempts_double_up_to_bazels_limit():
    counts = [1, 2, 4, 8, 10, 3]
    retries = [RoundResult(f"retry {count}", {"t": [ran("a")] * count}) for count in counts]
    check = Check(*retries, retries_to_confirm=28)
    assert check.rounds == [("a", {"t": count}) for count in counts]
    assert (check.case.failed_retries, check.case.is_confirmed) == (28, True)


def test_the_filter_is_in_the_language_of_the_framework_that_ran():
    def filter_after(first):
        suspects = [suspect("a"), suspect("b")]
        return Check(ran("ab"), suspects=suspects, first=RoundResult("first", {"t": [first]})).rounds[0][0]

    assert filter_after(ran("ab", log=b"short test summary info")) == "a or b"
    assert filter_after(Execution(Outcome.FAILED)) == "a|b"


def test_narrowed_rounds_go_first_until_there_are_too_many():
    def failed(files):
        return RoundResult("".join(files), {file: [ran(file.upper(), file=file)] for file in files})

    def rounds(narrowed, *retries):
        suspects = [suspect(file.upper(), file, needs_whole_run=file == "z") for file in f"z{narrowed}"]
        return Check(*map(failed, retries), suspects=suspects, first=failed(f"{narrowed}z")).rounds

    assert rounds("abcdefgh", *"hgfedcbaz") == [*((file.upper(), {file: 1}) for file in "hgfedcba"), ("", {"z": 1})]
    assert rounds("abcdefghi", "zabcdefghi") == [("", dict.fromkeys("abcdefghiz", 1))]
