"""Reads wrappers, sets and suites out of the BUILD files, with `bazel query`."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from orchestrator.bazel.client import Bazel
from orchestrator.model import labels
from orchestrator.model.catalog import Catalog, TestSet, Wrapper
from orchestrator.model.labels import Label
from orchestrator.model.text import repair_encoding

# These names are those of rules/private.
_WRAPPER_RULE, _DECLARATION_SUFFIX, FACTS_SUFFIX = "orchestrated_facts_test", ".declaration", ".facts"
_SET_RULE, SUITE_SUFFIX = "orchestrated_set_test", ".suite"
_SUITE_RULE, _ALIAS_RULE = "test_suite", "alias"
_ATTRIBUTES = "test,tests,$implicit_tests,subsets,depends_on,assertion,requirement_id,disabled,actual,tags,size"
_LINKS = ("test", "tests", "subsets", "depends_on")


@dataclass(frozen=True)
class _QueriedRule:
    kind: str
    attributes: Mapping[str, Mapping[str, Any]]

    def text(self, name: str) -> str:
        return repair_encoding(self.attributes.get(name, {}).get("stringValue", ""))

    def texts(self, name: str) -> list[str]:
        return self.attributes.get(name, {}).get("stringListValue") or list(filter(None, [self.text(name)]))

    def links(self, *names: str) -> list[Label]:
        return [labels.normalize(text) for name in names for text in self.texts(name)]


class _CatalogRules:
    """The wrappers, sets, suites and aliases of some packages, and of every package that they lead to."""

    def __init__(self, bazel: Bazel, patterns: Iterable[str]) -> None:
        self._bazel = bazel
        self.rules: dict[Label, _QueriedRule] = {}
        self._aliases: dict[Label, Label | None] = {}
        patterns = list(dict.fromkeys(patterns))
        # Only an absolute pattern can be matched by its spelling: `...` would seem to cover every package.
        trees = [pattern for pattern in patterns if "//" in pattern and labels.package_of(pattern).endswith("...")]
        visited = {labels.package_of(pattern) for pattern in patterns}
        while patterns:
            kinds = "|".join((_WRAPPER_RULE, _SET_RULE, _SUITE_RULE, _ALIAS_RULE))
            for label, rule in _rules(bazel, f'kind("^({kinds}) rule$", siblings({query_set(patterns)}))'):
                if rule.kind == _ALIAS_RULE:
                    self._aliases.setdefault(label, next(iter(rule.links("actual")), None))
                else:
                    self.rules[label] = rule
            named = (self.actual(label) for rule in self.rules.values() for label in rule.links(*_LINKS))
            unseen = {labels.package_of(label): label for label in named if labels.package_of(label) not in visited}
            visited.update(unseen)
            patterns = [label for label in unseen.values() if not any(labels.matches(tree, label) for tree in trees)]

    def actual(self, label: Label) -> Label:
        """The end of a chain of aliases. A chain that has no end gives one of its aliases."""
        seen = set()
        while label in self._aliases and label not in seen:
            seen.add(label)
            self._aliases[label] = actual = self._aliases[label] or self._configured(label)
            label = actual
        return label

    def _configured(self, alias: Label) -> Label:
        """Only Bazel's analysis knows which branch of a `select()` an alias takes."""
        answer = self._bazel.ask("cquery", query_set([alias]), "--output=starlark", "--starlark:expr=target.label")
        lines = answer.stdout.decode(errors="replace").splitlines()
        return labels.normalize(lines[0]) if lines and not answer.exit_code else alias


def load_catalog(bazel: Bazel, patterns: Iterable[str]) -> Catalog:
    """What is declared in the packages of these patterns, and in any package that those declarations lead to."""
    declared = _CatalogRules(bazel, patterns)
    wrappers: dict[Label, Wrapper] = {}
    sets: dict[Label, TestSet] = {}
    suites: dict[Label, tuple[Label, ...]] = {}
    with_aliases = set()
    for label, rule in declared.rules.items():
        links = {name: tuple(map(declared.actual, rule.links(name))) for name in _LINKS}
        facts = {name: rule.text(name) for name in ("assertion", "requirement_id")}
        if rule.kind == _WRAPPER_RULE:
            label, disabled = label.removesuffix(_DECLARATION_SUFFIX), rule.text("disabled")
            wrappers[label] = Wrapper(label, links["test"][0], links["depends_on"], disabled=disabled, **facts)
        elif rule.kind == _SET_RULE:
            sets[label] = TestSet(label, links["tests"], links["subsets"], **facts)
        else:
            suites[label] = links["tests"] or tuple(rule.links("$implicit_tests"))
        if any(declared.actual(member) != member for member in rule.links("test", "tests", "subsets")):
            with_aliases.add(label)
    suites = {label: members for label, members in suites.items() if label not in wrappers}
    return Catalog(wrappers, sets, suites | _filtered(bazel, suites, declared.rules), frozenset(with_aliases))


def patterns_for(bazel: Bazel, catalog: Catalog, label: Label) -> list[str]:
    """What has `bazel test` run the tests of a set or wrapper."""
    # Bazel refuses a suite with an alias in it. It would pass over a member that is no test, were that named here.
    if not catalog.with_aliases.isdisjoint(catalog.reachable_from(label)):
        tests = catalog.tests_run_by(label)
        if set(tests) <= set(list_tests(bazel, tests)):
            return tests
    return [f"{label}{SUITE_SUFFIX}" if label in catalog.sets else label]


def list_tests(bazel: Bazel, patterns: Iterable[str]) -> list[Label]:
    """The test targets that the patterns name, manual ones too. Sets and gates are not among them."""
    targets = query_set(patterns)
    expression = f'let found = tests({targets}) in $found except kind("^orchestrated_", $found)'
    lines = bazel.query(expression, "--output=label", "--consistent_labels").stdout.splitlines()
    return [labels.normalize(line.decode(errors="replace")) for line in lines]


def query_set(patterns: Iterable[str]) -> str:
    """The patterns as one query expression."""
    return "set({})".format(" ".join(f"'{pattern}'" if '"' in pattern else f'"{pattern}"' for pattern in patterns))


def _filtered(
    bazel: Bazel, suites: Mapping[Label, tuple[Label, ...]], rules: Mapping[Label, _QueriedRule]
) -> dict[Label, tuple[Label, ...]]:
    """What is left of each suite that has tags. They filter its tests, by tags and size, but not its suites."""
    filters = {label: tags for label in suites if (tags := set(rules[label].texts("tags")) - {"manual"})}
    if not (members := {member for label in filters for member in suites[label]}):
        return {}
    tests = _rules(bazel, f'kind("_test rule$", {query_set(sorted(members))})')
    tags_of = {label: {*rule.texts("tags"), rule.text("size")} for label, rule in tests}

    def keeps(suite: Label, member: Label) -> bool:
        tags = tags_of.get(member)
        return tags is None or all(
            tag[1:] not in tags if tag.startswith("-") else tag.removeprefix("+") in tags for tag in filters[suite]
        )

    return {label: tuple(member for member in suites[label] if keeps(label, member)) for label in filters}


def _rules(bazel: Bazel, expression: str) -> Iterator[tuple[Label, _QueriedRule]]:
    answer = bazel.query(
        expression,
        "--output=streamed_jsonproto",
        f"--proto:output_rule_attrs={_ATTRIBUTES}",
        "--noproto:rule_inputs_and_outputs",
        "--consistent_labels",
    )
    for line in answer.stdout.splitlines():
        if line.startswith(b"{"):
            rule = json.loads(line)["rule"]
            attributes = {attribute["name"]: attribute for attribute in rule.get("attribute", ())}
            yield labels.normalize(rule["name"]), _QueriedRule(rule["ruleClass"], attributes)
