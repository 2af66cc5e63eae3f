"""JavaScript and TypeScript: Jest, Vitest, Mocha, Jasmine, AVA, tape, Playwright and node:test."""

import re
from dataclasses import replace
from functools import lru_cache, partial

from tree_sitter import Node

from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.lowering import children, field, line_of, parameter_names, text_of
from orchestrator.dodging.reading.outline import DEFAULT_EXPORT, IMPORTS_END, Definition, Language, Outline
from orchestrator.dodging.reading.terms import Term

_DECLARES = re.compile(
    rb"(?:Deno\.|\([^?\n]*\? *)?([xf]?)(it|test|specify|describe|context|suite|before(?:Each|All)?|afterEach"
    rb"|[a-z]\w*(?:It|Describe)(?=\(['\"`])|(?:it|describe)[A-Z]\w*(?=\(['\"`]))\b(?!\.(?:extend|use|macro)\b)"
)
_MENTIONS_TEST = re.compile(rb"\b[xf]?(?:it|test|describe)\w*[.()]|(?:It|Describe)\(")
_SUITE_SETTING = re.compile(rb"test\.describe\.configure\(|test\.(?:skip|fixme)\((?!\s*['\"`])")
_ASSERT_IMPORT = re.compile(
    r"""^(?:import .*?)?\{([^}]*)\} *(?:from|= require\()\s*["'](?:node:)?assert(?:/strict)?["']""", re.S
)
_OWN_IMPORT = re.compile(rb"import \{([^}]*)\} from .\.")
_OF_MODULE = re.compile(r"^(?!test\.)\w+\.(?=(test|it|describe|suite)\b)")
_SUITES = {"describe", "xdescribe", "fdescribe", "context", "xcontext", "suite"}
_FUNCTIONS = ("arrow_function", "function_expression", "function_declaration")


def _outline(outline: Outline, block: Node, suite: str = "", inherited: tuple[Term, ...] = ()) -> None:
    statements = children(block)
    settings = (b"jest.retryTimes(", b"this.retries(")
    shared = (*inherited, *(outline.lower(node) for node in statements if (node.text or b"").startswith(settings)))
    shared += tuple(_configured(outline, node) for node in statements if _SUITE_SETTING.match(node.text or b""))
    for node in statements:
        _statement(outline, node, suite, shared)
        if node.type == "return_statement" and not children(node):
            shared = (*shared, Term("name", "skip", (), line_of(node)))


def _configured(outline: Outline, statement: Node) -> Term:
    """Playwright's `test.describe.configure({retries: 2})` and `test.skip()`, as annotations of the suite."""
    last = terms.chain(outline.lower(statement))[-1]
    arguments = last.arguments or ()
    if last.name == "configure":
        return terms.call("options", *(part for given in arguments for part in given.parts), line=line_of(statement))
    return terms.call("skip_if", *arguments or (terms.TRUE,), line=line_of(statement))


def _verdict_of(outline: Outline, matcher: Node) -> Term:
    """A matcher's body, with the `pass` that it ends by returning made a check."""
    *steps, last = outline.lower(field(field(matcher, "value") or matcher, "body")).parts or (terms.NOTHING,)
    fields = (part for part in terms.descend(last) if part.text == "pass")
    verdicts = [terms.call("assert", part.parts[0] if part.parts else part, line=last.line) for part in fields]
    return Term("block", "", (*steps, *verdicts[:1]))


def _calls_of(outline: Outline, function: Node) -> Term:
    """For a function that declares tests, the table that its calls make."""
    calls = outline.lower.each(_calls_by_name(function.parent).get(text_of(field(function, "name")), ()))
    rows = Term("list", "", tuple(Term("list", "", made.parts[1:], made.line) for made in calls))
    return terms.call("table", rows, line=line_of(function))


@lru_cache(maxsize=1)
def _calls_by_name(block: Node | None) -> dict[str, list[Node]]:
    calls: dict[str, list[Node]] = {}
    for statement in children(block):
        if called := re.match(rb"(\w+)\(", statement.text or b""):
            calls.setdefault(called[1].decode(), []).append(statement)
    return calls


def _imports(outline: Outline, node: Node) -> None:
    """Names that are taken from an assertion library, perhaps under other names."""
    if found := _ASSERT_IMPORT.search(text_of(node)):
        for member, name in re.findall(r"(\w+)(?:(?: as |: *)(\w+))?", found[1]):
            if member not in ("strict", "default", "assert", "AssertionError"):
                outline.alias(name or member, node, "assert", member)


def _declarer(outline: Outline, node: Node, suite: str) -> str:
    """How a call's function is spelled, once an alias such as `const suite = describe.skip` is seen through."""
    callee = text_of(field(node, "function"))
    if (alias := outline.find(callee, suite)) and alias.parameters is None:
        value = _OF_MODULE.sub("", text_of(field(alias.node, "value")))
        return "test" if ".extend" in value else f"({value})" if "?" in value else value
    kinds = [argument.type for argument in children(field(node, "arguments"))]
    is_titled = len(kinds) == 2 and "string" in kinds[0] and kinds[1] in _FUNCTIONS
    if is_titled and _wraps_a_test(alias):
        return "test"
    if suite or not is_titled or _DECLARES.match(node.text or b""):
        return callee
    own_imports = b" ".join(_OWN_IMPORT.findall(outline.data, 0, IMPORTS_END)).decode(errors="replace")
    return "test" if callee in terms.WORD.findall(own_imports) else callee


def _is_own_name(node: Node) -> bool:
    return node.type == "identifier" and not re.fullmatch(rb"[xf]?(it|test|describe|context|suite)", node.text or b"")


def _wraps_a_test(function: Definition | None) -> bool:
    """Whether it takes a title and a body, and declares a test of them."""
    if function is None or len(function.parameters or ()) != 2:
        return False
    title, body = map(re.escape, function.parameters or ())
    return re.search(rf"(?s)\b(it|test)\({title},.*\b{body}\(", function.text) is not None


def _function(outline: Outline, name: str, node: Node, function: Node | None, suite: str = "") -> Definition:
    parameters = parameter_names(field(function, "parameters", "parameter"))
    return outline.function(name, node, field(function, "body"), parameters, suite)


def _extension(outline: Outline, call: Node, suite: str) -> None:
    """A mocked module, custom matchers, or a command of Cypress."""
    source, arguments = call.text or b"", children(field(call, "arguments"))
    if source.startswith((b"jest.mock(", b"vi.mock(")):
        outline.hooks.append(outline.function("before", call, call, (), suite))
    elif source.startswith(b"expect.extend({") and arguments:
        for method in children(arguments[0]):
            outline.matcher(text_of(field(method, "name", "key")), method, partial(_verdict_of, outline, method))
    elif (command := re.match(rb"Cypress\.Commands\.add\(.(\w+)", source)) and arguments:
        outline.define(_function(outline, command[1].decode(), call, arguments[-1]))


def _statement(outline: Outline, node: Node, suite: str, shared: tuple[Term, ...]) -> None:
    source, kind = node.text or b"", node.type
    if kind == "call_expression" and not _SUITE_SETTING.match(source) and _declare(outline, node, suite, shared):
        return
    if kind == "call_expression":
        _extension(outline, node, suite)
    if kind in ("import_statement", "variable_declarator"):
        _imports(outline, node)
    if kind == "class_declaration":
        for method in (child for child in children(field(node, "body")) if child.type == "method_definition"):
            outline.define(_function(outline, text_of(field(method, "name")), method, method))
    if kind == "export_statement" and (value := field(node, "value")):
        outline.constant(DEFAULT_EXPORT, node, value)
    elif kind == "assignment_expression" and source.startswith(b"module.exports ="):
        outline.constant(DEFAULT_EXPORT, node, field(node, "right"))
    is_export = kind == "assignment_expression" and re.match(rb"(module\.)?exports\.\w+ =", source)
    if is_export or kind in ("variable_declarator", "function_declaration"):
        name, value = text_of(field(node, "name", "left")).rpartition(".")[2], field(node, "value", "right") or node
        if (value.text or b"").startswith(b"test.macro("):  # AVA's
            value = next(iter(children(field(value, "arguments"))), value)
        if value.type in _FUNCTIONS:
            outline.define(helper := _function(outline, name, node, value, suite))
            if _wraps_a_test(helper):
                return
        elif value != node and not re.match(rb"require\(", value.text or b""):
            outline.constant(name, node, value, suite)
    if kind not in ("lexical_declaration", "variable_declaration", "export_statement", "expression_statement"):
        if not _MENTIONS_TEST.search(source):
            return
        callee = field(node, "function")
        if kind == "for_in_statement" or (callee and text_of(field(callee, "property")) in ("forEach", "map")):
            table = field(callee, "object") if callee else field(node, "right")
            shared = (*shared, terms.call("table", outline.lower(table), line=line_of(node)))
        elif kind == "function_declaration":
            shared = (*shared, _calls_of(outline, node))
        elif kind == "if_statement" and not field(node, "alternative"):
            shared = (*shared, terms.call("run_if", outline.lower(field(node, "condition")), line=line_of(node)))
    _outline(outline, node, suite, shared)


def _declare(outline: Outline, node: Node, suite: str, shared: tuple[Term, ...]) -> bool:
    """Record a test, a suite or a hook, if that is what the call declares."""
    callee = field(node, "function")
    spelling = node.text or b""
    if callee and callee.type == "identifier" and (meant := _declarer(outline, node, suite)) != text_of(callee):
        spelling = f"{meant}()".encode()
        callee = field(outline.language.parse(f"{meant}()").named_children[0].named_children[0], "function")
    if not (declared := _DECLARES.match(spelling)):
        return False
    line, arguments = line_of(node), children(field(node, "arguments"))
    links = terms.chain(outline.lower(callee))
    function = next((argument for argument in arguments if argument.type in _FUNCTIONS), None)
    body = field(function, "body")
    names = {link.name for link in links}
    if any(name.startswith(("before", "after")) for name in names):
        outline.hooks.append(_function(outline, "before", node, function, suite))
        if "afterEach" in names:
            outline.define(_function(outline, "afterEach", node, function, suite))
        return True
    if not arguments or ((len(arguments) == 1 or links[1:]) and not function and "string" not in arguments[0].type):
        return False
    notes = [terms.call(link.name, *link.arguments or (), line=line) for link in links[1:]]
    if callee and callee.type == "parenthesized_expression":  # (c ? it : it.skip)(...)
        choice = outline.lower(callee).parts
        notes = [terms.call("skip_if" if "skip" in terms.words(*choice[1:2]) else "run_if", *choice[:1], line=line)]
    elif declared[1]:
        notes.append(Term("name", {b"x": "skip", b"f": "only"}[declared[1]], (), line))
    notes += [terms.call("options", *outline.lower(a).parts, line=line) for a in arguments if a.type == "object"]
    # What these names stand for may be in another file.
    named = [field(node, "function"), *(arguments[1:2] if function and len(arguments) == 3 else ())]
    notes += [Term("name", text_of(each), (), line) for each in named if each and _is_own_name(each)]
    title = "" if arguments[0] == function else text_of(arguments[0])
    name = title.strip()[1:-1] if "string" in arguments[0].type else title
    if names & _SUITES or b"describe" in declared[2].lower():
        if body:
            _outline(outline, body, f"{suite} > {name}" if suite else name, (*shared, *notes))
        return True
    test = _function(outline, name, node, function, suite)
    if not function and len(arguments) > 1:  # the test is a function that is made elsewhere
        made = terms.call("check", outline.lower(arguments[-1]), line=line)
        if len(arguments) > 2 and arguments[1].type == "identifier":  # a macro, and what it is given
            made = terms.call(text_of(arguments[1]), Term("name", "t"), *outline.lower.each(arguments[2:]), line=line)
        test.make_body = lambda: Term("block", "", (made,))
    pending = [Term("name", "todo", (), line)] if len(arguments) == 1 and not function else []
    test.annotations = [*shared, *notes, *pending]
    outline.tests.append(test)
    return True


JAVASCRIPT = Language.named("javascript", _outline)
TYPESCRIPT = replace(JAVASCRIPT, grammar="tree_sitter_typescript.language_typescript", suffixes=("ts", "mts", "cts"))
TSX = replace(JAVASCRIPT, grammar="tree_sitter_typescript.language_tsx", suffixes=("tsx",))
