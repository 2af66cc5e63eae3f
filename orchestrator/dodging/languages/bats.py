"""Bats: each `@test` block is a test, read as a shell function that stops at the first error."""

import re
from functools import partial

from tree_sitter import Node

from orchestrator.dodging.languages.shell import steps_of
from orchestrator.dodging.reading.lowering import children, field, text_of
from orchestrator.dodging.reading.outline import Definition, Language, Outline

_TEST = re.compile(rb"""(?m)^[ \t]*@test +["']?(.*?)["']? +\{(?=\s|$)""")
_PREFIX = "bats_test_"


def _as_functions(data: bytes) -> bytes:
    return _TEST.sub(lambda test: b"%s%s() {" % (_PREFIX.encode(), re.sub(rb"\W+", b"_", test[1])), data)


def _outline(outline: Outline, root: Node) -> None:
    _functions(outline, root)
    outline.read_missed_tests(partial(_functions, outline))


def _functions(outline: Outline, root: Node) -> None:
    functions = {text_of(field(node, "name")): node for node in children(root) if node.type == "function_definition"}
    for name, node in functions.items():
        make_body = partial(steps_of, text_of(node), list(functions), field(node, "body"), True)
        if name.startswith(_PREFIX):
            outline.tests.append(Definition(name.removeprefix(_PREFIX).replace("_", " "), node, make_body, ()))
        else:
            outline.define(function := Definition(name, node, make_body, tuple("123456789")))
            outline.hooks += [function] if name in ("setup", "setup_file") else []


BATS = Language.named("bats", _outline, prepare=_as_functions)
