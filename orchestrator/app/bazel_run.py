"""Puts the parts together to run tests through Bazel."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from orchestrator.app.follow_up import FirstRound, FollowUp
from orchestrator.app.inputs import inputs_of
from orchestrator.app.project import Project
from orchestrator.app.request import ChangeRequest
from orchestrator.bazel.discovery import Discovery
from orchestrator.bazel.flags import to_reproduce
from orchestrator.bazel.recall import CheckingRunner, DiscoveryMemo, Outdated
from orchestrator.bazel.runner import BazelRunner
from orchestrator.bazel.sources import Stamper
from orchestrator.cases.outputs import OutputReader
from orchestrator.engine import reruns
from orchestrator.engine.driver import Driver, Inputs
from orchestrator.engine.planner import Planner
from orchestrator.engine.session import Origin, Session
from orchestrator.engine.trial import Trial
from orchestrator.model.labels import Label
from orchestrator.model.policy import Effort, Policy
from orchestrator.model.records import State
from orchestrator.model.verdicts import Judgement
from orchestrator.report.model import Report
from orchestrator.report.progress import showing_progress, waiting
from orchestrator.system import interrupts

if TYPE_CHECKING:
    from orchestrator.selection.choice import Selection


def run_with_bazel(
    project: Project, patterns: list[str], policy: Policy, change: ChangeRequest | None = None
) -> Report:
    run = BazelRun(project, patterns, policy, change)
    with interrupts.deferred():
        run.run_rounds()
        return run.report(run.session.conclude(interrupts.interrupted()))


@dataclass(frozen=True)
class Part:
    """What one of several jobs or sources is to run."""

    choose: Callable[[Collection[Label]], Collection[Label]]
    builds_the_rest: bool


class BazelRun:
    def __init__(
        self,
        project: Project,
        patterns: list[str],
        policy: Policy,
        change: ChangeRequest | None,
        every_case: bool = False,
        part: Part | None = None,
    ) -> None:
        """Finds the tests. With `every_case`, the cases of passing runs are read too."""
        self._project, self._policy, self._part = project, policy, part
        self._reader = OutputReader(project.settings.never_flaky, every_case)
        self._choose: Callable[[Discovery], Selection] | None = None
        if change:
            from orchestrator.app.select import selecting

            self._choose = selecting(project, change, policy)
        self._stamper = Stamper(project.workspace.bazel_root, project.own_files)
        self._memo = DiscoveryMemo(project.bazel, self._stamper, patterns, project.workspace.package)
        # Only a first round of all the patterns can show that a recalled discovery is wrong.
        may_recall = not (change or part or policy.max_failures or policy.skip_unchanged)
        self._prepare(recalled := self._memo.recall() if may_recall else None)
        if recalled and self._fixes_to_retest():
            self._prepare()

    def _prepare(self, recalled: Discovery | None = None) -> None:
        """Start a session."""
        project, part = self._project, self._part
        self.session = session = Session(project.store, project.settings, self._policy)
        with waiting(project.errors, "Asking Bazel for the tests", live=not (project.verbose or recalled)):
            found = recalled or self._memo.renew()
            self._selection = selection = self._choose(found) if self._choose else None
        session.notes += [f"Bazel finds no targets under {pattern}." for pattern in found.empty_patterns]
        self._patterns, self._flags, matched_tests = found.patterns, found.flags, {*found.tests, *found.skipped}
        # Chosen from all the tests, since a selection depends on the history.
        ours = part.choose(matched_tests) if part else matched_tests
        self._is_left_to_others = bool(part and found.tests)
        if recalled:  # Bazel must skip them again, and so is not told to
            matched_tests = matched_tests - recalled.incompatible
        if selection:
            from orchestrator.app.select import omission_notes

            session.notes.extend(omission_notes(project, selection))
            session.add_build_errors(selection.load_errors)
            found = replace(found, patterns=selection.build_targets, tests=selection.selected, skipped={})
            matched_tests = set()  # its patterns name none
        if part:
            skipped = {test: why for test, why in found.skipped.items() if test in ours}
            patterns = list(found.patterns) if part.builds_the_rest else []
            found = replace(found, patterns=patterns, tests=[*filter(ours.__contains__, found.tests)], skipped=skipped)
        if selection:
            session.enrol(found.tests)
        else:
            session.admit(found.tests, found.skipped)
        self._catalog = found.catalog
        self._fingerprints = inputs_of(project, found.flags, found.bazel_version, found.tests, self._stamper)
        self._skipped_decided_tests = _skip_unchanged(session, self._fingerprints)
        runner = BazelRunner(project.bazel, self._reader, found.patterns, matched_tests, found.flags.may_set_seeds)
        self._runner = CheckingRunner(runner, self._memo) if recalled else runner
        ranking, workers = found.tests if selection else (), found.flags.jobs or 1
        self._planner = Planner(session, found.catalog, ranking=ranking, workers=workers, build=bool(found.patterns))

    def run_rounds(self, is_same_code: Callable[[], bool] = lambda: True, follow_up: FollowUp | None = None) -> None:
        """Until the planner needs no more."""
        try:
            self._run_rounds(inputs := _WhileSameCode(self._fingerprints, is_same_code), follow_up)
        except Outdated as outdated:
            self._prepare()
            self._take_over(outdated, inputs.latest)
            self._run_rounds(_WhileSameCode(self._fingerprints, is_same_code), follow_up)

    def _run_rounds(self, inputs: Inputs, follow_up: FollowUp | None) -> None:
        project = self._project
        if fixed := self._fixes_to_retest():
            from orchestrator.app.explain import retest_fixes

            retest_fixes(project, self.session, fixed, self._flags, self._fingerprints)
        with showing_progress(project.errors, live=not project.verbose) as progress:
            driver = Driver(self._runner, inputs, progress)
            driver.run(self.session, self._planner)
            if follow_up:
                follow_up(FirstRound(self.session, driver, project.bazel, self._patterns, self._flags))

    def _take_over(self, outdated: Outdated, inputs_before: Mapping[Label, str]) -> None:
        """Keep the runs of a round that was planned wrongly. Were it made again, a failure would get a free retry."""
        from orchestrator.bazel.provenance import Provenance

        project, invocation, trials = self._project, outdated.invocation, self.session.trials
        wanted = {label for label, trial in trials.items() if not trial.is_ruled_out}
        executions = {label: runs for label, runs in outdated.result.executions.items() if label in wanted}
        inputs = dict(self._fingerprints.identify(executions))
        if in_doubt := [label for label in executions if inputs[label] != inputs_before.get(label)]:
            provenance = Provenance(project.bazel, project.workspace.bazel_root, {invocation: in_doubt})
            for label in provenance.differences(invocation):
                del inputs[label]
        result = replace(outdated.result, executions=executions, unbuilt={}, build_errors=(), skipped={})
        self.session.absorb(result, Origin(self._fingerprints.commit, self._fingerprints.branch, inputs))
        self.session.invocations += 1

    def _fixes_to_retest(self) -> list[Trial]:
        policy, trials = self.session.policy, self.session.trials.values()
        if not (policy.effort and policy.burn_in) or self._flags.filters_cases:
            return []
        burning_in = (trial for trial in trials if trial.record.state is State.BURNING_IN and not trial.is_ruled_out)
        return [trial for trial in burning_in if trial.record.old_flake and trial.record.old_flake.awaits_retest]

    def report(self, judgement: Judgement) -> Report:
        project, selection = self._project, self._selection
        judgement = replace(
            judgement,
            nothing_to_test=judgement.nothing_to_test
            or self._skipped_decided_tests
            or self._is_left_to_others
            or bool(selection and not selection.affected),
            notes=[*judgement.notes, *self._fingerprints.notes()],
        )
        commit, flags = self._fingerprints.commit, to_reproduce(project.bazel.flags)
        report = Report(judgement, project.settings, self._catalog, project.variant, commit, flags=flags)
        if selection:
            return replace(report, sections=selection.sections(), selected=(len(selection.selected), selection.total))
        return report


class _WhileSameCode:
    def __init__(self, inputs: Inputs, is_same_code: Callable[[], bool]) -> None:
        self.commit, self.branch = inputs.commit, inputs.branch
        self._inputs, self._is_same_code = inputs, is_same_code
        self.latest: Mapping[Label, str] = {}

    def identify(self, labels: Iterable[Label]) -> Mapping[Label, str]:
        self.latest = self._inputs.identify(labels) if self._is_same_code() else {}
        return self.latest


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
        label for label, trial in trials.items() if reruns.already_decided(trial, identities[label], session.settings)
    ]
    session.skip(dict.fromkeys(decided, "unchanged: the SPRT has already decided on these inputs (--skip-unchanged)"))
    return bool(decided)
