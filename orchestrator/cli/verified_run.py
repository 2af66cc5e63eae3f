"""`testset run` with verification enabled: the run is also compared with the baseline."""

from dataclasses import replace

from orchestrator.baseline.check import Check, GivenRetries
from orchestrator.cli.baseline import baseline_files, commit_message
from orchestrator.cli.baseline_live import LiveRun
from orchestrator.cli.project import Project
from orchestrator.cli.regression import is_regression_run
from orchestrator.model.policy import Policy
from orchestrator.model.records import State
from orchestrator.model.verdicts import Verdict
from orchestrator.report.model import Report


def run_and_compare(project: Project, patterns: list[str], policy: Policy) -> Report:
    """The comparison can add to what blocks, and never takes from it. It makes no runs of its own."""
    files = baseline_files(project)
    leaves_tests_out = policy.states != frozenset(State) or policy.max_failures or policy.skip_unchanged
    is_selection = bool(leaves_tests_out) or is_regression_run(project)
    live = LiveRun(project, patterns, policy, is_selection)
    judgement = live.report.judgement
    passed = judgement.verdict is Verdict.PASS
    old = files.load()
    only_updates = old.tests is not None and not old.unreadable and not is_selection
    findings = Check(
        files,
        project.settings,
        GivenRetries(),
        description=lambda: commit_message(project),
        # Nobody asked for a baseline, so a red or partial run must not become one.
        may_store=passed and live.present.is_green and (live.is_whole or only_updates),
        muted=live.muted,
    ).run(old, live.present)
    # A run that did not pass has already told of its own gaps.
    troubles = findings.gaps if passed else judgement.troubles
    judgement = replace(judgement, blockers=[*judgement.blockers, *findings.blockers], troubles=troubles)
    return replace(live.report, judgement=judgement, sections=[*live.report.sections, findings])
