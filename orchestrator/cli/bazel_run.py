"""Puts the parts together to run tests through Bazel."""

from orchestrator.bazel.discovery import discover
from orchestrator.bazel.runner import BazelRunner
from orchestrator.cli.inputs import inputs_of
from orchestrator.cli.project import Project
from orchestrator.engine.driver import Driver, Observer
from orchestrator.engine.planner import Planner
from orchestrator.engine.session import Session
from orchestrator.model.policy import Policy
from orchestrator.report.model import Report
from orchestrator.report.progress import showing_progress


def run_with_bazel(project: Project, patterns: list[str], policy: Policy, observer: Observer | None = None) -> Report:
    """An `observer` also gets the outputs of passing runs."""
    session = Session(project.store, project.settings, policy)
    with showing_progress(project.errors, live=not project.verbose) as progress:
        found = discover(project.bazel, patterns, project.workspace.package)
        session.admit(found.tests, found.skipped)
        inputs = inputs_of(project, found.flags, found.bazel_version, found.tests)
        runner = BazelRunner(project.bazel, found.patterns, {*found.tests, *found.skipped}, observer is not None)
        planner = Planner(session, found.catalog, workers=found.flags.jobs or 1, build=bool(found.patterns))
        judgement = Driver(runner, inputs, progress, observer).drive(session, planner)
    return Report(judgement, project.settings, found.catalog, project.variant, inputs.commit)
