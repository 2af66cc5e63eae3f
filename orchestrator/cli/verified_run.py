"""`testset run` with verification enabled: the run is also compared with the baseline."""

from dataclasses import replace

from orchestrator.baseline.check import Check, Trials
from orchestrator.cli.baseline import baseline_files, commit_message, offline_session
from orchestrator.cli.baseline_live import LiveRun
from orchestrator.cli.project import Project
from orchestrator.cli.regression import is_regression_run
from orchestrator.model.policy import Policy
from orchestrator.model.records import State
from orchestrator.model.verdicts import Verdict
from orchestrator.report.model import Report
from orchestrator.system import interrupts


def run_and_compare(project: Project, patterns: list[str], policy: Policy) -> Report:
    """The comparison can add to what blocks, and never takes from it. It makes no runs of its own."""
    files = baseline_files(project)
    leaves_tests_out = policy.states != frozenset(State) or policy.max_failures or policy.skip_unchanged
    is_selection = bool(leaves_tests_out) or is_regression_run(project)
    live = LiveRun(project, patterns, policy, is_selection)
    with interrupts.deferred():
        present = live.first_results()
        report = live.report(live.session.conclude(interrupts.interrupted()))
    judgement, old = report.judgement, files.load()
    present = replace(present, troubles=list(judgement.troubles))
    passed = judgement.verdict is Verdict.PASS
    only_updates = old.tests is not None and not old.unreadable and not is_selection
    # Nobody asked for a baseline, so a red or partial run must not become one.
    may_store = passed and present.is_green and (live.is_whole or only_updates)
    check = Check(files, Trials(offline_session(project), muted=live.muted(), history=live.history), old, present)
    section = check.run(lambda: commit_message(project), may_store=may_store)
    # A run that did not pass has already told of its own gaps.
    troubles = section.judgement.troubles if passed else judgement.troubles
    judgement = replace(judgement, blockers=[*judgement.blockers, *section.judgement.blockers], troubles=troubles)
    return replace(report, judgement=judgement, sections=[*report.sections, section])
