"""Runs Bazel for a comparison with the baseline."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from orchestrator.baseline.build_watcher import BuildWatcher
from orchestrator.baseline.check import Trials
from orchestrator.baseline.results import Results
from orchestrator.baseline.targets import results_of
from orchestrator.cli.bazel_run import BazelRun
from orchestrator.cli.project import Project
from orchestrator.model import labels
from orchestrator.model.labels import Label, is_label
from orchestrator.model.policy import Mode, Policy
from orchestrator.model.verdicts import Result
from orchestrator.system.checkout import Checkout


class LiveRun(BazelRun):
    def __init__(self, project: Project, patterns: list[str], policy: Policy, is_selection: bool = False) -> None:
        """`is_selection` says that the policy leaves out some tests that the patterns match."""
        self._patterns, self._is_selection = patterns, is_selection
        self._checkout = Checkout(project.workspace.root, "", project.own_files)
        self._code_at_start = self._code()
        self._watcher = BuildWatcher()
        project.watch_bazel(self._watcher.add)
        super().__init__(project, patterns, policy, every_case=True)

    @classmethod
    def of_everything(cls, project: Project, patterns: list[str], record: bool) -> "LiveRun":
        """Detection mode, with no limit, is the one in which a known failure keeps no dependent from running."""
        policy = Policy(mode=Mode.DETECTION, max_reruns=project.settings.max_reruns, record=record)
        return cls(project, patterns, policy)

    def first_results(self) -> Results:
        self.run_rounds()
        return replace(results_of(self.session, self._watcher), covers=self._covers)

    def trials(self, retries_to_confirm: int | None) -> Trials:
        """A retry clears nothing once any tracked file has changed."""
        rerun = partial(self.run_rounds, lambda: self._code() == self._code_at_start)
        return Trials(self.session, rerun, retries_to_confirm=retries_to_confirm, muted=self.muted())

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
    def is_whole(self) -> bool:
        """Whether it ran every test. In a baseline of only some, a later failure of another would count as new."""
        is_narrowed = self._is_selection or self._watcher.filters_tests
        return not is_narrowed and _take_all(self._patterns, self._project.workspace.package)

    def _code(self) -> str:
        return self._checkout.identify([""])[""]  # a checkout has the same answer for every label

    def _covers(self, file: str) -> bool:
        """Whether a file of the baseline was to be run, so that its cases are missing if they are not here."""
        if trial := self.session.trials.get(file):
            return not (self._is_selection and trial.skip_reason) and not trial.blocked_by
        if self._is_selection:
            return False
        return not is_label(file) or _is_matched(file, self._patterns, self._project.workspace.package)


def _take_all(patterns: Sequence[str], package: str) -> bool:
    if any(pattern.startswith("-") for pattern in patterns):
        return False
    return any(labels.package_of(labels.absolute(pattern, package)) == "//..." for pattern in patterns)


def _is_matched(label: Label, patterns: Sequence[str], package: str) -> bool:
    """Whether the patterns would match a target that is no longer there. As in Bazel, the last word stands."""
    for pattern in reversed(patterns):
        if labels.matches(labels.absolute(pattern.removeprefix("-"), package), label):
            return not pattern.startswith("-")
    return False
