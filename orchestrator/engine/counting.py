"""The one rule for which runs count."""

from dataclasses import replace

from orchestrator.model.results import Execution, Outcome
from orchestrator.model.settings import Settings


def screened(execution: Execution, settings: Settings) -> Execution:
    """A failure with one of the `inconclusive_exit_codes` is no result."""
    is_plain_failure = execution.outcome is Outcome.FAILED and not execution.timed_out
    if is_plain_failure and execution.exit_code in settings.inconclusive_exit_codes:
        cause = f"it exited with {execution.exit_code}, one of the inconclusive_exit_codes"
        return replace(execution, outcome=Outcome.LOST, cause=cause)
    return execution


def is_run(execution: Execution) -> bool:
    """Whether a screened execution is evidence. A cached result is only a verdict."""
    return execution.outcome is not Outcome.LOST and not execution.cached
