"""Assertions that are spelled as a chain of calls: fluent ones, those on mocks, and those on a response."""

import re

from orchestrator.dodging.model import Check, Strictness
from orchestrator.dodging.reading import conditions, terms
from orchestrator.dodging.reading.roles import Chain, is_a, meaning, mentions
from orchestrator.dodging.reading.terms import NOTHING, Link, Term, spell
from orchestrator.dodging.reading.verbs import meaning_of, of_matcher, of_verb, raises

NONE, EXISTENCE, TRUTHY, BOUND, PARTIAL, EXACT = Strictness
_TAKES_OPERANDS = ("==", "<", "<=", ">", ">=", "partial", "near", "length", "raises", "property", "in")
_ANY_NUMBER_OF_TIMES = re.compile(r"times\((0?\.\.|range(\(0\))?)\)|[aA]tLeast\(0\)")
_ONCE = ("times(1)", "Times(1)", "Exactly(1)")


def of_fluent(entry: Link, subject: Term, steps: list[Link], truthy: bool) -> list[Check]:
    if Chain([entry, *steps]).is_a("expects_error"):
        details = tuple(part for step in steps for part in step.arguments or ())
        return [raises(subject, (subject, *details) if is_a("names_error", entry.word) else details)]
    checks: list[Check] = []
    negated = False
    for at, step in enumerate(steps):
        given, role, is_last = step.arguments or (), meaning("steps", step.name), at == len(steps) - 1
        is_filler = is_a("filler", step.word)
        needs_operands = is_last and not is_filler and meaning_of(step.word)[0] in _TAKES_OPERANDS
        if role == "not":
            negated = not negated
        elif role in ("matcher", "negated_matcher") and given:
            checks += of_matcher(subject, given[0], role != "matcher", truthy)
        elif role == "part" and step.arguments is not None and not is_last:
            subject = _method_of(subject, step.name, given)
        elif role == "subject" and given:
            subject = given[0]
        elif role == "tolerance" and given:
            return [Check(EXACT, subject, steps[-1].arguments or (), conditions.tolerance_in((), given[0]))]
        elif step.arguments is None and (re.match(r"to[A-Z]", step.name) or needs_operands):
            return [Check(NONE, subject, dead="the matcher is named but never called")]
        elif role == "digits":
            return [Check(EXACT, subject, given[:1], conditions.of_close_to(given))]
        elif not is_filler and (step.arguments is not None or is_last):
            verb = Chain(steps[max(at - 1, 0) : at + 1]).meaning("two_step_verbs")[0] or step.name
            checks += of_verb(verb, subject, given[1:] if role == "numbered" else given, negated, truthy)
    if entry.name == "expect" and not steps and (expected := (entry.arguments or ())[1:]):
        return [Check(EXACT, subject, expected, opaque=True)]
    return checks or [Check(NONE, subject, dead="nothing is asserted about the value")]


def of_step(response: Term, step: Link, truthy: bool) -> list[Check]:
    """One of a chain of checks on a response or a process: `.andExpect(status().isOk())`, `.code(2)`."""
    given = step.arguments or ()
    if is_a("quotes_steps", step.name) and given and given[0].kind == "string":
        *leading, verb = given[0].text.split(".")
        return of_fluent(step, response, [*(Link(word, None) for word in leading), Link(verb, given[1:])], truthy)
    if is_a("takes_expectations", step.name) and given:
        return [check for each in given for check in _of_expectation(response, Chain.of(each), truthy)]
    return [] if is_a("leads_on", step.word) else _of_part(response, step.name, given, truthy)


def _of_expectation(response: Term, call: Chain, truthy: bool) -> list[Check]:
    part = terms.receiver(call.term) or response
    if len(call.links) == 1 and len(call.arguments) == 2:  # `jsonPath("$.id", is(4))`
        return of_matcher(terms.call(call.name, call.arguments[0]), call.arguments[1], False, truthy)
    if call.links[0].name == "status" and not call.arguments:  # `is2xxSuccessful()` stands for many codes
        return [Check(EXISTENCE if call.word[2:3].isdigit() else EXACT, part, (Term("string", call.word),))]
    return _of_part(part, call.name, call.arguments, truthy)


def _of_part(response: Term, name: str, given: tuple[Term, ...], truthy: bool) -> list[Check]:
    if not given or meaning_of(name)[0]:
        return of_verb(name, response, given, False, truthy)
    if mentions("counts", name):
        return of_verb("length", response, given, False, truthy)
    return of_matcher(_method_of(response, name, given[:-1]), given[-1], False, truthy)


def _method_of(owner: Term, name: str, given: tuple[Term, ...]) -> Term:
    return Term("call", "", (Term("member", name, (owner,)), *given))


def of_mock(links: list[Link]) -> Check:
    """Mockito's `verify(mock, times(1)).send(x)`, and `EXPECT_CALL(mock, Send(x)).Times(1)`."""
    steps = [terms.call(link.name, *link.arguments or ()) for link in links]
    demands = (step for step in steps if spell(step) not in _ONCE and not is_a("only_answers", step.parts[0].text))
    given = tuple(part for step in demands for part in step.parts[1:] if spell(part) not in _ONCE)
    counts = {meaning("call_counts", word) for word in terms.words(*steps, refs=0)}
    if "any" in counts or _ANY_NUMBER_OF_TIMES.search(" ".join(map(spell, steps))):
        return Check(NONE, Term("list", "", given))
    if links[0].name.startswith("expect_"):  # mockall has the method in its own name
        given = (Term("name", links[0].name), *given)
    method = NOTHING if is_a("names_method", links[0].name) or not links[1:] else Term("name", links[1].name)
    called = Term("other", "called", (*given[:1], method))
    return Check(BOUND if "bounded" in counts else EXACT, called, given[1:], opaque="closure" in counts)


def of_response(request: Term, step: Link) -> list[Check]:
    """Supertest's `.expect(200, body, done)`."""
    values = [part for part in step.arguments or () if part.kind != "lambda" and not is_a("ends_test", part.text)]
    if len(values) == 2 and values[0].kind == "string":
        return [Check(EXACT, Term("other", "header", (request, values[0])), (values[1],))]
    parts = [(Term("member", "status" if part.kind == "number" else "body", (request,)), part) for part in values]
    return [Check(EXACT, subject, (part,), opaque=part.kind == "call") for subject, part in parts]
