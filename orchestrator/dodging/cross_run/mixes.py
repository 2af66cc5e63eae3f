"""Runs the tests of one end of a change on the code of either."""

import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path

from orchestrator import git
from orchestrator.bazel.client import Bazel
from orchestrator.bazel.existence import BUILD_FILES
from orchestrator.bazel.runner import BazelRunner
from orchestrator.bazel.targets import STARLARK_SUFFIXES
from orchestrator.cases.outputs import OutputReader
from orchestrator.checkout.lazy import LazyCheckout
from orchestrator.checkout.tree import export
from orchestrator.dodging.change import Change
from orchestrator.dodging.changes import Changes, Span
from orchestrator.dodging.cross_run.outcomes import Outcomes
from orchestrator.dodging.cross_run.rc_files import RC_FILE
from orchestrator.dodging.cross_run.sides import Sides
from orchestrator.dodging.cross_run.versions import Version
from orchestrator.engine.probe import Probed, probe
from orchestrator.model.errors import InfrastructureError
from orchestrator.model.labels import Label
from orchestrator.model.results import Conditions
from orchestrator.model.settings import Settings
from orchestrator.model.text import counted


@dataclass(frozen=True)
class Means:
    """What it takes to run tests, here and in other states of the workspace."""

    root: Path
    bazel: Bazel
    checkout: LazyCheckout
    scratch: Path
    patterns: Sequence[str]
    settings: Settings
    deadline: float | None
    announce: Callable[[str], None]


@dataclass
class Mix:
    """One end's tests on one end's code, and all that has been seen of them."""

    _probe: Callable[[Collection[Label], int], Mapping[Label, Probed]]
    _seen: dict[Label, Outcomes] = field(default_factory=dict)

    def __getitem__(self, test: Label) -> Outcomes:
        return self._seen.get(test) or Outcomes()

    def run(self, tests: Iterable[Label], runs: int = 1) -> None:
        """Once, or from once up to `runs` times."""
        wanted = sorted({test for test in tests if test not in self._seen or 0 < len(self[test].runs) < runs})
        for test, probed in self._probe(wanted, max(1, runs - 1)).items() if wanted else ():
            if probed.loss:
                raise InfrastructureError(f"{test} gave no result: {probed.loss}", "Run the command again.")
            self._seen[test] = Outcomes([*self[test].runs, *probed.runs], "" if probed.is_skipped else probed.obstacle)


class Mixes:
    def __init__(self, means: Means, changes: Changes, span: Span, change: Change) -> None:
        self._means, self._changes, self._span = means, changes, span
        self._base, self._tip = span.base or "", span.head or git.head_commit(changes.top) or ""
        workspace = changes.repository.relative(means.root)
        prefix = f"{workspace}/".lstrip("/")
        changed = {path.removeprefix(prefix) for path in change.files if path.startswith(prefix)}
        self.before = Version(change.before, workspace, changed, means.patterns, lambda: self._bazel(self.before)[0])
        self.after = Version(change.after, workspace, changed, means.patterns, lambda: self._bazel(self.after)[0])
        self.sides = Sides(self.before, self.after)
        self._overlay = cache(self._lay_out)

    def of(self, tests_of: Version, code_of: Version) -> Mix:
        return Mix(partial(self._run, tests_of, code_of))

    def _run(self, tests_of: Version, code_of: Version, tests: Collection[Label], runs: int) -> Mapping[Label, Probed]:
        age, means = {self.before: "old", self.after: "new"}, self._means
        what = f"{counted(runs * len(tests), 'run')} of {counted(len(tests), f'{age[tests_of]} test')}"
        means.announce(f"Cross-run: {what} on the {age[code_of]} code")
        bazel, flags = self._bazel(code_of, tests_of)
        conditions = Conditions(flags=(*flags, "--skip_incompatible_explicit_targets"))
        runner = BazelRunner(bazel, OutputReader(every_case=True))
        return probe(tests, runner, conditions, runs, means.settings, deadline=means.deadline)

    def _bazel(self, code_of: Version, tests_of: Version | None = None) -> tuple[Bazel, Sequence[str]]:
        """With the flags that tests need there."""
        tests_of = tests_of or code_of
        if code_of is tests_of is self.after and self._is_on_disk:
            return self._means.bazel, ()
        commit = self._base if code_of is self.before else self._tip
        checkout = self._means.checkout.at(commit, self._overlay(tests_of, code_of))
        return checkout.bazel, checkout.sandbox_flags()

    @cached_property
    def _uncommitted(self) -> list[str]:
        return self._changes.changed_files(Span(self._tip, None, self._span.staged))

    @cached_property
    def _is_on_disk(self) -> bool:
        if self._span.head:
            return self._span.head == git.head_commit(self._changes.top) and not self._uncommitted
        return not self._span.staged

    def _lay_out(self, tests_of: Version, code_of: Version) -> dict[Path, Path]:
        """What differs from the commit of the code, and where its content is."""
        root, changed = self._means.root, self.after.changed
        own = self._uncommitted if code_of is self.after and not self._span.head else []
        overlay = self._exported(code_of, [self._changes.top / name for name in own])
        if tests_of is code_of:
            return overlay
        # A .bzl file that only one end has stays, for that end's statements to load.
        macros = [path for path in changed if path.endswith(STARLARK_SUFFIXES)]
        theirs = self.sides.test_files.union(path for path in macros if code_of.data(path) is None)
        theirs -= {path for path in macros if tests_of.data(path) is None}
        overlay |= self._exported(tests_of, [root / path for path in theirs])
        folder = Path(tempfile.mkdtemp(dir=self._means.scratch))
        for number, path in enumerate(path for path in changed if path.rpartition("/")[2] in BUILD_FILES):
            overlay[root / path] = folder / str(number)
            if (content := self.sides.build_file(path, tests_of, code_of)) is not None:
                overlay[root / path].write_bytes(content)
        if self.sides.changes_test_flags:
            overlay[root / RC_FILE] = folder / RC_FILE
            overlay[root / RC_FILE].write_bytes(self.sides.rc_file(tests_of, code_of))
        return overlay

    def _exported(self, version: Version, files: Sequence[Path]) -> dict[Path, Path]:
        span = self._span
        if not files or (version is self.after and not (span.head or span.staged)):
            return {path: path for path in files}
        commit, folder = self._base if version is self.before else span.head, tempfile.mkdtemp(dir=self._means.scratch)
        return export(self._changes.repository, commit, files, Path(folder))
