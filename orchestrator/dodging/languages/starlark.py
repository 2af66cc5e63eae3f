"""Starlark: the unit and analysis tests of Skylib and rules_testing."""

import re
from dataclasses import replace

from tree_sitter import Node

from orchestrator.dodging.languages.python import PYTHON
from orchestrator.dodging.reading.outline import Outline


def _outline(outline: Outline, root: Node) -> None:
    """A test is a function that is given a context of its own, as `unittest.make(_impl)` does."""
    PYTHON.outline(outline, root)
    for function in outline.tests:  # a name that starts with `test` is a macro's here
        outline.define(function)
    functions = (found for named in outline.definitions.values() for found in named if found.parameters is not None)
    outline.tests = [
        found for found in functions if re.search(r"\b(unit|analysis)test\.begin\(|\benv\.expect\.", found.text)
    ]


STARLARK = replace(PYTHON, outline=_outline, discovered="")
