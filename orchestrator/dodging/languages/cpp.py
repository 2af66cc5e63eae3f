"""C and C++: GoogleTest, Catch2, doctest, Boost.Test, CppUnit and Qt Test."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from tree_sitter import Node

from orchestrator.dodging.languages import preprocessor
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.lowering import children, field, line_of, parameter_names, text_of
from orchestrator.dodging.reading.outline import Definition, Language, Outline
from orchestrator.dodging.reading.terms import NOTHING, Term

# A project's own macros, such as `XLA_TEST_F`, are named after those that they wrap.
_TEST = re.compile(r"(?:[A-Z_]*TEST(?:_[FP]|_CASE\w*)?|SCENARIO)\s*\((.*?)\)\s*(?://[^\n]*\s*)?(?:\{|$)", re.DOTALL)
_CHECKS_BY_HAND = re.compile(
    rb"(?<![\w.])((static_)?assert|CHECK|EXPECT|ASSERT)\w*\(|\bFAIL|\+\+(fail|err)|(fail|err)\w*\+\+"
)
_FOR_TYPES = re.compile(
    rb'(?:TEST_CASE_TEMPLATE|TEMPLATE_TEST_CASE)\(("[^"\n]*"(?:, "[^"\n]*")?)(?:, [A-Z]\w*)?, ([^"\n]*)\) \{'
)
_DEFINES = re.compile(rb"TEST_CASE_TEMPLATE_DEFINE\((.*), (\w+)\)")
_INVOKES = re.compile(rb"TEST_CASE_TEMPLATE_INVOKE\((\w+), (.*)\);")
_INSTANTIATES = re.compile(rb"(?ms)^[ \t]*(INSTANTIATE_)\w+\(.*?\);[ \t]*(//[^\n]*)?$")
_TYPE = "type "
_QT_SLOTS = re.compile(rb"(?ms)(?:slots|Q_SLOTS) *:(.*?)(?=^\s*(?:private|public|protected)\b|^\};|\Z)")
_QT_HOOK = re.compile(r"^(init|cleanup)(TestCase)?$|_data$")
_SUITE_BOUND = re.compile(r"(?:BOOST_\w+_TEST_SUITE(?:_END)?|TEST_SUITE_(?:BEGIN|END))\((.*)")
_DECORATORS = {
    "disabled": re.compile(r"\bDISABLED_|::(skip|disabled)\((?!false)"),
    "xfail": re.compile(r"!(may|should)fail|::(may_fail|should_fail|expected_failures)"),
}
_CONTAINERS = {"namespace_definition", "declaration_list", "linkage_specification", "template_declaration", "ERROR"}
_CONTAINERS |= {"field_declaration_list", "preproc_else", *preprocessor.CONDITIONALS}


def _outline(outline: Outline, root: Node) -> None:
    _members(outline, root, ())
    outline.read_missed_tests(lambda piece: _members(outline, piece, ()))
    if not outline.tests and (main := outline.find("main", "")) and _CHECKS_BY_HAND.search(outline.data):
        outline.tests.append(main)
    if b"QTEST_" in outline.data:
        _qt_tests(outline)
    listed = re.findall(rb"(?m)^\s*CPPUNIT_TEST\((\w+)", outline.data) if b"CPPUNIT_" in outline.data else []
    outline.tests += filter(None, (outline.find(name.decode(), "") for name in listed))
    if disabling := outline.find("NDEBUG", ""):
        outline.define(Definition("assert", disabling.node, lambda: NOTHING, ["condition"]))
    conditions, tables = preprocessor.Branches(outline), list(_instantiations(outline))
    for test in outline.tests:
        own = (table for suite, table in tables if suite == test.suite)
        test.annotations = [*conditions.at(test.line), *test.annotations, *own]


def _instantiations(outline: Outline) -> Iterator[tuple[str, Term]]:
    """What each `INSTANTIATE_TEST_SUITE_P` says of its suite."""
    for found in _INSTANTIATES.finditer(outline.source):
        line = outline.source.count(b"\n", 0, found.end(1)) + 1
        made = outline.lower(CPP.parse(found[0].decode(errors="replace"), line).named_children[0])
        if len(made.parts) > 3 and not outline.is_quoted(found.start(1)):
            yield made.parts[2].text, terms.call("table", made.parts[3], line=line)
            if made.parts[1].text.startswith("DISABLED_"):
                yield made.parts[2].text, Term("name", "disabled", (), line)


def _qt_tests(outline: Outline) -> None:
    """Each slot is a test, and a slot of its name with `_data` holds its rows."""
    slots = re.findall(rb"void (\w+)\(", b"".join(_QT_SLOTS.findall(outline.data)))
    for name in (slot.decode() for slot in slots):
        if not _QT_HOOK.search(name) and (test := outline.find(name, "")):
            steps = data.body.parts if (data := outline.find(f"{name}_data", "")) else ()
            rows = tuple(step for step in steps if step.text == "<<")
            test.annotations = [terms.call("table", Term("list", "", rows), line=test.line)]
            outline.tests.append(test)


def _members(outline: Outline, block: Node, shared: tuple[Term, ...], suite: str = "") -> None:
    nodes, outer = children(block), shared
    for node, following in zip(nodes, [*nodes[1:], None], strict=False):
        kind, head = node.type, (node.text or b"")[:400].decode(errors="replace")
        if bound := _SUITE_BOUND.match(head):
            shared = (*outer, *_decorators(bound[1], line_of(node)))
        body = field(node, "body") or (following if following and following.type == "compound_statement" else None)
        if kind in _CONTAINERS:
            _members(outline, node, shared, suite)
        elif kind in ("class_specifier", "struct_specifier"):
            bases = (text_of(child) for child in children(node) if child.type == "base_class_clause")
            outline.bases[text_of(field(node, "name"))] = terms.WORD.findall(" ".join(bases))
            _members(outline, node, shared, text_of(field(node, "name")))
        elif body and (declared := _TEST.match(head)):
            outline.tests.append(
                _test(outline, node if kind == "function_definition" else body, body, declared[1], shared)
            )
        elif body and (matcher := re.match(r"MATCHER\w*\((\w+)", head)):
            outline.matcher(matcher[1], body, partial(_verdict_of, outline, body))
        elif kind == "function_definition":
            _function(outline, node, suite)
        elif kind in ("preproc_function_def", "preproc_def"):
            _macro(outline, node, shared)
        elif kind in ("declaration", "field_declaration") and (declarator := field(node, "declarator")):
            name = terms.WORD.search(text_of(declarator))
            outline.constant(
                name[0] if name else "", node, field(declarator, "value") or field(node, "default_value"), suite
            )


def _test(outline: Outline, node: Node, body: Node, header: str, shared: tuple[Term, ...]) -> Definition:
    titles, names = re.findall(r'"((?:[^"\\]|\\.)*)"', header), terms.WORD.findall(header)
    is_in_suite = "," in header and names[1:] and "*" not in header
    suite, name = ("", titles[0]) if titles else names[:2] if is_in_suite else ("", "".join(names[:1]))
    test = outline.function(name.removeprefix("DISABLED_"), node, body, (), suite.removeprefix("DISABLED_"))
    hidden = [Term("name", "disabled", (), test.line)] if re.search(r"\[(\.|!hide)", "".join(titles[1:])) else []
    test.annotations = [*shared, *(_decorators(header, test.line) or hidden)]
    if types := tuple(Term("string", title) for title in titles[1:] if title.startswith(_TYPE)):
        test.annotate(terms.call("table", Term("list", "", types), line=test.line))
    return test


def _decorators(header: str, line: int) -> list[Term]:
    return [Term("name", note, (), line) for note, spelling in _DECORATORS.items() if spelling.search(header)]


def _function(outline: Outline, node: Node, suite: str) -> None:
    declarator = field(node, "declarator")
    while declarator and declarator.type != "function_declarator":
        declarator = next(reversed(children(declarator)), None)
    if declarator:
        owner, _, name = text_of(field(declarator, "declarator")).rpartition("::")
        parameters = parameter_names(field(declarator, "parameters"))
        function = outline.function(name, node, field(node, "body"), parameters, owner or suite)
        outline.define(function)
        if name in ("SetUp", "SetUpTestSuite"):
            outline.hooks.append(function)


def _verdict_of(outline: Outline, body: Node) -> Term:
    """A matcher's body, with what it ends by returning made a check."""
    *steps, last = outline.lower(body).parts or (NOTHING,)
    return Term("block", "", (*steps, terms.call("assert", *last.parts, line=last.line)))


def _macro(outline: Outline, node: Node, shared: tuple[Term, ...]) -> None:
    names = parameter_names(field(node, "parameters")) if node.type == "preproc_function_def" else None
    value = field(node, "value")
    text = text_of(value).replace("\\\n", "\n").replace("##", "")
    outline.define(Definition(text_of(field(node, "name")), node, partial(_macro_body, text, names is None), names))
    if value and _TEST.search(text):
        _members(outline, CPP.parse(text, line_of(value)), shared)


def _macro_body(text: str, is_value: bool) -> Term:
    body = CPP.lower(field(CPP.parse(f"void f() {{ {text}; }}").named_children[0], "body"))
    return body.parts[0] if is_value and body.parts else body


def _with_invoked_types(data: bytes) -> bytes:
    """doctest can define a template in one place, and give it types in others."""
    types = defaultdict(list)
    for name, listed in _INVOKES.findall(data):
        types[name].append(listed)

    def whole(header: re.Match[bytes]) -> bytes:
        return b"TEST_CASE_TEMPLATE(%s, %s)" % (header[1], b", ".join(types[header[2]]))

    return _DEFINES.sub(whole, _INVOKES.sub(b"", data))


def _with_types_quoted(header: re.Match[bytes]) -> bytes:
    types = b", ".join(b'"%s%s"' % (_TYPE.encode(), name.strip()) for name in re.split(rb",(?![^<(]*[>)])", header[2]))
    return b"TEST_CASE(%s, %s) {" % (header[1], types)


def _without_type_arguments(data: bytes) -> bytes:
    """The grammar cannot read a type as a macro's argument."""
    return _FOR_TYPES.sub(_with_types_quoted, _with_invoked_types(data)) if b"TEMPLATE" in data else data


CPP = Language.named(
    "cpp",
    _outline,
    special=dict.fromkeys(preprocessor.CONDITIONALS, preprocessor.lowered),
    prepare=_without_type_arguments,
)
