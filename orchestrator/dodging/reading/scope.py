"""What the names in a function stand for."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Protocol

from orchestrator.dodging.reading.outline import Definition, Outline
from orchestrator.dodging.reading.terms import SCALARS, WORD, Term, last_word, positional, spell, value_of

MAX_HELPER_DEPTH = 4
_OPEN_FRAGMENT = 400


class Library(Protocol):
    """The code in the files around a test."""

    def find(self, name: str) -> tuple[Outline, Definition] | None: ...

    def hooks_of(self, test: Definition) -> Iterator[tuple[Outline, Definition]]: ...


class Scope:
    def __init__(
        self, outline: Outline, definition: Definition, library: Library | None = None, depth: int = 0
    ) -> None:
        self.library = library
        self.outline = outline
        self.definition = definition
        self.depth = depth
        self.test_file = outline
        """Where the test is, however far away the helper that it called."""
        self.names: dict[str, Term] = {name: Term("name", name) for name in definition.parameters or ()}

    @cached_property
    def mentions(self) -> Counter[str]:
        return Counter(WORD.findall(self.definition.text))

    def is_used(self, name: str) -> bool:
        return self.mentions[name] > 1

    def find(self, name: str, arguments: int | None = None, nearby: bool = True) -> tuple[Outline, Definition] | None:
        """A definition in this file, or else in one nearby."""
        if found := self.outline.find(name, self.definition.suite, arguments):
            return self.outline, found
        return self.library.find(name) if nearby and self.library else None

    def take_fixtures(self) -> None:
        """Tie each parameter to the number or the function that a fixture of its name gives."""
        for name in self.definition.parameters or ():
            if (found := self.find(name)) and found[1].annotations and (value := result_of(found[1].body)):
                value = self.enter(*found, ()).expand(value)
                if value_of(value).kind in ("number", "lambda"):
                    self.names[name] = Term("ref", name, (value,))

    def assign(self, names: str, value: Term) -> None:
        value = self.expand(value)
        if value.kind == "list" and len(value.parts) == len(names.split()) > 1:  # `got, want := f(), 3`
            self.names.update(
                {name: Term("ref", name, (part,)) for name, part in zip(names.split(), value.parts, strict=True)}
            )
            return
        for name in names.split():
            # Only a value with one use is known to be unchanged there: anything else may have been mutated.
            is_plain = value.kind in SCALARS or (value.kind == "list" and not value.parts)
            fixed = is_plain and name == names and self.mentions[name] == 2
            self.names[name] = value if fixed else Term("ref", name, (value,))

    def forget(self, names: str) -> None:
        self.names.update({name: Term("name", name) for name in names.split()})

    def enter(self, outline: Outline, helper: Definition, arguments: tuple[Term, ...]) -> "Scope":
        """The scope of a helper that is called with these expanded arguments."""
        inner = Scope(outline, helper, self.library, self.depth + 1)
        inner.test_file = self.test_file
        inner.names.update(helper.defaults)
        inner.names.update(zip(helper.parameters or (), positional(arguments), strict=False))
        if helper.parameters and len(rest := positional(arguments)[len(helper.parameters) - 1 :]) > 1:
            inner.names[helper.parameters[-1]] = Term("list", "", rest)
        inner.names.update({part.text: part.parts[0] for part in arguments if part.kind == "pair"})
        return inner

    def expand(self, term: Term) -> Term:
        """The term with each name tied to its value, and each call of a one-line helper replaced by that line."""
        kind = term.kind
        if kind == "name":
            return self.names.get(term.text) or self._constant(term)
        if not term.parts or kind == "ref":
            return term
        if kind == "member" and (term.parts[0].text in ("self", "cls", "this") or term.text.isupper()):
            found = self._constant(Term("name", term.text))
            if found.kind != "name":
                return found
        if kind == "lambda":  # its parameters hide whatever else has their names
            outer = dict(self.names)
            self.forget(term.text)
            body, self.names = self.expand(term.parts[0]), outer
            return Term(kind, term.text, (body,), term.line)
        expanded = Term(kind, term.text, tuple([self.expand(part) for part in term.parts]), term.line)
        return self._inline(expanded) if kind == "call" and term.parts[0].kind == "name" else expanded

    def _constant(self, name: Term) -> Term:
        found = self.find(name.text)
        if not found or found[1].parameters is not None or self.depth >= MAX_HELPER_DEPTH:
            return name
        self.names[name.text] = name
        value = Scope(*found, self.library, self.depth + 1).expand(found[1].body)
        fixed = value.kind == "constant" and value.text != "null" and _is_set_once(name.text, found[0])
        self.names[name.text] = value if fixed else Term("ref", name.text, (value,))
        return self.names[name.text]

    def _inline(self, call: Term) -> Term:
        callee, *arguments = call.parts
        if (function := value_of(callee)).kind == "lambda":
            formula = result_of(function.parts[0]) or function.parts[0]
            is_formula = formula.kind in ("binary", "not") or "approx" in spell(formula).lower()
            return (
                _substituted(formula, dict(zip(function.text.split(), arguments, strict=False))) if is_formula else call
            )
        found = self.find(callee.text, len(arguments)) if self.depth < 2 else None
        if found is None or found[1].parameters is None or (result := result_of(found[1].body, alone=True)) is None:
            return call
        is_table = not arguments and result.kind in ("list", "call") and found[0] is self.outline
        is_formula = result.kind in ("binary", "not") or "approx" in last_word(result)
        if not is_table and (not is_formula or len(found[1].text) > _OPEN_FRAGMENT):
            return call
        return self.enter(*found, tuple(arguments)).expand(result)


def result_of(body: Term, alone: bool = False) -> Term | None:
    """What a function ends by giving. With `alone`, only if it does nothing else."""
    while body.kind == "block" and body.parts and (len(body.parts) == 1 or not alone):
        body = body.parts[-1]
    if body.kind == "block":
        return None
    return body.parts[0] if (body.kind == "jump" or body.text == "yield") and body.parts else body


def _substituted(term: Term, values: dict[str, Term]) -> Term:
    if term.kind in ("name", "ref"):
        return values.get(term.text, term) if term.kind == "name" else term
    return Term(term.kind, term.text, tuple([_substituted(part, values) for part in term.parts]), term.line)


def _is_set_once(name: str, outline: Outline) -> bool:
    return len(re.findall(rb"\b%s\b[\w :]*=[^=]" % re.escape(name.encode()), outline.data)) == 1
