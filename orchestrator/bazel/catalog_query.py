"""Reads wrappers, sets and suites out of the BUILD files, with `bazel query`."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from orchestrator.bazel.client import Bazel
from orchestrator.model import labels
from orchestrator.model.catalog import Catalog, TestSet, Wrapper
from orchestrator.model.labels import Label
from orchestrator.model.text import repair_encoding

# These names are those of rules/private.
_WRAPPER_RULE, _DECLARATION_SUFFIX, FACTS_SUFFIX = "orchestrated_facts_test", ".declaration", ".facts"
_SET_RULE, SUITE_SUFFIX = "orchestrated_set_test", ".suite"
_ATTRIBUTES = "test,tests,$implicit_tests,subsets,depends_on,assertion,requirement_id,disabled"


def load_catalog(bazel: Bazel, patterns: Iterable[str]) -> Catalog:
    """What is declared in the packages of these patterns, and in any package that those declarations lead to."""
    wrappers: dict[Label, Wrapper] = {}
    sets: dict[Label, TestSet] = {}
    suites: dict[Label, tuple[Label, ...]] = {}
    patterns = list(dict.fromkeys(patterns))
    # Only an absolute pattern can be matched by its spelling: `...` would seem to cover every package.
    recursive = [pattern for pattern in patterns if "//" in pattern and labels.package_of(pattern).endswith("...")]
    visited = {labels.package_of(pattern) for pattern in patterns}
    while patterns:
        named: list[Label] = []
        for label, kind, attributes in _declarations(bazel, patterns):
            links = {name: _labels_in(attributes.get(name)) for name in ("test", "tests", "subsets", "depends_on")}
            named.extend(label for found in links.values() for label in found)
            facts = {name: _text(attributes.get(name)) for name in ("assertion", "requirement_id")}
            if kind == _WRAPPER_RULE:
                label, disabled = label.removesuffix(_DECLARATION_SUFFIX), _text(attributes.get("disabled"))
                wrappers[label] = Wrapper(label, links["test"][0], links["depends_on"], disabled=disabled, **facts)
            elif kind == _SET_RULE:
                sets[label] = TestSet(label, links["tests"], links["subsets"], **facts)
            else:
                suites[label] = links["tests"] or _labels_in(attributes.get("$implicit_tests"))
        unseen = {labels.package_of(label): label for label in named if labels.package_of(label) not in visited}
        visited.update(unseen)
        patterns = [label for label in unseen.values() if not any(labels.matches(tree, label) for tree in recursive)]
    return Catalog(wrappers, sets, {label: tests for label, tests in suites.items() if label not in wrappers})


def list_tests(bazel: Bazel, patterns: Iterable[str]) -> list[Label]:
    """The test targets that the patterns name, manual ones too. Sets and gates are not among them."""
    targets = query_set(patterns)
    expression = f'let found = tests({targets}) in $found except kind("^orchestrated_", $found)'
    lines = bazel.query(expression, "--output=label", "--consistent_labels").stdout.splitlines()
    return [labels.normalize(line.decode(errors="replace")) for line in lines]


def query_set(patterns: Iterable[str]) -> str:
    """The patterns as one query expression."""
    return "set({})".format(" ".join(f"'{pattern}'" if '"' in pattern else f'"{pattern}"' for pattern in patterns))


def _declarations(bazel: Bazel, patterns: list[str]) -> Iterator[tuple[Label, str, dict[str, dict[str, Any]]]]:
    answer = bazel.query(
        f'kind("^({_WRAPPER_RULE}|{_SET_RULE}|test_suite) rule$", siblings({query_set(patterns)}))',
        "--output=streamed_jsonproto",
        f"--proto:output_rule_attrs={_ATTRIBUTES}",
        "--noproto:rule_inputs_and_outputs",
        "--consistent_labels",
    )
    for line in answer.stdout.splitlines():
        if line.startswith(b"{"):
            rule = json.loads(line)["rule"]
            attributes = {attribute["name"]: attribute for attribute in rule.get("attribute", ())}
            yield labels.normalize(rule["name"]), rule["ruleClass"], attributes


def _text(attribute: dict[str, Any] | None) -> str:
    return repair_encoding((attribute or {}).get("stringValue", ""))


def _labels_in(attribute: dict[str, Any] | None) -> tuple[Label, ...]:
    values = (attribute or {}).get("stringListValue") or filter(None, [_text(attribute)])
    return tuple(labels.normalize(value) for value in values)
