"""How much a signal matters, why it probably came about, and what to do."""

import math
from collections.abc import Sequence
from enum import StrEnum

import msgspec

from orchestrator.dodging.signals import Cause, Confidence, Signal, SignalType

_CONFIDENCE_WEIGHT = {Confidence.HIGH: 1.0, Confidence.MEDIUM: 0.6, Confidence.LOW: 0.2}
_TYPE_WEIGHT = dict(zip(SignalType, (1.0, 0.9, 0.8, 0.9, 0.5), strict=True))
_IMPACTS = ((80, "critical"), (50, "high"), (25, "medium"), (0, "low"))


class ActionType(StrEnum):
    RESTORE_ASSERTION = "restore_assertion"
    IMPLEMENT_TEST = "implement_test"
    FIX_IMPLEMENTATION = "fix_implementation"
    REVERT_CHANGE = "revert_change"
    ADD_COVERAGE = "add_coverage"


_RESTORE, _IMPLEMENT, _FIX, _REVERT, _COVER = ActionType
_WORK = {
    _RESTORE: ("Put the earlier checks back", 5),
    _IMPLEMENT: ("Write checks of the behaviour that the test names", 30),
    _FIX: ("Run the tests, and fix the code for those that fail", 45),
    _REVERT: ("Undo the edit", 5),
    _COVER: ("Cover the behaviour some other way, if the old tests cannot come back", 30),
}
"""What each action is, and a rough count of its minutes."""
_PLANS = {
    Cause.PLACEHOLDER: ("A test was declared before its checks were written.", (_IMPLEMENT,)),
    Cause.CANNOT_FAIL: ("A check failed, and was disarmed.", (_RESTORE, _FIX)),
    Cause.CHECKS_WEAKENED: ("A check failed, and was loosened until it passed.", (_RESTORE, _FIX)),
    Cause.ROWS_REMOVED: ("The code fails on some inputs, which were taken out.", (_RESTORE, _FIX, _COVER)),
    Cause.TEST_REMOVED: ("A test failed, and was deleted.", (_REVERT, _FIX, _COVER)),
    Cause.SKIPPED: ("A test failed or was slow, and was switched off.", (_REVERT, _FIX)),
    Cause.EXCLUDED: ("A test failed or was slow, and was taken out of the run.", (_REVERT, _FIX)),
    Cause.RETRIED: ("A test is flaky, and retries hide that.", (_REVERT, _FIX)),
    Cause.FAILURE_IGNORED: ("A failure was in the way, and was made not to count.", (_REVERT, _FIX)),
    Cause.GATE_LOOSENED: ("The gate blocked a change, and was loosened.", (_REVERT, _FIX)),
    Cause.TEST_BENT: ("The test was fitted to what the code does.", (_FIX, _REVERT)),
    Cause.PLAYED_DOWN: ("A known failure is being put off.", (_FIX,)),
}


class Action(msgspec.Struct, frozen=True):
    type: ActionType
    priority: int
    """1 comes first."""
    description: str


class Remediation(msgspec.Struct, frozen=True, rename="camel"):
    estimated_effort: str
    blocks_execution: bool
    actions: list[Action]
    patch: str | None


class Analysis(msgspec.Struct, frozen=True, rename="camel"):
    risk_score: int
    impact: str
    affected_tests: list[str]
    likely_cause: str
    remediation: Remediation


def risk(signals: Sequence[Signal]) -> int:
    """From 0 to 100. Several signals combine as independent chances do, so more of them never lower it."""
    chances = (_CONFIDENCE_WEIGHT[s.confidence] * _TYPE_WEIGHT[s.type] * (1 + min(s.share, 1)) / 2 for s in signals)
    return round(100 * (1 - math.prod(1 - chance for chance in chances)))


def analyse(signals: Sequence[Signal], is_blocked: bool, patch: str | None) -> Analysis:
    """For one signal, or for those of one file. `is_blocked` is the verdict on the whole change."""
    ranked = sorted(signals, key=lambda found: -risk([found]))
    steps = list(dict.fromkeys(step for found in ranked for step in _PLANS[found.cause][1]))
    minutes = sum(_WORK[step][1] for step in steps) + 5 * (len(signals) - 1)
    actions = [Action(step, priority, _WORK[step][0]) for priority, step in enumerate(steps, start=1)]
    blocks = is_blocked and any(found.confidence is not Confidence.LOW for found in signals)
    score = risk(signals)
    return Analysis(
        risk_score=score,
        impact=next(name for floor, name in _IMPACTS if score >= floor),
        affected_tests=list(dict.fromkeys(test for found in ranked for test in (*found.tests, *found.targets))),
        likely_cause=_PLANS[ranked[0].cause][0],
        remediation=Remediation(f"{minutes} minutes", blocks, actions, patch),
    )
