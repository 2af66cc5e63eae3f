"""Which stretch of a history each chart of the SPRT follows, and between which bounds."""

from typing import Any

from orchestrator.engine.lifecycle import burn_in_sprt
from orchestrator.model.records import State, Transition
from orchestrator.model.settings import Hypotheses
from orchestrator.model.text import counted
from orchestrator.report.insights import TestInsight
from orchestrator.stats.demotion import demotion_bound
from orchestrator.stats.sprt import Decision, Sprt

_ENDINGS = {Decision.ACCEPT: "reaches the stable bound", Decision.REJECT: "reaches the flaky bound"}


def paths_of(test: TestInsight, hypotheses: Hypotheses) -> list[dict[str, Any]]:
    if not test.evidence:
        return []
    return [_burn_in(test, burn_in_sprt(test.record, hypotheses)), *_watch(test, hypotheses)]


def _burn_in(test: TestInsight, sprt: Sprt) -> dict[str, Any]:
    since, evidence, length = test.record.since, test.evidence, test.record.since.burn_in_runs
    title, origin = "Burn-in", 0.0
    if length and length <= since.run <= len(evidence):
        start, end = since.run - length, since.run
        caption = f"The SPRT found it {test.record.state} after {counted(length, 'run')}."
        if later := test.burn_in_overshoot:
            caption += f" That command made {counted(later, 'more run')}, since a round cannot stop half way."
    elif test.record.state is State.BURNING_IN:
        start, dropped = min(since.run, len(evidence)), (since.dropped_passes, since.dropped_failures)
        walked = sprt.walk(evidence[start:], *dropped)
        end, origin = start + walked.runs, sprt.log_ratio(*dropped)
        needed = counted(walked.passes_needed, "more pass", "more passes")
        caption = f"It {_ENDINGS.get(walked.decision, f'needs at least {needed}')}."
        if test.record.old_flake and test.record.old_flake.awaits_retest:
            caption += " To be promoted, it must also pass under the condition that made it fail."
    else:
        walked = sprt.walk(evidence)
        title, start, end = "SPRT over the kept runs", 0, walked.runs
        outcome = f"{_ENDINGS.get(walked.decision, 'is undecided')} after {counted(end, 'run')}"
        caption = f"From the oldest run, it {outcome}. Only a burn-in changes the state by this."
    bounds = {"upper": [sprt.upper, "stable"], "lower": [sprt.lower, "flaky"]}
    return {"title": title, "caption": caption, "start": start, "end": end, "origin": origin, "capped": False, **bounds}


def _watch(test: TestInsight, hypotheses: Hypotheses) -> list[dict[str, Any]]:
    """The reverse SPRT, for a stable test that has flaked since its promotion, or one that it demoted."""
    since, runs = test.record.since, len(test.evidence)
    if test.record.state is State.STABLE and test.flakes and test.flakes[-1] >= since.run:
        start, end = since.run, runs
        caption = "Each flake pulls a stable test down, and each pass lifts it, until it is cleared."
    elif since.transition == Transition.DEMOTED and since.run:
        start, end = 0, min(since.run, runs)
        caption = "Its flakes came too close together, which demoted it."
    else:
        return []
    bounds = {"upper": [0, "cleared"], "lower": [demotion_bound(hypotheses), "demoted"]}
    stretch = {"start": start, "end": end, "origin": 0, "capped": True}
    return [{"title": "Watch for demotion", "caption": caption, **stretch, **bounds}]
