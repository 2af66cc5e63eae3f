"""The conditions of the C preprocessor."""

import re
from bisect import bisect_left

from tree_sitter import Node

from orchestrator.dodging.reading import marks, terms
from orchestrator.dodging.reading.lowering import Lowering, children, field, line_of, text_of
from orchestrator.dodging.reading.outline import Outline
from orchestrator.dodging.reading.terms import NOTHING, Term

CONDITIONALS = ("preproc_if", "preproc_ifdef", "preproc_elif")
_DIRECTIVE = re.compile(rb"(?m)^[ \t]*#[ \t]*(if\w*|el\w+|endif)\b((?:.*\\\n)*[^/\n]*)")
# Most macros describe the compiler or the platform. One that is made up to switch tests off says so.
_SWITCH = re.compile(r"(?i)never|disable|skip|broken|flaky|todo|fixme|slow|run_|(\b|_)tests?\b|\b0\s*&&|&&\s*0\b")
_DESCRIBES_BUILD = re.compile(r"(^|\W)_|(\b|_)(HAS|HAVE|USE|WITH|SUPPORTS?|NDEBUG|DEBUG|SIZEOF|MAX|MIN)(\b|_)")
_CONSTANTS = {"0": "false", "false": "false", "1": "true", "true": "true"}


class Branches:
    """Read from the lines themselves, since a branch may end where the grammar allows none to."""

    def __init__(self, outline: Outline) -> None:
        self._lines = [0]
        self._stacks: list[tuple[Term, ...]] = [()]
        line, counted = 1, 0
        for found in _DIRECTIVE.finditer(outline.source):
            line += outline.source.count(b"\n", counted, found.start())
            counted = found.start()
            if not outline.is_quoted(found.start(1)):
                self._lines.append(line)
                self._stacks.append(
                    _after(self._stacks[-1], found[1].decode(), found[2].decode(errors="replace"), line)
                )

    def at(self, line: int) -> tuple[Term, ...]:
        """As annotations of a test that starts there."""
        return self._stacks[bisect_left(self._lines, line) - 1]


def _after(stack: tuple[Term, ...], directive: str, text: str, line: int) -> tuple[Term, ...]:
    if directive == "endif":
        return stack[:-1]
    if directive.startswith("if"):
        return (*stack, terms.call("run_if", _condition(directive, text), line=line))
    is_dead = bool(stack) and terms.truth(stack[-1].parts[1]) is True
    condition = _condition(directive, "0" if is_dead else text)
    return (*stack[:-1], terms.call("run_if", condition, line=line))


def _condition(directive: str, text: str) -> Term:
    if constant := _CONSTANTS.get(text.strip(" \t()")):
        return Term("constant", constant)
    is_opt_in = directive == "ifdef" or (directive == "if" and text.lstrip().startswith("defined"))
    is_switch = _SWITCH.search(text) or (is_opt_in and not _DESCRIBES_BUILD.search(text) and not marks.excuses(text))
    return Term("name", "switch" if is_switch else "platform")


def lowered(lower: Lowering, node: Node) -> Term:
    """A conditional inside a function."""
    header, otherwise = field(node, "condition", "name"), field(node, "alternative")
    body = Term("block", "", lower.each(child for child in children(node) if child not in (header, otherwise)))
    condition = _condition(node.children[0].type.lstrip("#"), text_of(header))
    return Term("if", "", (condition, body, lower(otherwise) if otherwise else NOTHING), line_of(node))
