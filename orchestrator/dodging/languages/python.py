"""Python: pytest, unittest and absltest. BUILD and .bzl files are read with the same grammar."""

import re

from tree_sitter import Node

from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.lowering import Lowering, children, field, line_of, parameter_names, text_of
from orchestrator.dodging.reading.outline import Definition, Language, Outline, undiscovered
from orchestrator.dodging.reading.terms import Term

_CONTAINERS = ("block", "try_statement", "except_clause", "else_clause", "with_statement", "for_statement", "ERROR")
_HOOKS = ("setUp", "setUpClass", "setUpModule", "setup_method", "setup_class", "setup_module", "asyncSetUp")


def _outline(outline: Outline, block: Node, suite: str = "", inherited: tuple[Term, ...] = ()) -> None:
    statements = children(block)
    shared = [*inherited, *(mark for statement in statements for mark in _shared_marks(outline, statement))]
    seen: dict[str, Definition] = {}
    for statement in statements:
        node = field(statement, "definition") or statement
        decorators = [outline.lower(children(child)[0]) for child in children(statement) if child.type == "decorator"]
        decorators = [Term(term.kind, term.text, term.parts, line_of(statement)) for term in decorators]
        name, body = text_of(field(node, "name")), field(node, "body")
        if block.type == "module" and _may_skip_module(node):
            outline.hooks.append(outline.function("", node, node, ()))
        if node.type == "class_definition" and body:
            outline.bases[name] = [terms.WORD.findall(text_of(base))[-1] for base in _named_bases(node)]
            hidden = [] if _is_collected(outline, node) else [undiscovered(line_of(node))]
            if decorators and outline.bases[name]:  # they hold for the tests that it inherits, too
                outline.hooks.append(
                    Definition(name, children(statement)[0], lambda: terms.NOTHING, (), decorators, name)
                )
            _outline(outline, body, f"{suite}.{name}".lstrip("."), (*shared, *decorators, *hidden))
        elif node.type == "function_definition":
            parameters = field(node, "parameters")
            function = outline.function(name, statement, body, parameter_names(parameters), suite)
            function.annotations = [*shared, *decorators]
            if name.startswith("test") and not re.search(r"^@[\w.]*(fixture|route)\b", function.text, re.MULTILINE):
                if shadowed := seen.get(name):
                    shadowed.annotate(undiscovered(function.line))
                if function.text.startswith("async") and outline.bases.get(suite) == ["TestCase"]:  # nothing awaits it
                    function.annotate(undiscovered(function.line))
                seen[name] = function
                outline.tests.append(function)
                continue
            optional = [child for child in children(parameters) if field(child, "value")]
            function.defaults = {text_of(field(p, "name")): outline.lower(field(p, "value")) for p in optional}
            outline.define(function)
            if name in _HOOKS or "autouse=True" in function.text:
                outline.hooks.append(function)
        elif node.type == "expression_statement" and (inner := node.named_children[0]).type == "assignment":
            outline.constant(text_of(field(inner, "left")), inner, field(inner, "right"), suite)
        elif node.type == "if_statement":
            condition = outline.lower(field(node, "condition"))
            for branch in children(node)[1:]:
                holds = Term("not", "", (condition,)) if branch.type.endswith("_clause") else condition
                if holds is condition or b"def test" in (branch.text or b""):
                    _outline(outline, branch, suite, (*shared, terms.call("run_if", holds, line=line_of(node))))
        elif node.type in _CONTAINERS and b"def test" in (node.text or b""):
            _outline(outline, node, suite, tuple(shared))


def _may_skip_module(statement: Node) -> bool:
    """As `if WINDOWS: pytest.skip(...)` does when the module is imported."""
    text = statement.text or b""
    is_control = statement.type in ("if_statement", "try_statement", "raise_statement")
    return is_control and b"def " not in text and re.search(rb"\bskip\(|\bSkipTest\b", text) is not None


def _is_collected(outline: Outline, node: Node) -> bool:
    """Whether a class's tests run, as its own or as those of a subclass."""
    name = text_of(field(node, "name"))
    if text_of(field(node, "superclasses")) not in ("", "()", "(object)"):
        return True
    if name.startswith("Test"):  # pytest passes over one with a constructor
        return not re.search(rb"(?m)^ {1,4}def __init__", node.text or b"")
    return name in _bases(outline) or re.search("Mixin|Contract|Base|Common|Shared", name) is not None


def _named_bases(node: Node) -> list[Node]:
    return [base for base in children(field(node, "superclasses")) if base.type in ("identifier", "attribute")]


def _bases(outline: Outline) -> str:
    return " ".join(bases.decode(errors="replace") for bases in re.findall(rb"class \w+\((.*)\)", outline.data))


def _shared_marks(outline: Outline, statement: Node) -> list[Term]:
    """What a statement of a module or class says of all its tests."""
    if statement.type == "if_statement" and b"pytestmark" in (statement.text or b""):
        condition = outline.lower(field(statement, "condition"))
        inner = (mark for each in children(field(statement, "consequence")) for mark in _shared_marks(outline, each))
        skips = (mark for mark in inner if terms.last_word(mark) in ("skip", "xfail") and mark.kind == "call")
        return [terms.call("skip_if", condition, *skip.parts[1:], line=skip.line) for skip in skips]
    if statement.type != "expression_statement":
        return []
    text, line = (statement.text or b"")[:40], line_of(statement)
    if re.match(rb"__test__\s*=\s*False", text):
        return [undiscovered(line)]
    if text.startswith(b"pytest.skip("):
        return [Term("name", "skip", (), line)] if statement.parent and statement.parent.type == "module" else []
    if text.startswith(b"pytestmark"):
        value = outline.lower(field(statement.named_children[0], "right"))
        return list(value.parts) if value.kind == "list" else [value]
    return []


def _with(lower: Lowering, node: Node) -> Term:
    contexts = Term("block", "", lower.each(children(children(node)[0])))
    return Term("with", "", (contexts, lower(field(node, "body"))), line_of(node))


PYTHON = Language.named(
    "python",
    _outline,
    special={"with_statement": _with, "as_pattern": lambda lower, node: lower(node.named_children[0])},
)
