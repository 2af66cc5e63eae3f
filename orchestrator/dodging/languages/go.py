"""Go: the testing package, testify and Gomega."""

import re
from functools import partial

from tree_sitter import Node

from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.lowering import children, field, parameter_names, text_of
from orchestrator.dodging.reading.outline import Language, Outline
from orchestrator.dodging.reading.terms import Term


def _outline(outline: Outline, root: Node) -> None:
    shared = []
    if found := re.search(rb"^//(?:go:build| \+build) (.+)", outline.data.partition(b"\npackage ")[0], re.MULTILINE):
        constraint = Term("name", found[1].decode(errors="replace").strip())
        shared.append(terms.call("run_if", constraint, line=outline.data.count(b"\n", 0, found.start()) + 1))
    for node in children(root):
        if node.type in ("function_declaration", "method_declaration"):
            name = text_of(field(node, "name"))
            function = outline.function(name, node, field(node, "body"), parameter_names(field(node, "parameters")))
            function.annotations = shared
            if name in ("TestMain", "SetupTest", "SetupSuite"):
                outline.hooks.append(function)
            elif re.match(r"Test(?![a-z])", name):
                outline.tests.append(function)
            elif name.startswith("Example") and (
                output := re.search(r"(?is)// (unordered )?output:(.*)", function.text)
            ):
                check = terms.call("assertEqual", Term("name", name), Term("string", output[2]), line=function.line)
                function.make_body = partial(Term, "block", "", (check,))
                outline.tests.append(function)
            else:
                outline.define(function)
        elif node.type in ("const_declaration", "var_declaration"):
            for spec in (
                spec for child in children(node) for spec in (children(child) if "list" in child.type else [child])
            ):
                outline.constant(text_of(field(spec, "name")), spec, field(spec, "value"))
                if re.match(rb"_ = (ginkgo\.)?[FXP]?Describe\(", spec.text or b""):
                    _ginkgo(outline, spec, "", tuple(shared))


def _ginkgo(outline: Outline, node: Node, suite: str, shared: tuple[Term, ...]) -> None:
    callee = text_of(field(node, "function")) if node.type == "call_expression" else ""
    declared = re.fullmatch(r"(?:ginkgo\.)?([FXP]?)(Describe|Context|When|It|Specify)", callee)
    if declared and (arguments := children(field(node, "arguments"))):
        name = text_of(arguments[0]).strip('"`')
        if declared[1]:
            shared = (*shared, Term("name", "only" if declared[1] == "F" else "skip", (), node.start_point[0] + 1))
        if declared[2] in ("It", "Specify"):
            test = outline.function(name, node, field(arguments[-1], "body"), (), suite)
            test.annotations = shared
            outline.tests.append(test)
            return
        suite = f"{suite} > {name}" if suite else name
    for child in children(node):
        _ginkgo(outline, child, suite, shared)


GO = Language("tree_sitter_go.language", _outline, discovered=r"(^|/)[^_./][^/]*_test\.go$")
