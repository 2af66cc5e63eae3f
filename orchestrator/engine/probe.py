"""Runs tests to answer a question, here or in another checkout, and records nothing."""

from collections.abc import Collection
from dataclasses import dataclass

from orchestrator.engine.counting import is_run, screened
from orchestrator.model.labels import Label
from orchestrator.model.results import Conditions, Execution, Repeat, Round, Runner
from orchestrator.model.settings import Settings


@dataclass(frozen=True)
class Probed:
    """What a probe saw of one test."""

    runs: list[Execution]
    obstacle: str = ""
    """With no runs: what about the code keeps it from running."""
    loss: str = ""
    """With no runs and no obstacle: what went wrong."""
    is_skipped: bool = False
    """The obstacle is that Bazel skips it."""
    was_stopped: bool = False
    """The loss is that the deadline came."""


def probe(
    tests: Collection[Label],
    where: Runner,
    conditions: Conditions,
    runs: int,
    settings: Settings,
    *,
    seeds_used: int = 0,
    deadline: float | None = None,
) -> dict[Label, Probed]:
    """Each run gets a seed after `seeds_used`. With none used, a single run is as plain `bazel test` makes it."""
    repeat = Repeat.WIDE if runs > 1 or seeds_used else Repeat.NONE
    plan = Round(dict.fromkeys(tests, runs), repeat, seeds_used, conditions, deadline=deadline)
    result = where.run(plan, lambda label, outcome: None)
    found = {}
    for test in tests:
        executions = [screened(execution, settings) for execution in result.executions.get(test, ())]
        if counted := list(filter(is_run, executions)):
            found[test] = Probed(counted)
        elif not result.infra_error and (fault := result.unbuilt.get(test) or "\n".join(result.build_errors)):
            found[test] = Probed([], obstacle=f"it does not build: {fault}")
        elif not result.infra_error and test in result.skipped:
            found[test] = Probed([], obstacle=f"the test is {result.skipped[test]}", is_skipped=True)
        else:
            causes = filter(None, [result.infra_error, *(execution.cause for execution in executions)])
            found[test] = Probed(
                [], loss=next(causes, "Bazel reported no result for the test"), was_stopped=result.stopped_early
            )
    return found
