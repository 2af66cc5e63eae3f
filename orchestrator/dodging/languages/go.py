"""Go: the testing package, testify and Gomega."""

import re
from collections.abc import Callable
from functools import partial
from itertools import chain

from tree_sitter import Node

from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.lowering import children, field, parameter_names, text_of
from orchestrator.dodging.reading.outline import Language, Outline
from orchestrator.dodging.reading.terms import Term

_EXPECTED_OUTPUT = re.compile(r"(?is)// (unordered )?output:(.*)")
_DECORATORS = {"Pending": "skip", "Focus": "only", "FlakeAttempts": "retry"}


def _outline(outline: Outline, root: Node) -> None:
    shared = []
    if found := re.search(rb"^//(?:go:build| \+build) (.+)", outline.data.partition(b"\npackage ")[0], re.MULTILINE):
        constraint = Term("name", found[1].decode(errors="replace").strip())
        if not re.fullmatch(r"!(no|without)\w+", constraint.text):  # an opt-out holds unless someone asks
            shared.append(terms.call("run_if", constraint, line=outline.data.count(b"\n", 0, found.start()) + 1))
    for node in children(root):
        if node.type in ("function_declaration", "method_declaration"):
            name = text_of(field(node, "name"))
            function = outline.function(name, node, field(node, "body"), parameter_names(field(node, "parameters")))
            function.annotations = shared
            if name in ("TestMain", "SetupTest", "SetupSuite"):
                outline.hooks.append(function)
            elif re.match(r"(Test|Fuzz)(?![a-z])", name):
                outline.tests.append(function)
            elif name.startswith("Example") and (output := _EXPECTED_OUTPUT.search(function.text)):
                function.make_body = partial(_compared_with_output, function.make_body, output[2], function.line)
                outline.tests.append(function)
            else:
                outline.define(function)
        elif node.type in ("const_declaration", "var_declaration"):
            groups = (children(child) if "list" in child.type else [child] for child in children(node))
            for spec in chain.from_iterable(groups):
                outline.constant(text_of(field(spec, "name")), spec, field(spec, "value"))
                if re.match(rb"_ = (ginkgo\.)?[FXP]?Describe(Table)?\(", spec.text or b""):
                    _ginkgo(outline, spec, "", tuple(shared))


def _compared_with_output(make_body: Callable[[], Term], comment: str, line: int) -> Term:
    printed = Term("other", "printed", (make_body(),))
    expected = Term("list", "", tuple(Term("string", word) for word in re.findall(r'[^\s"/{}][^\s"{}]*', comment)))
    return Term("block", "", (terms.call("assertEqual", printed, expected, line=line),))


def _ginkgo(outline: Outline, node: Node, suite: str, shared: tuple[Term, ...]) -> None:
    callee = text_of(field(node, "function")) if node.type == "call_expression" else ""
    declared = re.fullmatch(r"(?:ginkgo\.)?([FXP]?)(Describe|Context|When|It|Specify|DescribeTable)", callee)
    if declared and (arguments := children(field(node, "arguments"))):
        name = text_of(arguments[0]).strip('"`')
        if declared[1]:
            shared = (*shared, Term("name", "only" if declared[1] == "F" else "skip", (), node.start_point[0] + 1))
        decorators = (_DECORATORS.get(text_of(given).partition("(")[0].removeprefix("ginkgo.")) for given in arguments)
        shared = (*shared, *(Term("name", mark, (), node.start_point[0] + 1) for mark in decorators if mark))
        if declared[2] == "DescribeTable" and len(arguments) > 1:
            parameters = parameter_names(field(arguments[1], "parameters"))
            test = outline.function(name, node, field(arguments[1], "body"), parameters, suite)
            test.annotations = [*shared, *outline.lower.each(arguments[2:])]
            outline.tests.append(test)
            return
        if declared[2] in ("It", "Specify"):
            test = outline.function(name, node, field(arguments[-1], "body"), (), suite)
            test.annotations = shared
            outline.tests.append(test)
            return
        suite = f"{suite} > {name}" if suite else name
    for child in children(node):
        _ginkgo(outline, child, suite, shared)


GO = Language.named("go", _outline)
