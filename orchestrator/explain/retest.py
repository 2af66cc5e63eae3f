"""Runs a test that is said to be fixed under the condition that made it fail."""

from msgspec.structs import replace

from orchestrator.explain.observing import Observer
from orchestrator.model.cases import stored_name
from orchestrator.model.flakes import Condition, Explanation, RunCount
from orchestrator.model.settings import Hypotheses
from orchestrator.stats.fixes import retest_runs


def retest(observe: Observer, found: Explanation, hypotheses: Hypotheses) -> RunCount | None:
    """None if it was stopped before it could tell."""
    condition, wanted = found.worst.condition, retest_runs(found.worst.tally, hypotheses)
    runs = observe(condition, wanted)
    ran = {stored_name(case.name) for run in runs for case in run.cases}
    if condition.cases and condition.cases[0] not in ran:  # the fix renamed it, and the filter now takes nothing
        runs = observe(
            condition := replace(Condition(condition.load, condition.seeds), is_plain=condition.is_plain), wanted
        )
    while (
        len(runs) < wanted and not any(run.failure for run in runs) and (more := observe(condition, wanted - len(runs)))
    ):
        runs += more
    tally = RunCount(sum(run.failure is not None for run in runs), len(runs))
    return tally if tally.failures or tally.runs >= wanted else None
