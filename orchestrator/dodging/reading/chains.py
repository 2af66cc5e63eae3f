"""Assertions that are spelled as a chain of calls: fluent ones, those on mocks, and those on a response."""

import re

from orchestrator.dodging.model import Check, Strictness
from orchestrator.dodging.reading import conditions, terms
from orchestrator.dodging.reading.terms import NOTHING, Link, Term, number
from orchestrator.dodging.reading.verbs import meaning_of, of_matcher, of_verb, raises

NONE, EXISTENCE, TRUTHY, BOUND, PARTIAL, EXACT = Strictness
_DESCRIPTIVE = re.compile(
    r"to|be|been|is|that|which|and|have|has|with|at|of|deep|own|as|describedas|with(fail)?message|withcontext|resolves|eventually"
    r"|extracting|using\w+|ignoring\w+|hasmessagethat|hascausethat|inorder|soft|poll|should|nested|all|does|"
)
_LEADS_ON = re.compile(
    r"assert(that)?|then|and(do|return)?|log|all|extract|expect(status|body|header)|try\w+|ok|getoutput|first|last|find|click|type|eq|its|invoke"
)
_NAVIGATES = ("first", "last", "element", "size")
_TAKES_OPERANDS = ("==", "<", "<=", ">", ">=", "partial", "near", "length", "raises", "property", "in")


def of_fluent(entry: Link, subject: Term, steps: list[Link], truthy: bool) -> list[Check]:
    checks: list[Check] = []
    negated = False
    expects_error = entry.word == "assertthatcode" and any(step.word == "isinstanceof" for step in steps)
    expects_error |= any(step.word == "rejects" for step in steps)
    if expects_error or re.fullmatch(r"assertthat(thrownby|\w*exception\w*)", entry.word):
        details = tuple(part for step in steps for part in step.arguments or ())
        return [raises(subject, details if entry.word != "assertthatexceptionoftype" else (subject, *details))]
    for at, step in enumerate(steps):
        given, word = step.arguments or (), step.word
        if word in ("not", "never"):
            negated = not negated
        elif step.name in ("To", "to", "Should", "ToNot", "NotTo", "ShouldNot") and given:
            checks += of_matcher(subject, given[0], "Not" in step.name, truthy)
        elif word in _NAVIGATES and step.arguments is not None and at < len(steps) - 1:
            subject = Term("call", "", (Term("member", step.name, (subject,)), *given))
        elif word == "that" and given:
            subject = given[0]
        elif step.name in ("isWithin", "isNotWithin") and given:
            value = steps[-1].arguments or ()
            return [Check(EXACT, subject, value, conditions.tolerance_in((), given[0]))]
        elif step.arguments is None and (re.match(r"to[A-Z]", step.name) or _lacks_operands(step, steps)):
            return [Check(NONE, subject, dead="the matcher is named but never called")]
        elif not _DESCRIPTIVE.fullmatch(word) and (step.arguments is not None or at == len(steps) - 1):
            if step.name == "toBeCloseTo":
                digits = number(given[1]) if len(given) > 1 else 2
                return [Check(EXACT, subject, given[:1], conditions.of_digits(2 if digits is None else digits))]
            word = "include" if word == "members" and steps[at - 1].word in ("include", "contain") else word
            word = "eql" if word == "members" and steps[at - 1].word == "ordered" else word
            given = given[1:] if "nthcalled" in word else given  # the number of the call is no value of it
            checks += of_verb(word, subject, given, negated, truthy)
    if not checks and entry.name == "expect" and len(entry.arguments or ()) > 1 and not steps:
        return [Check(EXACT, subject, (entry.arguments or ())[1:], opaque=True)]
    return checks or [Check(NONE, subject, dead="nothing is asserted about the value")]


def _lacks_operands(step: Link, steps: list[Link]) -> bool:
    return step is steps[-1] and not _DESCRIPTIVE.fullmatch(step.word) and meaning_of(step.word)[0] in _TAKES_OPERANDS


def of_step(response: Term, step: Link, truthy: bool) -> list[Check]:
    """One of a chain of checks on a response or a process: `.andExpect(status().isOk())`, `.code(2)`."""
    given = step.arguments or ()
    if step.name in ("should", "and") and given and given[0].kind == "string":  # Cypress: `.should("have.text", x)`
        *leading, verb = given[0].text.split(".")
        return of_fluent(step, response, [*(Link(word, None) for word in leading), Link(verb, given[1:])], truthy)
    if step.name == "andExpectAll":
        return [check for each in given for check in of_step(response, Link("andExpect", (each,)), truthy)]
    if step.name == "andExpect" and given:
        links = terms.chain(given[0])
        part = terms.receiver(given[0]) or response
        if len(links) == 1 and len(pair := links[0].arguments or ()) == 2:  # `jsonPath("$.id", is(4))`
            return of_matcher(terms.call(links[0].name, pair[0]), pair[1], False, truthy)
        step, response, given = links[-1], part, links[-1].arguments or ()
        if links[0].name == "status" and not given:
            return [Check(EXISTENCE if step.word[2:3].isdigit() else EXACT, part, (Term("string", step.word),))]
    elif _LEADS_ON.fullmatch(step.word):
        return []
    if not given or meaning_of(step.word)[0]:
        return of_verb(step.word, response, given, False, truthy)
    part = Term("call", "", (Term("member", step.name, (response,)), *given[:-1]))
    if step.word.endswith("count"):
        return of_verb("length", response, given, False, truthy)
    return of_matcher(part, given[-1], False, truthy)


def of_mock(links: list[Link]) -> Check:
    """Mockito's `verify(mock, times(1)).send(x)`, and `EXPECT_CALL(mock, Send(x)).Times(1)`."""
    given = tuple(part for link in links if not _only_answers(link) for part in link.arguments or ())
    text = " ".join(f"{link.name}({', '.join(map(terms.spell, link.arguments or ()))})" for link in links)
    if re.search(r"AnyNumber|AnyTimes|Maybe\(\)|times\((0?\.\.|range(\(0\))?)\)|[aA]tLeast\(0\)", text):
        return Check(NONE, Term("list", "", given))
    strictness = BOUND if re.search(r"[aA]t(Least|Most)|M(in|ax)Times", text) else EXACT
    given = tuple(part for part in given if terms.spell(part) not in ("times(1)", "Exactly(1)"))
    method = Term("name", links[1].name) if links[0].word not in ("expectcall", "on") else NOTHING
    by_closure = any(link.name == "withf" for link in links)
    if links[0].name.startswith("expect_"):
        given, method = (Term("name", links[0].name), *given), NOTHING
    return Check(strictness, Term("other", "called", (*given[:1], method)), given[1:], opaque=by_closure)


def _only_answers(link: Link) -> bool:
    """Whether a step says nothing of the call that is expected. Once is the default."""
    is_once = link.name == "Times" and list(map(terms.spell, link.arguments or ())) == ["1"]
    return is_once or link.name.startswith(("Will", "Return", "return"))


def of_response(request: Term, given: tuple[Term, ...]) -> list[Check]:
    """Supertest's `.expect(200, body, done)`."""
    values = [part for part in given if part.kind != "lambda" and part.text not in ("done", "cb")]
    if len(values) == 2 and values[0].kind == "string":
        return [Check(EXACT, Term("other", "header", (request, values[0])), (values[1],))]
    parts = [(Term("member", "status" if part.kind == "number" else "body", (request,)), part) for part in values]
    return [Check(EXACT, subject, (part,), opaque=part.kind == "call") for subject, part in parts]
