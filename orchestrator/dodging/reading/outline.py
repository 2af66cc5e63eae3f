"""The tests and definitions of one file. Bodies are lowered only when a rule asks for them."""

import importlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from tree_sitter import Language as Grammar
from tree_sitter import Node, Parser

from orchestrator.dodging.reading.lowering import Handler, Lowering, line_of, text_of
from orchestrator.dodging.reading.terms import WORD, Term

IMPORTS_END = 4000
"""How many bytes into a file its imports are looked for."""
DEFAULT_EXPORT = "default export"
"""The name of what a module gives as a whole. Those that import it call it what they like."""


@dataclass(eq=False)
class Language:
    grammar: str
    """`package.function` that gives the tree-sitter grammar."""
    outline: Callable[["Outline", Node], None]
    discovered: str
    """A pattern for the paths in which the usual runners look for tests."""
    catches_failure: str = ""
    """A pattern for what a `catch` must name to swallow a failed check. Empty where checks do not throw."""
    truthy: bool = False
    """Conditions take any value, so `assert x` says little about `x`."""
    loop_names_outlive_it: bool = False
    special: Mapping[str, Handler] = field(default_factory=dict)
    prepare: Callable[[bytes], bytes] = bytes
    """Rewrites what the grammar is known to trip on, keeping every line where it is."""

    @cached_property
    def parser(self) -> Parser:
        package, _, function = self.grammar.partition(".")
        return Parser(Grammar(getattr(importlib.import_module(package), function)()))

    @cached_property
    def lower(self) -> Lowering:
        return Lowering(self.special)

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

    @cached_property
    def body(self) -> Term:
        return self.make_body()

    @cached_property
    def text(self) -> str:
        return text_of(self.node)

    @cached_property
    def words(self) -> frozenset[str]:
        notes = [part.text for note in self.annotations for part in _flatten(note)]
        return frozenset(WORD.findall(" ".join([self.text, *notes])))

    @property
    def line(self) -> int:
        return line_of(self.node)

    @property
    def full_name(self) -> str:
        return f"{self.suite} > {self.name}" if self.suite else self.name


def _flatten(term: Term) -> list[Term]:
    return [term, *(inner for part in term.parts for inner in _flatten(part))]


class Outline:
    def __init__(self, language: Language, data: bytes) -> None:
        self.language = language
        self.lower = language.lower
        self.data = data
        self.root = language.parser.parse(language.prepare(data)).root_node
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

    @cached_property
    def error_line(self) -> int | None:
        """The first line that the grammar cannot read."""
        return first_error(self.root)


def first_error(node: Node) -> int | None:
    pending = [node] if node.has_error else []
    while pending:
        node = pending.pop()
        # A macro followed by a block, as in Catch2, only lacks a semicolon.
        if node.is_error or (node.is_missing and node.type != ";"):
            return line_of(node)
        pending += [child for child in reversed(node.children) if child.has_error]
    return None
