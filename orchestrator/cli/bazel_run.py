"""Puts the parts together to run tests through Bazel."""

from dataclasses import replace
from typing import TYPE_CHECKING

from orchestrator.bazel.discovery import Discovery, discover
from orchestrator.bazel.runner import BazelRunner
from orchestrator.cli.inputs import inputs_of
from orchestrator.cli.project import Project
from orchestrator.cli.regression import is_regression_run, limits_of, omission_notes, read_change
from orchestrator.engine import reruns
from orchestrator.engine.driver import Driver, Inputs, Observer, Progress
from orchestrator.engine.planner import Planner
from orchestrator.engine.session import Session
from orchestrator.model.policy import Effort, Policy
from orchestrator.report.model import Report
from orchestrator.report.progress import showing_progress

if TYPE_CHECKING:
    from orchestrator.selection.change import Change
    from orchestrator.selection.choice import Selection


def run_with_bazel(project: Project, patterns: list[str], policy: Policy, observer: Observer | None = None) -> Report:
    """An `observer` also gets the outputs of passing runs."""
    session = Session(project.store, project.settings, policy)
    change = read_change(project) if is_regression_run(project) else None
    with showing_progress(project.errors, live=not project.verbose) as progress:
        found = discover(project.bazel, patterns, project.workspace.package)
        if change is None:
            session.admit(found.tests, found.skipped)
            return _drive(project, session, found, progress, observer)
        selection = _select(project, change, found, policy)
        session.enrol(selection.selected)
        session.notes.extend(omission_notes(project, selection))
        narrowed = replace(found, patterns=selection.build_targets, tests=selection.selected, skipped={})
        report = _drive(project, session, narrowed, progress, observer, is_selection=True)
    judgement = replace(
        report.judgement,
        build_errors=[*selection.load_errors, *report.judgement.build_errors],
        nothing_to_test=report.judgement.nothing_to_test or not selection.affected,
    )
    return replace(report, judgement=judgement, sections=selection.sections())


def _select(project: Project, change: "Change", found: Discovery, policy: Policy) -> "Selection":
    from orchestrator.selection.selector import Selector

    selector = Selector(project.bazel, project.workspace.bazel_root, found, project.store)
    return selector.select(change, limits_of(project, policy), with_build_targets=True)


def _drive(
    project: Project,
    session: Session,
    found: Discovery,
    progress: Progress,
    observer: Observer | None,
    is_selection: bool = False,
) -> Report:
    inputs = inputs_of(project, found.flags, found.bazel_version, found.tests)
    skipped_decided_tests = _skip_unchanged(session, inputs)
    # A selection's patterns name no tests.
    matched_tests = () if is_selection else {*found.tests, *found.skipped}
    runner = BazelRunner(project.bazel, found.patterns, matched_tests, observer is not None, found.flags.may_set_seeds)
    planner = Planner(
        session,
        found.catalog,
        ranking=found.tests if is_selection else (),
        workers=found.flags.jobs or 1,
        build=bool(found.patterns),
    )
    judgement = Driver(runner, inputs, progress, observer).drive(session, planner)
    judgement = replace(judgement, nothing_to_test=skipped_decided_tests, notes=[*judgement.notes, *inputs.notes()])
    return Report(judgement, project.settings, found.catalog, project.variant, inputs.commit)


def _skip_unchanged(session: Session, inputs: Inputs) -> bool:
    """Apply `--skip-unchanged`, and say whether that skipped any test."""
    if not session.policy.skip_unchanged:
        return False
    if session.policy.effort is not Effort.MAX:
        session.notes.append("--skip-unchanged does nothing without --effort max.")
        return False
    trials = {label: trial for label, trial in session.trials.items() if not trial.is_ruled_out}
    identities = inputs.identify(trials)
    decided = [
        trial for label, trial in trials.items() if reruns.already_decided(trial, identities[label], session.settings)
    ]
    for trial in decided:
        trial.skip_reason = "unchanged: the SPRT has already decided on these inputs (--skip-unchanged)"
    return bool(decided)
