"""Rust: the built-in harness, doc tests, tokio, rstest, test-case and proptest."""

import re
from collections.abc import Callable
from functools import partial

from tree_sitter import Node

from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.lowering import Lowering, children, field, line_of, parameter_names, text_of
from orchestrator.dodging.reading.outline import Definition, Language, Outline
from orchestrator.dodging.reading.terms import NOTHING, Term

_TEST = re.compile(r"\w*test|testcase|quickcheck")
_MARKS_TEST = re.compile(r"#\[(\w+::)?test\b")
_LEADING_ATTRIBUTE = re.compile(r"\s*(#\[[^]]*\])")
_PRINTS = re.compile(
    r"e?print(ln)?|write(ln)?|format|dbg|trace|debug|info|warn|error|log|(\w+_)?pin(_mut)?|prop_assume|(abs_diff|relative|ulps)_eq"
)
_DOC_EXAMPLE = re.compile(rb"(?m)^[ \t]*//[/!] *```(.*)\n((?:[ \t]*//[/!](?! *```).*\n)*)[ \t]*//[/!] *```")
_DOCUMENTED_ITEM = re.compile(rb"(?m)^[^/\n]*\b(?:fn|struct|enum|trait|mod|macro_rules!) (\w+)")
_IGNORED_IF = re.compile(r'(.*?),\s*ignore\b(?:\s*=\s*r?#*"(.*)")?', re.DOTALL)
_VALUES = re.compile(r"#\[values\((.*?)\)\]", re.DOTALL)
_STRATEGY = re.compile(r"(\w+) in (?:any::<[ui](\w+)>|(-?\d\w*)\.\.=?(\w*))")
_ATTRIBUTE = re.compile(r"#!?\[\s*([\w:]+)\s*(?:\((.*)\)|=(.*))?\s*\]", re.DOTALL)


def _outline(outline: Outline, root: Node) -> None:
    _items(outline, root)
    for number, example in enumerate(_DOC_EXAMPLE.finditer(outline.data) if b"```" in outline.data else (), 1):
        if b"assert" in example[2]:
            outline.tests.append(_doc_test(outline, example, number))


def _doc_test(outline: Outline, example: re.Match[bytes], number: int) -> Definition:
    line = outline.data.count(b"\n", 0, example.start()) + 1
    code = re.sub(r"(?m)^\s*//[/!] ?(# )?", "", example[2].decode(errors="replace"))
    function = RUST.parse(f"fn example() {{\n{code}}}", line).named_children[0]
    item = _DOCUMENTED_ITEM.search(outline.data, example.end())
    name = f"doc test of {item[1].decode()}" if item else f"doc test {number}"
    test = outline.function(name, function, field(function, "body"), ())
    attributes = set(terms.WORD.findall(example[1].decode(errors="replace"))) - {"rust"}
    effects = ("should_panic" if word == "should_panic" else "skip" for word in attributes if "edition" not in word)
    test.annotations = [Term("name", effect, (), line) for effect in effects]
    return test


def _items(outline: Outline, block: Node, suite: str = "", shared: tuple[Term, ...] = ()) -> None:
    # Functions beside a module of tests are what is tested, not its helpers.
    is_test_code = bool(suite) or not re.search(rb"cfg\(.*\btest\b.*\s+(pub )?mod \w+\s*\{", outline.data)
    attributes: list[Node] = []
    for node in children(block):
        kind = node.type
        if kind == "attribute_item":
            attributes.append(node)
            continue
        name, body = text_of(field(node, "name", "macro")), field(node, "body")
        if kind == "inner_attribute_item":
            shared = (*shared, *_attributes([node]))
        elif kind == "mod_item" and body:
            _items(outline, body, f"{suite}::{name}".lstrip(":"), (*shared, *_attributes(attributes)))
        elif kind == "impl_item" and body and is_test_code:
            _items(outline, body, suite, shared)
        elif kind == "function_item":
            function = outline.function(name, node, body, parameter_names(field(node, "parameters")), suite)
            function.annotations = [*shared, *(notes := _attributes(attributes)), *_value_lists(node)]
            if any(re.match(r"#\[(\w+::)?test_case\((?s:.*)=>", text_of(each)) for each in attributes):
                function.make_body = partial(_with_result_checked, body, "assert_eq", Term("name", "expected"))
            elif text_of(field(node, "return_type")) == "bool" and "quickcheck" in map(terms.last_word, notes):
                function.make_body = partial(_with_result_checked, body, "assert")
            if any(_TEST.fullmatch(terms.last_word(note)) for note in notes):
                outline.tests.append(function)
            elif is_test_code:
                outline.define(function)
        elif kind in ("const_item", "static_item") and is_test_code:
            outline.constant(name, node, field(node, "value"), suite)
        elif kind == "macro_definition" and (rules := [rule for rule in children(node) if rule.type == "macro_rule"]):
            for rule in rules:
                names = re.findall(r"\$(\w+):", text_of(field(rule, "left")))
                outline.define(
                    Definition(name, node, partial(_macro_body, text_of(field(rule, "right"))), names, suite=suite)
                )
        elif kind == "macro_invocation" or (
            kind == "expression_statement" and node.children[0].type == "macro_invocation"
        ):
            invocation = node if kind == "macro_invocation" else node.children[0]
            _macro_test(outline, invocation, suite, (*shared, *_attributes(attributes)))
        attributes = []


def _value_lists(function: Node) -> list[Term]:
    """The tables that rstest's `#[values(...)]` puts on parameters."""
    lists, line = _VALUES.findall(text_of(field(function, "parameters"))), line_of(function)
    return [terms.call("table", Term("list", "", _arguments(values, line)), line=line) for values in lists]


def _with_result_checked(body: Node | None, assertion: str, *expected: Term) -> Term:
    """Under `#[test_case(input => expected)]` or `#[quickcheck]`, what the function returns is checked."""
    steps = RUST.lower(body).parts
    checks = [terms.call(assertion, result, *expected, line=result.line) for result in steps[-1:]]
    return Term("block", "", (*steps[:-1], *checks))


def _macro_test(outline: Outline, node: Node, suite: str, shared: tuple[Term, ...]) -> None:
    """A macro that declares tests: `proptest! { ... }`, or a project's own `case!(name, ...)`."""
    macro, inside = text_of(field(node, "macro")), text_of(node.named_children[-1])[1:-1]
    while not _MARKS_TEST.search(inside) and (handed_on := _LEADING_ATTRIBUTE.match(inside)):
        shared, inside = (*shared, *_attribute(handed_on[1], line_of(node))), inside[handed_on.end() :]
    own = outline.find(macro, suite)
    makes_tests = own is not None and _MARKS_TEST.search(own.text) is not None
    if own and makes_tests and re.search(r"(?m)^\s*#\[ignore", own.text):
        shared = (*shared, Term("name", "ignore", (), own.line))
    if _MARKS_TEST.search(inside):
        source, start = re.sub(r"(?<=\w) in [^\n]*(?=\) *\{)", ": T", inside), len(outline.tests)
        _items(outline, RUST.parse(source, line_of(node)), suite or macro, shared)
        signatures = dict(re.findall(r"fn (\w+)\((.*)", inside))
        for test in outline.tests[start:]:
            for strategy in _STRATEGY.finditer(signatures.get(test.name, "")):
                test.annotate(terms.call("strategy", Term("string", strategy[0])))
                test.make_body = partial(_over_range, test.make_body, *strategy.groups(""))
    elif (
        own and makes_tests and re.search(r"\$\(\s*(\$\w+:ident|#\[(\w+::)?test|\$\()", own.text)
    ):  # a test for each row
        rows = [Term("pattern", re.sub(r"^\s*\w+", "", row)) for row in inside.split("\n") if row.strip()]
        table = terms.call("table", Term("list", "", tuple(rows)), line=line_of(node))
        template = re.search(r"(?s)fn \$\w+\(\)[^{]*(\{.*\})\s*\)[*+]", own.text)
        make_body = partial(_macro_body, template[1]) if template else partial(terms.call, "unwrap")
        outline.tests.append(Definition(macro, node, make_body, (), (*shared, table), suite))
    elif (makes_tests if own else "test" in macro) and (name := terms.WORD.search(inside)):

        def body() -> Term:
            given = _arguments(inside, line_of(node))[1:]
            if given and given[-1].kind == "lambda":
                return given[-1]
            has_one_rule = own is not None and "$(" not in own.text and own.text.count("=>") == 1
            is_plain = own and has_one_rule and len(given) + 1 == len(own.parameters or ())
            made = terms.call(macro, NOTHING, *given) if is_plain else terms.call(f"verify_{macro}", *given)
            return Term("block", "", (Term("call", "", made.parts, line_of(node)),))

        outline.tests.append(Definition(name[0], node, body, (), shared, suite))


def _over_range(make_body: Callable[[], Term], name: str, bits: str, low: str, high: str) -> Term:
    """A property's body, as a loop over the numbers that a strategy gives."""
    greatest = 2 ** int(bits if bits in ("8", "16", "32") else 63)
    ends = Term("number", low or "0"), Term("number", high if high[:1].isdigit() else str(greatest))
    return Term("block", "", (Term("loop", name, (Term("other", "range", ends), make_body())),))


def _attributes(nodes: list[Node]) -> list[Term]:
    return [note for node in nodes for note in _attribute(text_of(node), line_of(node))]


def _attribute(text: str, line: int) -> list[Term]:
    if not (found := _ATTRIBUTE.fullmatch(text)):
        return []
    name, inside = found[1].rpartition("::")[2], found[2] or found[3] or ""
    if found[1].startswith("case::"):
        name = "case"
    if name == "cfg":
        return [terms.call("cfg", _configuration(inside), line=line)]
    if name == "cfg_attr":
        if not (skip := _IGNORED_IF.match(inside)):
            return []
        return [terms.call("skip_if", _configuration(skip[1]), Term("string", skip[2] or ""), line=line)]
    is_read = name in ("case", "test_case", "should_panic", "ignore", "retry")
    arguments = _arguments(re.sub(r"=>|;", ",", inside), line) if is_read and inside else ()
    return [terms.call(name, *arguments, line=line)]


def _configuration(text: str) -> Term:
    text = "".join(text.split())
    text = re.sub(r"any\((unix,windows|windows,unix)\)", "all()", text)
    if text in ("test", "all()"):
        return terms.TRUE
    if re.search(r"(?<!not\()any\(\)|not\(test\)|not\(all\(\)\)|\b(false|FALSE)\b", text):
        return Term("constant", "false")
    return Term("name", text)


def _arguments(text: str, line: int) -> tuple[Term, ...]:
    """The grammar leaves a macro's arguments as tokens, so they are parsed again as those of a call."""
    root = RUST.parse(f"f({text}\n);")
    made = RUST.lower(root.named_children[0]) if root.named_children else NOTHING
    parts = made.parts[1:] if made.kind == "call" else (Term("pattern", " ".join(text.split())),)
    return tuple(
        _moved(part, line - 1) if "\n" in text else Term(part.kind, part.text, part.parts, line) for part in parts
    )


def _moved(term: Term, lines: int) -> Term:
    return Term(term.kind, term.text, tuple([_moved(part, lines) for part in term.parts]), term.line + lines)


def _macro_body(text: str) -> Term:
    function = RUST.parse(f"fn f() {{ {text[1:-1].replace('$', '')} }}").named_children[0]
    return RUST.lower(field(function, "body"))


def _macro(lower: Lowering, node: Node) -> Term:
    name, tokens, line = text_of(field(node, "macro")).rpartition("::")[2], node.named_children[-1], line_of(node)
    inside = text_of(tokens)[1:-1]
    if name.endswith("matches") and (comma := next((child for child in tokens.children if child.type == ","), None)):
        source, split = tokens.text or b"", comma.start_byte - tokens.start_byte
        subject = _arguments(source[1:split].decode(errors="replace"), line)
        pattern = Term("pattern", " ".join(source[split + 1 : -1].decode(errors="replace").split()).rstrip(","))
        test = Term("binary", "matches", (subject[0] if subject else NOTHING, pattern), line)
        return test if name == "matches" else terms.call("assert", test, line=line)
    if name == "vec":
        return Term("list", "", _arguments(inside.replace(";", ","), line), line)
    if name == "cfg":
        return _configuration(inside)
    may_check = "" if _PRINTS.fullmatch(name) else "macro"
    return Term("call", may_check, (Term("name", name), *_arguments(inside, line)), line)


def _matches(lower: Lowering, value: Node | None, pattern: Node | None) -> Term:
    return Term("binary", "matches", (lower(value), Term("pattern", " ".join(text_of(pattern).split()))))


def _match(lower: Lowering, node: Node) -> Term:
    arms = [arm for arm in children(field(node, "body")) if arm.type == "match_arm"]
    result = lower(field(arms[-1], "value")) if arms else NOTHING
    for arm in reversed(arms[:-1]):
        condition = _matches(lower, field(node, "value"), field(arm, "pattern"))
        result = Term("if", "", (condition, lower(field(arm, "value")), result), line_of(arm))
    return result


RUST = Language.named(
    "rust",
    _outline,
    special={
        "macro_invocation": _macro,
        "match_expression": _match,
        "let_condition": lambda lower, node: _matches(lower, field(node, "value"), field(node, "pattern")),
        "try_expression": lambda lower, node: terms.call("unwrap", lower(node.named_children[0]), line=line_of(node)),
    },
)
