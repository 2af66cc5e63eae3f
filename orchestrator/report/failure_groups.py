"""Gathers the tests that need attention by what went wrong."""

from dataclasses import dataclass

from orchestrator.model.labels import Label
from orchestrator.model.results import Failure
from orchestrator.model.verdicts import TestVerdict
from orchestrator.report.model import Report


@dataclass(frozen=True)
class FailureGroup:
    tests: list[tuple[Label, TestVerdict]]
    """Most urgent first."""
    failure: Failure
    """That of the first test."""

    @property
    def evidence(self) -> str:
        """The end of the log, or the error where the log does not show it."""
        error, log = self.failure.error, self.failure.log_tail
        return log if error.partition("\n")[0] in log else "\n...\n".join(filter(None, [error, log]))


def failure_groups(report: Report) -> list[FailureGroup]:
    """Most urgent first. A test with no signature is a group of its own."""
    groups: dict[str, FailureGroup] = {}
    for label, test in report.needing_attention:
        failure = test.failure or Failure()
        groups.setdefault(failure.signature or label, FailureGroup([], failure)).tests.append((label, test))
    return list(groups.values())
