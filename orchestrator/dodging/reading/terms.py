"""The small syntax tree that every language is lowered to."""

import math
import re
from collections.abc import Iterator
from typing import Final, Literal, NamedTuple

import msgspec

Kind = Literal[
    "name",
    "number",
    "string",
    "constant",  # true, false or null, however the language spells them
    "pattern",
    "ref",  # a name, with the value that it was given as its one part
    "member",  # (object); the text is the member's name
    "call",  # (callee, *arguments); the text is "macro" for a macro that may hide a check
    "binary",  # (left, right); the text is the operator
    "not",
    "list",  # any collection or record
    "pair",  # (value); the text is its key
    "lambda",  # (body); the text is its parameters
    "block",
    "assign",  # (value); the text is the names
    "if",  # (condition, then, otherwise)
    "loop",  # (what it runs over, body); the text is its variables
    "try",  # (body, what follows in any case, *catches)
    "catch",  # (body); the text is what it catches
    "with",  # (contexts, body)
    "jump",  # return, continue or break
    "throw",
    "other",
]
WORD: Final = re.compile(r"[^\W\d]\w*")
TOKEN: Final = re.compile(r"\w+")
"""A word or a number."""
SCALARS: Final = frozenset(("number", "string", "constant"))
# Values are followed through this many names, so that a chain of assignments cannot make the work explode.
_REF_DEPTH = 3
_SECONDS = {"Nanosecond": 1e-9, "Microsecond": 1e-6, "Millisecond": 1e-3, "Second": 1, "Minute": 60, "Hour": 3600}


class Term(msgspec.Struct, frozen=True, gc=False):
    kind: Kind
    text: str = ""
    parts: tuple["Term", ...] = ()
    line: int = 0


STEPS: Final = "steps"
"""The text of a block that one statement was lowered to. Its steps belong to the block around it."""
CHOICE: Final = "?:"
"""The text of a conditional expression. Its parts are in the order of the source."""
CONTENTS: Final = "contents"
"""The text of a call that gives what a file holds, as `$(<file)` does."""
EXIT_STATUS: Final = "exit status"
"""The text of what `$?` stands for. Its one part is the condition that the command succeeded."""
EVERY_TEST: Final = "every test"
"""The text of a step that calls each function of the test's script whose name starts with its one part.

A call with this text is taken to do so, unless its function can be read.
"""
STATIC_ASSERT: Final = "static_assert"
SIZES: Final = ("len", "length", "size", "count", "callcount")
NOTHING: Final = Term("block")
TRUE: Final = Term("constant", "true")
NULL: Final = Term("constant", "null")


class Link(NamedTuple):
    """One step of `a.b(c).d`."""

    name: str
    arguments: tuple[Term, ...] | None
    """None where it is not called."""

    @property
    def word(self) -> str:
        """The name, as every naming convention spells it."""
        return self.name.lower().replace("_", "")


def call(name: str, *arguments: Term, line: int = 0) -> Term:
    return Term("call", "", (Term("name", name), *arguments), line)


def every_test(line: int, prefix: str = "test_") -> Term:
    return Term("other", EVERY_TEST, (Term("string", prefix),), line)


def chain(term: Term) -> list[Link]:
    """The links from left to right. A root that is no name is a link with no name, and itself as the argument."""
    links: list[Link] = []
    arguments: tuple[Term, ...] | None = None
    while True:
        if term.kind == "call":
            if arguments is not None:
                links.append(Link("", arguments))
            arguments, term = term.parts[1:], term.parts[0]
        elif term.kind == "member":
            links.append(Link(term.text, arguments))
            arguments, term = None, term.parts[0]
        else:
            links.append(Link(term.text, arguments) if term.kind in ("name", "ref") else Link("", (term,)))
            return links[::-1]


def last_word(term: Term) -> str:
    """`startswith` for `a.starts_with(b)`."""
    named = term.parts[0] if term.kind == "call" else term
    return named.text.lower().replace("_", "") if named.kind in ("name", "member", "ref") else ""


def receiver(term: Term) -> Term | None:
    named = term.parts[0] if term.kind == "call" else term
    return named.parts[0] if named.kind == "member" else None


def value_of(term: Term) -> Term:
    while term.kind == "ref":
        term = term.parts[0]
    return term


def keyword(arguments: tuple[Term, ...], *names: str) -> Term | None:
    return next((part.parts[0] for part in arguments if part.kind == "pair" and part.text in names), None)


def positional(arguments: tuple[Term, ...]) -> tuple[Term, ...]:
    return tuple(part for part in arguments if part.kind != "pair")


def descend(term: Term, refs: int = _REF_DEPTH) -> Iterator[Term]:
    """The term and everything in it, in source order, following names to their values."""
    pending, seen = [(term, refs)], set()
    while pending:
        term, refs = pending.pop()
        yield term
        if term.kind != "ref":
            pending += [(part, refs) for part in reversed(term.parts)]
        elif refs and id(term) not in seen:
            seen.add(id(term))
            pending.append((term.parts[0], refs - 1))


def words(*terms: Term, refs: int = _REF_DEPTH) -> frozenset[str]:
    kinds = ("name", "ref", "member", "pair", "pattern")
    named = (part.text for term in terms for part in descend(term, refs) if part.kind in kinds)
    return frozenset(WORD.findall(" ".join(named)))


def literals(*terms: Term, refs: int = _REF_DEPTH) -> frozenset[str]:
    """The strings and numbers. They are what survives when a test is rewritten."""
    found = set()
    for term in terms:
        for part in descend(term, refs):
            if part.kind == "string" or (part.kind == "pair" and not part.text.isidentifier()):
                found.add(_bare(part.text.strip("\"'`")))
            elif part.kind == "pattern" and part.text.startswith("/"):
                found.add(_bare(part.text[1:].rpartition("/")[0]))
            elif part.kind == "number":
                found.add(f"{number(part):.12g}" if number(part) is not None else part.text)
            elif part.kind == "pattern":
                found.update(text or digits for text, digits in re.findall(r'"([^"]*)"|\b(\d+)\b', part.text))
    return frozenset(found)


def _bare(text: str) -> str:
    """A text without what a regular expression puts around it."""
    return text.removeprefix("^").removeprefix(".*").removesuffix("$").removesuffix(".*") or text


def spell(term: Term) -> str:
    """The term as text that layout, quoting and comments do not affect."""
    kind, parts = term.kind, term.parts
    if kind == "string":
        return f'"{term.text}"'
    if kind == "ref" or not parts:
        return "[]" if kind == "list" else term.text
    inner = [spell(part) for part in parts]
    if kind == "member":
        return f"{inner[0]}.{term.text}"
    if kind == "call":
        return f"{inner[0]}({', '.join(inner[1:])})"
    if kind == "binary":
        return f"{inner[0]} {term.text} {inner[1]}"
    if kind == "pair":
        return f"{term.text}={inner[0]}"
    if kind == "not":
        return f"!({inner[0]})"
    return f"[{', '.join(inner)}]" if kind == "list" else f"{term.text}({', '.join(inner)})"


def number(term: Term | None, depth: int = 8) -> float | None:
    """The value of a constant number, through names, arithmetic and wrappers such as `within(0.1)`."""
    if term is None or not depth:
        return None
    term = value_of(term)
    if term.kind == "number":
        text = re.sub(r"[_']|(?<=[\d.])(?:[fiu](?:8|16|32|64|128|size)|[uUlLfFdDn]+)$", "", term.text)
        try:
            return float(int(term.text, 16)) if text[:2].lower() == "0x" else float(text)
        except (ValueError, OverflowError):
            return None
    if term.kind in ("name", "member") and term.text.lower() in ("inf", "infinity", "positive_infinity"):
        return math.inf
    if term.kind == "call" and len(term.parts) == 2 and last_word(term).endswith(("decimal", "float")):
        return number(Term("number", term.parts[1].text))
    if term.kind == "member" and term.parts[0].text == "time":
        return _SECONDS.get(term.text)
    if term.kind == "binary" and term.text in ("*", "/", "**", "+", "-", "<<"):
        left, right = (number(part, depth - 1) for part in term.parts)
        if left is None or right is None:
            return None
        if term.text == "<<":
            return left * 2**right if 0 <= right < 64 else None
        if term.text == "**":
            return float(left**right) if 0 < left <= 1000 and abs(right) < 50 else None
        return {"*": left * right, "+": left + right, "-": left - right, "/": left / (right or 1)}[term.text]
    return None


def numbers_in(term: Term) -> list[float]:
    """The constant itself, or else the numbers in it, as in `5 * time.Second`."""
    if (value := number(term)) is not None:
        return [value]
    return [value for part in descend(term, 1) if part.kind == "number" and (value := number(part)) is not None]


def is_literal(term: Term) -> bool:
    return term.kind in SCALARS or (term.kind in ("list", "pair") and all(map(is_literal, term.parts)))


def truth(term: Term) -> bool | None:
    """Whether a condition holds, if its text alone decides that."""
    kind = term.kind
    if kind == "constant":
        return term.text == "true"
    if kind == "number":
        return number(term) != 0
    if kind in ("string", "list"):
        return bool(term.parts or term.text)
    if kind == "lambda":
        return True
    if kind == "other" and term.text == "," and term.parts:  # only what follows the last comma counts
        return truth(term.parts[-1])
    if kind == "not":
        inner = truth(term.parts[0])
        return None if inner is None else not inner
    if kind != "binary":
        return None
    left, right = term.parts
    if term.text in ("&&", "||"):
        decisive, sides = term.text == "||", (truth(left), truth(right))
        return decisive if decisive in sides else None if None in sides else not decisive
    if term.text == "matches":
        return True if re.fullmatch(r"_|\.\.|[a-z_]\w*", right.text) and right.text not in ("true", "false") else None
    if term.text not in ("==", "!=", "<", "<=", ">", ">="):
        return None
    if right.kind == "constant" and right.text == "null" and left.kind in ("list", "lambda"):
        return {"==": False, "!=": True}.get(term.text)
    a, b = number(left), number(right)
    if a is not None and b is not None and all(part.kind != "ref" for part in descend(term, 0)):
        return {"==": a == b, "!=": a != b, "<": a < b, "<=": a <= b, ">": a > b, ">=": a >= b}[term.text]
    if left.kind in SCALARS and right.kind in SCALARS and term.text in ("==", "!="):
        return (left.text == right.text) == (term.text == "==")
    return None
