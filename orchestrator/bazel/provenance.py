"""Whether a test's inputs in this workspace are still those that it had in a saved stream.

Bazel's cache knows: it holds each test's last run, failed or not, until a file or variable of that test changes.
Where the cache cannot hold the stream's run, the times of the test's files and the stream's variables have to do.
"""

import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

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


@dataclass(frozen=True)
class Provenance:
    bazel: Bazel
    """Runs tests as the stream did."""
    differences: dict[Label, str] = field(default_factory=dict)
    """For each test whose inputs are not shown to be the same, why."""


def trace(
    bazel: Bazel, root: Path, stream: Invocation, tests: Collection[Label], checkout_change: Callable[[], str]
) -> Provenance:
    """`checkout_change` says how file times show the checkout to differ from the stream's, if they do."""
    counts = {test: stream.run_counts.get(test, 1) for test in sorted({*stream.tests, *tests})}
    bazel = replace(bazel, flags=[*bazel.flags, *count_flags("--runs_per_test", counts)])
    cache = Invocation()
    # Under `bazel coverage`, what is instrumented depends on all the tests that are named.
    bazel.test(list(counts if bazel.command == "coverage" else tests), _ASK_THE_CACHE, cache)
    if cache.instrumentation_filter:
        bazel = replace(bazel, flags=[*bazel.flags, f"--instrumentation_filter={cache.instrumentation_filter}"])
    theirs, held = stream.last_attempts(), cache.last_attempts()
    unproven = [test for test in tests if test not in held or held[test] != theirs.get(test)]
    # A later run replaces the stream's, and Bazel keeps none that was lost, stopped the build, or is `external`.
    beyond_cache = {
        test
        for test in unproven
        if test in held or test not in theirs or test in stream.external_tests or stream.flags.stops_at_failure
    }
    differences = {test: _NOT_IN_CACHE for test in unproven if test not in beyond_cache}
    if beyond_cache and (change := checkout_change()):
        differences |= dict.fromkeys(beyond_cache, change)
    elif beyond_cache:
        differences |= _by_file_times(bazel, root, stream, cache, beyond_cache)
    return Provenance(bazel, differences)


def _by_file_times(
    bazel: Bazel, root: Path, stream: Invocation, own: Invocation, tests: Collection[Label]
) -> dict[Label, str]:
    from orchestrator.bazel.graph_query import graph_of_tests

    try:
        graph = graph_of_tests(bazel, root, sorted(tests))
        asked_for = {node.label: node.inherited_variables for node in graph.nodes}
    except CommandError as error:
        return dict.fromkeys(tests, f"what Bazel can say of its inputs ({error.problem})")
    if graph.doubt:
        return dict.fromkeys(tests, f"what Bazel can say of its inputs ({graph.doubt})")
    changes: list[str] = []
    for node in graph.nodes:  # dependencies come first
        changed = (path for path in _files_of(node, graph, root) if changed_ms(path) > stream.started_ms)
        own_change = next((f"the files ({os.path.relpath(path, root)} changed since)" for path in changed), "")
        changes.append(own_change or next(filter(None, (changes[dep] for dep in node.deps)), ""))
    differences, passed_on = {}, own.flags.inherited_variables
    for test in tests:
        if test not in graph.places:
            differences[test] = "its inputs (Bazel cannot analyse it now)"
        elif change := next(filter(None, (changes[place] for place in graph.places[test])), ""):
            differences[test] = change
        elif names := stream.command_line.variables_unlike(own.command_line, [*asked_for.get(test, ()), *passed_on]):
            differences[test] = f"the environment ({', '.join(names)})"
    return differences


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
