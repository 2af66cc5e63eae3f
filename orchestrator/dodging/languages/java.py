"""Java: JUnit 3 to 5, TestNG, AssertJ, Truth, Hamcrest and Mockito."""

import re
from functools import partial

from tree_sitter import Node

from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.lowering import Lowering, children, field, line_of, parameter_names, text_of
from orchestrator.dodging.reading.outline import Definition, Language, Outline, undiscovered
from orchestrator.dodging.reading.terms import Term

_TEST = re.compile(r"\w*test|testfactory|testtemplate|theory|property")
_WELL_KNOWN = re.compile(
    r"Before|After|Override|Suppress|Deprecated|SafeVarargs|Disabled|Enabled|Ignore|DisplayName|Tag|Category|Order"
    r"|Timeout|Benchmark|Setup|TearDown|Json|Inject|Mock|Subscribe|Post|Pre"
)
_CONCRETE_NAME = re.compile(r"(?!.*(Abstract|Base|Contract)).*Tests?")
_HOOK = re.compile(r"before(each|all|class|method)?")


def _outline(
    outline: Outline, block: Node, suite: str = "", shared: tuple[Term, ...] = (), junit3: bool = False
) -> None:
    members = children(block)
    is_testng_class = any(terms.last_word(note) == "test" for note in shared)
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
        if node.type in ("class_declaration", "record_declaration", "interface_declaration") and body:
            is_inner = suite and node.type == "class_declaration" and "static" not in keywords and "nested" not in words
            is_lost = is_inner or ("abstract" in keywords and _CONCRETE_NAME.fullmatch(name))
            outline.bases[name] = terms.WORD.findall(text_of(field(node, "superclass")))[1:2]
            hidden = [undiscovered(line_of(node))] if is_lost else []
            extends = field(node, "superclass") is not None and b"@Test" not in outline.data
            _outline(outline, body, f"{suite}.{name}".lstrip("."), (*shared, *notes, *hidden), extends)
        elif node.type == "method_declaration":
            method = outline.function(name, node, body, parameter_names(field(node, "parameters")), suite)
            method.annotations = [*shared, *notes]
            by_name = junit3 and name.startswith("test") and "public" in keywords and not method.parameters
            is_void = text_of(field(node, "type")) == "void"
            by_class = is_testng_class and "public" in keywords and is_void and not _has_other_role(words)
            is_composed = is_void and not method.parameters and any(_is_own(outline, note) for note in notes)
            if body and (by_name or by_class or is_composed or any(map(_TEST.fullmatch, words))):
                if keywords & {"private", "static"}:
                    method.annotate(undiscovered(method.line))
                outline.tests.append(method)
            elif body:
                outline.define(method)
                if name == "setUp" or any(map(_HOOK.fullmatch, words)):
                    outline.hooks.append(method)
        elif node.type == "annotation_type_declaration":
            outline.define(Definition(name, node, partial(Term, "list", "", tuple(notes))))
        elif node.type == "field_declaration":
            for declarator in node.children_by_field_name("declarator"):
                outline.constant(text_of(field(declarator, "name")), declarator, field(declarator, "value"), suite)


def _has_other_role(words: list[str]) -> bool:
    return any(word.startswith(("before", "after", "override")) for word in words)


def _is_own(outline: Outline, annotation: Term) -> bool:
    """Whether the annotation is the project's own, from the same package, and so may be composed of `@Test`."""
    name = annotation.parts[0].text
    return not _WELL_KNOWN.match(name) and f".{name};".encode() not in outline.data


def _annotation(outline: Outline, node: Node) -> Term:
    name = text_of(field(node, "name")).rpartition(".")[2]
    return terms.call(name, *outline.lower.each(children(field(node, "arguments"))), line=line_of(node))


def _class_literal(_: Lowering, node: Node) -> Term:
    return Term("member", "class", (Term("name", text_of(node.named_children[0])),))


JAVA = Language.named("java", _outline, special={"class_literal": _class_literal})
