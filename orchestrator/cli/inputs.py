"""Chooses how the inputs of this workspace's runs are identified."""

from collections.abc import Collection, Iterable, Mapping

from orchestrator.bazel.fingerprints import Fingerprinter
from orchestrator.bazel.flags import BuildFlags
from orchestrator.cli.project import Project
from orchestrator.engine.driver import Inputs
from orchestrator.model.labels import Label
from orchestrator.system.checkout import Checkout


class _FingerprintsFirst:
    """A test's fingerprint, or where it has none, the state of the whole checkout."""

    def __init__(self, fingerprinter: Fingerprinter, checkout: Checkout) -> None:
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


def inputs_of(project: Project, flags: BuildFlags, bazel_version: str, analysed: Collection[Label] = ()) -> Inputs:
    """Fingerprints are given only if the project's Bazel has these flags and this version.

    Name the tests that Bazel has just `analysed`, and an earlier command's work on them is reused.
    """
    fingerprinter = Fingerprinter(project.bazel, project.workspace.bazel_root, project.own_files)
    fingerprinter.expect(flags, bazel_version)
    if analysed:
        fingerprinter.resume(analysed)
    return _FingerprintsFirst(fingerprinter, Checkout(project.workspace.root, flags.digest, project.own_files))
