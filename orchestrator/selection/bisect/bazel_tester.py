"""Reaches the test at any commit, through one worktree and a Bazel server of its own."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.bazel.catalog_query import query_set
from orchestrator.bazel.client import Bazel
from orchestrator.bazel.existence import is_package
from orchestrator.bazel.fingerprints import fingerprints
from orchestrator.bazel.flags import BuildFlags
from orchestrator.bazel.proto.build_event_stream_pb2 import BuildEvent
from orchestrator.bazel.runner import BazelRunner
from orchestrator.model import labels
from orchestrator.model.errors import CommandError, UsageError
from orchestrator.model.labels import Label
from orchestrator.model.results import Execution, Outcome, Repeat, Round
from orchestrator.model.text import counted, repair_encoding
from orchestrator.selection.bisect.commits import Span, short
from orchestrator.selection.bisect.finding import Absent, Halted, Untestable
from orchestrator.selection.bisect.scratch import OUTPUT_BASE, scratch_folder
from orchestrator.selection.bisect.worktree import Worktree
from orchestrator.selection.own_server import bazel_place, on_own_server
from orchestrator.system import interrupts
from orchestrator.system.workspace import BAZEL_ROOT_MARKERS

_TRIES_PER_COMMIT = 2
# More than this, and the fault is the infrastructure's, not the commits'.
_LOST_COMMITS_IN_A_ROW = 8
_SHUTDOWN_SECONDS = 60
_TMP = Path("/tmp")


@dataclass(frozen=True)
class Assignment:
    test: Label
    span: Span
    inconclusive_exit_codes: tuple[int, ...]
    deadline: float | None
    announce: Callable[[str], AbstractContextManager[None]]
    """Shows what is going on, for as long as it does."""


class BazelTester:
    def __init__(self, assignment: Assignment, bazel: Bazel, worktree: Worktree, users_workspace: Path) -> None:
        self._assignment = assignment
        self._test = assignment.test
        self._bazel = bazel
        self._worktree = worktree
        self._users_workspace = users_workspace
        self._lost_commits = 0
        self._is_settled = False
        self._flags = BuildFlags()
        self._plain_results: dict[str, set[bool]] = {}
        self._seeds_used = 0

    def fingerprint(self, commit: str) -> str | None:
        with self._at(commit, "reading the test's inputs"):
            fingerprint = fingerprints(self._bazel, self._worktree.workspace, [self._test]).get(self._test)
            if fingerprint is None and self._is_absent():
                raise Absent("the test does not exist")
            return fingerprint

    def run(self, commit: str, count: int) -> list[bool]:
        with self._at(commit, counted(count, "run")):
            for _ in range(_TRIES_PER_COMMIT):
                runs, loss = self._batch(commit, count)
                if runs:
                    self._lost_commits = 0
                    return runs
                self._check_the_clock()
        self._lost_commits += 1
        if self._lost_commits >= _LOST_COMMITS_IN_A_ROW:
            raise Halted(f"no commit gives a result any more: {loss}")
        raise Untestable(f"its runs were lost: {loss}")

    def _batch(self, commit: str, count: int) -> tuple[list[bool], str]:
        """The runs, and why there may be none.

        A failure of plain `bazel test` may need its seed, so runs are plain for as long as that could explain all.
        After that each has a new seed, since runs that share one are not independent.
        """
        runs: list[bool] = []
        while len(runs) < count and not self._wants_seeds():
            more, loss = self._round(commit, Round({self._test: 1}, Repeat.NONE))
            if not more:
                return runs, loss
            runs += more
            self._plain_results.setdefault(commit, set()).update(more)
        if runs:
            return runs, ""
        plan = Round({self._test: count}, Repeat.WIDE, seeds_used=self._seeds_used + 1)
        self._seeds_used += count
        return self._round(commit, plan)

    def _wants_seeds(self) -> bool:
        plain = self._plain_results
        return True in plain.get(self._assignment.span.bad, ()) or any(len(results) > 1 for results in plain.values())

    def _note_flags(self, event: BuildEvent) -> None:
        if event.HasField("options_parsed"):
            self._flags = BuildFlags.of(event.options_parsed.cmd_line)

    def _round(self, commit: str, plan: Round) -> tuple[list[bool], str]:
        bazel = self._bazel if plan.repeat is Repeat.WIDE else replace(self._bazel, on_event=self._note_flags)
        runner = BazelRunner(bazel, may_set_seeds=self._flags.may_set_seeds)
        try:
            result = runner.run(replace(plan, deadline=self._assignment.deadline), lambda label, outcome: None)
        except UsageError as error:
            # At the bad end it is the user's flags that Bazel refuses; earlier, it is that commit's settings.
            if commit == self._assignment.span.bad:
                raise
            raise Untestable(error.problem) from error
        except CommandError as error:
            return [], error.problem
        executions = result.executions.get(self._test, ())
        runs = [execution.outcome is Outcome.PASSED for execution in executions if self._counts(execution)]
        if not runs and not result.trouble:
            if fault := result.unbuilt.get(self._test) or "\n".join(result.build_errors):
                raise Untestable(f"it does not build: {fault}")
            if reason := result.skipped.get(self._test):
                raise Untestable(f"the test is {reason}")
        causes = (execution.cause or f"it exited with {execution.exit_code}" for execution in executions)
        return runs, result.trouble or next(causes, "Bazel reported no result for the test")

    def _counts(self, execution: Execution) -> bool:
        if execution.outcome is Outcome.LOST or execution.cached:
            return False
        return execution.timed_out or execution.exit_code not in self._assignment.inconclusive_exit_codes

    def _is_absent(self) -> bool:
        """False where the package is broken, and so cannot say."""
        package = labels.package_of(self._test)
        folder = self._worktree.workspace / package.removeprefix("//")
        if package.startswith("//") and not is_package(folder):
            return True
        with suppress(CommandError):
            answer = self._bazel.query(query_set([f"{package}:all"]), "--output=label", "--consistent_labels")
            listed = repair_encoding(answer.stdout.decode(errors="replace")).splitlines()
            return answer.exit_code == 0 and self._test not in map(labels.normalize, listed)
        return False

    @contextmanager
    def _at(self, commit: str, activity: str) -> Iterator[None]:
        self._check_the_clock()
        with self._assignment.announce(f"{short(commit)}: {activity}"):
            self._worktree.check_out(commit)
            if not any((self._worktree.workspace / marker).is_file() for marker in BAZEL_ROOT_MARKERS):
                raise Absent("the Bazel workspace does not exist")
            self._settle_in()
            yield

    def _settle_in(self) -> None:
        """Let our server's actions see what the user's do.

        The Linux sandbox has a /tmp of its own, into which Bazel brings only the folders that hold the workspace and
        the output base. The user's are often beside Bazel's own files and local modules, and ours are not.
        """
        if self._is_settled or not (install_base := bazel_place(self._bazel, "install_base")):
            return
        self._is_settled = True
        self._worktree.keep(install_base.parent.parent)
        users = (install_base, self._users_workspace, self._users_workspace / "bazel-out")
        shown = {*map(_folder_in_tmp, (*users, *map(Path.resolve, users)))} - {_folder_in_tmp(self._worktree.path)}
        folders = sorted(str(folder) for folder in shown if folder and folder.is_dir())
        mounts = [f"--sandbox_add_mount_pair={folder}".replace(":", r"\:") for folder in folders]
        self._bazel = replace(self._bazel, flags=[*self._bazel.flags, *mounts])

    def _check_the_clock(self) -> None:
        if (deadline := self._assignment.deadline) is not None and time.monotonic() >= deadline:
            raise Halted("the time budget ran out")


def _folder_in_tmp(place: Path) -> Path | None:
    return next((folder for folder in (place, *place.parents) if folder.parent == _TMP), None)


@contextmanager
def tester_in_worktree(assignment: Assignment, users_bazel: Bazel, workspace: Path) -> Iterator[BazelTester]:
    """The user's checkout, index, server and output base are not touched."""
    with scratch_folder(assignment.span.top) as scratch:
        worktree = Worktree(assignment.span.top, workspace, scratch)
        own = on_own_server(users_bazel, scratch / OUTPUT_BASE)
        # Retries would spend runs that the search did not ask for.
        bazel = replace(own, folder=worktree.workspace, flags=[*own.flags, "--flaky_test_attempts=1"])
        try:
            yield BazelTester(assignment, bazel, worktree, workspace)
        finally:
            with interrupts.deferred(), assignment.announce("Cleaning up"), suppress(CommandError, Untestable):
                if (scratch / OUTPUT_BASE / "server").is_dir():
                    worktree.check_out(assignment.span.bad)  # an older commit's .bazelrc may not even parse
                    replace(bazel, flags=(), stall_timeout=_SHUTDOWN_SECONDS).ask("shutdown")
