"""What a test does, from its annotations, its body and the hooks that run before it."""

import re

from orchestrator.dodging.model import Behaviour, Effect, Mark, Strictness
from orchestrator.dodging.reading import assertions, marks, tables, terms, verbs, waiting
from orchestrator.dodging.reading.flow import Walk
from orchestrator.dodging.reading.idioms import CERTAIN_FAILURE, Place
from orchestrator.dodging.reading.outline import Definition, Outline
from orchestrator.dodging.reading.roles import Chain
from orchestrator.dodging.reading.scope import Library, Scope
from orchestrator.dodging.reading.stubs import Stubs
from orchestrator.dodging.reading.terms import NOTHING, Term

_SOFT_ASSERTIONS = re.compile(r"new [\w.]*SoftAssert(ions)?\(")
_OWN_REPORTER = re.compile(r"assert\.New\((&testing\.T\{\}|new\(testing\.T\))\)")
_REPORTS_SOFT_ASSERTIONS = re.compile(r"assertAll\b|assertSoftly")


def behaviour_of(outline: Outline, test: Definition, library: Library) -> Behaviour:
    scope = Scope(outline, test, library)
    scope.take_fixtures()
    annotations = [meant for note in test.annotations for meant in _resolved(note, scope)]
    known_stubs = Stubs()
    walk = Walk(outline.language, known_stubs)
    found = walk.found
    own_hooks = [(outline, hook) for hook in outline.hooks if _precedes(hook, test, outline)]
    for home, hook in (*own_hooks, *library.hooks_of(test)):
        found.marks += _marks_of_hook(home, hook, library, known_stubs)
    for hook in (hook for hook in outline.hooks if test.suite in outline.bases.get(hook.suite, ())):
        found.marks += _skips_of_heir(outline, hook, library)
    for note in annotations:
        known_stubs.note_call(call := Chain.of(note), Place(scope))
        wrapper = scope.find(call.name)
        if wrapper and (effect := waiting.effect_of_wrapper(wrapper[1], outline.language.catches_failure)):
            found.marks.append(Mark(effect, note.line, f"@{call.name}", 1))
    found.marks += [mark for note in annotations for mark in marks.of_annotation(note)]
    start = Place(scope)
    for rows, narrowing in map(tables.of_annotation, (*annotations, *_provided_tables(annotations, scope))):
        found.rows += rows
        start = start.guarded(narrowing)
    walk.visit(test.body, start)
    if any(check.subject is CERTAIN_FAILURE and check.can_fail for check in found.checks):
        found.marks = [mark for mark in found.marks if mark.effect is not Effect.FAILURE_IGNORED]  # it needs the panic
    for expected in filter(None, map(_expected_error, annotations)):
        _expect_error(found, expected, test)
    unreported = _why_unreported(test)
    for check in found.checks:
        check.guards = () if walk.counts_checks else check.guards
        check.dead = check.dead or unreported
    return found


def _marks_of_hook(home: Outline, hook: Definition, library: Library, known_stubs: Stubs) -> list[Mark]:
    setup = Walk(home.language, known_stubs)
    setup.visit(hook.body, Place(Scope(home, hook, library)))
    return setup.found.marks


def _skips_of_heir(outline: Outline, hook: Definition, library: Library) -> list[Mark]:
    """A subclass that skips itself runs none of the tests that it inherits."""
    found = _marks_of_hook(outline, hook, library, Stubs())
    found += [mark for note in hook.annotations for mark in marks.of_annotation(note)]
    skips = (mark for mark in found if mark.effect is Effect.SKIPPED)
    return [Mark(Effect.SOMETIMES_SKIPPED, mark.line, f"in {hook.suite}") for mark in skips]


def _why_unreported(test: Definition) -> str:
    if _SOFT_ASSERTIONS.search(test.text) and not _REPORTS_SOFT_ASSERTIONS.search(test.text):
        return "assertAll() is never called"
    return "it reports to a testing.T of its own" if _OWN_REPORTER.search(test.text) else ""


def _resolved(annotation: Term, scope: Scope) -> list[Term]:
    """With its names tied to their values. One that the project defines is read as the marks that it stands for."""
    expanded = scope.expand(annotation)
    named = expanded.parts[0] if annotation.kind == "call" and expanded.kind == "call" else expanded
    value = terms.value_of(named)
    if value is not named and value.text == terms.CHOICE:  # `const slow = CI ? it.skip : it`
        verb = "skip_if" if "skip" in terms.words(value.parts[1]) else "run_if"
        return [terms.call(verb, value.parts[0], line=annotation.line)] if "skip" in terms.words(value) else []
    if value is not named and value.kind == "list" and all(part.kind == "pair" for part in value.parts):
        return [terms.call("options", *value.parts, line=annotation.line)]
    if value is named or value.kind not in ("call", "member", "list"):
        return [expanded if annotation.kind == "call" else annotation]
    if value.kind == "member" and named is not expanded:
        value = Term("call", "", (value, *expanded.parts[1:]))
    meant = value.parts if value.kind == "list" else (value,)
    return [Term(mark.kind, mark.text, mark.parts, annotation.line) for mark in meant]


def _precedes(hook: Definition, test: Definition, outline: Outline) -> bool:
    return test.suite.startswith(hook.suite) or hook.suite in outline.bases.get(test.suite, ())


def _provided_tables(annotations: list[Term], scope: Scope) -> list[Term]:
    """The tables that providers and parameterised fixtures give the test."""
    test, found = scope.definition, []
    for note in annotations:
        word = terms.last_word(note)
        if word in ("methodsource", "test"):
            names = terms.literals(*note.parts[1:]) or ([test.name] if word == "methodsource" else [])
            providers = (scope.find(name.rpartition("#")[2]) for name in sorted(names))
            found += [scope.enter(*provider, ()).expand(provider[1].body) for provider in providers if provider]
        elif word in ("parametrize", "each") and note.parts:
            made = terms.value_of(terms.positional(note.parts)[-1])
            provider = scope.find(made.parts[0].text) if made.kind == "call" and not tables.rows_of(made) else None
            found += [scope.enter(*provider, made.parts[1:]).expand(provider[1].body)] if provider else []
    for fixture in filter(None, map(scope.find, test.parameters or ())):
        given = (terms.keyword(note.parts[1:], "params") for note in fixture[1].annotations)
        found += [scope.enter(*fixture, ()).expand(table) for table in given if table]
    return [terms.call("table", table) for table in found]


def _expected_error(annotation: Term) -> Term | None:
    word, arguments = terms.last_word(annotation), annotation.parts[1:] if annotation.kind == "call" else ()
    if word == "shouldpanic" or (word == "test" and terms.keyword(arguments, "expected", "expectedExceptions")):
        return Term("list", "", tuple(part.parts[0] if part.parts else part for part in arguments))
    return None


def _expect_error(found: Behaviour, expected: Term, test: Definition) -> None:
    check = verbs.raises(NOTHING, expected.parts)
    check.line = test.line
    last_step = test.body.parts[-1] if test.body.parts else NOTHING
    takes_any_failure = check.strictness is Strictness.EXISTENCE or assertions.asserts(Chain.of(last_step))
    if takes_any_failure and not all(other.incidental for other in found.checks):
        found.marks.append(Mark(Effect.INVERTED, test.line))
    found.checks.append(check)
