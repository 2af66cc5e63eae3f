"""Whether a test's inputs in this workspace are still those that it had in a saved stream.

Bazel's cache knows: it holds each test's last run, failed or not, until a file or variable of that test changes.
Where the cache cannot hold the stream's run, the times of the test's files and the stream's variables have to do.
"""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from orchestrator.bazel.client import Bazel
from orchestrator.bazel.graph import Graph, Node
from orchestrator.bazel.invocation import Invocation
from orchestrator.bazel.runner import count_flags
from orchestrator.model import labels
from orchestrator.model.errors import CommandError
from orchestrator.model.labels import Label
from orchestrator.system.files import changed_ms

_ASK_THE_CACHE = (
    "--cache_test_results=yes",
    "--check_tests_up_to_date",
    "--skip_incompatible_explicit_targets",
    "--ui_event_filters=+info",
    "--bes_backend=",
)
_NOT_IN_CACHE = (
    "its inputs (Bazel's cache here no longer holds that run, so a file or an inherited variable such as PATH has"
    " changed, or it ran elsewhere)"
)


class Provenance:
    """Asks Bazel once for any number of streams, each with the tests that are of interest."""

    def __init__(self, bazel: Bazel, root: Path, streams: Mapping[Invocation, Collection[Label]]) -> None:
        """The streams must agree on how often a test is run."""
        counts = {
            test: each.run_counts.get(test, 1) for each, tests in streams.items() for test in {*each.tests, *tests}
        }
        counts = dict(sorted(counts.items()))
        bazel = replace(bazel, flags=[*bazel.flags, *count_flags("--runs_per_test", counts)])
        self._root, self._cache = root, Invocation()
        # Under `bazel coverage`, what is instrumented depends on all the tests that are named.
        named = counts if bazel.command == "coverage" else set().union(*streams.values())
        bazel.test(sorted(named), _ASK_THE_CACHE, self._cache)
        if chosen := self._cache.instrumentation_filter:
            bazel = replace(bazel, flags=[*bazel.flags, f"--instrumentation_filter={chosen}"])
        self.bazel = bazel
        """Runs tests as the streams did."""
        held = self._cache.last_attempts()
        self._unproven = {stream: _unproven(stream, tests, held) for stream, tests in streams.items()}

    def differences(self, stream: Invocation, checkout_change: Callable[[], str] = lambda: "") -> dict[Label, str]:
        """For each test whose inputs are not shown to be the same, why.

        `checkout_change` says how file times show the checkout to differ from the stream's, if they do.
        """
        not_held, beyond_cache = self._unproven[stream]
        differences = dict.fromkeys(not_held, _NOT_IN_CACHE)
        if beyond_cache and (change := checkout_change()):
            return differences | dict.fromkeys(beyond_cache, change)
        return differences | {test: why for test in beyond_cache if (why := self._by_file_times(stream, test))}

    def _by_file_times(self, stream: Invocation, test: Label) -> str:
        if isinstance(times := self._file_times, str):
            return f"what Bazel can say of its inputs ({times})"
        if test not in times.graph.places:
            return "its inputs (Bazel cannot analyse it now)"
        when, path = max(times.newest[place] for place in times.graph.places[test])
        if when > stream.started_ms:
            return f"the files ({os.path.relpath(path, self._root)} changed since)"
        asked_for = times.graph.nodes[times.graph.places[test][-1]].inherited_variables
        names = stream.command_line.variables_unlike(self._cache.command_line, [*asked_for, *times.passed_on])
        return f"the environment ({', '.join(names)})" if names else ""

    @cached_property
    def _file_times(self) -> "_FileTimes | str":
        """Or why there are none."""
        from orchestrator.bazel.graph_query import graph_of_tests

        tests = {test for _, beyond_cache in self._unproven.values() for test in beyond_cache}
        try:
            graph = graph_of_tests(self.bazel, self._root, sorted(tests))
        except CommandError as error:
            return error.problem
        newest: list[tuple[float, Path]] = []
        for node in graph.nodes:  # dependencies come first
            own = [(changed_ms(path), path) for path in _files_of(node, graph, self._root)]
            newest.append(max([*own, *(newest[dep] for dep in node.deps)], key=itemgetter(0), default=(0, self._root)))
        return graph.doubt or _FileTimes(graph, newest, self._cache.flags.inherited_variables)


class _FileTimes(NamedTuple):
    graph: Graph
    newest: Sequence[tuple[float, Path]]
    """For each node, the file under it that changed last, and when."""
    passed_on: Sequence[str]
    """The variables that flags give to every test."""


def _unproven(
    stream: Invocation, tests: Collection[Label], held: Mapping[Label, object]
) -> tuple[list[Label], list[Label]]:
    """The tests whose runs the cache should hold and does not, and those whose runs it cannot be expected to."""
    theirs, stops = stream.last_attempts(), stream.flags.stops_at_failure
    unproven = [test for test in tests if test not in held or held[test] != theirs.get(test)]
    # A later run replaces the stream's, and Bazel keeps none that was lost, stopped the build, or is `external`.
    beyond = {test for test in unproven if test in held or test not in theirs or test in stream.external_tests or stops}
    return [test for test in unproven if test not in beyond], sorted(beyond)


def _files_of(node: Node, graph: Graph, root: Path) -> Iterator[Path]:
    """A source file, or a rule's BUILD file, and its folder, on which a deletion leaves its time."""
    if node.path and not _is_fetched(os.path.realpath(node.path), graph):
        files = [Path(node.path)]
    elif not node.path and node.label.startswith("//"):
        package = root / labels.package_of(node.label).removeprefix("//")
        files = [path for name in ("BUILD.bazel", "BUILD") if (path := package / name).is_file()]
    else:
        return
    for file in files:
        yield file
        # Bazel's links and the stream itself are written to the root.
        if file.parent != root:
            yield file.parent


def _is_fetched(path: str, graph: Graph) -> bool:
    """The stream's own build may have fetched it."""
    return path.startswith(f"{graph.setup.output_base}/") or "/cache/repos/" in path
