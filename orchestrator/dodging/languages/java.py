"""Java: JUnit 3 to 5, TestNG, AssertJ, Truth, Hamcrest and Mockito."""

import re

from tree_sitter import Node

from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.lowering import children, field, line_of, parameter_names, text_of
from orchestrator.dodging.reading.outline import Language, Outline
from orchestrator.dodging.reading.terms import Term

_TEST = re.compile(r"\w*test|testfactory|testtemplate|theory|property")
_HOOK = re.compile(r"before(each|all|class|method)?")


def _outline(
    outline: Outline, block: Node, suite: str = "", shared: tuple[Term, ...] = (), junit3: bool = False
) -> None:
    members = children(block)
    for node in members:
        if node.type == "field_declaration" and re.search(rb"@Rule[^=]*\bRetry", node.text or b""):
            shared = (*shared, Term("name", "retry", (), line_of(node)))
        elif node.type == "method_declaration" and re.match(rb"@(Parameterized\.)?Parameters", node.text or b""):
            shared = (*shared, terms.call("table", outline.lower(field(node, "body")), line=line_of(node)))
    for node in members:
        name, body = text_of(field(node, "name")), field(node, "body")
        modifiers = next((child for child in node.named_children[:1] if child.type == "modifiers"), None)
        notes = [_annotation(outline, child) for child in children(modifiers)]
        keywords = {child.type for child in modifiers.children} if modifiers else set()
        words = [terms.last_word(note) for note in notes]
        if node.type == "class_declaration" and body:
            is_lost = bool(suite) and "static" not in keywords and "nested" not in words
            is_lost |= "abstract" in keywords and not re.search("Abstract|Base|Contract", name)
            hidden = [Term("name", "undiscovered", (), line_of(node))] if is_lost else []
            extends = field(node, "superclass") is not None and b"@Test" not in outline.data
            _outline(outline, body, f"{suite}.{name}".lstrip("."), (*shared, *notes, *hidden), extends)
        elif node.type == "method_declaration":
            method = outline.function(name, node, body, parameter_names(field(node, "parameters")), suite)
            method.annotations = [*shared, *notes]
            by_name = junit3 and name.startswith("test") and "public" in keywords and not method.parameters
            if body and (by_name or any(map(_TEST.fullmatch, words))):
                if keywords & {"private", "static"}:
                    method.annotations = [*method.annotations, Term("name", "undiscovered", (), method.line)]
                outline.tests.append(method)
            elif body:
                outline.define(method)
                if name == "setUp" or any(map(_HOOK.fullmatch, words)):
                    outline.hooks.append(method)
        elif node.type == "field_declaration":
            for declarator in node.children_by_field_name("declarator"):
                outline.constant(text_of(field(declarator, "name")), declarator, field(declarator, "value"), suite)


def _annotation(outline: Outline, node: Node) -> Term:
    name = text_of(field(node, "name")).rpartition(".")[2]
    return terms.call(name, *outline.lower.each(children(field(node, "arguments"))), line=line_of(node))


JAVA = Language(
    "tree_sitter_java.language",
    _outline,
    discovered=r"(^|/)(Test[^/]*|[^/]*(Tests?|TestCase))\.java$",
    special={
        "class_literal": lambda _, node: Term("member", "class", (Term("name", text_of(node.named_children[0])),))
    },
    catches_failure=r"\b(Throwable|Error|Assertion\w*Error|ComparisonFailure)\b",
)
