"""The test targets that BUILD and .bzl files declare."""

import fnmatch
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from orchestrator.dodging import paths
from orchestrator.dodging.languages.starlark import STARLARK
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.outline import Definition
from orchestrator.dodging.reading.scope import Scope
from orchestrator.dodging.reading.terms import NOTHING, Term
from orchestrator.dodging.sources import Sources
from orchestrator.model import labels

_MAX_UNROLLED = 500
_NAMES_A_TEST = re.compile(r"([-_]tests?|[a-z]Tests?|_unittest)$")
_NO_TEST = re.compile(r"lib|binary|group|alias|gen|setting|file|image|tar\b|import|repo|archive")


@dataclass(eq=False)
class Target:
    label: str
    kind: str
    path: str
    line: int
    attributes: dict[str, Term]
    may_be_a_macro: bool = True

    @property
    def is_set(self) -> bool:
        return self.kind in ("test_suite", "test_set", "ci_gate")

    @cached_property
    def is_test(self) -> bool:
        """A macro that is not called a test may still name one."""
        if "test" in self.kind.split("_") or self.kind.endswith(("test", "_tests", "_suite")) or self.is_set:
            return True
        return self.may_be_a_macro and bool(_NAMES_A_TEST.search(self.label)) and not _NO_TEST.search(self.kind)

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
        spelled = (text if text.startswith((":", "//", "@")) else f":{text}" for text in self.strings(*names))
        return {labels.absolute(text, paths.folder_of(self.path)) for text in spelled}

    @cached_property
    def files(self) -> list[str]:
        package = paths.folder_of(self.path)
        return [
            name.partition("//")[2].replace(":", "/").lstrip("/")
            if "//" in name
            else paths.join(package, name.lstrip(":"))
            for name in self.strings("srcs", "src")
        ]

    def takes_by_glob(self, file: str) -> bool:
        def matches(patterns: Iterable[str]) -> bool:
            return any(fnmatch.fnmatch(file, pattern.replace("**/", "*")) for pattern in patterns)

        left_out = (paths.join(paths.folder_of(self.path), pattern) for pattern in self.exclusions())
        return matches(pattern for pattern in self.files if "*" in pattern) and not matches(left_out)

    def exclusions(self) -> set[str]:
        parts = (part for name in ("srcs", "name", "test_class") for part in terms.descend(self.value(name)))
        return {
            text for part in parts if part.kind == "pair" and part.text == "exclude" for text in terms.literals(part)
        }


def targets_in(sources: Sources, path: str) -> list[Target]:
    if not (outline := sources.outline(path, STARLARK)):
        return []
    sources.note_errors(path, outline)
    try:
        module = Definition("", outline.root, lambda: outline.lower(outline.root), ())
        found: list[Target] = []
        for definition in (module, *outline.functions()):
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
    elif term.kind == "if" and (holds := terms.truth(_folded(scope.expand(term.parts[0])))) is not None:
        yield from _declared(term.parts[1 if holds else 2], scope, path)
        return
    elif term.kind == "loop" and (items := _listed(scope.expand(term.parts[0]))) and term.text.isidentifier():
        for item in items:
            scope.names[term.text] = item
            yield from _declared(term.parts[1], scope, path)
        return
    elif term.kind == "loop":
        scope.names.update({name: Term("ref", name, (scope.expand(term.parts[0]),)) for name in term.text.split()})
    elif term.kind == "call" and (name := terms.keyword(term.parts[1:], "name")):
        splats = (terms.value_of(scope.expand(part.parts[0])) for part in term.parts[1:] if part.text == "...")
        pairs = [part for holder in (term, *splats) for part in holder.parts if part.kind == "pair"]
        attributes = {pair.text.strip('"'): _at(_folded(scope.expand(pair.parts[0])), pair.line) for pair in pairs}
        name = attributes["name"] if attributes["name"].kind == "string" else name
        title = name.text if name.kind == "string" else terms.spell(name)
        macro = scope.definition.name
        label = f"{macro}({title})" if macro else f"//{paths.folder_of(path)}:{title}"
        yield Target(label, term.parts[0].text, path, term.line, attributes)
        return
    for part in term.parts:
        yield from _declared(part, scope, path)


def _listed(table: Term) -> tuple[Term, ...]:
    """The strings that a loop runs over, if they are all in sight."""
    items = terms.value_of(table)
    is_plain = items.kind == "list" and all(item.kind == "string" for item in items.parts)
    return items.parts if is_plain and len(items.parts) <= _MAX_UNROLLED else ()


def _folded(term: Term) -> Term:
    """The term with its operations on strings carried out, as in `stage + "_test"`."""
    if term.kind == "ref" or not term.parts:
        return term
    parts = tuple(map(_folded, term.parts))
    values = [terms.value_of(part) for part in parts]
    texts = [value.text for value in values if value.kind == "string"]
    owner = terms.receiver(Term(term.kind, term.text, parts)) if term.kind == "call" else None
    if term.kind == "binary" and len(texts) == 2 and term.text in ("+", "%"):
        return Term("string", texts[0] + texts[1] if term.text == "+" else texts[0].replace("%s", texts[1]))
    if term.kind == "binary" and term.text in ("in", "not in") and values[0].kind == "string" and _listed(values[1]):
        is_in = texts[0] in terms.literals(values[1])
        return Term("constant", "true" if is_in is (term.text == "in") else "false")
    if owner and owner.kind == "string" and len(texts) == len(parts) - 1:
        if parts[0].text == "format" and len(texts) == 1:
            return Term("string", owner.text.replace("{}", texts[0]))
        if parts[0].text == "replace" and len(texts) == 2:
            return Term("string", owner.text.replace(texts[0], texts[1]))
        if parts[0].text == "removesuffix" and len(texts) == 1:
            return Term("string", owner.text.removesuffix(texts[0]))
    return Term(term.kind, term.text, parts, term.line)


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
