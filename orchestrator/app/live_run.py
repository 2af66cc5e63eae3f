"""Runs Bazel for a comparison with the baseline."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial

from orchestrator.app.bazel_run import BazelRun
from orchestrator.app.project import Project
from orchestrator.app.request import ChangeRequest
from orchestrator.baseline.build_watcher import BuildWatcher
from orchestrator.baseline.check import Trials
from orchestrator.baseline.results import Results
from orchestrator.baseline.scope import RunScope, scopes_of
from orchestrator.baseline.targets import results_of
from orchestrator.git.tree_state import TreeState
from orchestrator.model.labels import Label, is_label
from orchestrator.model.policy import Mode, Policy
from orchestrator.model.records import TestRecord
from orchestrator.model.verdicts import Result


class LiveRun(BazelRun):
    def __init__(
        self,
        project: Project,
        patterns: list[str],
        policy: Policy,
        change: ChangeRequest | None = None,
        is_selection: bool = False,
    ) -> None:
        """`is_selection` says that the policy leaves out some tests that the patterns match."""
        self._patterns, self._is_selection = patterns, is_selection
        self._checkout = TreeState(project.workspace.root, "", project.own_files)
        self._code_at_start = self._checkout.digest()
        self._watcher = BuildWatcher()
        project.watch_bazel(self._watcher.add)
        super().__init__(project, patterns, policy, change, every_case=True)

    @classmethod
    def of_everything(cls, project: Project, patterns: list[str], record: bool) -> "LiveRun":
        """Detection mode, with no limit, is the one in which a known failure keeps no dependent from running."""
        policy = Policy(mode=Mode.DETECTION, max_reruns=project.settings.max_reruns, record=record)
        return cls(project, patterns, policy)

    def first_results(self) -> Results:
        self.run_rounds()
        return replace(results_of(self.session, self._watcher), covers=self._covers, scopes=[self._scope])

    def trials(self, retries_to_confirm: int | None) -> Trials:
        """A retry clears nothing once any tracked file has changed."""
        rerun = partial(self.run_rounds, lambda: self._checkout.digest() == self._code_at_start)
        return Trials(
            self.session, rerun, retries_to_confirm=retries_to_confirm, muted=self.muted(), history=self.history
        )

    def history(self, targets: Collection[Label]) -> Mapping[Label, TestRecord]:
        return {label: trial.record for label, trial in self.session.trials.items() if label in targets}

    def muted(self) -> set[Label]:
        """The tests whose failures the user has chosen to let through."""
        gate = self.session.gate
        return {
            label
            for label, trial in self.session.trials.items()
            if trial.saw_failure
            and (
                (result := gate.rule(trial).result) is Result.QUARANTINED
                or (result is Result.FLAKE and trial.record.muted_on(gate.now.date()))
            )
        }

    @property
    def _scope(self) -> RunScope:
        return scopes_of(self._patterns, self._project.workspace.package, self._watcher.filters)[0]

    def _covers(self, file: str) -> bool:
        """Whether a file of the baseline was to be run, so that its cases are missing if they are not here."""
        if trial := self.session.trials.get(file):
            return not (self._is_selection and trial.skip_reason) and not trial.blocked_by
        if self._is_selection:
            return False
        return not is_label(file) or self._scope.matches(file)
