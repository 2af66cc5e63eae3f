"""A test's fingerprint: a hash of all that can change its result, the same in any checkout path."""

import platform
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from orchestrator.bazel.client import Bazel
from orchestrator.bazel.flags import BuildFlags
from orchestrator.bazel.graph import Digest, Graph, Node, digest_of, digest_of_variables
from orchestrator.bazel.memo import Memo
from orchestrator.bazel.sources import Sources, surroundings_stamp, workspace_stamp
from orchestrator.model.errors import CommandError
from orchestrator.model.labels import Label
from orchestrator.model.records import FINGERPRINT_PREFIX

_HEX_DIGITS = 16


def fingerprints(bazel: Bazel, root: Path, tests: Collection[Label]) -> dict[Label, str]:
    """`fp:` and 16 hex digits for each test, as the workspace at `root`, where `bazel` runs, is now.

    It covers the content and mode of the test's transitive sources, in any repository; the attributes of the
    rules and the .bzl files that define them; toolchains; Bazel's version and flags; and the host's kind.
    A test is left out where any of that is in doubt, as when it cannot be analysed. If Bazel fails, all are.
    """
    return Fingerprinter(bazel, root).of(tests)


class _Survey(msgspec.Struct):
    """A graph, and the stamps under which it holds."""

    graph: Graph | None
    workspace: Digest
    surroundings: Digest = b""


class _Digests(NamedTuple):
    graph: Graph
    own: list[Digest | None]
    whole: list[Digest | None]


class Fingerprinter:
    """Can be asked again and again. It calls Bazel only when the graph may have changed."""

    def __init__(self, bazel: Bazel, root: Path, own_files: Collection[Path] = ()) -> None:
        """`own_files` are what we write ourselves; a test that reads one has no fingerprint."""
        self._bazel = bazel
        self._root = root.resolve()
        self._own_files = [path.resolve() for path in own_files]
        self._own_prefixes = tuple(f"{path}/" for path in self._own_files)
        self._tests: set[Label] = set()
        self._survey: _Survey | None = None
        self._sources: Sources | None = None
        self._latest: _Digests | None = None
        self._memo: Memo[_Survey] | None = None
        self._expected: tuple[BuildFlags, str] | None = None

    def expect(self, flags: BuildFlags, bazel_version: str) -> None:
        """Give no fingerprints unless they are for these flags and this version."""
        self._expected = flags, bazel_version

    def resume(self, tests: Collection[Label]) -> None:
        """Start from an earlier command's graph, if it still holds.

        Bazel must just have analysed these tests: only then are the repositories that they use up to date on disk.
        """
        self._tests = set(tests)
        bazel = self._bazel
        question = (self._root, bazel.executable, bazel.startup_flags, bazel.flags, self._expected, sorted(tests))
        self._memo = Memo("graphs", question, _Survey)
        self._survey = self._memo.read()

    def of(self, tests: Iterable[Label]) -> dict[Label, str]:
        """As `fingerprints` gives them."""
        tests = list(tests)
        graph = self._current_graph(tests) if tests else None
        if graph is None or graph.setup.is_stamped or not self._is_expected(graph):
            return {}
        digests = self._digests(graph)
        host = f"{platform.system()} {platform.machine()} {graph.setup.digest}".encode()
        setting = digest_of([host, digest_of_variables(graph.setup.inherited_variables)])
        found = {}
        for test in tests:
            configured = {digests[place] for place in graph.places.get(test, ())}
            if configured and None not in configured:
                digest = digest_of([setting, *sorted(filter(None, configured))])
                found[test] = FINGERPRINT_PREFIX + digest.hex()[:_HEX_DIGITS]
        return found

    def _digests(self, graph: Graph) -> list[Digest | None]:
        sources = self._sources = self._sources or Sources(self._root, graph.setup.output_base)
        own = [self._own_digest(node, sources) for node in graph.nodes]
        sources.save()
        if self._latest is None or self._latest.graph is not graph or self._latest.own != own:
            self._latest = _Digests(graph, own, graph.digests(own))
        return self._latest.whole

    def _own_digest(self, node: Node, sources: Sources) -> Digest | None:
        if node.is_stamped or (node.path and f"{node.path}/".startswith(self._own_prefixes)):
            return None
        digest = sources.own_digest(node)
        if digest and node.inherited_variables:
            return digest + digest_of_variables(node.inherited_variables)
        return digest

    def _is_expected(self, graph: Graph) -> bool:
        if self._expected is None:
            return True
        flags, version = self._expected
        # The flags that are defined in Starlark are not listed with the others, and the graph has its own record.
        built_in = {name: value for name, value in flags.hashes.items() if "/" not in name}
        return (built_in, version) == (graph.setup.flags, graph.setup.bazel_version)

    def _current_graph(self, tests: Collection[Label]) -> Graph | None:
        stamp = workspace_stamp(self._root, self._own_files)
        survey = self._survey
        if survey is None or not self._tests.issuperset(tests) or not self._still_holds(survey, stamp):
            self._tests.update(tests)
            survey = self._survey = self._take_survey(stamp)
        return survey.graph

    def _still_holds(self, survey: _Survey, stamp: Digest) -> bool:
        if survey.workspace != stamp:
            return False
        return survey.graph is None or survey.surroundings == surroundings_stamp(self._root, survey.graph.setup)

    def _take_survey(self, stamp: Digest) -> _Survey:
        from orchestrator.bazel.graph_query import query_graph

        try:
            graph = query_graph(self._bazel, self._root, sorted(self._tests)).graph()
        except (CommandError, OSError):
            return _Survey(None, stamp)
        if workspace_stamp(self._root, self._own_files) != stamp:
            return _Survey(None, stamp)
        survey = _Survey(graph, stamp, surroundings_stamp(self._root, graph.setup))
        # What kept a test out of the graph may be gone next time, with no file changed.
        if self._memo and self._tests <= graph.places.keys():
            self._memo.write(survey)
        return survey
