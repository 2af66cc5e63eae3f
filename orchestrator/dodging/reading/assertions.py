"""Tells an assertion from any other call, and finds its style, its subject and what it expects."""

import re
from dataclasses import replace

from orchestrator.dodging.model import Check, Strictness
from orchestrator.dodging.reading import chains, conditions, terms
from orchestrator.dodging.reading.conditions import claims, compare
from orchestrator.dodging.reading.roles import Chain, is_a, meaning, names
from orchestrator.dodging.reading.scope import result_of
from orchestrator.dodging.reading.terms import NOTHING, Link, Term, number, positional
from orchestrator.dodging.reading.verbs import meaning_of, of_matcher, of_verb, raises


def fails(call: Chain) -> bool:
    """Whether the call fails the test on the spot."""
    return call.is_a("fails") or (call.is_a("exits") and is_bad_status(call.arguments))


def is_bad_status(given: tuple[Term, ...]) -> bool:
    return any(number(status) or status.text == "EXIT_FAILURE" for status in given)


def asserts(call: Chain, truthy: bool = True) -> bool:
    return _entry(call, truthy)[0] != "none"


def read(call: Chain, truthy: bool) -> list[Check]:
    """The checks of a call that `asserts`."""
    style, at = _entry(call, truthy)
    link, steps, subject = call.links[at], call.links[at:], call.term
    for step in reversed(steps):
        subject = subject.parts[0] if step.arguments is not None and subject.parts else subject
        subject = subject.parts[0] if subject.kind == "member" else subject
    match style, link.arguments:
        case "none", _:
            return []
        case "mock", _:
            return [chains.of_mock(steps)]
        case "request", _:
            return [check for step in steps if step.name == link.name for check in chains.of_response(subject, step)]
        case "steps", _:
            return [check for step in steps for check in chains.of_step(subject, step, truthy)]
        case "fluent", given:
            return chains.of_fluent(link, given[0] if given else subject, steps[1:], truthy)
        case _, None:
            return [Check(Strictness.NONE, call.term, dead="the assertion is named but never called")]
        case "method", _:
            return [Check(Strictness[meaning("method_verbs", link.word) or "EXACT"], subject, call.arguments)]
    first = terms.last_word(call.arguments[0]) if call.arguments[1:] and not call.name.startswith("assert") else ""
    has_runner = is_a("runner", first) and (call.arguments[0].kind != "member")
    return _flat(call, call.arguments[has_runner:], truthy)


def _entry(call: Chain, truthy: bool) -> tuple[str, int]:
    """The style of the assertion, and the link at which it begins."""
    if not truthy and any(link.name == "expect" for link in call.links[1:] if link.arguments):  # Rust's only unwraps
        call = Chain([call.links[0], *(Link("", ()) if link.name == "expect" else link for link in call.links[1:])])
    if (listed := call.meaning("assertions"))[0]:
        return listed
    verb, at = _verb_of(call), len(call.links) - 1
    if verb != call.name and (call.links[at].arguments is not None or (at and verb)):
        is_flat = "assert" in call.name.removesuffix(verb).lower() or call.name.isupper()
        is_flat = is_flat or bool(verb and meaning_of(verb)[0])
    else:
        is_flat = call.is_a("method_of_runner") and bool(meaning_of(verb)[0])
    return "flat" if is_flat else "none", at


def _verb_of(call: Chain) -> str:
    """`AlmostEqual` for `assertAlmostEqual`, and `EQ` for `EXPECT_EQ`."""
    prefix = names("words", "assertion_prefix").match(call.word)
    return re.sub(rf"^(_*[^_]){{{prefix.end()}}}_*", "", call.name) if prefix else call.name


def _flat(call: Chain, arguments: tuple[Term, ...], truthy: bool) -> list[Check]:
    verb = _verb_of(call)
    (role, negated), form = meaning_of(verb), Chain([Link(call.name, arguments)]).meaning("forms")[0]
    named = (part.parts[0] for part in arguments if part.kind == "pair" and is_a("operand", part.text))
    given = (*positional(arguments), *named) or (NOTHING,)
    given = given[1:] if not truthy and _begins_with_message(call, role, given) else given
    match form or role, given:
        case "checker", (got, checker, *rest) if meaning_of(checker.text)[0]:
            return of_verb(checker.text, got, tuple(rest), False, truthy)
        case "polls", (function, *_) if function.parts and (awaited := result_of(function.parts[0], alone=True)):
            return claims(awaited, truthy)
        case "matcher", (got, matcher, *_):
            return of_matcher(got, matcher, False, truthy)
        case "pattern", (got, pattern, *_):
            return compare("matches", got, pattern, truthy=truthy)
        case "tolerance", (condition, *_, option) if terms.last_word(option) == "tolerance":
            return _within(conditions.tolerance_in((), option), claims(condition, truthy))
        case "delta", (left, right, third, *_) if not truthy and (delta := _delta(third)) is not None:
            return _within(delta, compare("==", left, right, truthy=truthy))
        case "error_first", (error, *code):
            has_code = code and "regex" not in call.word
            check = raises(Term("call", "", given[1:]), (error,)) if has_code else raises(NOTHING, arguments)
            return [] if error.kind == "constant" else [check]
        case "expects_failure", _:
            return [raises(NOTHING, call.arguments[1:])]
        case "raises", _:
            return [_of_error(verb, given, negated)]
        case "in", (item, collection, *_):
            return compare("not in" if negated else "in", item, collection, truthy=truthy)
        case "near", (left, *rest):
            tolerance = conditions.tolerance_in(arguments, *rest[1:2])
            if rest[1:] and is_a("takes_digits", call.word) and (digits := number(rest[1])) is not None:
                tolerance = conditions.of_digits(digits)
            scale = abs(number(left) or 1) if is_a("takes_share", call.word) else 1
            return _within(tolerance * scale, compare("==", left, rest[0] if rest else left, truthy=truthy))
    takes_one = role in ("true", "false", "null", "empty", "succeeds")
    return of_verb(verb, given[0], () if takes_one else given[1:2] if role else given[1:], False, truthy)


def _begins_with_message(call: Chain, role: str, given: tuple[Term, ...]) -> bool:
    """As JUnit 4's assertions do."""
    is_text = [part.kind == "string" or (part.kind == "binary" and part.text == "+") for part in given]
    operands = 1 if role in ("true", "false", "null") and call.name != "assertThat" else 2
    if is_text[0] and re.fullmatch("assert[^_]*", call.name) and len(given) > operands:
        return not is_text[-1] or terms.is_literal(given[1])
    return call.is_a("message_in_variable")


def _of_error(verb: str, given: tuple[Term, ...], negated: bool) -> Check:
    names_type = len(given) > 1 and given[0].kind == "member" and given[0].text == "class"
    code = next((part for part in given if part.kind == "lambda"), given[names_type])
    details = tuple(part for part in given if part is not code)
    if negated:
        return Check(Strictness.EXISTENCE, code)
    return raises(code, details[:1] if verb.lower() == "throws" else details)  # a further text is only a message


def _within(tolerance: float, checks: list[Check]) -> list[Check]:
    return [replace(check, tolerance=tolerance) for check in checks]


def _delta(term: Term) -> float | None:
    """For a share of the expected value, as in `want * 0.25`, the share."""
    value = terms.value_of(term)
    if terms.last_word(value) == "max":
        return max(terms.numbers_in(value), default=None)
    factors = value.parts if value.kind == "binary" and value.text == "*" else ()
    return next((found for found in map(number, (term, *factors)) if found is not None), None)
