"""Asks Bazel for the graph. `cquery` knows what `query` does not: the toolchains, platforms and branches in use."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from google.protobuf.message import DecodeError

from orchestrator.bazel.aspects import AspectNode, UnknownAspects, aspect_steps
from orchestrator.bazel.catalog_query import query_set
from orchestrator.bazel.client import Bazel
from orchestrator.bazel.cquery import ask_cquery
from orchestrator.bazel.framing import UnreadableStream
from orchestrator.bazel.graph import Digest, Graph, Node, PathEraser, Setup, digest_of, folder_of
from orchestrator.bazel.graph_setup import setup_in
from orchestrator.bazel.invocation import ORDERLY_EXITS
from orchestrator.bazel.proto import query_pb2 as proto
from orchestrator.bazel.spelling import text_of
from orchestrator.model import labels
from orchestrator.model.errors import InfrastructureError
from orchestrator.model.labels import Label
from orchestrator.system.scratch import scratch_folder

# An rc file may set any of these otherwise. Without --color=yes, Bazel 7 cuts what looks like an escape code.
_OUTPUT_FLAGS = (
    *("--output=proto", "--color=yes", "--consistent_labels", "--implicit_deps", "--tool_deps", "--include_aspects"),
    *("--proto:default_values", "--proto:rule_inputs_and_outputs", "--proto:output_rule_attrs=all"),
    *("--proto:locations", "--norelative_locations", "--noinfer_universe_scope"),
)
_QUERY_FAILURE = 7
# The command line comes first. The rest of the stream repeats the whole answer, and would be slow to read.
_HEAD_EVENTS = 50
# Bazel makes every rule with a Starlark transition depend on this.
_TRANSITION_MARK = "@@bazel_tools//tools/allowlists/function_transition_allowlist:function_transition_allowlist"
_INHERITED_VARIABLES = """\
def format(target):
    names = getattr((providers(target) or {}).get("RunEnvironmentInfo"), "inherited_environment", [])
    return "\\t".join([str(target.label)] + names) if names else ""
"""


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
_ANY_CONFIGURATION = -1


@dataclass(frozen=True)
class GraphAnswer:
    results: Sequence[proto.ConfiguredTarget]
    mnemonics: Mapping[int, bytes]
    """The name of each configuration, which holds a hash of what transitions changed in it."""
    setup: Setup
    root: Path
    aspects: Mapping[str, AspectNode] = field(default_factory=dict)
    scopes: Mapping[Label, Digest] = field(default_factory=dict)
    """For each `genquery`, a digest of all that it can see."""
    doubt: str = ""

    @property
    def eraser(self) -> PathEraser:
        return PathEraser(self.root, self.setup.output_base)

    def graph(self) -> Graph:
        return Graph(_linked(self, partial(_rule_node, eraser=self.eraser)), self.setup, self.doubt)

    def outline(self) -> Graph:
        """The same nodes and edges, but quicker: only the attributes of tests are read."""
        eraser = self.eraser

        def rule_node(rule: proto.Rule) -> Node:
            is_test = rule.rule_class.endswith(b"_test")
            return _rule_node(rule, eraser) if is_test else Node(label_of(rule.name), None)

        return Graph(_linked(self, rule_node), self.setup, self.doubt)


def query_graph(bazel: Bazel, root: Path, targets: Collection[Label]) -> GraphAnswer:
    """All that the targets depend on. A target that does not exist or cannot be analysed is left out."""
    answer = _query_existing(bazel, root, targets)
    if answer.setup.aspects and answer.results:
        answer = _with_aspects(answer, bazel, targets)
    return replace(answer, scopes=_scope_digests(answer, bazel))


def graph_of_tests(bazel: Bazel, root: Path, tests: Collection[Label]) -> Graph:
    """Each node of a test has all the variables that it inherits, which costs one more call."""
    graph = query_graph(bazel, root, tests).graph()
    analysed = [test for test in tests if test in graph.places]
    by_provider = _inherited_variables(bazel, graph.setup.bazel_version, analysed) if analysed else {}
    for test in analysed:
        nodes = [graph.nodes[place] for place in graph.places[test]]
        names = sorted({*by_provider.get(test, ())}.union(*(node.inherited_variables for node in nodes)))
        for node in nodes:
            node.inherited_variables = names
    return graph


def _inherited_variables(bazel: Bazel, version: str, tests: Iterable[Label]) -> dict[Label, list[str]]:
    """The variables that the tests' rules ask for through `RunEnvironmentInfo`. The tests must exist."""
    with scratch_folder() as scratch:
        (scratch / "format").write_text(_INHERITED_VARIABLES)
        output = ("--output=starlark", "--starlark:expr=", f"--starlark:file={scratch / 'format'}")
        answer = ask_cquery(bazel, query_set(_spelled_for(version, test) for test in tests), output)
    if answer.exit_code:
        raise InfrastructureError(f"bazel cquery exited with {answer.exit_code}:\n{answer.stderr}")
    found: dict[Label, list[str]] = {}
    for label, *names in (line.split(b"\t") for line in answer.stdout.splitlines() if line):
        found.setdefault(label_of(label), []).extend(map(text_of, names))
    return found


def query_declared(bazel: Bazel, expression: str, *options: str) -> Sequence[proto.Target]:
    """Targets as the BUILD files declare them."""
    try:
        return proto.QueryResult.FromString(bazel.query(expression, *_OUTPUT_FLAGS, *options).stdout).target
    except DecodeError as error:
        raise InfrastructureError(f"The answer of bazel query is unreadable: {error}") from error


def _with_aspects(answer: GraphAnswer, bazel: Bazel, targets: Collection[Label]) -> GraphAnswer:
    try:
        steps = aspect_steps(bazel, answer.setup.aspects, {*targets})
    except UnknownAspects:
        return replace(answer, doubt="Bazel does not show what the aspects of --aspects read")
    known = {label_of(_name_of(result.target)) for result in answer.results}
    if (
        unknown := {label for step in steps.values() if not step.is_file for label in (step.label, *step.targets)}
        - known
    ):
        answer = _query_existing(bazel, answer.root, sorted({*known.intersection(targets), *unknown}))
    return replace(answer, aspects=steps)


def _scope_digests(answer: GraphAnswer, bazel: Bazel) -> dict[Label, Digest]:
    """A `genquery` reads the declarations under its scope, which Bazel loads and never configures."""
    rules = (result.target.rule for result in answer.results)
    scopes = {label_of(rule.name): _inputs_of(rule) for rule in rules if rule.rule_class == b"genquery"}
    if not scopes:
        return {}
    roots = {_spelled_for(answer.setup.bazel_version, label) for scope in scopes.values() for label in scope}
    found = query_declared(
        bazel, f"deps({query_set(sorted(roots))})", "--noproto:locations", "--noproto:flatten_selects"
    )
    declared, eraser = {label_of(_name_of(target)): target for target in found}, answer.eraser

    @cache
    def digest(label: Label) -> Digest:
        target = declared.get(label, proto.Target())
        attributes = [_without_paths(raw, eraser) for raw in target.rule.attribute]
        return digest_of([os.fsencode(label), target.rule.rule_class or target.SerializeToString(), *attributes])

    def closure(scope: set[Label]) -> set[Label]:
        reached, pending = {*scope}, [*scope]
        while pending:
            target = declared.get(pending.pop(), proto.Target())
            maker = target.generated_file.generating_rule
            pending += (new := ({label_of(maker)} if maker else _inputs_of(target.rule)) - reached)
            reached |= new
        return reached

    return {label: digest_of(sorted(map(digest, closure(scope)))) for label, scope in scopes.items()}


def _query_existing(bazel: Bazel, root: Path, targets: Collection[Label]) -> GraphAnswer:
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
    try:
        answer = ask_cquery(bazel, f"deps({query_set(targets)})", (*_OUTPUT_FLAGS, "--transitions=lite"), _HEAD_EVENTS)
        if answer.exit_code not in (*ORDERLY_EXITS, _QUERY_FAILURE):
            raise InfrastructureError(f"bazel cquery exited with {answer.exit_code}:\n{answer.stderr}")
        found = proto.CqueryResult.FromString(answer.stdout)
    except (DecodeError, UnreadableStream) as error:
        raise InfrastructureError(f"The answer of bazel cquery is unreadable: {error}") from error
    mnemonics = {each.id: each.mnemonic for each in found.configurations}
    return GraphAnswer(found.results, mnemonics, setup_in(answer.events, root), root)


@cache
def label_of(spelling: bytes) -> Label:
    if spelling.startswith(b"@@//") and spelling.isascii():  # nearly every label: spare it the general way
        return spelling.removeprefix(b"@@").decode()
    return labels.normalize(text_of(spelling))


def path_of(source: proto.SourceFile) -> str:
    return text_of(source.location).rsplit(":", 2)[0]


def _name_of(target: proto.Target) -> bytes:
    kind = target.WhichOneof("kind")
    return bytes(getattr(target, kind).name) if kind else b""


def _inputs_of(rule: proto.Rule) -> set[Label]:
    return {*map(label_of, rule.rule_input)}


def _linked(answer: GraphAnswer, rule_node: _RuleReader) -> list[Node]:
    nodes: list[Node] = []
    wanted: list[list[_Configured]] = []
    places: dict[Label, dict[int, int]] = {}
    for result in answer.results:
        node, inputs = _node(result, rule_node, answer)
        places.setdefault(node.label, {})[result.configuration_id] = len(nodes)
        nodes.append(node)
        wanted.append(inputs)
    # An aspect stands beside its target and not under it, since the target's users do not get the aspect with it.
    steps = {key: step for key, step in answer.aspects.items() if step.is_file or step.label in places}
    step_places = {key: place for place, key in enumerate(steps, len(nodes))}
    for step in steps.values():
        node = Node(step.label, digest_of([b"aspect", os.fsencode(step.label)]))
        node.deps = [step_places[key] for key in step.steps if key in steps]
        node.unchosen = [label for label in step.targets if label not in places]
        if len(node.deps) < len(step.steps):
            node.definition = None
        if step.is_file:
            folder = folder_of(labels.package_of(step.label), answer.root, answer.setup.output_base)
            node.path = str(folder / labels.name_of(step.label))
        nodes.append(node)
        wanted.append([(label, _ANY_CONFIGURATION) for label in step.targets])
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


def _node(
    result: proto.ConfiguredTarget, rule_node: _RuleReader, answer: GraphAnswer
) -> tuple[Node, list[_Configured]]:
    """The node, and what it depends on."""
    target = result.target
    kind = target.WhichOneof("kind")
    if kind == "rule":
        rule = target.rule
        node = rule_node(rule)
        inputs = [(label_of(each.label), each.configuration_id) for each in rule.configured_rule_input[:]]
        declared = _inputs_of(rule)
        node.unchosen = sorted(declared.difference(dict(inputs)))
        if node.definition and node.label in answer.scopes:
            node.definition = digest_of([node.definition, answer.scopes[node.label]])
        if node.definition and _TRANSITION_MARK in declared:
            # A transition can read a build setting that nothing depends on. Only what it makes of that shows.
            reached = {result.configuration_id, *(configuration for _, configuration in inputs)}
            node.definition = digest_of(
                [node.definition, *sorted({answer.mnemonics.get(each, b"") for each in reached})]
            )
        return node, inputs
    name = _name_of(target)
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
