"""Gathers the tests that need attention, and the targets that do not build, by what went wrong."""

from dataclasses import dataclass, field

from orchestrator.model.labels import Label, target_of_error
from orchestrator.model.results import Failure
from orchestrator.model.text import counted
from orchestrator.model.verdicts import Result, TestVerdict
from orchestrator.report.model import Report


@dataclass(frozen=True)
class FailureGroup:
    failure: Failure
    """That of the first test."""
    build_error: str = ""
    """What kept them all from building."""
    tests: list[tuple[Label, TestVerdict]] = field(default_factory=list)
    """Most urgent first."""
    targets: list[Label] = field(default_factory=list)
    """Those that are no tests."""

    @property
    def labels(self) -> list[Label]:
        return [*self.targets, *(label for label, _ in self.tests)]

    @property
    def is_of_a_build(self) -> bool:
        """Whether it is more than one test's own result."""
        return not self.tests or (bool(self.build_error) and len(self.labels) > 1)

    @property
    def build_heading(self) -> str:
        """The error, after what it kept from building."""
        subject = counted(len(self.labels), "target") if len(self.labels) > 1 else "".join(self.labels)
        return f"{subject}: {self.build_error}" if subject else self.build_error


def failure_groups(report: Report) -> list[FailureGroup]:
    """Most urgent first. A test with no signature is a group of its own."""
    groups: dict[str, FailureGroup] = {}
    for error in report.judgement.build_errors:
        message = error.removeprefix(f"{target}: ") if (target := target_of_error(error)) else error
        groups.setdefault(message, FailureGroup(Failure(), message)).targets.extend(filter(None, [target]))
    for label, test in report.needing_attention:
        failure = test.failure or Failure()
        error = test.reason if test.result is Result.BUILD_FAILED else ""
        groups.setdefault(error or failure.signature or label, FailureGroup(failure, error)).tests.append((label, test))
    return list(groups.values())
