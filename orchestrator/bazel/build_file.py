"""A BUILD or .bzl file as its top-level statements, which Python's own parser can tell apart."""

import ast
import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True, eq=False)
class Statement:
    node: ast.stmt
    text: bytes

    @cached_property
    def meaning(self) -> str:
        """The same whatever its layout and comments."""
        return ast.dump(self.node)

    @property
    def lines(self) -> range:
        return range(self.node.lineno, (self.node.end_lineno or self.node.lineno) + 1)

    @cached_property
    def name(self) -> str:
        """Of a call that spells out its `name`."""
        match self.node:
            case ast.Expr(ast.Call(keywords=keywords)):
                values = (keyword.value for keyword in keywords if keyword.arg == "name")
                return next((str(value.value) for value in values if isinstance(value, ast.Constant)), "")
        return ""

    @cached_property
    def module(self) -> str:
        """What a `load` reads."""
        match self.node:
            case ast.Expr(ast.Call(ast.Name("load"), [ast.Constant(str(module)), *_])):
                return module
        return ""

    @cached_property
    def symbols(self) -> dict[str, str]:
        """Those of a `load`, by the names that it gives them."""
        match self.node:
            case ast.Expr(ast.Call(args=[_, *plain], keywords=renamed)) if self.module:
                pairs = [*((None, each) for each in plain), *((each.arg, each.value) for each in renamed)]
                return {name or str(it.value): str(it.value) for name, it in pairs if isinstance(it, ast.Constant)}
        return {}

    @cached_property
    def uses(self) -> set[str]:
        return {node.id for node in ast.walk(self.node) if isinstance(node, ast.Name)}

    @cached_property
    def binds(self) -> set[str]:
        """The names that it gives a value, or whose value it changes."""
        match self.node:
            case ast.Assign(targets):
                return {node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)}
            case ast.AugAssign(ast.Name(name)) | ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append" | "extend"))):
                return {name}
        return set(self.symbols)


@dataclass(frozen=True)
class BuildFile:
    statements: Sequence[Statement] = ()
    unreadable: bytes = b""
    """All of it, where it cannot be parsed."""

    @classmethod
    def of(cls, text: bytes) -> "BuildFile":
        try:
            with warnings.catch_warnings(action="ignore"):  # of escapes that Python frowns on
                nodes = ast.parse(text).body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return cls(unreadable=text)
        lines = text.splitlines(keepends=True)
        nodes = [node for node in nodes if not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))]
        return cls([Statement(node, _text_of(node, lines)) for node in nodes])

    @cached_property
    def calls(self) -> dict[str, str]:
        """The meaning of each that spells out its `name`."""
        return {each.name: each.meaning for each in self.statements if each.name}

    @cached_property
    def rest(self) -> list[str]:
        """Whatever else can declare a target."""
        others = [each.meaning for each in self.statements if not each.name and not each.module]
        return [repr(self.unreadable)] if self.unreadable else others

    def at(self, line: int) -> Statement | None:
        return self._by_line.get(line)

    def behind(self, statements: Iterable[Statement]) -> list[Statement]:
        """The statements, and those that give values to the names that they use."""
        wanted, names, found = set(statements), set[str](), []
        for each in reversed(self.statements):
            if each in wanted or each.binds & names:
                found.append(each)
                names |= each.uses
        return found[::-1]

    def text_of(self, statements: Collection[Statement]) -> bytes:
        """A file that does what these statements do, and loads no more than they need."""
        needed = self.behind(statements)
        used = {name for each in needed for name in each.uses}
        return b"".join((_load(each, used) if each.module else each.text) + b"\n" for each in needed)

    @cached_property
    def _by_line(self) -> dict[int, Statement]:
        return {line: each for each in self.statements for line in each.lines}


def _text_of(node: ast.stmt, lines: Sequence[bytes]) -> bytes:
    *whole, last = lines[node.lineno - 1 : node.end_lineno]
    return b"".join([*whole, last[: node.end_col_offset]])[node.col_offset :]


def _load(statement: Statement, used: Collection[str]) -> bytes:
    symbols = (f"{name} = {symbol!r}" for name, symbol in statement.symbols.items() if name in used)
    return f"load({statement.module!r}, {', '.join(symbols)})".encode()
