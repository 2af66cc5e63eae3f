"""Chooses how the inputs of this workspace's runs are identified."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from orchestrator.app.project import Project
from orchestrator.bazel.fingerprints import Fingerprinter
from orchestrator.bazel.flags import BuildFlags
from orchestrator.bazel.sources import Stamper
from orchestrator.git.tree_state import TreeState
from orchestrator.model.labels import Label
from orchestrator.model.text import counted

_NAMES_SHOWN = 5


class FingerprintsFirst:
    """A test's fingerprint, or where it has none, the state of the whole checkout."""

    def __init__(self, fingerprinter: Fingerprinter, checkout: TreeState) -> None:
        self.commit = checkout.commit
        self.branch = checkout.branch
        self._fingerprinter = fingerprinter
        self._checkout = checkout

    def identify(self, labels: Iterable[Label]) -> Mapping[Label, str]:
        labels = list(labels)
        found = self._fingerprinter.of(labels)
        if in_doubt := [label for label in labels if label not in found]:
            found.update(self._checkout.identify(in_doubt))
        return found

    def notes(self) -> list[str]:
        """For the report: which of the tests that were asked about have no fingerprint, and why."""
        return withheld_notes(self._fingerprinter.withheld)


def withheld_notes(reasons: Mapping[Label, str]) -> list[str]:
    by_reason: defaultdict[str, list[Label]] = defaultdict(list)
    for test, reason in sorted(reasons.items()):
        by_reason[reason].append(test)
    return [f"No fingerprint for {_some(tests)}: {reason}." for reason, tests in by_reason.items()]


def _some(tests: list[Label]) -> str:
    rest = tests[_NAMES_SHOWN:]
    return " ".join(tests[:_NAMES_SHOWN]) + (f" and {counted(len(rest), 'other test')}" if rest else "")


def inputs_of(
    project: Project,
    flags: BuildFlags,
    bazel_version: str,
    analysed: Collection[Label] = (),
    stamper: Stamper | None = None,
) -> FingerprintsFirst:
    """Fingerprints are given only if the project's Bazel has these flags and this version.

    Name the tests that Bazel has just `analysed`, and an earlier command's work on them is reused.
    """
    fingerprinter = Fingerprinter(project.bazel, project.workspace.bazel_root, project.own_files, stamper)
    fingerprinter.expect(flags, bazel_version)
    if analysed:
        fingerprinter.resume(analysed)
    return FingerprintsFirst(
        fingerprinter, TreeState(project.workspace.root, flags.digest, project.own_files, project.warn)
    )
