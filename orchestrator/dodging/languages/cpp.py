"""C and C++: GoogleTest, Catch2, doctest, Boost.Test, CppUnit and Qt Test."""

import re
from collections import defaultdict
from functools import partial

from tree_sitter import Node

from orchestrator.dodging.reading import marks, terms
from orchestrator.dodging.reading.lowering import Lowering, children, field, line_of, parameter_names, text_of
from orchestrator.dodging.reading.outline import Definition, Language, Outline
from orchestrator.dodging.reading.terms import NOTHING, Term

_TEST = re.compile(
    r"(?:(?:TYPED_|GTEST_)?TEST(?:_[FP])?|(?:TEMPLATE_|BOOST_\w+_)?TEST_CASE\w*|SCENARIO)\s*\((.*?)\)\s*(?:\{|$)",
    re.DOTALL,
)
_ASSIGNS = re.compile(rb"\b(?:[A-Z]+_)?ASSERT_OK_AND_ASSIGN\(([^,;()]{0,200}\b(\w+)),([^;]{0,2000})\);")
_CHECKS_BY_HAND = re.compile(
    rb"(?<![\w.])((static_)?assert|CHECK|EXPECT|ASSERT)\w*\(|\bFAIL|\+\+(fail|err)|(fail|err)\w*\+\+"
)
_DESCRIBES_BUILD = re.compile(r"(^|\W)_|(\b|_)(HAS|HAVE|USE|WITH|SUPPORTS?|NDEBUG|DEBUG|SIZEOF|MAX|MIN)(\b|_)")
_QT_WORDS = {
    **dict.fromkeys((b"Q_OBJECT", b"slots", b"Q_SLOTS"), b""),
    **dict.fromkeys((b"QVERIFY", b"QVERIFY2", b"QTRY_VERIFY", b"QTRY_VERIFY_WITH_TIMEOUT"), b"EXPECT_TRUE"),
    **dict.fromkeys((b"QCOMPARE", b"QTRY_COMPARE", b"QTRY_COMPARE_WITH_TIMEOUT"), b"EXPECT_EQ"),
    **{b"QCOMPARE_" + relation: b"EXPECT_" + relation for relation in (b"EQ", b"NE", b"LT", b"LE", b"GT", b"GE")},
    b"QSKIP": b"SKIP",
    b"QEXPECT_FAIL": b"XFAIL",
    b"QFAIL": b"FAIL",
}
_QT_WORD = re.compile(rb"\b(?:%s)\b" % b"|".join(_QT_WORDS))
_QT_COLUMN = re.compile(rb'\bQTEST\((.*), "(\w+)"\)')
_FOR_TYPES = re.compile(
    rb'(?:TEST_CASE_TEMPLATE|TEMPLATE_TEST_CASE)\(("[^"\n]*"(?:, "[^"\n]*")?)(?:, [A-Z]\w*)?, ([^"\n]*)\) \{'
)
_DEFINES = re.compile(rb"TEST_CASE_TEMPLATE_DEFINE\((.*), (\w+)\)")
_INVOKES = re.compile(rb"TEST_CASE_TEMPLATE_INVOKE\((\w+), (.*)\);")
_TYPE = "type "
_QT_SLOTS = re.compile(rb"(?ms)(?:slots|Q_SLOTS) *:(.*?)(?=^\s*(?:private|public|protected)\b|^\};|\Z)")
_QT_HOOK = re.compile(r"^(init|cleanup)(TestCase)?$|_data$")
_SUITE_BOUND = re.compile(r"(?:BOOST_\w+_TEST_SUITE(?:_END)?|TEST_SUITE_(?:BEGIN|END))\((.*)")
_DECORATORS = {
    "disabled": re.compile(r"\bDISABLED_|::(skip|disabled)\((?!false)"),
    "xfail": re.compile(r"!(may|should)fail|::(may_fail|should_fail|expected_failures)"),
}
_CONTAINERS = ("namespace_definition", "declaration_list", "linkage_specification", "template_declaration", "ERROR")
_CONDITIONALS = ("preproc_if", "preproc_ifdef", "preproc_elif")


def _outline(outline: Outline, root: Node) -> None:
    tables: list[tuple[str, Term]] = []
    _members(outline, root, (), tables)
    if not outline.tests and (main := outline.find("main", "")) and _CHECKS_BY_HAND.search(outline.data):
        outline.tests.append(main)
    if b"QTEST_" in outline.data:
        _qt_tests(outline)
    if b"CPPUNIT_TEST_SUITE" in outline.data:
        listed = re.findall(rb"(?m)^\s*CPPUNIT_TEST\((\w+)", outline.data)
        outline.tests += filter(None, (outline.find(name.decode(), "") for name in listed))
    if disabling := outline.find("NDEBUG", ""):
        outline.define(Definition("assert", disabling.node, lambda: NOTHING, ["condition"]))
    for test in outline.tests:
        own = [table for suite, table in tables if suite == test.suite]
        test.annotations = [*test.annotations, *own]


def _qt_tests(outline: Outline) -> None:
    """Each slot is a test, and a slot of its name with `_data` holds its rows."""
    slots = re.findall(rb"void (\w+)\(", b"".join(_QT_SLOTS.findall(outline.data)))
    for name in (slot.decode() for slot in slots):
        if not _QT_HOOK.search(name) and (test := outline.find(name, "")):
            steps = data.body.parts if (data := outline.find(f"{name}_data", "")) else ()
            rows = tuple(step for step in steps if step.text == "<<")
            test.annotations = [terms.call("table", Term("list", "", rows), line=test.line)]
            outline.tests.append(test)


def _members(
    outline: Outline, block: Node, shared: tuple[Term, ...], tables: list[tuple[str, Term]], suite: str = ""
) -> None:
    nodes, outer = children(block), shared
    for node, following in zip(nodes, [*nodes[1:], None], strict=False):
        kind, head = node.type, (node.text or b"")[:400].decode(errors="replace")
        if bound := _SUITE_BOUND.match(head):
            shared = (*outer, *_decorators(bound[1], line_of(node)))
        if kind in _CONDITIONALS:
            runs_if = terms.call("run_if", _condition(outline.lower, node), line=line_of(node))
            _members(outline, node, (*shared, runs_if), tables, suite)
        elif kind == "preproc_else":
            _members(outline, node, shared[:-1], tables, suite)
        elif kind in _CONTAINERS or kind == "field_declaration_list":
            _members(outline, node, shared, tables, suite)
        elif kind in ("class_specifier", "struct_specifier"):
            bases = (text_of(child) for child in children(node) if child.type == "base_class_clause")
            outline.bases[text_of(field(node, "name"))] = terms.WORD.findall(" ".join(bases))
            _members(outline, node, shared, tables, text_of(field(node, "name")))
        elif declared := _TEST.match(head):
            if body := field(node, "body") or (
                following if following and following.type == "compound_statement" else None
            ):
                outline.tests.append(
                    _test(outline, node if kind == "function_definition" else body, body, declared[1], shared)
                )
        elif (matcher := re.match(r"MATCHER\w*\((\w+)", head)) and (body := field(node, "body") or following):
            outline.matcher(matcher[1], body, partial(_verdict_of, outline, body))
        elif head.startswith("INSTANTIATE_") and len((made := outline.lower(node)).parts) > 3:
            tables.append((made.parts[2].text, terms.call("table", made.parts[3], line=line_of(node))))
            if made.parts[1].text.startswith("DISABLED_"):
                tables.append((made.parts[2].text, Term("name", "disabled", (), line_of(node))))
        elif kind == "function_definition":
            _function(outline, node, suite)
        elif kind in ("preproc_function_def", "preproc_def"):
            names = parameter_names(field(node, "parameters")) if kind == "preproc_function_def" else None
            make_body = partial(_macro_body, text_of(field(node, "value")), names is None)
            outline.define(Definition(text_of(field(node, "name")), node, make_body, names))
        elif kind in ("declaration", "field_declaration") and (declarator := field(node, "declarator")):
            name = terms.WORD.search(text_of(declarator))
            outline.constant(
                name[0] if name else "", node, field(declarator, "value") or field(node, "default_value"), suite
            )


def _test(outline: Outline, node: Node, body: Node, header: str, shared: tuple[Term, ...]) -> Definition:
    titles, names = re.findall(r'"((?:[^"\\]|\\.)*)"', header), terms.WORD.findall(header)
    suite, name = (
        ("", titles[0])
        if titles
        else (names[0], names[1])
        if "," in header and names[1:] and "*" not in header
        else ("", "".join(names[:1]))
    )
    test = outline.function(name.removeprefix("DISABLED_"), node, body, (), suite.removeprefix("DISABLED_"))
    hidden = [Term("name", "disabled", (), test.line)] if re.search(r"\[(\.|!hide)", "".join(titles[1:])) else []
    test.annotations = [*shared, *(_decorators(header, test.line) or hidden)]
    if types := tuple(Term("string", title) for title in titles[1:] if title.startswith(_TYPE)):
        test.annotations = [*test.annotations, terms.call("table", Term("list", "", types), line=test.line)]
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


def _macro_body(text: str, is_value: bool) -> Term:
    text = text.replace("\\\n", "\n")
    function = CPP.parser.parse(f"void f() {{ {text}; }}".encode()).root_node.named_children[0]
    body = CPP.lower(field(function, "body"))
    return body.parts[0] if is_value and body.parts else body


def _condition(lower: Lowering, node: Node) -> Term:
    condition = field(node, "condition")
    if condition and condition.type in ("number_literal", "false", "true"):
        return lower(condition)
    text = text_of(condition or field(node, "name"))
    # Most macros describe the compiler or the platform. One that is made up to switch tests off says so.
    is_switch = re.search(
        r"(?i)never|disable|skip|broken|flaky|todo|fixme|slow|run_|(\b|_)tests?\b|\b0\s*&&|&&\s*0\b", text
    )
    is_opt_in = (node.text or b"").startswith((b"#ifdef", b"#if defined")) and not _DESCRIBES_BUILD.search(text)
    return Term("name", "switch" if is_switch or (is_opt_in and not marks.excuses(text)) else "platform")


def _conditional(lower: Lowering, node: Node) -> Term:
    header, otherwise = field(node, "condition", "name"), field(node, "alternative")
    body = Term("block", "", lower.each(child for child in children(node) if child not in (header, otherwise)))
    return Term("if", "", (_condition(lower, node), body, lower(otherwise) if otherwise else NOTHING), line_of(node))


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


def _in_plain_cpp(data: bytes) -> bytes:
    """`ASSERT_OK_AND_ASSIGN` takes a declaration, which the grammar cannot read as an argument. Nor can it read
    types there, or Qt's keywords."""
    if b"QTEST_" in data:
        data = _QT_COLUMN.sub(rb"QCOMPARE(\1, \2)", data)
        data = _QT_WORD.sub(lambda found: _QT_WORDS[found[0]], data)
    if b"CPPUNIT_" in data:
        data = data.replace(b"CPPUNIT_ASSERT_DOUBLES_EQUAL", b"ASSERT_NEAR").replace(b"CPPUNIT_ASSERT", b"ASSERT")
    if b"TEST_SUITE(" in data:
        data = re.sub(rb"(?m)^TEST_SUITE\((.*)\)(\s*)\{", rb"namespace { TEST_SUITE_BEGIN(\1);\2", data)
    if b"TEMPLATE" in data:
        data = _FOR_TYPES.sub(_with_types_quoted, _with_invoked_types(data))
    return _ASSIGNS.sub(rb"\1 =\3; ASSERT_TRUE(\2.ok());", data) if b"OK_AND_ASSIGN" in data else data


CPP = Language(
    "tree_sitter_cpp.language",
    _outline,
    discovered=r"",  # a BUILD file, not a name, makes a test of a file
    special=dict.fromkeys(_CONDITIONALS, _conditional),
    prepare=_in_plain_cpp,
)
