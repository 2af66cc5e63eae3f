"""Bats: each `@test` block is a test, read as a shell function that stops at the first error."""

import re
from functools import partial

from tree_sitter import Node

from orchestrator.dodging.languages.shell import steps_of
from orchestrator.dodging.reading.lowering import children, field, text_of
from orchestrator.dodging.reading.outline import Definition, Language, Outline

_TEST = re.compile(rb"""(?m)^@test +["']?(.*?)["']? *\{""")
_PREFIX = "bats_test_"
# What bats-assert's functions say, as plain shell.
_SPELLED_OUT = tuple(
    (re.compile(rb"(?m)^([ \t]*)" + pattern), rb"\1" + plain)
    for pattern, plain in (
        (rb"run -(\d+) (.*)", rb"output=$(\3); [[ $status == \2 ]]"),
        (rb"run ! (.*)", rb"output=$(\2); [[ $status != 0 ]]"),
        (rb"run (.*)", rb"output=$(\2)"),
        (rb"assert_success$", rb"[[ $status == 0 ]]"),
        (rb"assert_failure$", rb"[[ $status != 0 ]]"),
        (rb"assert_failure (\d+)$", rb"[[ $status == \2 ]]"),
        (rb"assert_output$", rb"[[ -n $output ]]"),
        (rb"assert_output (?:--partial|--regexp|-[pe]) (.*)", rb"[[ $output =~ \2 ]]"),
        (rb"assert_output ([^-<].*)", rb"[[ $output == \2 ]]"),
    )
)


def _in_plain_shell(data: bytes) -> bytes:
    for pattern, plain in _SPELLED_OUT:
        data = pattern.sub(plain, data)
    return _TEST.sub(lambda test: b"%s%s() {" % (_PREFIX.encode(), re.sub(rb"\W+", b"_", test[1])), data)


def _outline(outline: Outline, root: Node) -> None:
    functions = {text_of(field(node, "name")): node for node in children(root) if node.type == "function_definition"}
    for name, node in functions.items():
        make_body = partial(steps_of, text_of(node), list(functions), field(node, "body"), True)
        if name.startswith(_PREFIX):
            outline.tests.append(Definition(name.removeprefix(_PREFIX).replace("_", " "), node, make_body, ()))
        else:
            outline.define(function := Definition(name, node, make_body, tuple("123456789")))
            outline.hooks += [function] if name in ("setup", "setup_file") else []


BATS = Language("tree_sitter_bash.language", _outline, discovered=r"", prepare=_in_plain_shell)
