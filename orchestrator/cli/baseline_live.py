"""Runs Bazel for a comparison with the baseline."""

from collections import defaultdict
from collections.abc import Sequence

from orchestrator.baseline.build_watcher import BuildWatcher
from orchestrator.baseline.results import is_label
from orchestrator.baseline.targets import Collector
from orchestrator.cli.bazel_run import run_with_bazel
from orchestrator.cli.project import Project
from orchestrator.model import labels
from orchestrator.model.labels import Label
from orchestrator.model.policy import Mode, Policy
from orchestrator.model.verdicts import Result
from orchestrator.system.checkout import Checkout


class LiveRun:
    def __init__(self, project: Project, patterns: list[str], policy: Policy, is_selection: bool = False) -> None:
        """`is_selection` says that the policy leaves out tests that the patterns match."""
        self.project, self.policy = project, policy
        project.watch_bazel((watcher := BuildWatcher()).add)
        self._checkout = Checkout(project.workspace.root, "", self.project.own_files)
        self._state = self._checkout.identify([""])
        collector = Collector(project.settings.inconclusive_exit_codes)
        self.report = run_with_bazel(self.project, patterns, policy, collector.observe)
        self.log_ends = collector.reader.log_ends
        judgement = self.report.judgement
        by_result: defaultdict[Result, set[Label]] = defaultdict(set)
        for label, test in judgement.tests.items():
            by_result[test.result].add(label)
        self.muted = by_result[Result.QUARANTINED] | {
            label
            for label in by_result[Result.FLAKE]
            if judgement.tests[label].record.muted_on(self.report.created.date())
        }
        self.present = present = collector.results(watcher, by_result[Result.FAILED])
        present.troubles += judgement.troubles
        present.lost |= {label: judgement.tests[label].reason for label in sorted(by_result[Result.INCONCLUSIVE])}
        not_run = by_result[Result.DEPENDENCIES_FAILED] | (by_result[Result.SKIPPED] if is_selection else set())
        wildcards = [] if is_selection else patterns

        def covers(file: str) -> bool:
            if file in judgement.tests:
                return file not in not_run
            return _is_matched(file, wildcards, project.workspace.package) if is_label(file) else not is_selection

        present.covers = covers

    @classmethod
    def of_everything(cls, project: Project, patterns: list[str], record: bool) -> "LiveRun":
        """Detection mode, with no limit, is the one in which a known failure keeps no dependent from running."""
        policy = Policy(mode=Mode.DETECTION, max_reruns=project.settings.max_reruns, record=record)
        return cls(project, patterns, policy)

    def code_has_changed(self) -> bool:
        return self._checkout.identify([""]) != self._state


def _is_matched(label: Label, patterns: Sequence[str], package: str) -> bool:
    """Whether the patterns would match a target that is no longer there. As in Bazel, the last word stands."""
    for pattern in reversed(patterns):
        if labels.matches(labels.absolute(pattern.removeprefix("-"), package), label):
            return not pattern.startswith("-")
    return False
