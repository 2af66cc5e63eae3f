"""Shell scripts, as `sh_test` runs them: the script is the test, and a command is a check where its status counts."""

import re
from functools import lru_cache, partial

from tree_sitter import Node

from orchestrator.dodging.languages.shell_words import (
    contents_of,
    exit_status_of,
    is_comparison,
    name_of,
    output_of,
    status_of,
    value_of,
    words_of,
)
from orchestrator.dodging.reading.lowering import children, field, line_of, text_of
from orchestrator.dodging.reading.outline import Definition, Language, Outline
from orchestrator.dodging.reading.terms import CONTENTS, EVERY_TEST, NOTHING, TRUE, Term, call, every_test, spell

_INERT = re.compile(r"echo|printf|set|export|cd|source|shift|trap|mkdir|rm|cp|mv|touch|sleep|cat|tee|true|read|[:.]")
_CHECKS = re.compile(r"(assert|expect|check|verify)\w*")
_RUNNER = re.compile(r"run_(all_)?(tests?|suite)")
_LISTS_FUNCTIONS = re.compile(r"""compgen -A function(?: +(?:-- +)?["']?(\w+))?|declare -F""")
_RUNS_VARIABLE = re.compile(r"""(?m)(?:^|\b(?:do|if) |[!(])[ \t]*"?\$\{?[a-z_]+\}?"?[ \t]*(?:$|[;|&)])""")
_STOPS_ON_ERROR = re.compile(r"([-+])(?:[a-z]*e|o errexit)")
COUNTS_FAILURE = re.compile(r"(?i)\b(\w*(?:fail|error)\w*)=\$\(\(.*\+ *1")
_TOP_LEVEL_COMMAND = re.compile(r'(?m)^(?!source |set |export |readonly )[\w"$./]+(?![\w="$./]| *\()')
_PARAMETERS = tuple("123456789")
_BLOCKS = ("program", "compound_statement", "do_group", "subshell", "else_clause")


def _outline(outline: Outline, root: Node) -> None:
    text = outline.data.decode(errors="replace")
    functions = [node for node in children(root) if node.type == "function_definition"]
    names = [text_of(field(node, "name")) for node in functions]
    body = partial(steps_of, text, names)
    stops = re.search(r"(?m)^(set|#!.*) -[a-z]*e", text) is not None
    for name, node in zip(names, functions, strict=True):
        outline.define(Definition(name, node, partial(body, field(node, "body"), stops), _PARAMETERS))
    outline.tests.append(Definition("", root, partial(body, root, re.match(r"#!.* -[a-z]*e", text) is not None), ()))


def steps_of(script: str, functions: list[str], node: Node | None, stops_on_error: bool) -> Term:
    return _ShellFile(script, functions, stops_on_error).step(node, is_last=True) if node else NOTHING


@lru_cache(maxsize=4)
def _traits_of(script: str) -> tuple[frozenset[str], bool]:
    """The variables that start at zero, and whether the script only defines functions for others."""
    return frozenset(re.findall(r"(?m)^[ \t]*(\w+)=0\b", script)), not _TOP_LEVEL_COMMAND.search(script)


class _ShellFile:
    def __init__(self, text: str, functions: list[str], stops_on_error: bool) -> None:
        self._text = text
        self._start_at_zero, self._is_library = _traits_of(text)
        self._functions = functions
        self._stops_on_error = stops_on_error
        self._copies: list[set[str]] = []
        self._outputs: dict[str, Term] = {}
        """The commands whose output was sent to a file, by the spelling of that file's contents."""
        self._depth = 0
        """How many conditions the present step is under."""

    def step(self, node: Node, is_last: bool) -> Term:
        """`is_last` where the step's status becomes that of the script or the function."""
        kind, line = node.type, line_of(node)
        if kind in _BLOCKS:
            return self._block(children(node), is_last)
        if kind == "redirected_statement" and (body := field(node, "body")):
            self._note_output(body, node.children_by_field_name("redirect"))
            return self._loop(body, node) if body.type == "while_statement" else self.step(body, is_last)
        if kind in ("for_statement", "while_statement", "c_style_for_statement"):
            return self._loop(node, node)
        if kind in ("if_statement", "elif_clause"):
            return self._if(node, [child for child in children(node) if child.type.endswith("_clause")], is_last)
        if kind == "case_statement":
            return self._case(field(node, "value"), children(node)[1:], is_last)
        if kind == "list" and len(sides := children(node)) == 2:
            rest = self._branch([sides[1]], is_last)
            if "$?" in text_of(sides[1]):
                rest = Term("block", "", (_keep_status(sides[0]), *rest.parts))
            if any(child.type == "||" for child in node.children):
                return Term("if", "", (status_of(sides[0]), NOTHING, rest), line)
            return Term("if", "", (status_of(sides[0]), rest, call("fail", line=line) if is_last else NOTHING), line)
        if kind == "declaration_command":
            return self._block([child for child in children(node) if child.type == "variable_assignment"], False)
        if kind == "variable_assignment" or kind.endswith("_expression"):
            return self._assignment(node)
        if kind == "command" and (special := self._builtin(node)):
            return special
        # `set -e` passes over a negated command.
        counts = is_last or (self._stops_on_error and kind != "negated_command")
        return NOTHING if kind == "function_definition" else self._command(node, counts)

    def _block(self, nodes: list[Node], is_last: bool) -> Term:
        steps = []
        for node, following in zip(nodes, [*nodes[1:], None], strict=False):
            is_read = following is not None and re.search(
                r"\$\?|PIPESTATUS|^exit$", text_of(following).partition("\n")[0]
            )
            outputs = self._outputs
            step = self.step(node, is_last if following is None else bool(is_read))
            steps.append(_with_outputs(step, outputs) if outputs else step)
            if is_read and is_read[0] == "$?":
                steps.append(_keep_status(node))
        return Term("block", "", tuple(steps))

    def _note_output(self, command: Node, redirects: list[Node]) -> None:
        for redirect in redirects:
            if re.match(r"[1&]?>(?![>&])", text_of(redirect)) and (file := field(redirect, "destination")):
                is_input = _INERT.fullmatch(name_of(command))  # as `echo` writes it, for the code to work on
                made = contents_of(file) if is_input else output_of(command)
                self._outputs = {**self._outputs, spell(contents_of(file)): made}

    def _branch(self, nodes: list[Node], is_last: bool) -> Term:
        self._depth += 1
        steps = self._block(nodes, is_last)
        self._depth -= 1
        return steps

    def _if(self, node: Node, clauses: list[Node], is_last: bool) -> Term:
        condition, *rest = children(node) or [node]
        if any(map(self._counts_failures, re.findall(r"\w+", text_of(condition)))):
            return NOTHING  # it only reports what the steps that raise the count have found
        then = self._branch([child for child in rest if not child.type.endswith("_clause")], is_last)
        if clauses and clauses[0].type == "elif_clause":
            otherwise = self._if(clauses[0], clauses[1:], is_last)
        else:
            otherwise = self._branch(clauses, is_last)
        return Term("if", "", (status_of(condition), then, otherwise), line_of(node))

    def _case(self, subject: Node | None, items: list[Node], is_last: bool) -> Term:
        result = NOTHING
        for item in reversed(items):
            patterns = item.children_by_field_name("value")
            steps = self._branch([child for child in children(item) if child not in patterns], is_last)
            choices = Term("list", "", tuple(map(value_of, patterns)))
            operator, wanted = ("in", choices) if len(patterns) != 1 else ("==", choices.parts[0])
            is_chosen = Term("binary", operator, (value_of(subject), wanted))
            is_default = list(map(text_of, patterns)) == ["*"]
            result = steps if is_default else Term("if", "", (is_chosen, steps, result), line_of(item))
        return result

    def _loop(self, node: Node, whole: Node) -> Term:
        # The list may be made ahead of the loop, or be fed to it.
        source = self._text if _RUNS_VARIABLE.search(text_of(node)) else text_of(field(node, "value"))
        if listed := _LISTS_FUNCTIONS.search(source):
            return every_test(line_of(node), listed[1] or "test_")
        rows = [value_of(value) for value in node.children_by_field_name("value")]
        if document := re.search(r"(?s)\bdone *<<-? *\W?(\w+)\W?\n(.*)\1", text_of(whole)):
            cells = (row.split() for row in document[2].splitlines())
            rows = [Term("list", "", tuple(Term("string", cell) for cell in row)) for row in cells]
        table = Term("list", "", tuple(rows)) if rows[1:] else rows[0] if rows else Term("name", "input")
        steps = self.step(body, False) if (body := field(node, "body")) else NOTHING
        return Term("loop", text_of(field(node, "variable")), (table, steps), line_of(node))

    def _assignment(self, node: Node) -> Term:
        name, value = re.findall(r"\w+|$", text_of(node))[0], field(node, "value")
        if (self._depth or _is_in_function(node)) and self._counts_failures(name) and text_of(value) != "0":
            return call("fail", line=line_of(node))
        if self._is_library and _is_in_function(node) and COUNTS_FAILURE.match(text_of(node)):
            return call("fail", line=line_of(node))  # the count is for the script that loads it to read
        made = value_of(value)
        can_fail = self._stops_on_error and made.kind == "call"
        return Term("block", "", (call("unwrap", made) if can_fail else NOTHING, Term("assign", name, (made,))))

    def _counts_failures(self, name: str) -> bool:
        """Whether the variable starts at 0, and decides in the end how the script exits."""
        if name.isdigit() or name not in self._start_at_zero:
            return False
        tested = rf"""\$\{{?{name}\}}?"? +(-eq|-ne|-gt|!=|==?) 0|\(\( *{name}\b *[^+\s]"""
        is_count = re.search(rf"{name}=(1|\$\(\()|{name}\+[+=]", self._text) is not None
        returned = rf'(exit|return) "?\$[{{(]*{name}\b'
        return re.search(f"{returned}|{tested}" if is_count else returned, self._text) is not None

    def _builtin(self, node: Node) -> Term | None:
        name, line, arguments = name_of(node), line_of(node), " ".join(map(text_of, words_of(node)))
        if name == "set" and (option := _STOPS_ON_ERROR.search(arguments)):
            self._stops_on_error = option[1] == "-"
        if name in ("fail", "die") or (name in ("exit", "return") and re.match(r"[1-9]", arguments)):
            return call("fail", line=line)
        if name in ("exit", "return", "continue", "break"):
            is_status = "$" in arguments and self._depth and not self._counts_failures(re.sub(r"\W", "", arguments))
            return call("fail", line=line) if is_status else Term("jump", name, (), line)
        if name == "trap" and re.fullmatch(r"""['"](.*; *)?exit 0['"] (EXIT|ERR|0)""", arguments):
            return Term("jump", "exit", (), line)
        if name == "skip" and name not in self._functions:
            return call("skip", *map(value_of, words_of(node)), line=line)
        if name == "cp" and not self._depth:
            self._copies.append(_files_of(node))
        return self._runner(name, arguments.split(), line)

    def _runner(self, name: str, arguments: list[str], line: int) -> Term | None:
        """The command of a harness that runs the tests that it is given, or else all of them."""
        if name == "run_suite":  # Bazel's own unittest.bash
            return every_test(line)
        tests = [function for function in self._functions if function.startswith("test_")]
        if not (tests and _RUNNER.fullmatch(name)):
            return None
        if named := [test for test in tests if test in arguments]:
            return Term("block", "", tuple(call(test, line=line) for test in named))
        return None if arguments else Term("call", EVERY_TEST, (Term("name", name),), line)

    def _command(self, node: Node, counts: bool) -> Term:
        line = line_of(node)
        if node.type == "pipeline" and "pipefail" in self._text:
            node = next(filter(is_comparison, children(node)[:-1]), node)
        status, name = status_of(node), name_of(children(node)[-1] if node.type == "pipeline" else node)
        if name == "jq" and "-e" in map(text_of, words_of(node)) and counts:
            return call("check", *status.parts[2:], line=line)
        if name in ("diff", "cmp") and _files_of(node) in self._copies:
            status = TRUE
        if is_comparison(node):
            return call("assert", status, line=line) if counts else call("ignore", line=line)
        if name == "false" and counts:
            return call("fail", line=line)
        if _INERT.fullmatch(name) and not (node.type == "pipeline" and "pipefail" in self._text):
            # What a branch prints may be its reason for leaving the script early.
            is_said = self._depth and name in ("echo", "printf")
            return Term("other", "said", tuple(map(value_of, words_of(node)))) if is_said else NOTHING
        is_plain_call = name in self._functions or _CHECKS.fullmatch(name) or not counts
        return status if is_plain_call else call("unwrap", status, line=line)


def _keep_status(command: Node) -> Term:
    return Term("assign", "?", (exit_status_of(command),))


def _with_outputs(term: Term, outputs: dict[str, Term]) -> Term:
    """Ties each file that is read to the command that wrote it, as a variable is tied to its value."""
    if term.text == CONTENTS and (made := outputs.get(spell(term), term)) != term:
        return Term("ref", spell(term), (made,))
    if term.kind == "ref" or not term.parts:
        return term
    return Term(term.kind, term.text, tuple(_with_outputs(part, outputs) for part in term.parts), term.line)


def _files_of(command: Node) -> set[str]:
    return {text_of(word).strip('"') for word in words_of(command) if not text_of(word).startswith("-")}


def _is_in_function(node: Node | None) -> bool:
    return node is not None and (node.type == "function_definition" or _is_in_function(node.parent))


SHELL = Language.named("shell", _outline)
