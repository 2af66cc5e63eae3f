"""Adds what Bazel can tell to the reading of a change: the targets as it evaluates them, and the cross-run."""

from collections.abc import Collection
from functools import cache, partial

from msgspec.structs import replace

from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.app.request import Proving
from orchestrator.bazel.flags import to_reproduce
from orchestrator.checkout.lazy import NoWorkspace
from orchestrator.dodging.change import Change
from orchestrator.dodging.changes import Changes, Span, changes_around
from orchestrator.dodging.cross_run import evaluated
from orchestrator.dodging.cross_run.mixes import Means, Mixes
from orchestrator.dodging.cross_run.outcomes import WHOLE
from orchestrator.dodging.cross_run.proof import CrossRun
from orchestrator.dodging.detector import Detection, in_order
from orchestrator.dodging.review import Records
from orchestrator.dodging.signals import CrossRunResult, Signal, serious, without_repeats
from orchestrator.model import labels
from orchestrator.model.errors import CommandError, ExitCode, InfrastructureError, UsageError, did_you_mean
from orchestrator.model.labels import Label
from orchestrator.model.records import State
from orchestrator.report.terminal import Terminal
from orchestrator.report.wording import command_line, short_commit
from orchestrator.stats.by_case import known_flaky_cases
from orchestrator.system.scratch import scratch_folder


class WithBazel:
    def __init__(self, project: Project, changes: Changes, span: Span, change: Change, proving: Proving | None) -> None:
        self._project, self._span, self._change, self._proves = project, span, change, proving is not None
        proving = proving or Proving()
        means = Means(
            project.workspace.bazel_root,
            project.bazel,
            project.checkout,
            project.cleanup.enter_context(scratch_folder()),
            proving.patterns,
            project.settings,
            proving.deadline,
            project.errors.line,
        )
        self.mixes = Mixes(means, changes, span, change)

    def tests_using(self, path: str) -> Collection[Label]:
        """`path` is from the top of the repository."""
        before, after = self.mixes.before, self.mixes.after
        inside = path.removeprefix(f"{after.workspace}/")
        version = before if after.data(inside) is None and self.mixes.sides.may_touch_old_tests else after
        return version.tests_using(inside)

    def add_to(self, detection: Detection, records: Records) -> None:
        proof = CrossRunResult()
        try:
            detection.signals += evaluated.in_change(self._change, self.mixes.sides, detection.signals)
            detection.signals = [self._with_targets(found) for found in detection.signals]
            if self._proves:
                proof.unproved |= self._shared_files()
                flaky_cases = cache(partial(_flaky_cases, records))
                CrossRun(self.mixes, flaky_cases, self._command).add_to(proof, detection.signals)
        except NoWorkspace:
            pass  # the base has no tests to weaken
        except CommandError as error:
            if not self._proves:
                self._project.warn(f"The BUILD files were only read, since Bazel failed: {error.problem}")
            elif isinstance(error, UsageError) or self._mends_the_base():
                proof.unproved["the change"] = f"Bazel refuses one of its ends: {error.problem}"
            else:
                proof.trouble = f"The cross-run was not finished: {error.problem}. {error.hint}"
        detection.signals = in_order(without_repeats(detection.signals, proof.signals))
        detection.proof = proof if self._proves else None

    def _mends_the_base(self) -> bool:
        """Whether the base does not even load, for a reason that the change may remove."""
        try:
            return self.mixes.sides.changes_the_setup and not self.mixes.before.tests
        except CommandError:
            return True

    def _shared_files(self) -> dict[str, str]:
        after, files = self.mixes.after, self._change.test_files
        inside = {path: path.removeprefix(f"{after.workspace}/") for path in files}
        shared = [path for path in files if self.mixes.sides.is_shared(inside[path])]
        return dict.fromkeys(shared, "it holds tests, and is part of the code too")

    def _with_targets(self, found: Signal) -> Signal:
        named = tuple(name for name in found.tests if labels.is_label(name))
        if named or not found.tests or not serious([found]):
            return replace(found, targets=named)
        return replace(found, targets=tuple(sorted(self.tests_using(found.location.file))))

    def _command(self, test: Label) -> str:
        span = self._span
        revisions = "..".join(short_commit(commit) for commit in (span.base, span.head) if commit)
        words = "dodging", "old-test", test, revisions, *["--staged"] * span.staged
        return command_line(*words, flags=to_reproduce(self._project.bazel.flags))


def run_old_test(project: Project, name: str, revisions: str | None, staged: bool) -> Publication:
    with changes_around(project.workspace.bazel_root) as changes:
        if (span := changes.span(revisions, staged)).base is None:
            raise UsageError("This repository has no commit to take the old test from", "Commit first.")
        test = labels.absolute(name, project.workspace.package)
        scope = Proving([f"{labels.package_of(test)}:all"])
        mixes = WithBazel(project, changes, span, changes.change(span, ""), scope).mixes
        try:
            known = [label for label, rule in mixes.before.graph.rules.items() if rule.is_test]
        except NoWorkspace:
            known = []
        if test not in known:
            raise UsageError(f"The base has no test {test}", did_you_mean(test, known) or "Give the test's label.")
        mix = mixes.of(mixes.before, mixes.after)
        mix.run([test])
    if not (seen := mix[test]).runs:
        raise InfrastructureError(f"The old {test} cannot run on the new code: {seen.obstacle or 'it is incompatible'}")
    failure = seen.runs[0].failure

    def show(out: Terminal) -> None:
        for line in failure.evidence.splitlines() if failure else ():
            out.line(("    | ", "dim"), line)
        if failure and failure.log_path:
            out.line(("    log:  ", "dim"), str(failure.log_path))
        out.line((f"The old {test} {'fails' if failure else 'passes'} on the new code.", "red" if failure else "green"))

    return Publication(show, exit_code=ExitCode.BLOCKED if failure else ExitCode.OK)


def _flaky_cases(records: Records, test: Label) -> Collection[str]:
    if (record := records([labels.package_of(test)]).get(test)) is None:
        return ()
    cases = known_flaky_cases(record.history)
    return cases or [WHOLE] * (record.state is State.FLAKY)
