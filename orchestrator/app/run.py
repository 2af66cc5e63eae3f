"""`run`. Each way to run has imports that the others should not wait for."""

from collections.abc import Sequence

from orchestrator.app.project import Project
from orchestrator.app.publication import Publication, of_report
from orchestrator.app.request import ChangeRequest
from orchestrator.model.errors import UsageError
from orchestrator.model.policy import Policy
from orchestrator.report.model import Report


def run(
    project: Project,
    patterns: Sequence[str],
    policy: Policy,
    change: ChangeRequest | None,
    locally: bool,
    dodging_base: str | None,
) -> Publication:
    if dodging_base is not None:
        from orchestrator.app.dodging.diff import halt_on_dodging

        if halted := halt_on_dodging(project, dodging_base, policy.record):
            return of_report(project, halted)
    return of_report(project, _run_tests(project, project.patterns(patterns), policy, change, locally))


def _run_tests(
    project: Project, patterns: list[str], policy: Policy, change: ChangeRequest | None, locally: bool
) -> Report:
    if locally:
        if change:
            raise UsageError("--regression needs Bazel's build graph", "Leave out --runner local, or use bazel run.")
        from orchestrator.app.local_run import run_locally

        return run_locally(project, patterns, policy)
    if project.settings.verification.enabled and project.settings.verification.regression_check:
        from orchestrator.app.check import run_and_compare

        return run_and_compare(project, patterns, policy, change)
    from orchestrator.app.bazel_run import run_with_bazel

    return run_with_bazel(project, patterns, policy, change)
