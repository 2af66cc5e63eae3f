"""The tests and definitions of one file. Bodies are lowered only when a rule asks for them."""

import importlib
import re
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

from tree_sitter import Language as Grammar
from tree_sitter import Node, Parser

from orchestrator.dodging.data import table
from orchestrator.dodging.reading.lowering import Handler, Lowering, line_of, text_of
from orchestrator.dodging.reading.terms import WORD, Term, descend

IMPORTS_END = 4000
"""How many bytes into a file its imports are looked for."""
DEFAULT_EXPORT = "default export"
"""The name of what a module gives as a whole. Those that import it call it what they like."""
_STRAY_SIGNS = r"""[ \t]*[`"'(){}\[\]\\,;]+\w*"""


@dataclass(eq=False)
class Language:
    name: str
    grammar: str
    """`package.function` that gives the tree-sitter grammar."""
    outline: Callable[["Outline", Node], None]
    suffixes: Sequence[str]
    declaration: str
    """A pattern for the start of a test. It shows where the grammar has missed one."""
    check: str = "(?!)"
    """A pattern for an assertion. It tells a helper of tests from the code beside it."""
    tests_stand_alone: bool = False
    """A test is never declared in a function, so one that seems to be was misread."""
    found_by_line: bool = False
    """The runner looks for tests line by line, so one that seems to be in a string follows a lost quote."""
    discovered: str = ""
    """A pattern for the paths in which the usual runners look for tests. Empty where a build file says."""
    catches_failure: str = ""
    """A pattern for what a `catch` must name to swallow a failed check. Empty where checks do not throw."""
    truthy: bool = False
    """Conditions take any value, so `assert x` says little about `x`."""
    special: Mapping[str, Handler] = field(default_factory=dict)
    rewrites: Sequence[Mapping[str, str]] = ()
    """For what the grammar trips on: `old` becomes `new` in the files that hold `where`."""
    prepare: Callable[[bytes], bytes] = bytes
    """The rewrites that a pattern cannot make."""

    @classmethod
    def named(cls, name: str, outline: Callable[["Outline", Node], None], **code: Any) -> "Language":
        return cls(name, outline=outline, **table("languages")[name], **code)

    @cached_property
    def parser(self) -> Parser:
        package, _, function = self.grammar.partition(".")
        return Parser(Grammar(getattr(importlib.import_module(package), function)()))

    @cached_property
    def lower(self) -> Lowering:
        return Lowering(self.special)

    def parse(self, text: str, line: int = 1) -> Node:
        """Code that was taken out of a file, at that line."""
        return self.parser.parse(("\n" * (line - 1) + text).encode()).root_node

    def rewritten(self, data: bytes) -> bytes:
        source = self.prepare(data)
        for rewrite in self.rewrites:
            if rewrite.get("where", "").encode() in data:
                source = re.sub(rewrite["old"].encode(), rewrite["new"].encode(), source, flags=re.MULTILINE)
        return source

    def discovers(self, path: str) -> bool:
        return re.search(self.discovered, path) is not None


@dataclass(eq=False)
class Definition:
    """A test, a helper or a constant."""

    name: str
    node: Node
    make_body: Callable[[], Term]
    parameters: Sequence[str] | None = None
    """None for a constant."""
    annotations: Sequence[Term] = ()
    """Decorators and attributes, with those of what encloses it. A language adds its own conventions as such."""
    suite: str = ""
    defaults: Mapping[str, Term] = field(default_factory=dict)
    is_matcher: bool = False

    def annotate(self, *notes: Term) -> None:
        self.annotations = [*self.annotations, *notes]

    @cached_property
    def body(self) -> Term:
        return self.make_body()

    @cached_property
    def text(self) -> str:
        return text_of(self.node)

    @cached_property
    def words(self) -> frozenset[str]:
        notes = [part.text for note in self.annotations for part in descend(note)]
        return frozenset(WORD.findall(" ".join([self.text, *notes])))

    @property
    def line(self) -> int:
        return line_of(self.node)

    @property
    def full_name(self) -> str:
        return f"{self.suite} > {self.name}" if self.suite else self.name


def undiscovered(line: int) -> Term:
    """The annotation of a test that no runner finds."""
    return Term("name", "undiscovered", (), line)


class Outline:
    def __init__(self, language: Language, data: bytes) -> None:
        self.language = language
        self.lower = language.lower
        self.data = data
        self.source = language.rewritten(data)
        self.root = language.parser.parse(self.source).root_node
        self.tests: list[Definition] = []
        self.hooks: list[Definition] = []
        """What runs before each test of its suite, and so can skip them."""
        self.definitions: dict[str, list[Definition]] = {}
        self.bases: dict[str, list[str]] = {}
        """The classes that each class inherits from."""
        language.outline(self, self.root)

    def function(
        self, name: str, node: Node, body: Node | None, parameters: Sequence[str], suite: str = ""
    ) -> Definition:
        lower = self.lower
        return Definition(name, node, lambda: lower(body), parameters, suite=suite)

    def define(self, definition: Definition) -> None:
        self.definitions.setdefault(definition.name, []).append(definition)

    def constant(self, name: str, node: Node, value: Node | None, suite: str = "") -> None:
        lower = self.lower
        if value:
            self.define(Definition(name, node, lambda: lower(value), suite=suite))

    def matcher(self, name: str, node: Node, make_body: Callable[[], Term]) -> None:
        """A custom matcher. An assertion library calls it, so it is judged by itself and not in its users."""
        self.define(Definition(name, node, make_body, (), is_matcher=True))

    def alias(self, name: str, node: Node, owner: str, member: str) -> None:
        """An imported name that stands for `owner.member`."""
        self.define(Definition(name, node, lambda: Term("member", member, (Term("name", owner),))))

    def functions(self) -> list[Definition]:
        """The definitions that are not constants."""
        return [found for named in self.definitions.values() for found in named if found.parameters is not None]

    def find(self, name: str, suite: str, arguments: int | None = None) -> Definition | None:
        """The definition nearest to `suite`, preferring the overload that takes so many arguments."""
        candidates = self.definitions.get(name)
        if not candidates or len(candidates) == 1:
            return candidates[0] if candidates else None

        def fit(found: Definition) -> tuple[bool, int]:
            nearness = len(found.suite) if suite.startswith(found.suite) else -1
            return len(found.parameters or ()) == (arguments or 0), nearness

        return max(reversed(candidates), key=fit)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(WORD.findall(self.data.decode(errors="replace")))

    def unread(self) -> list[int]:
        """The lines that declare a test which is not in the outline."""
        lines = list(self._declarations)
        read: set[int] = set()
        helpers = () if self.language.tests_stand_alone else (*self.functions(), *self.hooks)
        for found in (*self.tests, *(helper for helper in helpers if not _may_have_lost_its_mark(helper.node))):
            inside = lines[bisect_left(lines, found.line) : bisect_left(lines, found.node.end_point[0] + 2)]
            # What the grammar lost its way in may have swallowed the tests after it.
            read.update(inside[:1] if found.node.has_error or self.language.found_by_line else inside)
        return [line for line in lines if line not in read]

    def after_a_lost_quote(self) -> list[int]:
        """The lines of tests that a string runs into. Even if they are read, the helpers before them are not."""
        starts = self._declarations.items() if self.language.found_by_line and self.root.has_error else ()
        nodes = ((line, self.root.descendant_for_byte_range(start, start + 1)) for line, start in starts)
        return [line for line, node in nodes if node and "string" in node.type]

    @cached_property
    def _declarations(self) -> dict[int, int]:
        """The offset at which each test seems to start, by the line of its name."""
        starts, line, counted = {}, 1, 0
        pattern = self.language.declaration
        if self.root.has_error or self.language.found_by_line:
            pattern = rf"^(?:{_STRAY_SIGNS})?{pattern.removeprefix('^')}"
        for found in re.finditer(pattern.encode(), self.source, re.MULTILINE):
            line += self.source.count(b"\n", counted, found.end())
            counted = found.end()
            if not self.is_quoted(counted - 1):
                starts[line] = found.start()
        return starts

    def is_quoted(self, offset: int) -> bool:
        """Whether that place in the source is in a comment or a string."""
        node = self.root.descendant_for_byte_range(offset, offset + 1)
        # A lost quote makes strings of all the code after it. Where macros cause errors, that is the rarer case.
        doubts_strings = self.root.has_error and not self.language.tests_stand_alone
        quotes = "comment" if doubts_strings else "comment|string|heredoc|jsx_text"
        quotes = "heredoc" if self.language.found_by_line else quotes
        return node is not None and re.search(quotes, node.type) is not None and not _is_in_open_string(node)

    def read_missed_tests(self, read: Callable[[Node], None]) -> None:
        """One thing that the grammar cannot read must not hide the tests after it, so each is parsed by itself."""
        missed = set(self.unread())
        for (line, start), (following, end) in pairwise([*self._declarations.items(), (0, len(self.source))]):
            if line in missed or following in missed:
                self.tests = [test for test in self.tests if test.line != line]
                piece = self.source[start:end].decode(errors="replace")
                read(self.language.parse(piece, line))


def _is_in_open_string(node: Node) -> bool:
    return node.type == "string_content" and node.parent is not None and node.parent.has_error


def _may_have_lost_its_mark(function: Node) -> bool:
    """Whether there is a syntax error where an annotation would make a test of the function."""
    body, before = function.child_by_field_name("body"), function.prev_named_sibling
    in_head = body is not None and any(part.has_error for part in function.children if part != body)
    return in_head or (before is not None and before.has_error and before.child_by_field_name("body") is None)


def first_error(node: Node) -> int | None:
    pending = [node] if node.has_error else []
    while pending:
        node = pending.pop()
        # A macro followed by a block, as in Catch2, only lacks a semicolon.
        if node.is_error or (node.is_missing and node.type != ";"):
            return line_of(node)
        pending += [child for child in reversed(node.children) if child.has_error]
    return None
