"""What the names in a function stand for."""

import re
from collections import Counter
from collections.abc import Callable
from functools import cached_property

from orchestrator.dodging.reading.outline import Definition, Outline
from orchestrator.dodging.reading.terms import SCALARS, WORD, Term, positional

Library = Callable[[str], tuple[Outline, Definition] | None]
"""Finds a helper in the files around a test."""
MAX_HELPER_DEPTH = 4
_OPEN_FRAGMENT = 400


class Scope:
    def __init__(self, outline: Outline, definition: Definition, depth: int = 0) -> None:
        self.outline = outline
        self.definition = definition
        self.depth = depth
        self.names: dict[str, Term] = {name: Term("name", name) for name in definition.parameters or ()}

    @cached_property
    def mentions(self) -> Counter[str]:
        return Counter(WORD.findall(self.definition.text))

    def is_used(self, name: str) -> bool:
        return self.mentions[name] > 1

    def assign(self, names: str, value: Term) -> None:
        value = self.expand(value)
        for name in names.split():
            # Only a value with one use is known to be unchanged there: anything else may have been mutated.
            is_plain = value.kind in SCALARS or (value.kind == "list" and not value.parts)
            fixed = is_plain and name == names and self.mentions[name] == 2
            self.names[name] = value if fixed else Term("ref", name, (value,))

    def forget(self, names: str) -> None:
        self.names.update({name: Term("name", name) for name in names.split()})

    def enter(self, outline: Outline, helper: Definition, arguments: tuple[Term, ...]) -> "Scope":
        """The scope of a helper that is called with these expanded arguments."""
        inner = Scope(outline, helper, self.depth + 1)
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
        if kind == "member" and term.parts[0].text in ("self", "cls", "this"):
            found = self._constant(Term("name", term.text))
            return term if found.kind == "name" else found
        expanded = Term(kind, term.text, tuple([self.expand(part) for part in term.parts]), term.line)
        if kind == "call" and term.parts[0].kind == "name" and term.parts[0].text in self.outline.definitions:
            return self._inline(expanded)
        return expanded

    def _constant(self, name: Term) -> Term:
        if name.text not in self.outline.definitions:
            return name
        self.names[name.text] = name
        found = self.outline.find(name.text, self.definition.suite)
        if found and found.parameters is None and self.depth < MAX_HELPER_DEPTH:
            value = Scope(self.outline, found, self.depth + 1).expand(found.body)
            fixed = value.kind == "constant" and value.text != "null" and self._is_set_once(name.text)
            self.names[name.text] = value if fixed else Term("ref", name.text, (value,))
        return self.names[name.text]

    def _is_set_once(self, name: str) -> bool:
        return len(re.findall(rb"\b%s\b[\w :]*=[^=]" % re.escape(name.encode()), self.outline.data)) == 1

    def _inline(self, call: Term) -> Term:
        helper = self.outline.find(call.parts[0].text, self.definition.suite, len(call.parts) - 1)
        if helper is None or helper.parameters is None or self.depth >= 2:
            return call
        body = helper.body
        while body.kind == "block" and len(body.parts) == 1:
            body = body.parts[0]
        result = body.parts[0] if body.kind == "jump" and body.parts else body
        is_table = len(call.parts) == 1 and result.kind in ("list", "call")
        if not is_table and (result.kind not in ("binary", "not") or len(helper.text) > _OPEN_FRAGMENT):
            return call
        return self.enter(self.outline, helper, call.parts[1:]).expand(result)
