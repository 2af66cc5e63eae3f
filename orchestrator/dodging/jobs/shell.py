"""Follows each path through a shell script on which one test command fails, to see how the script then exits."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import pairwise
from typing import NamedTuple

from tree_sitter import Node

from orchestrator.dodging.data import table
from orchestrator.dodging.jobs.words import UNKNOWN, calculate, expand, holds, words_of_test
from orchestrator.dodging.languages.shell import SHELL
from orchestrator.dodging.reading.lowering import children, field, text_of
from orchestrator.dodging.signals import Cause

Excuse = tuple[Cause, str]
"""What keeps a command's failure from failing the job."""
IGNORED = (Cause.FAILURE_IGNORED, "has its exit code ignored")
RETRIED = (Cause.RETRIED, "is retried until it passes")
_GOES_ON = (Cause.FAILURE_IGNORED, "no longer stops the script when it fails")
_PIPED = (Cause.FAILURE_IGNORED, "loses its exit code in a pipe")
_DETACHED = (Cause.FAILURE_IGNORED, "runs in the background, where its exit code is lost")
_UNREACHED = (Cause.SKIPPED, "is never reached")
ARGUMENTS = frozenset(['"$@"', "$@", '"$*"', "$*", '"${@}"'])
_TEST_COMMAND = re.compile(r"(?<!\S)\[ [^]\n]* \]")
# Functions that call each other can have more paths than there is time for.
_MAX_STEPS = 20_000


class Call(NamedTuple):
    """A command that runs tests."""

    runner: str
    text: str
    failure: int = 1
    """Its exit code when a test fails."""
    row: int = 0
    whole: str = ""


class _Path(NamedTuple):
    options: frozenset[str]
    variables: Mapping[str, str]
    status: int = 0
    failed: Call | None = None
    excuse: Excuse = IGNORED
    """The reason to give, if the script goes on to exit with 0."""
    jump: str = ""
    """`exit`, `return`, `break` or `continue`, until it lands."""

    def given(self, name: str, value: str) -> "_Path":
        return self._replace(variables={**self.variables, name: value})

    def expand(self, word: str) -> str:
        # Before a failure anything may come from the environment. After it, the defaults say what the job does.
        is_defaulted = self.failed and re.search(r"\$\{\w+:?[-=]", word)
        return expand(word, {**self.variables, "?": str(self.status)}, "" if is_defaulted else UNKNOWN)


def with_options(options: frozenset[str], flags: str) -> frozenset[str]:
    """Which of `errexit` and `pipefail` are on after these flags of `set` or of a shell."""
    for sign, letters, name in re.findall(r"(?<!\S)([-+])([a-zA-Z]+)(?:(?<=o) +(\w+))?", flags):
        named = {"errexit" if "e" in letters else "", name} & {"errexit", "pipefail"}
        options = options | named if sign == "-" else options - named
    return options


class Shell:
    def __init__(self, recognise: Callable[[list[str]], Call | None]) -> None:
        self._recognise = recognise
        self._functions: dict[str, Node] = {}
        self._active: list[tuple[str, Call | None]] = []
        """The functions that are running, each with the test command that it was handed as `"$@"`."""
        self._reached: dict[Call, None] = {}
        self._row = self._steps = 0

    def judge(self, script: str, flags: str) -> dict[Call, Excuse | None]:
        """Each test command. Raises ValueError, with the reason, if the script cannot be followed."""
        self._functions, self._reached = {}, {}
        root, start = _parse(script), _Path(with_options(frozenset(), flags), {})
        commands = [node for node in _descend(root) if node.type == "command"]
        calls = list(filter(None, map(self._test_in, commands)))
        if not calls and not any(_inner_script(_words(node)) for node in commands):
            return {}
        ends = [end for path in self._run(root, start, False) for end in self._trap("EXIT", path)]
        names = {text_of(field(node, "name")) for node in commands}
        is_library = not any(
            node.type == "command" and _words(node)[0] not in ("set", "source", ".") for node in root.children
        )
        if is_library or any(name.startswith(("$", '"$')) for name in names):  # anything may call its functions
            for name in sorted(self._functions.keys() - names):
                ends += self._call(name, start._replace(options=start.options | {"errexit", "pipefail"}), False, None)
        unreached = [call for call in calls if call not in self._reached]
        lost = {end.failed: end.excuse for end in ends if end.failed and not end.status}
        if root.has_error and (lost or unreached):
            raise ValueError("its shell code cannot be parsed")
        return {call: lost.get(call) for call in self._reached} | dict.fromkeys(unreached, _UNREACHED)

    def _run(self, node: Node, path: _Path, is_tested: bool) -> list[_Path]:
        """`is_tested` in a condition, where `set -e` does not apply."""
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise ValueError("its shell code has too many paths to follow")
        match node.type:
            case "list" | "pipeline" | "redirected_statement" | "negated_command":
                return self._chain(list(_flattened(node)), path, is_tested)
            case "if_statement":
                return self._if(node.children, path, is_tested)
            case "for_statement" | "c_style_for_statement" | "while_statement":
                return self._loop(node, path, is_tested)
            case "case_statement":
                return self._case(node, path, is_tested)
            case "function_definition":
                self._functions[text_of(field(node, "name"))] = node.children[-1]
                return [path._replace(status=0)]
            case "command":
                ends = self._command(node, path, is_tested)
            case "test_command":
                ends = _outcomes(holds([path.expand(word) for word in words_of_test(node)][1:-1]), path)
            case "variable_assignment":
                ends = [_assigned(node, path, end) for end in self._substitute(node, path)]
            case "declaration_command":
                ends = [end._replace(status=0) for end in self._block(node.children, [path], True)]
            case "subshell":
                ends = [_back_in(path, end) for end in self._block(node.children, [path], is_tested)]
            case _ if text_of(node).startswith("(("):
                ends = _arithmetic(text_of(node)[2:-2], path)
            case _:
                return self._block(node.children, [path], is_tested) if node.children else [path]
        return ends if is_tested else self._checked(ends)

    def _block(self, nodes: list[Node], paths: list[_Path], is_tested: bool) -> list[_Path]:
        left: list[_Path] = []
        for node, following in pairwise([*nodes, None]):
            if node and node.is_named and node.type != "comment":
                run = self._detach if following and following.type == "&" else self._run
                left += [path for path in paths if path.jump]
                paths = _joined(end for path in paths if not path.jump for end in run(node, path, is_tested))
        return _joined([*left, *paths])

    def _checked(self, paths: list[_Path]) -> list[_Path]:
        """Applies `trap ... ERR` and `set -e`."""
        failing = [end for path in paths if path.status and not path.jump for end in self._trap("ERR", path)]
        return [path for path in paths if path.jump or not path.status] + [
            path._replace(jump="exit") if "errexit" in path.options else path for path in failing
        ]

    def _trap(self, event: str, path: _Path) -> list[_Path]:
        if not (handler := path.variables.get(f"trap {event}", "").strip(UNKNOWN)):
            return [path]
        ends = self._inline(handler, 0, path.given(f"trap {event}", "")._replace(jump=""), False)
        return [end if end.jump else end.given(f"trap {event}", handler)._replace(status=path.status) for end in ends]

    def _inline(self, code: str, row: int, path: _Path, is_tested: bool) -> list[_Path]:
        self._row += row
        ends = self._run(_parse(code), path, is_tested)
        self._row -= row
        return ends

    def _detach(self, node: Node, path: _Path, is_tested: bool) -> list[_Path]:
        ends = (_back_in(path, end, _DETACHED) for end in self._run(node, path, is_tested))
        return [(end.given("&", str(end.status)) if end.status else end)._replace(status=0) for end in ends]

    def _substitute(self, node: Node, path: _Path) -> list[_Path]:
        """Runs each `$(...)` in the words of a command. The status is that of the last."""
        ends = [path._replace(status=0)]
        for part in _descend(node):
            if part.type in ("command_substitution", "process_substitution"):
                ends = [_back_in(path, end) for end in self._block(part.children, ends, True)]
        return ends

    def _chain(self, parts: list[Node], path: _Path, is_tested: bool) -> list[_Path]:
        """Pipelines joined by `&&` and `||`."""
        paths = [path]
        cuts = [-1, *(at for at, part in enumerate(parts) if part.type in ("&&", "||")), len(parts)]
        for start, end in pairwise(cuts):
            sign = parts[start].type if start >= 0 else ""
            passed = [each for each in paths if each.jump or sign == ("&&" if each.status else "||")]
            piped = (
                self._pipeline(parts[start + 1 : end], each, is_tested or end < len(parts))
                for each in paths
                if each not in passed
            )
            paths = _joined([*passed, *(each for ends in piped for each in ends)])
        return paths

    def _pipeline(self, parts: list[Node], path: _Path, is_tested: bool) -> list[_Path]:
        stages = [part for part in parts if part.is_named]
        if parts and parts[0].type == "!":
            ends = self._pipeline(parts[1:], path, True)
            return [end if end.jump else end._replace(status=int(not end.status)) for end in ends]
        if len(stages) < 2:
            return self._block(stages, [path], is_tested)
        runs: list[tuple[_Path, list[int]]] = [(path, [])]
        for stage in stages:
            runs = [
                (_back_in(before, end, end.excuse if stage is stages[-1] else _PIPED), [*statuses, end.status])
                for before, statuses in runs
                for end in self._run(stage, before, is_tested and stage is stages[-1])
            ]
        ends = [
            end.given("PIPESTATUS", " ".join(map(str, statuses)))._replace(
                status=max(statuses) if "pipefail" in path.options else statuses[-1]
            )
            for end, statuses in runs
        ]
        return ends if is_tested else self._checked(ends)

    def _if(self, parts: list[Node], path: _Path, is_tested: bool) -> list[_Path]:
        clauses = [part for part in parts if part.type.endswith("_clause")]
        then = next((at for at, part in enumerate(parts) if part.type == "then"), 0)  # an `else` has none
        body, ends = [part for part in parts[then:] if part not in clauses], []
        for end in self._block(parts[:then], [path], True):
            if end.jump or not (then and end.status):
                ends += self._block(body, [end], is_tested)
            elif clauses:
                ends += self._if([*clauses[0].children, *clauses[1:]], end, is_tested)
            else:
                ends.append(end._replace(status=0))
        return ends

    def _loop(self, node: Node, path: _Path, is_tested: bool) -> list[_Path]:
        """Two rounds show both a retry and a later success that hides a failure."""
        condition = node.children_by_field_name("condition") if node.type == "while_statement" else []
        paths, left = [path.given(text_of(field(node, "variable")), f"item{UNKNOWN}")], []
        for _ in range(2):
            if condition:
                paths = self._block(condition, paths, True)
                over = [
                    each for each in paths if not each.jump and bool(each.status) != (node.children[0].type == "until")
                ]
                left += [each._replace(status=0) for each in over]
                paths = [each for each in paths if each not in over]
            paths = self._block(node.children_by_field_name("body"), paths, is_tested)
            paths = [_landed(each, "continue") for each in paths]
        return [*left, *(_landed(each, "break") for each in paths)]

    def _case(self, node: Node, path: _Path, is_tested: bool) -> list[_Path]:
        subject, ends = path.expand(text_of(field(node, "value"))), []
        for item in (child for child in node.children if child.type == "case_item"):
            patterns = item.children_by_field_name("value")
            globs = [path.expand(text_of(pattern)) for pattern in patterns]
            is_sure = "*" in globs or (UNKNOWN not in subject and any(fnmatchcase(subject, glob) for glob in globs))
            if is_sure or UNKNOWN in subject + "".join(globs):
                body = [child for child in children(item) if child not in patterns]
                ends += self._block(body, [path if body else path._replace(status=0)], is_tested)
            if is_sure:
                return ends
        return [*ends, path._replace(status=0)]

    def _test_in(self, node: Node) -> Call | None:
        call = self._recognise(_words(node))
        return call and call._replace(
            row=self._row + node.start_point[0], whole=" ".join(text_of(node).replace("\\\n", "").split())
        )

    def _command(self, node: Node, path: _Path, is_tested: bool) -> list[_Path]:
        words, call = _words(node), self._test_in(node)
        name = path.expand(words[0]).rpartition("/")[2]
        if name in self._functions and name not in dict(self._active):
            if call and not call.text.startswith(name):  # a wrapper may run it in a way that we do not follow
                self._reached[call] = None
            return self._call(name, path.given("1", path.expand("".join(words[1:2]))), is_tested, call)
        if call := call or (
            self._active[-1][1] if self._active and ARGUMENTS.intersection(words) and name != "echo" else None
        ):
            ends = self._test(call, name, path, is_tested)
            return [end._replace(jump="exit") for end in ends] if name == "exec" else ends
        if code := _inner_script(words):
            if name == "eval":
                return self._inline(code, node.start_point[0], path, is_tested)
            inner = path._replace(options=with_options(frozenset(), " ".join(words).partition(code)[0]))
            return [_back_in(path, end) for end in self._inline(code, node.start_point[0], inner, False)]
        starts = (end._replace(status=path.status) for end in self._substitute(node, path))
        return [end for start in starts for end in _builtin(name, words[1:], start, is_tested)]

    def _call(self, name: str, path: _Path, is_tested: bool, handed: Call | None) -> list[_Path]:
        self._active.append((name, handed or (self._active[-1][1] if self._active else None)))
        ends = self._run(self._functions[name], path, is_tested)
        self._active.pop()
        return [_landed(end, "return") for end in ends]

    def _test(self, call: Call, program: str, path: _Path, is_tested: bool) -> list[_Path]:
        self._reached[call] = None
        if path.failed:
            is_again = path.failed.text == call.text and "$" not in call.text
            return [path._replace(status=0, excuse=RETRIED if is_again else path.excuse)]
        excuse = IGNORED if is_tested or "errexit" in path.options else _GOES_ON
        failing = path.given("PIPESTATUS", str(call.failure))._replace(failed=call, status=call.failure, excuse=excuse)
        return [path._replace(status=0), failing._replace(status=0, excuse=RETRIED) if "retry" in program else failing]


def _parse(script: str) -> Node:
    """The grammar knows the brackets that group a test's operands only as `[[ ( a ) ]]` has them, unescaped."""
    return SHELL.parse(_TEST_COMMAND.sub(lambda test: re.sub(r"\\([()])", r"\1", test[0]), script))


def _inner_script(words: list[str]) -> str:
    """The quoted code that `eval` or `sh -c` is given."""
    for at, word in enumerate(words):
        if word[0] in "'\"" and re.search(
            r"(^eval|(sh|shell)\b.* (-[a-z]*c|--run))$", " ".join(words[max(at - 6, 0) : at])
        ):
            return word[1:-1]
    return ""


def _builtin(name: str, words: list[str], path: _Path, is_tested: bool) -> list[_Path]:
    """Any command that runs no tests. One that we do not know succeeds, unless the script asks whether it did."""
    values, done = [path.expand(word) for word in words], path._replace(status=0)
    match name:
        case "exit" | "return":
            return [path._replace(status=_exit_code(words[0] if words else "$?", path), jump=name)]
        case "break" | "continue":
            return [done._replace(jump=name)]
        case "set":
            return [done._replace(options=with_options(path.options, " ".join(words)))]
        case "trap" if words:
            event = "ERR" if "ERR" in words else "EXIT" if {"EXIT", "0"} & set(words) else ""
            return [done.given(f"trap {event}", words[0][1:-1] if words[0][0] in "'\"" else words[0].strip("-"))]
        case "wait" if words:
            status = path.variables.get("&", "0")
            return [path._replace(status=int(status) if status.isdecimal() else 1)]
        case "test" | "[":
            return _outcomes(holds([value for value in values if value != "]"]), path)
        case "let":
            return _arithmetic(" ".join(words).strip("'\""), path)
    if name in table("commands")["fail"]:
        return [path._replace(status=1, jump="" if name == "false" else "exit")]
    return _outcomes(None if is_tested and name not in table("commands")["succeed"] else True, path)


def _exit_code(word: str, path: _Path) -> int:
    if (code := path.expand(word)).isdecimal():
        return int(code) % 256
    unset = re.fullmatch(r'"?\$\{?(\w+)\}?"?', word)
    return path.status if unset and not path.variables.get(unset[1]) else 1


def _outcomes(succeeds: bool | None, path: _Path) -> list[_Path]:
    return [path._replace(status=status) for status in ((0, 1) if succeeds is None else (int(not succeeds),))]


def _arithmetic(expression: str, path: _Path) -> list[_Path]:
    if step := re.fullmatch(r"\s*(?:\+\+(\w+)|(\w+) *(?:(\+\+)|([+|]?)=(?!=)(.*)))\s*", expression):
        name = step[1] or step[2]
        sum_ = f"{name} + 1" if step[5] is None else f"{name} {step[4]} ({step[5]})" if step[4] else step[5]
        return [path.given(name, path.expand(f"$(({sum_}))"))._replace(status=0)]
    is_known = path.failed or all(name in path.variables for name in re.findall(r"[A-Za-z_]\w*", expression))
    result = calculate(expression, {**path.variables, "?": str(path.status)}) if is_known else None
    return _outcomes(None if result is None else bool(result), path)


def _assigned(node: Node, before: _Path, after: _Path) -> _Path:
    name, word = re.sub(r"\[.*", "", text_of(field(node, "name"))), text_of(field(node, "value"))
    value = before.expand(word[1:-1].strip() if word.startswith("(") else word)
    is_added = any(child.type == "+=" for child in node.children)
    return after.given(name, before.variables.get(name, "") + value if is_added else value)


def _back_in(parent: _Path, end: _Path, excuse: Excuse | None = None) -> _Path:
    """After a subshell, of which only the status remains."""
    is_fresh = excuse and not parent.failed and end.failed
    return parent._replace(status=end.status, failed=end.failed, excuse=excuse if excuse and is_fresh else end.excuse)


def _landed(path: _Path, jump: str) -> _Path:
    return path._replace(jump="") if path.jump == jump else path


def _joined(paths: Iterable[_Path]) -> list[_Path]:
    """Paths that differ only in their variables become one, or each `if` would double their number."""
    joined: dict[object, _Path] = {}
    for path in paths:
        key = (path.options, path.status, path.failed, path.jump)
        if (other := joined.get(key)) and other.variables != path.variables:
            differing = {name for name, _ in other.variables.items() ^ path.variables.items()}
            path = path._replace(variables={**path.variables, **dict.fromkeys(differing, UNKNOWN)})
        joined[key] = path
    return list(joined.values())


def _flattened(node: Node) -> Iterator[Node]:
    """Commands and the operators between them. The grammar groups them wrongly around a redirection."""
    for child in node.children:
        if child.type in ("list", "pipeline", "redirected_statement", "negated_command", "heredoc_redirect"):
            yield from _flattened(child)
        elif not re.search(r"redirect|heredoc|comment|descriptor", child.type):
            yield child


def _descend(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.named_children)


def _words(command: Node) -> list[str]:
    return [text_of(word) or "''" for word in (field(command, "name"), *command.children_by_field_name("argument"))]
