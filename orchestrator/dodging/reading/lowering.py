"""Turns tree-sitter nodes into terms. data/nodes.toml says which function here reads which nodes."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tree_sitter import Node

from orchestrator.dodging.data import table
from orchestrator.dodging.reading.terms import NOTHING, STATIC_ASSERT, STEPS, TRUE, WORD, Kind, Term, call, number

Handler = Callable[["Lowering", Node], Term]
_OPERATORS = {"and": "&&", "or": "||", "===": "==", "!==": "!=", "is": "==", "is not": "!="}
_HOLES = ("interpolation", "template_substitution")
_GENERIC_CALL = re.compile(r"[\w:]+<([^()]*)>\(\)")
_QUOTES = re.compile(r"""^\w*#*("{3}|'{3}|["'`])(.*)\1#*$""", re.DOTALL)


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


def children(node: Node | None) -> list[Node]:
    """The named children, less comments."""
    return [child for child in node.named_children if not child.is_extra or child.is_error] if node else []


def field(node: Node | None, *names: str) -> Node | None:
    for name in names:
        if node and (found := node.child_by_field_name(name)):
            return found
    return None


def parameter_names(parameters: Node | None) -> list[str]:
    names = []
    for parameter in children(parameters) or ([parameters] if parameters and parameters.type == "identifier" else []):
        named = parameter.children_by_field_name("name") or [
            field(parameter, "pattern", "declarator", "left") or parameter
        ]
        for node in named:
            found = WORD.search(text_of(node).removeprefix("mut "))
            if found and found[0] not in ("self", "cls"):
                names.append(found[0])
    return names


class Lowering:
    def __init__(self, special: Mapping[str, Handler]) -> None:
        self._handlers = {**_handlers(), **special}

    def __call__(self, node: Node | None) -> Term:
        return self._handlers.get(node.type, _other)(self, node) if node else NOTHING

    def each(self, nodes: Iterable[Node]) -> tuple[Term, ...]:
        handlers = self._handlers
        return tuple([handlers.get(node.type, _other)(self, node) for node in nodes])


def _container(kind: Kind, text: str = "") -> Handler:
    return lambda lower, node: Term(kind, text, lower.each(children(node)), line_of(node))


def _leaf(kind: Kind) -> Handler:
    return lambda _, node: Term(kind, text_of(node), (), line_of(node))


def _through(*names: str) -> Handler:
    return lambda lower, node: lower(field(node, *names))


def _other(lower: Lowering, node: Node) -> Term:
    inner = children(node)
    return Term("other", "", lower.each(inner), line_of(node)) if inner else Term("name", text_of(node))


def _name(lower: Lowering, node: Node) -> Term:
    text = text_of(node)
    return Term("constant", "null") if text in ("NULL", "None") else Term("name", text)


def _constant(lower: Lowering, node: Node) -> Term:
    text = text_of(node).lower()
    return Term("constant", text if text in ("true", "false") else "null")


def _string(lower: Lowering, node: Node) -> Term:
    text = text_of(node)
    quoted = _QUOTES.match(text)
    content = (quoted[2] if quoted else text).replace('\\"', '"').replace("\\'", "'")
    if node.named_child_count > 1 and (holes := [child for child in node.named_children if child.type in _HOLES]):
        return Term("other", "", (Term("string", content), *lower.each(holes)), line_of(node))
    return Term("string", content, (), line_of(node))


def _transparent(lower: Lowering, node: Node) -> Term:
    inner = children(node)
    return lower(inner[0]) if len(inner) == 1 else Term("other", "", lower.each(inner), line_of(node))


def _one_or_list(lower: Lowering, node: Node) -> Term:
    inner = lower.each(children(node))
    return inner[0] if len(inner) == 1 else Term("list", "", inner, line_of(node))


def _call(lower: Lowering, node: Node) -> Term:
    callee = lower(field(node, "function", "constructor", "name", "type"))
    if owner := node.child_by_field_name("object"):
        callee = Term("member", callee.text, (lower(owner),))
    given = node.child_by_field_name("arguments")
    arguments = lower.each(children(given)) if given and "argument" in given.type else (lower(given),) if given else ()
    if node.type == "object_creation_expression":  # its anonymous class may hold checks
        arguments += lower.each(child for child in node.named_children if child.type == "class_body")
    if (
        not arguments and node.type == "call_expression" and (generic := _GENERIC_CALL.fullmatch(text_of(node)))
    ):  # the types are all that it is given
        arguments = (Term("name", "".join(generic[1].split())),)
    return Term("call", "", (callee, *arguments), line_of(node))


def _member(lower: Lowering, node: Node) -> Term:
    inner = children(node)
    if len(inner) < 2:
        return lower(inner[0]) if inner else Term("name", text_of(node))
    name = inner[-1]
    owner = lower(inner[0])
    while name.type == "qualified_identifier":  # C++ nests to the right
        if scope := name.child_by_field_name("scope"):
            owner = Term("member", text_of(scope), (owner,))
        name = name.named_children[-1]
    return Term("member", text_of(name).partition("<")[0], (owner,), line_of(node))


def _binary(lower: Lowering, node: Node) -> Term:
    tokens = [child for child in node.children if not child.is_extra]
    operands = lower.each(child for child in tokens if child.is_named)
    operators = [_OPERATORS.get(child.type, child.type) for child in tokens if not child.is_named]
    if len(operands) < 2 or not operators:
        return Term("other", "", operands, line_of(node))
    steps = [
        Term("binary", operator, operands[at : at + 2], line_of(node))
        for at, operator in enumerate(operators[: len(operands) - 1])
    ]
    if operands[0].kind == operands[1].kind == "number" and (value := number(steps[0])) is not None:
        return Term("number", repr(value).removesuffix(".0"), (), line_of(node))
    return steps[0] if len(steps) == 1 else Term("binary", "&&", (steps[0], steps[-1]), line_of(node))


def _unary(lower: Lowering, node: Node) -> Term:
    operator, operand = node.children[0].type, lower(node.children[-1])
    if operator in ("!", "not"):
        return Term("not", "", (operand,), line_of(node))
    if operator == "-" and operand.kind == "number":
        return Term("number", f"-{operand.text}")
    return operand if operator in ("&", "*") else call(operator, operand, line=line_of(node))


def _pair(lower: Lowering, node: Node) -> Term:
    inner = children(node)
    if len(inner) < 2:
        return _other(lower, node)
    key = text_of(inner[0]).removeprefix(".")
    # A quoted key stays quoted: it is data, where a bare one is a field's name.
    return Term("pair", key.replace("'", '"'), (lower(inner[-1]),), line_of(node))


def _lambda(lower: Lowering, node: Node) -> Term:
    parameters = field(field(node, "declarator") or node, "parameters", "parameter")
    return Term("lambda", " ".join(parameter_names(parameters)), (lower(field(node, "body")),), line_of(node))


def _local_function(lower: Lowering, node: Node) -> Term:
    outer = node.parent
    in_class = outer and outer.parent and outer.parent.type == "class_definition"
    if in_class or (outer and outer.type == "decorated_definition"):  # something that we cannot see calls it
        return _lambda(lower, node)
    return Term("assign", text_of(field(node, "name")), (_lambda(lower, node),), line_of(node))


def _assign(lower: Lowering, node: Node) -> Term:
    target = field(node, "left", "name", "declarator", "pattern")
    given = field(node, "right", "value")
    if target is None or given is None:
        return NOTHING
    value = lower(given)
    if otherwise := node.child_by_field_name("alternative"):  # let ... else
        test = Term("binary", "matches", (value, Term("pattern", text_of(target))))
        bound = Term("assign", " ".join(re.findall(r"\b[a-z]\w*", text_of(target))), (Term("other", "", (value,)),))
        return Term("block", STEPS, (Term("if", "", (test, NOTHING, lower(otherwise)), line_of(node)), bound))
    names = text_of(target)
    if "." in names or "->" in names or ("[" in names[1:] and not target.type.endswith("declarator")):
        return Term("other", "=", (lower(target), value), line_of(node))
    names = " ".join(name for name in WORD.findall(names) if name != "mut")
    return Term("assign", names, (value,), line_of(node))


def _if(lower: Lowering, node: Node) -> Term:
    otherwise = NOTHING
    for branch in reversed(node.children_by_field_name("alternative")):
        if branch.type == "elif_clause":
            parts = (lower(field(branch, "condition")), lower(field(branch, "consequence")), otherwise)
            otherwise = Term("if", "", parts, line_of(branch))
        else:
            otherwise = lower(branch)
    condition, setup = field(node, "condition"), field(node, "initializer")
    if condition and condition.type == "condition_clause":
        condition, setup = field(condition, "value"), field(condition, "initializer")
    term = Term("if", "", (lower(condition), lower(field(node, "consequence")), otherwise), line_of(node))
    return Term("block", STEPS, (lower(setup), term)) if setup else term


def _case(lower: Lowering, node: Node) -> Term:
    inner = lower.each(children(node))
    if not inner or "default" in node.type:
        inner = (Term("name", "default"), *inner)
    condition = inner[0] if inner[0].kind in ("binary", "not", "call") else Term("other", "case", inner[:1])
    return Term("if", "case", (condition, Term("block", "", inner[1:]), NOTHING), line_of(node))


def _loop(lower: Lowering, node: Node) -> Term:
    body = field(node, "body")
    clauses = [child for child in children(node) if child != body]
    header = next((child for child in clauses if child.type in ("range_clause", "for_clause", "for_in_clause")), node)
    over = field(header, "right", "value", "condition") or (clauses[0] if clauses and header == node else None)
    names = WORD.findall(text_of(field(header, "left", "name", "declarator", "pattern")))
    inner = lower(body)
    for clause in clauses:
        if clause.type == "if_clause":
            inner = Term("if", "", (_transparent(lower, clause), inner, NOTHING), line_of(clause))
    rows, start = lower(over), text_of(field(header, "initializer", "init"))
    if re.search(r"= *(?![0 ])", start) and rows.text == "<":  # it does not begin at the beginning
        rows = Term("other", "from", (rows,))
    return Term("loop", " ".join(names), (rows, inner), line_of(node))


def _try(lower: Lowering, node: Node) -> Term:
    body = field(node, "body")
    catches, rest = [], []
    for clause in children(node):
        if clause.type in ("except_clause", "catch_clause"):
            *caught, handler = children(clause) or [clause]
            inner = lower(handler) if handler != clause else NOTHING
            catches.append(Term("catch", " ".join(map(text_of, caught)), (inner,), line_of(clause)))
        elif clause != body:
            rest.append(lower(clause))
    return Term("try", "", (lower(body), Term("block", "", tuple(rest)), *catches), line_of(node))


def _assert(lower: Lowering, node: Node) -> Term:
    given = children(node)[:1]
    is_generator = any(child.type == "generator_expression" for child in given)  # it is true whatever it yields
    return call("assert", *((TRUE,) if is_generator else lower.each(given)), line=line_of(node))


def _static_assert(lower: Lowering, node: Node) -> Term:
    return call(STATIC_ASSERT, lower(field(node, "condition")), line=line_of(node))


def _handlers() -> dict[str, Handler]:
    values = (_name, _constant, _string, _transparent, _one_or_list, _call, _member, _binary, _unary)
    others = (_pair, _lambda, _local_function, _assign, _if, _case, _loop, _try, _assert, _static_assert)
    functions = {function.__name__.removeprefix("_"): function for function in (*values, *others)}
    makers: dict[str, Any] = {
        "handlers": functions.__getitem__,
        "leaves": _leaf,
        "containers": _container,
        "wrappers": _through,
    }
    return {
        node_type: make(*key.split())
        for section, make in makers.items()
        for key, node_types in table("nodes")[section].items()
        for node_type in node_types
    }
