"""Runs one job at a time, in a folder of its own."""

from itertools import count
from pathlib import Path

from orchestrator.local import tree
from orchestrator.local.attempt import Attempt, Job
from orchestrator.local.environment import TestEnvironment
from orchestrator.local.manifest import BuiltSet, Member
from orchestrator.model.results import Execution, Outcome
from orchestrator.system.scratch import remove_tree

# What Bazel gives a test that is marked `flaky`.
_FLAKY_ATTEMPTS = 3


class Worker:
    def __init__(self, built: BuiltSet, conditions: TestEnvironment, folder: Path) -> None:
        self._built = built
        self._conditions = conditions
        self._folder = folder
        self._serials = count()
        self._tree: tree.RunfilesTree | None = None
        self._tree_owner: Member | None = None
        self._attempt: Attempt | None = None

    def run(self, job: Job) -> list[Execution]:
        """The job's attempts. Those that failed keep their log and XML in this worker's folder."""
        attempts = [self._attempt_once(job)]
        most = job.attempts or (_FLAKY_ATTEMPTS if job.member.flaky else 1)
        while attempts[-1].outcome is Outcome.FAILED and len(attempts) < most:
            attempts.append(self._attempt_once(job))
        return attempts

    def watch(self, stop: bool) -> None:
        if self._attempt:
            self._attempt.watch(stop)

    def _attempt_once(self, job: Job) -> Execution:
        outputs = self._folder / str(next(self._serials))
        try:
            self._attempt = Attempt(job, self._conditions, self._working_folder(job.member), outputs)
            execution = self._attempt.run()
        except OSError as error:
            execution = Execution(Outcome.LOST, cause=f"it could not be run: {error}")
        remove_tree(outputs / "tmp" if execution.outputs else outputs)
        return execution

    def _working_folder(self, member: Member) -> Path:
        if self._tree and not (self._tree_owner is member and self._tree.is_untouched):
            remove_tree(self._tree.root)
            self._tree = None
        if self._tree is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            working_folder = self._folder / f"{next(self._serials)}.runfiles" / self._built.manifest.workspace
            self._tree, self._tree_owner = tree.RunfilesTree(working_folder, self._built.layout_of(member)), member
        return self._tree.working_folder
