"""The test targets that BUILD and .bzl files declare."""

from collections.abc import Iterator
from dataclasses import dataclass

from orchestrator.dodging import paths
from orchestrator.dodging.languages.python import PYTHON
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.outline import Definition
from orchestrator.dodging.reading.scope import Scope
from orchestrator.dodging.reading.terms import NOTHING, Term
from orchestrator.dodging.sources import Sources
from orchestrator.model import labels


@dataclass(eq=False)
class Target:
    label: str
    kind: str
    path: str
    line: int
    attributes: dict[str, Term]

    @property
    def is_set(self) -> bool:
        return self.kind in ("test_suite", "test_set", "ci_gate")

    @property
    def is_test(self) -> bool:
        return "test" in self.kind.split("_") or self.kind.endswith("_tests") or self.is_set

    @property
    def code(self) -> str:
        return " ".join([self.kind, *(f"{name}={_deep_spelling(value)}" for name, value in self.attributes.items())])

    def value(self, name: str) -> Term:
        return terms.value_of(self.attributes.get(name, NOTHING))

    def line_of(self, name: str) -> int:
        return self.attributes.get(name, NOTHING).line or self.line

    def strings(self, *names: str) -> list[str]:
        """The strings of these attributes, less a glob's exclusions and a select's conditions."""
        return [text for name in names for text in _strings(self.attributes.get(name, NOTHING))]

    def labels(self, *names: str) -> set[str]:
        return {labels.absolute(text, paths.folder_of(self.path)) for text in self.strings(*names)}

    def files(self) -> list[str]:
        return [paths.join(paths.folder_of(self.path), name.lstrip(":")) for name in self.strings("srcs", "src")]

    def exclusions(self) -> set[str]:
        parts = terms.descend(self.attributes.get("srcs", NOTHING))
        return {
            text for part in parts if part.kind == "pair" and part.text == "exclude" for text in terms.literals(part)
        }


def targets_in(sources: Sources, path: str) -> list[Target]:
    if not (outline := sources.outline(path, PYTHON)):
        return []
    sources.note_errors(path, outline)
    try:
        module = Definition("", outline.root, lambda: outline.lower(outline.root), ())
        macros = [found for named in outline.definitions.values() for found in named if found.parameters is not None]
        found: list[Target] = []
        for definition in (module, *macros):
            scope = Scope(outline, definition)
            scope.names.update({name: Term("ref", name, (value,)) for name, value in definition.defaults.items()})
            found += _declared(definition.body, scope, path)
    except RecursionError:
        sources.unparsed[path] = "nested too deeply"
        return []
    return found


def _declared(term: Term, scope: Scope, path: str) -> Iterator[Target]:
    if term.kind == "lambda":
        return
    if term.kind == "assign":
        scope.names[term.text] = Term("ref", term.text, (scope.expand(term.parts[0]),))
    elif term.kind == "loop":
        scope.names.update({name: Term("ref", name, (scope.expand(term.parts[0]),)) for name in term.text.split()})
    elif term.kind == "call" and (name := terms.keyword(term.parts[1:], "name")):
        pairs = [part for part in term.parts[1:] if part.kind == "pair"]
        attributes = {pair.text: _at(scope.expand(pair.parts[0]), pair.line) for pair in pairs}
        title = name.text if name.kind == "string" else terms.spell(name)
        macro = scope.definition.name
        label = f"{macro}({title})" if macro else f"//{paths.folder_of(path)}:{title}"
        yield Target(label, term.parts[0].text, path, term.line, attributes)
        return
    for part in term.parts:
        yield from _declared(part, scope, path)


def _at(term: Term, line: int) -> Term:
    return Term(term.kind, term.text, term.parts, line)


def _strings(term: Term, depth: int = 12) -> Iterator[str]:
    if term.kind == "string":
        yield term.text
    elif depth and not (term.kind == "pair" and term.text == "exclude"):
        for part in term.parts:
            yield from _strings(part, depth - 1)


def _deep_spelling(term: Term) -> str:
    return " ".join([terms.spell(term), *sorted(terms.literals(term))])
