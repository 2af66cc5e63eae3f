"""The words of a shell command as values, and its status as a condition."""

import re

from tree_sitter import Node

from orchestrator.dodging.data import table
from orchestrator.dodging.reading.lowering import children, field, line_of, text_of
from orchestrator.dodging.reading.terms import CONTENTS, EXIT_STATUS, NOTHING, NULL, TRUE, Term, call

_OPERATORS = table("nodes")["shell_operators"]
_COMPARES = ("diff", "cmp", "grep", "egrep", "fgrep", "test", "[")
_WRAPPERS = ("test_command", "redirected_statement", "parenthesized_expression", "compound_statement", "subshell")
_FINDS_TOOL = ("command", "which", "type", "hash")


def name_of(command: Node) -> str:
    words = [text_of(word) for word in (field(command, "name"), *command.children_by_field_name("argument"))]
    return words[1] if words[0] == "exec" and words[1:] else words[0]


def words_of(command: Node) -> list[Node]:
    return command.children_by_field_name("argument")[text_of(field(command, "name")) == "exec" :]


def is_comparison(node: Node) -> bool:
    if node.type in ("pipeline", "negated_command", "redirected_statement"):
        return is_comparison(children(node)[-1 if node.type == "pipeline" else 0])
    return node.type == "test_command" or (node.type == "command" and name_of(node) in _COMPARES)


def value_of(node: Node | None) -> Term:
    if node is None:
        return NOTHING
    kind, text, inner = node.type, text_of(node), children(node)
    if kind in ("simple_expansion", "expansion", "variable_name"):
        return Term("name", text_of(inner[0]) if inner else text)
    if kind in ("command_substitution", "process_substitution") and inner:
        return output_of(inner[-1])
    if kind in ("string", "concatenation") and any(part.type != "string_content" for part in inner):
        return value_of(inner[0]) if len(inner) == 1 else Term("other", "", tuple(map(value_of, inner)))
    text = text.strip("'\"")
    return Term("number" if text.isdigit() else "string", text, (), line_of(node))


def status_of(node: Node, given: Term = NOTHING) -> Term:
    """The condition that holds when the command succeeds. `given` is what is piped into it."""
    kind, inner = node.type, children(node)
    if kind == "command":
        return _command(node, given)
    if kind == "pipeline" and len(inner) > 1:
        piped = tuple(map(output_of, inner[:-1]))
        return status_of(inner[-1], Term("other", "", piped) if piped[1:] else piped[0])
    if kind == "negated_command" and inner:
        return Term("not", "", (status_of(inner[0]),))
    if kind == "list" and len(inner) == 2:
        operator = "||" if any(child.type == "||" for child in node.children) else "&&"
        return Term("binary", operator, (status_of(inner[0]), status_of(inner[1])))
    if kind == "binary_expression" and len(inner) > 1:
        return _binary(text_of(node.children[1]), inner[0], inner[-1])
    if kind == "unary_expression" and inner:
        operator = text_of(node.children[0])
        return Term("not", "", (status_of(inner[-1]),)) if operator == "!" else _unary(operator, inner[-1])
    if kind in _WRAPPERS and inner:
        return status_of(inner[0], given)
    return _unary("-n", node)


def exit_status_of(node: Node) -> Term:
    """What `$?` stands for after this step."""
    if node.type == "variable_assignment" and (made := value_of(field(node, "value"))).kind == "call":
        return Term("other", EXIT_STATUS, (made,))
    if node.type == "command" and name_of(node) in ("echo", "printf"):
        return Term("other", EXIT_STATUS, (TRUE,))
    is_command = node.type in ("command", "pipeline", "negated_command", *_WRAPPERS)
    return Term("other", EXIT_STATUS, (status_of(node),)) if is_command else Term("name", "status")


def contents_of(file: Node) -> Term:
    if file.type == "process_substitution":
        return value_of(file)
    return Term("call", CONTENTS, (Term("name", "read"), value_of(file)))


def output_of(node: Node) -> Term:
    if node.type == "file_redirect" and text_of(node).startswith("<") and children(node):
        return contents_of(children(node)[-1])
    if node.type == "redirected_statement" and (body := field(node, "body")):
        redirects = node.children_by_field_name("redirect")
        if all(text_of(redirect).startswith("2>") for redirect in redirects):
            return output_of(body)
    if node.type == "command" and name_of(node) == "cat" and len(words_of(node)) == 1:
        return contents_of(words_of(node)[0])
    if node.type != "command":
        return Term("other", "", tuple(map(output_of, children(node)))) if children(node) else value_of(node)
    name = "platform" if name_of(node) == "uname" else name_of(node)
    return call(name, *map(value_of, words_of(node)), line=line_of(node))


def _command(node: Node, given: Term) -> Term:
    name, words = name_of(node), words_of(node)
    flags = "".join(text_of(word) for word in words if text_of(word).startswith("-"))
    named = [word for word in words if not text_of(word).startswith("-")]
    operands, compared = list(map(value_of, named)), (given, *map(contents_of, named))[-2:]
    if name == "test" and len(words) in (2, 3):
        return (
            _unary(text_of(words[0]), words[1]) if len(words) == 2 else _binary(text_of(words[1]), words[0], words[2])
        )
    if name == "diff" and operands and re.search("-I|--ignore-matching", flags):
        return call("equals", *compared, call("ignore", Term("string", "some lines")))
    if name in ("diff", "cmp") and operands:
        return Term("binary", "==", compared)
    if name.endswith("grep") and operands:
        redirected = (
            value_of(part) for redirect in node.children_by_field_name("redirect") for part in children(redirect)
        )
        text = call("read", *operands[1:], *redirected, *([] if given is NOTHING else [given]))
        if len(text.parts) == 2 and (named[1:] or given is not NOTHING):
            text = compared[-1] if named[1:] else given
        return (
            call("search", text, _as_pattern(operands[0])) if "v" not in flags else Term("binary", "!=", (text, NULL))
        )
    if name in ("true", ":"):
        return TRUE
    return call("which", *operands) if name in _FINDS_TOOL else output_of(node)


def _as_pattern(word: Term) -> Term:
    return Term("pattern", f"/{word.text}/") if word.kind == "string" else word


def _unary(operator: str, operand: Node) -> Term:
    if operator in ("-n", "-z"):
        return Term("binary", "!=" if operator == "-n" else "==", (value_of(operand), Term("string", "")))
    return call("is_present", value_of(operand))  # a test of a file


def _binary(operator: str, left: Node, right: Node) -> Term:
    operator = _OPERATORS.get(operator, operator)
    if operator in ("&&", "||"):
        return Term("binary", operator, (status_of(left), status_of(right)))
    is_glob = re.search(r"^\*|\*$", text_of(right)) is not None
    if operator == "=~" or (is_glob and operator in ("==", "!=")):
        found = call("search", value_of(left), Term("string", text_of(right).strip("*\"'")))
        return Term("not", "", (found,)) if operator == "!=" else found
    return Term("binary", operator, (value_of(left), value_of(right)))
