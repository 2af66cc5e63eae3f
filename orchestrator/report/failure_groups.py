"""Gathers the tests that need attention, and the targets that do not build, by what went wrong."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from orchestrator.model.labels import Label, target_of_error
from orchestrator.model.results import Failure
from orchestrator.model.text import counted
from orchestrator.model.verdicts import Attribution, Result, TestVerdict
from orchestrator.report.model import Report

_Kind = Callable[[Result, Attribution | None], Hashable]


@dataclass(frozen=True)
class FailureGroup:
    failure: Failure
    """That of the first test."""
    build_error: str = ""
    """What kept them all from building."""
    kind: Hashable = None
    remark: str = ""
    """On a build error: what the base shows."""
    blocking: bool = True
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
        error = "\n".join(filter(None, [self.remark, self.build_error]))
        return f"{subject}: {error}" if subject else error


def failure_groups(report: Report, apart: _Kind = lambda result, found: None) -> list[FailureGroup]:
    """Most urgent first. A test with no signature is a group of its own. No group holds two kinds."""
    judgement = report.judgement
    groups: dict[tuple[Hashable, str], FailureGroup] = {}
    for error in dict.fromkeys([*judgement.build_errors, *judgement.build_attributions]):
        message = error.removeprefix(f"{target}: ") if (target := target_of_error(error)) else error
        found, blocks = judgement.build_attributions.get(error), error in judgement.build_errors
        kind = apart(found.result if found and not blocks else Result.BUILD_FAILED, found)
        group = groups.setdefault(
            (kind, message), FailureGroup(Failure(), message, kind, found.remark if found else "", blocks)
        )
        group.targets.extend(filter(None, [target]))
    for label, test in report.needing_attention:
        failure, kind = test.failure or Failure(), apart(test.result, test.attribution)
        remark, error = "", test.reason if test.result is Result.BUILD_FAILED else ""
        if test.attribution and not test.attribution.here.runs:
            remark, _, error = test.reason.partition("\n")
        group = FailureGroup(failure, error, kind, remark, test.blocking)
        groups.setdefault((kind, error or failure.signature or label), group).tests.append((label, test))
    return list(groups.values())
