"""Which failures show a flake, and which a breakage."""

import pytest

from orchestrator.model.records import Run, State, TestRecord
from orchestrator.stats.confirmation import Confirmation, confirm, confirming_streak, flake_rate
from orchestrator.stats.evidence import failure_streak, weigh


def runs(text):
    """`Fa` fails on the inputs `a`, and `Fa1` does so in command 1. C is a failure that is stored as confirmed."""
    return tuple(
        Run(word[0] == "P", word[1:2] or None, f"{word[2]}.{index}" if word[2:] else None, confirmed=word[0] == "C")
        for index, word in enumerate(text.split())
    )


def weights(text, streak=3):
    return "".join(each.name[0] for each in weigh(runs(text), streak))


def test_a_failure_shows_a_flake_only_on_inputs_that_also_passed():
    assert weights("Pa Fa Fb Ca") == "PFSB"
    assert weights("P F F F") == "PSSS"


def test_a_streak_on_one_set_of_inputs_is_a_breakage():
    assert weights("P Fa Pb Fa Fa Pa Fa") == "PBPBBPF"
    assert weights("Fa Fa Pa Fa") == "FFPF"
    assert weights("Fa Fa Fa Pa", streak=None) == "FFFP"


def test_a_command_that_saw_a_pass_confirms_nothing():
    assert weights("Fa1 Fa1 Fa1 Pa1") == "FFFP"
    assert weights("Fa1 Fa1 Fa2 Pa3") == weights("Fa1 Fa1 Fa1 Pb1") == "BBBP"


def test_the_newest_streak_does_not_raise_its_own_bar():
    record = TestRecord(State.FLAKY, runs("Fa Fa Fa Ca Fb Pa Fa Fa"))
    assert (failure_streak(record.history), flake_rate(record)) == (2, pytest.approx(0.75))
    assert confirming_streak(record) == 18
    assert flake_rate(TestRecord(State.FLAKY, runs("Fa Fa"))) == 0


def test_a_confirmation_says_what_is_missing():
    assert confirm(2, 3) == Confirmation(False, 1, "not confirmed: that takes 3 failures in a row")
    assert confirm(3, 3) == Confirmation(True, 0, "confirmed")
    assert confirm(1, 3, "a shared cause") == Confirmation(True, 0, "a shared cause")
