"""Tells the failures that are evidence of flakiness from those that are breakage."""

from collections import defaultdict
from collections.abc import Sequence
from enum import Enum

from orchestrator.model.history import FAILED, PASSED, outcomes_of
from orchestrator.model.records import Run


class Evidence(Enum):
    PASS = "pass"
    FAILURE = "failure"
    """Not confirmed, on inputs that also passed."""
    SUSPECT = "suspect"
    """Not confirmed, on inputs that never passed. It delays promotion, but cannot make a test flaky."""
    BREAKAGE = "breakage"
    """Confirmed. It says nothing about flakiness."""


def weigh(history: Sequence[Run], confirming_streak: int | None) -> list[Evidence]:
    """What each run counts as. With no streak length, only failures stored as confirmed are breakage."""
    if FAILED not in outcomes_of(history):
        return [Evidence.PASS] * len(history)
    history = tuple(history)
    confirmed = confirmed_failures(history, confirming_streak) if confirming_streak else set()
    inputs_that_passed = {run.inputs_key for run in history if run.passed} - {None}

    def weight(index: int, run: Run) -> Evidence:
        if run.passed:
            return Evidence.PASS
        if run.confirmed or index in confirmed:
            return Evidence.BREAKAGE
        return Evidence.FAILURE if run.inputs_key in inputs_that_passed else Evidence.SUSPECT

    return [weight(index, run) for index, run in enumerate(history)]


def confirmed_failures(history: Sequence[Run], confirming_streak: int) -> set[int]:
    """The indexes of failures in a long enough streak on one set of inputs, from commands that saw no pass."""
    saw_a_pass = {(run.command, run.inputs_key) for run in history if run.passed and run.id}
    open_streaks: defaultdict[str, list[int]] = defaultdict(list)
    streaks = []
    for index, run in enumerate(history):
        inputs = run.inputs_key
        if inputs is None:
            continue
        if not run.passed and (run.command, inputs) not in saw_a_pass:
            open_streaks[inputs].append(index)
        elif inputs in open_streaks:
            streaks.append(open_streaks.pop(inputs))
    streaks.extend(open_streaks.values())
    long_enough = (streak for streak in streaks if len(streak) >= confirming_streak)
    return {index for streak in long_enough if not _is_scattered([history[at] for at in streak]) for index in streak}


def _is_scattered(failures: Sequence[Run]) -> bool:
    """Many flaky cases can keep a target from passing, though none of them is broken."""
    return all(run.complete for run in failures) and not set.intersection(*(set(run.cases) for run in failures))


def failure_streak(history: Sequence[Run]) -> int:
    """How many of the newest runs failed, on any inputs."""
    return len(history) - 1 - outcomes_of(history).rfind(PASSED)
