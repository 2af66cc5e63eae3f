"""Compares the build graph with the one at the base of a change."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import msgspec

from orchestrator.bazel.client import Bazel
from orchestrator.bazel.discovery import Discovery, tests_taken
from orchestrator.bazel.graph import Digest, Graph, Node, folder_of
from orchestrator.bazel.graph_query import GraphAnswer, query_graph
from orchestrator.bazel.memo import Memo
from orchestrator.bazel.sources import SourceDigests
from orchestrator.checkout.copies import open_checkout
from orchestrator.model import labels
from orchestrator.model.errors import CommandError
from orchestrator.model.labels import Label
from orchestrator.selection.change import ChangedFiles, Edit


class Incomparable(Exception):
    """Nothing can be shown to be as it was at the base. The message says why."""


class _GraphDigests(msgspec.Struct):
    """A graph, reduced to what another can be compared with."""

    setup: str
    digests: frozenset[Digest] = frozenset()
    tests: frozenset[Label] = frozenset()
    """Those that the patterns would run."""


@dataclass(frozen=True)
class Base:
    """Bazel is asked about it only when `differences` are wanted."""

    change: ChangedFiles
    bazel: Bazel
    root: Path
    found: Discovery
    targets: Collection[Label]
    present: GraphAnswer
    """The graph under those targets, as it is now."""

    def differences(self) -> dict[Label, str]:
        """The targets that differ by themselves, not through a dependency, and how. Raises `Incomparable`."""
        try:
            base = self._snapshot()
        except CommandError as error:
            raise Incomparable(f"the base could not be analysed: {error.problem}") from error
        if base.setup != self.present.setup.digest:
            raise Incomparable("Bazel's flags or version differ from those at the base")
        graph = self.present.graph()
        differs = [digest not in base.digests for digest in _comparable_digests(graph, self.root)]
        # A test that is enabled, or joins a suite, may be broken already though nothing under it has changed.
        newly_taken = {test: "the test was not run at the base" for test in self.found.tests if test not in base.tests}
        return newly_taken | {
            node.label: "the target is new, or not as it was at the base"
            for node, node_differs in zip(graph.nodes, differs, strict=True)
            if node_differs and not any(differs[dep] for dep in node.deps)
        }

    def _snapshot(self) -> _GraphDigests:
        setup = self.present.setup.digest
        question = (self.root, self.bazel.folder, self.change.base, setup, self.found.patterns, sorted(self.targets))
        sparse = self.change.repository and self.change.repository.sparse_patterns
        memo = Memo("bases", (*question, sparse), _GraphDigests)
        if snapshot := memo.read():
            return snapshot
        assert self.change.repository and self.change.base
        with open_checkout(self.change.repository, self.root, self.bazel) as checkout:
            checkout.switch(self.change.base)
            if not checkout.has_workspace:
                return _GraphDigests(setup)
            bazel, copy = checkout.bazel, checkout.workspace
            graph = query_graph(bazel, copy, self.targets).graph()
            if doubt := graph.doubt or self._reach_into_change(graph, copy):
                raise Incomparable(doubt)
            digests = frozenset(filter(None, _comparable_digests(graph, copy)))
            snapshot = _GraphDigests(graph.setup.digest, digests, frozenset(tests_taken(bazel, self.found.patterns)))
        # A target may be missing for a passing reason, such as a failed download.
        if snapshot.setup == setup and all(target in graph.places for target in self.targets):
            memo.write(snapshot)
        return snapshot

    def _reach_into_change(self, graph: Graph, copy: Path) -> str:
        """An absolute path in a module or a link leads the copy back to the changed files, which hides the change."""
        changed = (file for file, edit in self.change.files.items() if edit is not Edit.IGNORED)
        holding = {folder for file in changed for folder in file.parents}
        for package in sorted({labels.package_of(label) for label in graph.places}):
            if (folder := folder_of(package, copy, graph.setup.output_base).resolve()) in holding:
                return f"the base reads {folder} as it is now, by an absolute path"
        return ""


def _comparable_digests(graph: Graph, root: Path) -> list[Digest | None]:
    """For each node. A source file that is missing on both sides has not changed."""
    sources = SourceDigests(root, graph.setup.output_base)

    def own_digest(node: Node) -> Digest | None:
        own = sources.own_digest(node) or node.definition
        return own and own + ascii(node.unchosen).encode()

    digests = graph.digests(map(own_digest, graph.nodes))
    sources.save()
    return digests
