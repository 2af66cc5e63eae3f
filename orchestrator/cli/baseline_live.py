"""Runs Bazel for a comparison with the baseline."""

from collections.abc import Sequence

from orchestrator.baseline.build_watcher import BuildWatcher
from orchestrator.baseline.results import is_label
from orchestrator.baseline.targets import Collector
from orchestrator.cli.bazel_run import run_with_bazel
from orchestrator.cli.project import Project
from orchestrator.model import labels
from orchestrator.model.labels import Label
from orchestrator.model.policy import Mode, Policy
from orchestrator.model.verdicts import Result, TestVerdict
from orchestrator.system.checkout import Checkout


class LiveRun:
    def __init__(self, project: Project, patterns: list[str], policy: Policy, is_selection: bool = False) -> None:
        """Runs the tests. `is_selection` says that the policy leaves out some that the patterns match."""
        self.project, self.policy = project, policy
        self._patterns, self._is_selection = patterns, is_selection
        self._checkout = Checkout(project.workspace.root, "", project.own_files)
        self._code_at_start = self._code()
        watcher, collector = BuildWatcher(), Collector(project.settings.inconclusive_exit_codes)
        project.watch_bazel(watcher.add)
        self.report = run_with_bazel(project, patterns, policy, collector.observe)
        self.log_ends = collector.reader.log_ends
        self.present = collector.results(watcher, unexcused=self._tests_with(Result.FAILED))
        self.present.troubles += self.report.judgement.troubles
        self.present.lost |= {label: test.reason for label, test in self._tests_with(Result.INCONCLUSIVE).items()}
        self.present.covers = self._covers
        self.is_whole = not (is_selection or watcher.filters_tests) and _take_all(patterns, project.workspace.package)
        """Whether it ran every test. In a baseline of only some, a later failure of another would count as new."""

    @classmethod
    def of_everything(cls, project: Project, patterns: list[str], record: bool) -> "LiveRun":
        """Detection mode, with no limit, is the one in which a known failure keeps no dependent from running."""
        policy = Policy(mode=Mode.DETECTION, max_reruns=project.settings.max_reruns, record=record)
        return cls(project, patterns, policy)

    @property
    def muted(self) -> set[Label]:
        """The tests whose failures the user has chosen to let through."""
        today = self.report.created.date()
        flakes = {label for label, test in self._tests_with(Result.FLAKE).items() if test.record.muted_on(today)}
        return {*self._tests_with(Result.QUARANTINED), *flakes}

    def code_has_changed(self) -> bool:
        return self._code() != self._code_at_start

    def _code(self) -> str:
        return self._checkout.identify([""])[""]  # a checkout has the same answer for every label

    def _tests_with(self, result: Result) -> dict[Label, TestVerdict]:
        return {label: test for label, test in self.report.judgement.tests.items() if test.result is result}

    def _covers(self, file: str) -> bool:
        """Whether a file of the baseline was to be run, so that its cases are missing if they are not here."""
        if test := self.report.judgement.tests.get(file):
            left_out = self._is_selection and test.result is Result.SKIPPED
            return not left_out and test.result is not Result.DEPENDENCIES_FAILED
        if self._is_selection:
            return False
        return not is_label(file) or _is_matched(file, self._patterns, self.project.workspace.package)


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
