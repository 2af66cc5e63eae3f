"""A test's fingerprint: a hash of all that can change its result, the same in any checkout path."""

import platform
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from orchestrator.bazel.client import Bazel
from orchestrator.bazel.existence import package_holding
from orchestrator.bazel.flags import BuildFlags
from orchestrator.bazel.graph import Digest, Graph, Node, digest_of, digest_of_variables
from orchestrator.bazel.graph_setup import flags_that_differ
from orchestrator.bazel.memo import Memo
from orchestrator.bazel.sources import SourceDigests, Stamper, Stamps
from orchestrator.model.errors import CommandError
from orchestrator.model.labels import Label, package_of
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
    own_files: set[str] = set()
    problem: str = ""
    """Why there is no graph."""


class _Digests(NamedTuple):
    graph: Graph
    own: list[Digest | None]
    whole: list[Digest | None]


class Fingerprinter:
    """Can be asked again and again. It calls Bazel only when the graph may have changed."""

    def __init__(
        self, bazel: Bazel, root: Path, own_files: Collection[Path] = (), stamper: Stamper | None = None
    ) -> None:
        """`own_files` are what we write ourselves; a test that reads one has no fingerprint."""
        self._bazel = bazel
        self._root = root.resolve()
        self._stamper = stamper or Stamper(root, own_files)
        self._own_prefixes = tuple(f"{path.resolve()}/" for path in own_files)
        self._tests: set[Label] = set()
        self._survey: _Survey | None = None
        self._sources: SourceDigests | None = None
        self._latest: _Digests | None = None
        self._memo: Memo[_Survey] | None = None
        self._expected: tuple[BuildFlags, str] | None = None
        self.withheld: dict[Label, str] = {}
        """Each test that was given no fingerprint when it was asked about, and why."""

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
        if not tests:
            return {}
        survey = self._current_survey(tests)
        graph = survey.graph
        if graph is None or self._objection_to(graph):
            self.withheld |= dict.fromkeys(tests, self._objection_to(graph) if graph else survey.problem)
            return {}
        sources = self._sources = self._sources or SourceDigests(self._root, graph.setup.output_base)
        host = f"{platform.system()} {platform.machine()} {graph.setup.digest}".encode()
        variables = digest_of_variables(graph.setup.inherited_variables)
        setting = digest_of([host, variables, *sources.digest_of_files(graph.setup.files)])
        digests = self._digests(graph, sources)
        found = {}
        for test in tests:
            configured = {digests.whole[place] for place in graph.places.get(test, ())}
            if configured and None not in configured:
                digest = digest_of([setting, *sorted(filter(None, configured))])
                found[test] = FINGERPRINT_PREFIX + digest.hex()[:_HEX_DIGITS]
            else:
                self.withheld[test] = self._gap_under(test, digests)
        return found

    def _digests(self, graph: Graph, sources: SourceDigests) -> _Digests:
        own = [self._own_digest(node, sources) for node in graph.nodes]
        sources.save()
        if self._latest is None or self._latest.graph is not graph or self._latest.own != own:
            self._latest = _Digests(graph, own, graph.digests(own))
        return self._latest

    def _own_digest(self, node: Node, sources: SourceDigests) -> Digest | None:
        if node.is_stamped or self._is_ours(node):
            return None
        digest = sources.own_digest(node)
        if digest and node.inherited_variables:
            return digest + digest_of_variables(node.inherited_variables)
        return digest

    def _is_ours(self, node: Node) -> bool:
        return bool(node.path) and f"{node.path}/".startswith(self._own_prefixes)

    def _gap_under(self, test: Label, digests: _Digests) -> str:
        """What it is that has no digest."""
        graph, own, whole = digests
        below = graph.places.get(test, [])
        while (place := next((each for each in below if whole[each] is None), None)) is not None:
            node, below = graph.nodes[place], graph.nodes[place].deps
            if own[place] is not None:
                continue
            if node.is_stamped:
                return f"{node.label} is stamped"
            if self._is_ours(node):
                return f"{node.label} is a file that testset writes"
            return f"{node.label} cannot be read" if node.path else f"Bazel does not show all that {node.label} needs"
        return "Bazel cannot analyse the test"

    def _objection_to(self, graph: Graph) -> str:
        """Why no test gets a fingerprint from this graph, if none does."""
        if graph.setup.is_stamped:
            return "the build has --stamp"
        if self._expected:
            flags, version = self._expected
            if version != graph.setup.bazel_version:
                return f"Bazel's version changed from {version} to {graph.setup.bazel_version}"
            if differing := flags_that_differ(graph.setup, flags):
                return f"the flags of `bazel cquery` and of the tests differ in {', '.join(differing)}"
        return graph.doubt

    def _current_survey(self, tests: Collection[Label]) -> _Survey:
        stamps = self._stamper.take()
        survey = self._survey
        if survey is None or not self._tests.issuperset(tests) or not self._still_holds(survey, stamps):
            self._tests.update(tests)
            survey = self._survey = self._take_survey(stamps.workspace, stamps.own_files)
        return survey

    def _still_holds(self, survey: _Survey, stamps: Stamps) -> bool:
        if survey.workspace != stamps.workspace:
            return False
        if (graph := survey.graph) is None:
            return True
        # A glob can see one of our files only from the package that holds it.
        holders = {package_holding(self._root, Path(path)) for path in survey.own_files ^ stamps.own_files}
        is_seen = holders and not holders.isdisjoint(map(package_of, graph.places))
        return not is_seen and survey.surroundings == stamps.surroundings(graph.setup)

    def _take_survey(self, stamp: Digest, own_files: set[str]) -> _Survey:
        from orchestrator.bazel.graph_query import graph_of_tests

        try:
            graph = graph_of_tests(self._bazel, self._root, sorted(self._tests))
        except CommandError as error:
            # The other lines are Bazel's own, and may quote a flag's value.
            return _Survey(None, stamp, problem=error.problem.partition("\n")[0].rstrip(":"))
        except OSError as error:
            return _Survey(None, stamp, problem=str(error))
        if (after := self._stamper.take()).workspace != stamp:
            return _Survey(None, stamp, problem="the workspace's files changed while Bazel read them")
        survey = _Survey(graph, stamp, after.surroundings(graph.setup), own_files)
        # What kept a test out of the graph may be gone next time, with no file changed.
        if self._memo and self._tests <= graph.places.keys() and not graph.doubt:
            self._memo.write(survey)
        return survey
