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
from orchestrator.bazel.runner import BazelRunner
from orchestrator.model import labels
from orchestrator.model.errors import CommandError, UsageError
from orchestrator.model.labels import Label
from orchestrator.model.results import Execution, Outcome, Round
from orchestrator.model.text import counted, repair_encoding
from orchestrator.selection.bisect.commits import Span, short
from orchestrator.selection.bisect.finding import Absent, Halted, Untestable
from orchestrator.selection.bisect.scratch import scratch_folder
from orchestrator.selection.bisect.worktree import Worktree
from orchestrator.system import interrupts
from orchestrator.system.workspace import BAZEL_ROOT_MARKERS

_TRIES_PER_COMMIT = 2
# More than this, and the fault is the infrastructure's, not the commits'.
_LOST_COMMITS_IN_A_ROW = 8
# So that the server ends by itself if we are killed.
_IDLE_SECONDS = 600
_SHUTDOWN_SECONDS = 60


@dataclass(frozen=True)
class Assignment:
    test: Label
    span: Span
    inconclusive_exit_codes: tuple[int, ...]
    deadline: float | None
    announce: Callable[[str], AbstractContextManager[None]]
    """Shows what is going on, for as long as it does."""


class BazelTester:
    def __init__(self, assignment: Assignment, bazel: Bazel, worktree: Worktree) -> None:
        self._assignment = assignment
        self._test = assignment.test
        self._bazel = bazel
        self._worktree = worktree
        self._lost_commits = 0

    def fingerprint(self, commit: str) -> str | None:
        with self._at(commit, "reading the test's inputs"):
            fingerprint = fingerprints(self._bazel, self._worktree.workspace, [self._test]).get(self._test)
            if fingerprint is None and self._is_absent():
                raise Absent("the test does not exist")
            return fingerprint

    def run(self, commit: str, count: int) -> list[bool]:
        with self._at(commit, counted(count, "run")):
            for _ in range(_TRIES_PER_COMMIT):
                runs, loss = self._round(commit, count)
                if runs:
                    self._lost_commits = 0
                    return runs
                self._check_the_clock()
        self._lost_commits += 1
        if self._lost_commits >= _LOST_COMMITS_IN_A_ROW:
            raise Halted(f"no commit gives a result any more: {loss}")
        raise Untestable(f"its runs were lost: {loss}")

    def _round(self, commit: str, count: int) -> tuple[list[bool], str]:
        """The runs, and why there may be none."""
        plan = Round({self._test: count}, deadline=self._assignment.deadline)
        try:
            result = BazelRunner(self._bazel).run(plan, lambda label, outcome: None)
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
            yield

    def _check_the_clock(self) -> None:
        if (deadline := self._assignment.deadline) is not None and time.monotonic() >= deadline:
            raise Halted("the time budget ran out")


@contextmanager
def tester_in_worktree(assignment: Assignment, users_bazel: Bazel, workspace: Path) -> Iterator[BazelTester]:
    """The user's checkout, index, server and output base are not touched."""
    with scratch_folder(assignment.span.top) as scratch:
        worktree = Worktree(assignment.span.top, workspace, scratch)
        own_server = [f"--output_base={scratch / 'output'}", f"--max_idle_secs={_IDLE_SECONDS}"]
        bazel = replace(
            users_bazel,
            folder=worktree.workspace,
            startup_flags=[*users_bazel.startup_flags, *own_server],
            # Retries would spend runs that the search did not ask for.
            flags=[*users_bazel.flags, "--flaky_test_attempts=1"],
        )
        try:
            yield BazelTester(assignment, bazel, worktree)
        finally:
            with interrupts.deferred(), assignment.announce("Cleaning up"), suppress(CommandError, Untestable):
                if (scratch / "output/server").is_dir():
                    worktree.check_out(assignment.span.bad)  # an older commit's .bazelrc may not even parse
                    replace(bazel, flags=(), stall_timeout=_SHUTDOWN_SECONDS).ask("shutdown")
