"""Reaches the test at any commit, by probing a checkout."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator import git
from orchestrator.bazel.catalog_query import query_set
from orchestrator.bazel.client import Bazel
from orchestrator.bazel.existence import is_package
from orchestrator.bazel.fingerprints import fingerprints
from orchestrator.bazel.flags import BuildFlags
from orchestrator.bazel.proto.build_event_stream_pb2 import BuildEvent
from orchestrator.bazel.runner import BazelRunner
from orchestrator.bisect.commits import CommitRange, short
from orchestrator.bisect.finding import Absent, Halted, Untestable
from orchestrator.cases.outputs import OutputReader
from orchestrator.checkout.copies import Checkout, local_settings, open_checkout
from orchestrator.engine.probe import Probed, probe
from orchestrator.model import labels
from orchestrator.model.errors import CommandError, UsageError
from orchestrator.model.labels import Label
from orchestrator.model.results import Conditions, Outcome
from orchestrator.model.settings import Settings
from orchestrator.model.text import counted, repair_encoding
from orchestrator.system import interrupts
from orchestrator.system.scratch import scratch_folder

_TRIES_PER_COMMIT = 2
# More than this, and the fault is the infrastructure's, not the commits'.
_LOST_COMMITS_IN_A_ROW = 8
# Retries would spend runs that the search did not ask for.
_NO_RETRIES = "--flaky_test_attempts=1"


@dataclass(frozen=True)
class Assignment:
    test: Label
    span: CommitRange
    settings: Settings
    deadline: float | None
    announce: Callable[[str], AbstractContextManager[None]]
    """Shows what is going on, for as long as it does."""


class BazelTester:
    def __init__(self, assignment: Assignment, checkout: Checkout, overlay: list[Path]) -> None:
        self._assignment, self._test = assignment, assignment.test
        self._checkout, self._overlay = checkout, overlay
        self._conditions = Conditions(flags=(_NO_RETRIES, *checkout.sandbox_flags()))
        self._lost_commits = 0
        self._flags = BuildFlags()
        self._plain_results: dict[str, set[bool]] = {}
        self._seeds_used = 0

    def fingerprint(self, commit: str) -> str | None:
        with self._at(commit, "reading the test's inputs"):
            fingerprint = fingerprints(self._checkout.bazel, self._checkout.workspace, [self._test]).get(self._test)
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
            if not (seen := self._probe(commit, 1, seeds_used=0)).runs:
                return runs, seen.loss
            runs += _passes(seen)
            self._plain_results.setdefault(commit, set()).update(runs)
        if runs:
            return runs, ""
        seen = self._probe(commit, count, self._seeds_used + 1)
        self._seeds_used += count
        return _passes(seen), seen.loss

    def _wants_seeds(self) -> bool:
        plain = self._plain_results
        return True in plain.get(self._assignment.span.bad, ()) or any(len(results) > 1 for results in plain.values())

    def _note_flags(self, event: BuildEvent) -> None:
        if event.HasField("options_parsed"):
            self._flags = BuildFlags.of(event.options_parsed.cmd_line)

    def _probe(self, commit: str, count: int, seeds_used: int) -> Probed:
        bazel = replace(self._checkout.bazel, on_event=None if seeds_used else self._note_flags)
        where, job = BazelRunner(bazel, OutputReader(), may_set_seeds=self._flags.may_set_seeds), self._assignment
        try:
            seen = probe(
                [self._test], where, self._conditions, count, job.settings, seeds_used=seeds_used, deadline=job.deadline
            )
        except UsageError as error:
            # At the bad end it is the user's flags that Bazel refuses; earlier, it is that commit's settings.
            if commit == job.span.bad:
                raise
            raise Untestable(error.problem) from error
        except CommandError as error:
            return Probed([], loss=error.problem)
        if obstacle := seen[self._test].obstacle:
            raise Untestable(obstacle)
        return seen[self._test]

    def _is_absent(self) -> bool:
        """False where the package is broken, and so cannot say."""
        package = labels.package_of(self._test)
        if package.startswith("//") and not is_package(self._checkout.workspace / package.removeprefix("//")):
            return True
        with suppress(CommandError):
            answer = self._checkout.bazel.query(query_set([f"{package}:all"]), "--output=label", "--consistent_labels")
            listed = repair_encoding(answer.stdout.decode(errors="replace")).splitlines()
            return answer.exit_code == 0 and self._test not in map(labels.normalize, listed)
        return False

    @contextmanager
    def _at(self, commit: str, activity: str) -> Iterator[None]:
        self._check_the_clock()
        with self._assignment.announce(f"{short(commit)}: {activity}"):
            try:
                self._checkout.switch(commit, self._overlay)
            except git.Refusal as refusal:
                raise Untestable(refusal.problem) from refusal
            if not self._checkout.has_workspace:
                raise Absent("the Bazel workspace does not exist")
            yield

    def _check_the_clock(self) -> None:
        if (deadline := self._assignment.deadline) is not None and time.monotonic() >= deadline:
            raise Halted("the time budget ran out")


def _passes(seen: Probed) -> list[bool]:
    return [run.outcome is Outcome.PASSED for run in seen.runs]


@contextmanager
def tester_in_checkout(assignment: Assignment, users_bazel: Bazel, root: Path) -> Iterator[BazelTester]:
    """Its server has run many tests, so it is stopped at the end, or when we are killed."""
    overlay = local_settings(root)
    with (
        open_checkout(assignment.span.repository, root, users_bazel) as checkout,
        scratch_folder(pid_file=checkout.output_base / "server/server.pid.txt"),
    ):
        try:
            yield BazelTester(assignment, checkout, overlay)
        finally:
            with interrupts.deferred(), assignment.announce("Cleaning up"), suppress(git.Refusal):
                checkout.switch(assignment.span.bad, overlay)  # an older commit's .bazelrc may not even parse
                checkout.stop_server()
