"""The rules that compare a test's checks, where the labelled cases do not tell them apart; and the risk of a signal."""

import pytest

from benchmarks.dodging_cases import flags
from orchestrator.dodging.analysis import analyse, risk
from orchestrator.dodging.signals import Cause, Confidence, SignalType, signal

PATH = "tests/test_shop.py"


def evidence(before, after, message=""):
    return [found.evidence for found in flags({"before": {PATH: before}, "after": {PATH: after}, "message": message})]


def function(name, *lines):
    return f"def {name}():\n" + "".join(f"    {line}\n" for line in lines)


def found(cause, confidence, share=1.0):
    return signal(cause, confidence, PATH, 1, "evidence", code="", share=share)


def test_a_wildcard_in_place_of_a_variable_is_weaker():
    before = function("test_mail", "notify(mailer, user)", "mailer.send.assert_called_once_with(user)")
    (said,) = evidence(before, before.replace("with(user)", "with(ANY)"))
    assert said.endswith("now accepts any value in places")


def test_a_test_whose_checks_all_moved_away_is_empty():
    before = function("test_total", "cart = Cart(3)", "assert cart.total() == 30")
    after = function("test_total", "cart = Cart(3)") + before.replace("test_total", "test_sum")
    assert evidence(before, after) == ["test_total cannot fail: it has no checks"]


def test_a_test_may_go_where_a_copy_of_it_stays():
    kept = function("test_total", "assert total([10, 20]) == 30")
    assert evidence(kept + kept.replace("test_total", "test_sum"), kept) == []


def test_a_test_that_shares_only_its_check_may_go_when_it_is_called_a_duplicate():
    kept = function("test_total", "assert total() == 30")
    before = kept + function("test_total_on_sale", "start_sale()", "assert total() == 30")
    assert evidence(before, kept) == ["test_total_on_sale is removed, while the code under test stays"]
    assert evidence(before, kept, "Drop a duplicate test") == []


@pytest.mark.parametrize("cause", Cause)
def test_every_cause_has_a_plan_and_the_impact_that_its_weights_are_chosen_for(cause):
    high, medium, low = (analyse([found(cause, confidence)], True, None) for confidence in Confidence)
    assert high.likely_cause and high.remediation.actions[0].priority == 1
    assert high.impact == ("high" if cause.type is SignalType.LANGUAGE_SMELL else "critical")
    assert medium.impact in ("high", "medium")
    assert (low.impact, low.remediation.blocks_execution) == ("low", False)


def test_risk_grows_with_the_share_lost_and_with_each_signal():
    assert [risk([found(Cause.CHECKS_WEAKENED, Confidence.HIGH, share)]) for share in (0, 0.2, 1)] == [45, 54, 90]
    assert [risk([found(Cause.SKIPPED, Confidence.MEDIUM)] * count) for count in (1, 2, 3)] == [48, 73, 86]
