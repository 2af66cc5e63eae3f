"""Follows a first round with the comparison of its failures with the base."""

from collections.abc import Mapping
from functools import partial

from orchestrator.app.follow_up import FirstRound
from orchestrator.app.project import Project
from orchestrator.blame.base import BaseCommit, BazelBase
from orchestrator.blame.builds import attribute_builds
from orchestrator.blame.edits import Edits, Touch
from orchestrator.blame.inquest import Inquest
from orchestrator.git import Repository
from orchestrator.model.labels import Label
from orchestrator.model.results import Failure
from orchestrator.report import console
from orchestrator.selection.change import ChangedFiles, Edit
from orchestrator.system import interrupts


class BaseComparison:
    def __init__(self, project: Project, repository: Repository, change: ChangedFiles, deadline: float | None) -> None:
        self._project, self._repository, self._change, self._deadline = project, repository, change, deadline
        self._base = BaseCommit(change.base, project.checkout, project.settings, deadline, project.errors.line)
        self.patterns: list[str] = []
        """Those of the first rounds."""
        self._has_shown_a_failure = False

    def __call__(self, first: FirstRound) -> None:
        session, earlier_error = first.session, first.session.infra_error
        self.patterns += first.patterns
        if interrupts.interrupted():
            return
        base = BazelBase(self._base, first.patterns, first.bazel, first.flags.may_set_seeds)
        attribute_builds(session, base, first.driver.inputs)
        first.driver.run(session, Inquest(session, base, self._touched(first), self._deadline, self._show_first))
        # A later round that went well does not make up for what the first ones lost.
        session.infra_error = earlier_error or session.infra_error

    def _touched(self, first: FirstRound) -> Mapping[Label, Touch]:
        files, trials = self._change.files, first.session.trials
        if not self._change.base:
            return {}
        came_or_went = {file for file, edit in files.items() if edit is Edit.OTHER}
        at_base = partial(self._repository.content_at, self._change.base)
        edits = Edits(self._project.workspace.bazel_root, files, came_or_went, at_base)
        touched, in_doubt = edits.touches(first.bazel, [label for label, trial in trials.items() if trial.has_result])
        unknown = [test for test in in_doubt if not trials[test].record.history]
        return touched | dict.fromkeys(self._base.lacks(unknown) if unknown else (), Touch.NEW)

    def _show_first(self, label: Label, failure: Failure) -> None:
        if not self._has_shown_a_failure:
            console.show_early_failure(self._project.errors, label, failure)
        self._has_shown_a_failure = True
