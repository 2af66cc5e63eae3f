"""Starlark: the unit and analysis tests of Skylib and rules_testing."""

import re
from collections import Counter
from dataclasses import replace

from tree_sitter import Node

from orchestrator.dodging.languages.python import PYTHON
from orchestrator.dodging.reading.outline import Outline, undiscovered
from orchestrator.dodging.reading.terms import WORD

_MAKES_RULE = re.compile(r"(\w+) = \w+\.make\(\s*(?:impl = )?(\w+)")


def _outline(outline: Outline, root: Node) -> None:
    """A test is a function that is given a context of its own, as `unittest.make(_impl)` does."""
    PYTHON.outline(outline, root)
    for function in outline.tests:  # a name that starts with `test` is a macro's here
        outline.define(function)
    functions = outline.functions()
    outline.tests = [
        found for found in functions if re.search(r"\b(unit|analysis)test\.begin\(|\benv\.expect\.", found.text)
    ]
    if outline.tests:
        _mark_unused(outline)


def _mark_unused(outline: Outline) -> None:
    """A test runs only if a rule is made of it and, where the file starts its other rules, that one is started too."""
    code = outline.data.decode(errors="replace")
    mentions = Counter(WORD.findall(re.sub(r"#.*", "", code)))
    rules = {implementation: rule for rule, implementation in _MAKES_RULE.findall(code)}
    starts_its_own = any(mentions[rule] > 1 for rule in rules.values())
    for test in outline.tests:
        if mentions[test.name] == 1 or (starts_its_own and mentions[rules.get(test.name, "")] == 1):
            test.annotate(undiscovered(test.line))


STARLARK = replace(PYTHON, outline=_outline, discovered="", suffixes=("bzl",))
