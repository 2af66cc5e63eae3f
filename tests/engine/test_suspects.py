"""What a further run says of a suspect case. A pass counts only if that very case ran."""

from orchestrator.engine.suspects import Retry, Suspect, Suspects
from orchestrator.model.cases import FAILED, PASSED, SKIPPED, UNNAMED, Case, CaseReport
from orchestrator.model.records import State, TestRecord

STATUSES = {"P": PASSED, "F": FAILED, "S": SKIPPED}
CLEARED, FAILED_AGAIN, UNTOLD = (True, 0), (False, 1), (False, 0)


def report(text, **rest):
    """`a=P b=F` are cases of the target `t`. `?` has no name, and `setup` keeps others from running."""
    pairs = (word.split("=") for word in text.split())
    return CaseReport([case(UNNAMED if name == "?" else name, STATUSES[it]) for name, it in pairs], **rest)


def case(name, status=FAILED):
    return Case(name, status, "t", fatal=name == "setup")


def after(retry, name="a", **suspect):
    suspects = Suspects([found := Suspect(case(name), "boom", **suspect)], known_failures={("known", "t")})
    suspects.take("t", retry)
    assert [each.report for each in suspects.retries["t"]] == [retry]
    return found.cleared, found.failed_retries


def test_a_cases_own_entry_decides():
    assert after(report("a=P b=F")) == CLEARED
    assert after(report("a=F b=P")) == FAILED_AGAIN
    assert after(report("a=S b=P")) == after(report("b=P")) == after(report("b=F")) == UNTOLD


def test_a_run_that_broke_off_or_is_in_doubt_clears_nothing():
    assert after(report("a=P", crash="a segfault")) == after(report("a=P t=F")) == FAILED_AGAIN
    assert after(report("a=P", doubt="the report is cut")) == UNTOLD


def test_cases_of_one_name_go_by_position_only_when_all_of_them_ran():
    def second_of_two(text):
        return after(report(text), position=1, namesakes=2)

    assert second_of_two("a=F a=P") == second_of_two("a=P a=P a=P") == CLEARED
    assert second_of_two("a=P a=F") == second_of_two("a=F") == second_of_two("a=F a=P a=P") == FAILED_AGAIN
    assert second_of_two("a=P") == second_of_two("a=P a=P a=S") == UNTOLD


def test_the_rest_of_its_file_speaks_for_a_crash_or_a_failed_setup():
    for name in ("t", "setup"):
        assert after(report("b=P known=F"), name) == CLEARED
        assert after(report("b=P new=F"), name) == FAILED_AGAIN
        assert after(report("b=S known=F"), name) == UNTOLD


def test_a_pass_with_no_name_counts_only_where_every_case_ran():
    assert after(report("?=P")) == CLEARED
    assert after(report("?=P", is_whole=False)) == UNTOLD


def test_a_cleared_case_stays_cleared_and_failures_add_up():
    suspects = Suspects([a := Suspect(case("a"), ""), b := Suspect(case("b"), "")])
    for text in ("a=P b=F", "a=F b=F"):
        suspects.take("t", report(text))
    assert [(it.cleared, it.failed_retries) for it in (a, b)] == [CLEARED, (False, 2)]
    assert (suspects.of("t"), list(suspects.of("other"))) == ([a, b], [])


def test_a_narrowed_run_can_confirm_but_never_clear():
    def narrowed(*texts, asked):
        suspects = Suspects([found := Suspect(case("a"), "", failed_retries=1)])
        suspects.take_narrowed("t", [report(text) for text in texts], asked)
        assert not found.cleared
        return found.failed_retries, found.passed_alone, suspects.filter_for("t", b"")

    assert narrowed("a=F", "a=F", asked=2) == (3, False, "a")
    assert narrowed("a=F", "a=P", asked=1) == (2, True, "")
    assert narrowed("a=F", "t=F", asked=2) == (2, False, "")


def test_a_pass_alone_is_remembered():
    suspects = Suspects([found := Suspect(case("a"), "")])
    for text in ("a=P", "a=F"):
        suspects.take_narrowed("t", [report(text)], 1)
    assert found.passed_alone


def test_retries_are_as_many_as_were_asked_for_unless_the_test_is_known_to_be_flaky():
    def left(retries, state=State.NEW, most=100, **rest):
        suspects = Suspects([Suspect(case("a"), "")], (), retries, {"t": TestRecord(state)}, **rest)
        return suspects.retries_left("t", most)

    assert (left(2), left(0), left(5, most=3), left(2, unbuilt=["t"])) == ((0, 2), (0, 0), (0, 3), (0, 0))
    assert (left(None), left(None, State.STABLE)) == ((0, 7), (0, 2))
    assert (left(1, State.FLAKY), left(0, State.FLAKY)) == ((0, 7), (0, 0))


def test_bazels_own_retries_count_and_so_do_those_that_said_nothing():
    suspects = Suspects([Suspect(case("a"), ""), Suspect(case("b"), "")], retries_to_confirm=4)
    for text in ("a=F b=F", "a=F"):
        suspects.take("t", report(text))
    assert suspects.retries_left("t", 100) == (1, 3)
    suspects.spend("t", 2)
    assert (suspects.retries_left("t", 100), suspects.retries_left("t", 2)) == ((3, 1), (3, 0))
    suspects.take("t", report("a=P b=P"))
    assert suspects.retries_left("t", 100) == (0, 0)
    untouched = Suspects([Suspect(case("a"), "")], retries_to_confirm=4)
    untouched.spend("t", 1)
    assert untouched.retries_left("t", 100) == (1, 3)


def test_a_regression_is_confirmed_only_by_a_failed_retry_or_a_broken_build():
    def confirmation(failed_retries, retries, **rest):
        suspect = Suspect(case("a"), "", failed_retries=failed_retries)
        return Suspects([suspect], (), retries, **rest).confirmation(suspect)

    assert [confirmation(*it).is_confirmed for it in ((0, 0), (1, 0), (1, 2), (2, 2))] == [False, True, False, True]
    assert not confirmation(1, 1, records={"t": TestRecord(State.FLAKY)}).is_confirmed
    assert confirmation(0, 1, unbuilt=["t"]).reason == "it does not build"


def test_only_a_sound_run_takes_a_failure_out_of_a_baseline():
    sound, crashed = report("a=P b=F"), report("a=P", crash="a segfault")
    assert Retry(sound).ran_to_the_end and Retry(sound).passed(case("a"))
    for unfinished in (report(""), crashed, report("a=P setup=F")):
        assert not Retry(unfinished).ran_to_the_end
    for unsure in (report("b=P"), report("a=P a=F"), crashed, report("a=P", doubt="the report is cut")):
        assert not Retry(unsure).passed(case("a"))
