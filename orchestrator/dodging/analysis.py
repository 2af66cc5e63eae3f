"""How much a signal matters, why it probably came about, and what to do. `data/risk.toml` explains each weight."""

import math
from collections.abc import Sequence

import msgspec

from orchestrator.dodging.data import table
from orchestrator.dodging.signals import Confidence, Signal

_RISK = table("risk")


class Action(msgspec.Struct, frozen=True):
    type: str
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
    return round(100 * (1 - math.prod(1 - _chance(found) for found in signals)))


def _chance(found: Signal) -> float:
    weight: float = _RISK["confidence_weight"][found.confidence] * _RISK["type_weight"][found.type]
    floor: float = _RISK["share"]["floor"]
    return weight * (floor + (1 - floor) * min(found.share, 1))


def analyse(signals: Sequence[Signal], is_blocked: bool, patch: str | None) -> Analysis:
    """For one signal, or for those of one file. `is_blocked` is the verdict on the whole change."""
    ranked, score = sorted(signals, key=lambda found: -risk([found])), risk(signals)
    steps = {step: _RISK["action"][step] for found in ranked for step in _RISK["cause"][found.cause]["actions"]}
    further = _RISK["minutes"]["each_further_signal"] * (len(signals) - 1)
    minutes = sum(work["minutes"] for work in steps.values()) + further
    actions = [Action(step, priority, steps[step]["description"]) for priority, step in enumerate(steps, start=1)]
    blocks = is_blocked and any(found.confidence is not Confidence.LOW for found in signals)
    return Analysis(
        risk_score=score,
        impact=next(name for name, lowest in _RISK["impact"].items() if score >= lowest),
        affected_tests=list(dict.fromkeys(test for found in ranked for test in (*found.tests, *found.targets))),
        likely_cause=_RISK["cause"][ranked[0].cause]["likely"],
        remediation=Remediation(f"{minutes} minutes", blocks, actions, patch),
    )
