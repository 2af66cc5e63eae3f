"""Asks Bazel for the graph. `cquery` knows what `query` does not: the toolchains, platforms and branches in use."""

import os
import tempfile
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from google.protobuf.message import DecodeError

from orchestrator.bazel.catalog_query import query_set
from orchestrator.bazel.client import Bazel
from orchestrator.bazel.framing import UnreadableStream
from orchestrator.bazel.graph import Graph, Node, PathEraser, Setup, digest_of
from orchestrator.bazel.graph_setup import setup_in
from orchestrator.bazel.invocation import ORDERLY_EXITS
from orchestrator.bazel.proto import query_pb2 as proto
from orchestrator.bazel.spelling import text_of
from orchestrator.model import labels
from orchestrator.model.errors import InfrastructureError
from orchestrator.model.labels import Label

_OUTPUT_FLAGS = ("--output=proto", "--consistent_labels", "--implicit_deps", "--tool_deps", "--proto:default_values")
_QUERY_FAILURE = 7


def _serialized_names(*names: str) -> tuple[bytes, ...]:
    """How attributes with these names begin."""
    return tuple(proto.Attribute(name=name.encode()).SerializeToString() for name in names)


# Where a macro stands changes nothing. Visibility can only keep a target from being analysed, which shows by itself.
_IDLE_ATTRIBUTES = _serialized_names("generator_location", "generator_name", "generator_function", "visibility")
_READ_ATTRIBUTES = _serialized_names("tags", "local", "env_inherit", "stamp")
_SPECIAL_ATTRIBUTES = _IDLE_ATTRIBUTES + _READ_ATTRIBUTES


_RuleReader = Callable[[proto.Rule], Node]
_Configured = tuple[Label, int]
"""A label and the number of a configuration."""


@dataclass(frozen=True)
class GraphAnswer:
    results: Sequence[proto.ConfiguredTarget]
    setup: Setup
    eraser: PathEraser

    def graph(self) -> Graph:
        return Graph(_linked(self.results, partial(_rule_node, eraser=self.eraser)), self.setup)

    def outline(self) -> Graph:
        """The same nodes and edges, but quicker: only the attributes of tests are read."""

        def rule_node(rule: proto.Rule) -> Node:
            is_test = rule.rule_class.endswith(b"_test")
            return _rule_node(rule, self.eraser) if is_test else Node(label_of(rule.name), None)

        return Graph(_linked(self.results, rule_node), self.setup)


def query_graph(bazel: Bazel, root: Path, targets: Collection[Label]) -> GraphAnswer:
    """All that the targets depend on. A target that does not exist or cannot be analysed is left out."""
    answer = _cquery(bazel, root, targets)
    if answer.results:
        return answer
    # Even with --keep_going, one target that does not exist empties the whole answer.
    spellings = {target: _spelled_for(answer.setup.bazel_version, target) for target in targets}
    listing = bazel.query(query_set(spellings.values()), "--output=label", "--consistent_labels").stdout
    existing = {*map(label_of, listing.splitlines())}
    again = [spelling for target, spelling in spellings.items() if target in existing]
    return _cquery(bazel, root, again) if again and again != list(targets) else answer


def _spelled_for(bazel_version: str, label: Label) -> str:
    """Bazel 7 reads a query file as UTF-8, but BUILD files as Latin-1."""
    return os.fsencode(label).decode("latin-1") if bazel_version.startswith("7.") else label


def _cquery(bazel: Bazel, root: Path, targets: Collection[Label]) -> GraphAnswer:
    with tempfile.TemporaryDirectory(prefix="testset-") as scratch:
        query, events = Path(scratch, "query"), Path(scratch, "events")
        query.write_text(f"deps({query_set(targets)})", errors="surrogateescape")
        # Given as `bazel test` gets them, the flags configure the build alike, and Bazel's analysis is reused.
        answer = replace(bazel, flags=()).ask(
            "cquery",
            *bazel.flags,
            *_OUTPUT_FLAGS,
            "--keep_going",
            "--transitions=lite",
            "--bes_backend=",
            "--build_event_json_file=",
            "--build_event_text_file=",
            f"--build_event_binary_file={events}",
            f"--query_file={query}",
        )
        if answer.exit_code not in (*ORDERLY_EXITS, _QUERY_FAILURE):
            raise InfrastructureError(f"bazel cquery exited with {answer.exit_code}:\n{answer.stderr}")
        try:
            setup = setup_in(events, root)
            results = proto.CqueryResult.FromString(answer.stdout).results
        except (DecodeError, UnreadableStream) as error:
            raise InfrastructureError(f"The answer of bazel cquery is unreadable: {error}") from error
    return GraphAnswer(results, setup, PathEraser(root, setup.output_base))


@cache
def label_of(spelling: bytes) -> Label:
    if spelling.startswith(b"@@//") and spelling.isascii():  # nearly every label: spare it the general way
        return spelling.removeprefix(b"@@").decode()
    return labels.normalize(text_of(spelling))


def path_of(source: proto.SourceFile) -> str:
    return text_of(source.location).rsplit(":", 2)[0]


def _linked(results: Iterable[proto.ConfiguredTarget], rule_node: _RuleReader) -> list[Node]:
    nodes: list[Node] = []
    wanted: list[list[_Configured]] = []
    places: dict[Label, dict[int, int]] = {}
    for result in results:
        node, inputs = _node(result, rule_node)
        places.setdefault(node.label, {})[result.configuration_id] = len(nodes)
        nodes.append(node)
        wanted.append(inputs)
    for place, (node, inputs) in enumerate(zip(nodes, wanted, strict=True)):
        for label, configuration in inputs:
            found = places.get(label)
            if not found:
                node.definition = None
            elif configuration in found:
                node.deps.append(found[configuration])
            else:
                node.deps.extend(other for other in found.values() if other != place)
    return _dependencies_first(nodes)


def _node(result: proto.ConfiguredTarget, rule_node: _RuleReader) -> tuple[Node, list[_Configured]]:
    """The node, and what it depends on."""
    target = result.target
    kind = target.WhichOneof("kind")
    if kind == "rule":
        rule = target.rule
        node = rule_node(rule)
        inputs = [(label_of(each.label), each.configuration_id) for each in rule.configured_rule_input[:]]
        node.unchosen = sorted({*map(label_of, rule.rule_input)}.difference(dict(inputs)))
        return node, inputs
    name = getattr(target, kind).name if kind else b""
    node = Node(label_of(name), digest_of([name]))
    if kind == "generated_file":
        return node, [(label_of(target.generated_file.generating_rule), result.configuration_id)]
    if kind == "source_file":
        node.path = path_of(target.source_file)
    return node, []


def _rule_node(rule: proto.Rule, eraser: PathEraser) -> Node:
    node = Node(label_of(rule.name), None)
    attributes = []
    for raw in rule.attribute:
        if raw.startswith(_SPECIAL_ATTRIBUTES):
            if raw.startswith(_IDLE_ATTRIBUTES):
                continue
            _note(node, proto.Attribute.FromString(raw))
        attributes.append(raw)
    content = b"\0".join(attributes)
    if eraser.finds_any(content):
        content = b"\0".join(_without_paths(raw, eraser) for raw in attributes)
    node.definition = digest_of([rule.name, rule.rule_class, *rule.default_setting, content])
    return node


def _without_paths(raw: bytes, eraser: PathEraser) -> bytes:
    attribute = proto.Attribute.FromString(raw)
    attribute.string_value = eraser.erase(attribute.string_value)
    attribute.string_list_value[:] = [*map(eraser.erase, attribute.string_list_value)]
    return attribute.SerializeToString()


def _note(node: Node, attribute: proto.Attribute) -> None:
    if attribute.name == b"tags":
        node.tags += map(text_of, attribute.string_list_value)
    elif attribute.name == b"local":
        node.tags += ["local"] if attribute.int_value else []
    elif attribute.name == b"env_inherit":
        node.inherited_variables = [*map(text_of, attribute.string_list_value)]
    else:
        node.is_stamped = attribute.int_value == 1


def _dependencies_first(nodes: list[Node]) -> list[Node]:
    new_places: dict[int, int] = {}
    entered: set[int] = set()
    ordered: list[Node] = []
    pending = list(range(len(nodes)))
    while pending:
        place = pending[-1]
        node = nodes[place]
        if place not in entered:
            entered.add(place)
            pending.extend(dep for dep in node.deps if dep not in entered)
            continue
        pending.pop()
        if place not in new_places:
            deps = [new_places[dep] for dep in node.deps if dep in new_places]
            if len(deps) < len(node.deps):  # a cycle, from an edge whose configuration had to be guessed
                node.definition = None
            node.deps = deps
            new_places[place] = len(ordered)
            ordered.append(node)
    return ordered
