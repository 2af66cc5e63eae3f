"""The workspace's own rules as Bazel evaluates them, with every macro expanded and no configuration applied."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from orchestrator.bazel.catalog_query import query_set
from orchestrator.bazel.client import Bazel
from orchestrator.bazel.graph_query import label_of, query_declared
from orchestrator.bazel.proto import query_pb2 as proto
from orchestrator.bazel.spelling import text_of
from orchestrator.model import labels
from orchestrator.model.labels import Label

_OUTLINE = "--proto:output_rule_attrs=testonly,generator_name,tests,$implicit_tests"
# They say where a call stands, not what it declares.
_IDLE_ATTRIBUTES = (b"generator_location", b"generator_function", b"visibility")


@dataclass(frozen=True, eq=False)
class DeclaredRule:
    label: Label
    _rule: proto.Rule

    @property
    def kind(self) -> str:
        return text_of(self._rule.rule_class)

    @property
    def is_test(self) -> bool:
        return self.kind.endswith("_test")

    @property
    def is_testonly(self) -> bool:
        return self.is_test or self.kind == "test_suite" or self.flag("testonly")

    @property
    def line(self) -> int:
        """In its BUILD file."""
        number = self._rule.location.rsplit(b":", 2)[-2:][0]
        return int(number) if number.isdigit() else 0

    @property
    def call(self) -> str:
        """The `name` of the rule or macro call that declares it."""
        return next(iter(self.texts("generator_name")), labels.name_of(self.label))

    @cached_property
    def inputs(self) -> set[Label]:
        """Those in this workspace."""
        named = [*map(label_of, self._rule.rule_input), *map(labels.normalize, self.texts("$implicit_tests"))]
        return {label for label in named if label.startswith("//")}

    @property
    def outputs(self) -> list[Label]:
        return list(map(label_of, self._rule.rule_output))

    @property
    def definition(self) -> list[bytes]:
        parsed = zip(self._rule.attribute, self._attributes.values(), strict=True)
        return [self._rule.rule_class, *(raw for raw, each in parsed if each.name not in _IDLE_ATTRIBUTES)]

    def flag(self, name: str) -> bool:
        return name in self._attributes and bool(self._attributes[name].int_value)

    def texts(self, name: str) -> list[str]:
        """Of a string, a label, or a list of them, from every branch of a `select()`."""
        found = self._attributes.get(name, proto.Attribute())
        return [text_of(raw) for raw in (found.string_value, *found.string_list_value) if raw]

    def pairs(self, name: str) -> dict[str, str]:
        entries = self._attributes.get(name, proto.Attribute()).string_dict_value
        return {text_of(entry.key): text_of(entry.value) for entry in entries}

    @cached_property
    def _attributes(self) -> dict[str, proto.Attribute]:
        return {text_of(each.name): each for each in map(proto.Attribute.FromString, self._rule.attribute)}


@dataclass(frozen=True)
class Declarations:
    rules: Mapping[Label, DeclaredRule]

    def users_of_file(self, path: str) -> set[Label]:
        """`path` is from the top of the workspace. A rule may name its whole folder."""
        places = (path, *map(str, PurePosixPath(path).parents))
        return {user for place in places for user in self._file_users.get(place, ())}

    def users_of(self, rule: Label) -> set[Label]:
        return self._users.get(rule, set())

    def files_of(self, rule: Label) -> list[str]:
        """Those of its own package that it names."""
        own = (label for label in self.rules[rule].inputs if labels.package_of(label) == labels.package_of(rule))
        return sorted(path_of_label(label) for label in own if label not in self._makers)

    def above(self, rules: Iterable[Label]) -> set[Label]:
        """The rules, and all that depend on them."""
        reached = {label for label in rules if label in self.rules}
        pending = list(reached)
        while pending:
            pending += (new := self.users_of(pending.pop()) - reached)
            reached |= new
        return reached

    @cached_property
    def _makers(self) -> dict[Label, Label]:
        return {made: label for label, rule in self.rules.items() for made in (label, *rule.outputs)}

    @cached_property
    def _users(self) -> dict[Label, set[Label]]:
        users: defaultdict[Label, set[Label]] = defaultdict(set)
        for label, rule in self.rules.items():
            for each in rule.inputs:
                users[self._makers.get(each, each)].add(label)
        return users

    @cached_property
    def _file_users(self) -> dict[str, set[Label]]:
        return {path_of_label(label): users for label, users in self._users.items() if label not in self.rules}


def path_of_label(label: Label) -> str:
    return label.removeprefix("//").replace(":", "/", 1).lstrip("/")


def rules_in(bazel: Bazel, patterns: Collection[str], in_full: bool = False) -> dict[Label, DeclaredRule]:
    """Of the patterns' whole packages. Unless `in_full`, they have only the attributes that shape the graph."""
    expression = f"kind(rule, siblings({query_set(sorted(patterns))}))"
    options = ["--noimplicit_deps", "--proto:flatten_selects", *([] if in_full else [_OUTLINE])]
    found = (target.rule for target in (query_declared(bazel, expression, *options) if patterns else ()))
    return {label: DeclaredRule(label, rule) for rule in found if (label := label_of(rule.name)).startswith("//")}


def rules_under(bazel: Bazel, patterns: Collection[str], in_full: bool = False) -> dict[Label, DeclaredRule]:
    """Of the patterns' packages, and of every package of the workspace that those lead to."""
    rules: dict[Label, DeclaredRule] = {}
    trees, seen = [each for each in patterns if each.startswith("//") and each.endswith("...")], set[str]()
    while found := rules_in(bazel, patterns, in_full):
        rules |= found
        seen.update(map(labels.package_of, found))
        unseen = {labels.package_of(each) for rule in found.values() for each in rule.inputs} - seen
        seen |= unseen
        patterns = [f"{each}:*" for each in unseen if not any(labels.matches(tree, each) for tree in trees)]
    return rules
