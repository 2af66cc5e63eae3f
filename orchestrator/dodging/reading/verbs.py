"""What the verbs and matchers of assertion libraries mean. They differ in spelling far more than in meaning."""

import re
from dataclasses import replace

from orchestrator.dodging.model import Check, Strictness
from orchestrator.dodging.reading import conditions, terms
from orchestrator.dodging.reading.conditions import claims, compare
from orchestrator.dodging.reading.roles import is_a, meaning, mentions
from orchestrator.dodging.reading.terms import NULL, Term, last_word, positional, value_of

NONE, EXISTENCE, TRUTHY, BOUND, PARTIAL, EXACT = Strictness
RAISES_ITSELF = "the test raises the expected error itself"
_FILLER = re.compile(r"(?:to(?=[a-z]{2})|should|does)?(not)?(?:be(?!low|tween)|is|has|have(?:been)?)?(not)?(.*)", re.S)
_WHEN_NEGATED = {"exists": EXACT, "property": BOUND, "partial": BOUND, "in": BOUND}


def meaning_of(verb: str) -> tuple[str, bool]:
    """What a verb means, if that is known, and whether it is negated."""
    before, after, bare = _FILLER.findall(verb.lower().replace("_", ""))[0]
    if verb and not bare:  # `toBe`, `is`, `isNot`
        return "==", bool(before or after)
    return meaning("verbs", bare) or meaning("verbs", bare.removesuffix("f")), bool(before or after)


def raises(code: Term, details: tuple[Term, ...]) -> Check:
    texts = [part for part in terms.descend(Term("list", "", details), 1) if part.kind in ("string", "pattern")]
    types = terms.words(*(part for part in details if part.kind != "pattern"), refs=0)
    specific = any(not is_a("any_error", word) for word in types)
    has_message = any(text.text.strip("/.*^$") for text in texts)
    if code.kind == "lambda" and [step.kind for step in code.parts[0].parts] == ["throw"]:
        return Check(NONE, code, dead=RAISES_ITSELF)
    alternatives = bool(details) and details[0].kind == "list" and len(positional(details[0].parts)) > 1
    strictness = EXACT if has_message and specific else PARTIAL if has_message or specific else EXISTENCE
    return Check(min(strictness, BOUND) if alternatives else strictness, Term("other", "raises", (code,)), details)


def of_matcher(subject: Term, matcher: Term, negated: bool, truthy: bool) -> list[Check]:
    inner = value_of(matcher)
    if inner.kind != "call":
        operator = "!=" if negated else "=="
        return [Check(NONE, subject)] if inner.text == "_" else compare(operator, subject, matcher, truthy=truthy)
    verb, given = inner.parts[0].text if last_word(inner) else "", inner.parts[1:]
    match meaning("matchers", last_word(inner)), given:
        case ("not" | "same") as role, (only,):
            return of_matcher(subject, only, negated != (role == "not"), truthy)
        case "holds", (only,) if not negated:
            held = of_matcher(subject, only, False, truthy)
            return [replace(check, strictness=max(check.strictness, EXISTENCE)) for check in held]
        case "operator", (sign, value, *_) if sign.text != "~":
            return claims(Term("binary", sign.text, (subject, value)), truthy, not negated)
        case "operator", (_, _, *_):
            return of_verb("near", subject, given[1:], negated, truthy)
        case "succeeded", _ if negated:  # any error will do
            return [Check(EXISTENCE, subject, negated=True)]
        case "all", _:
            return [check for part in given for check in of_matcher(subject, part, negated, truthy)]
    if is_a("whole_sequence", verb) and not truthy and not negated:
        return [Check(EXACT, subject, given)]
    return of_verb(verb, subject, given, negated, truthy)


def of_verb(verb: str, subject: Term, given: tuple[Term, ...], negated: bool, truthy: bool) -> list[Check]:
    role, inverted = meaning_of(verb)
    holds = negated is inverted
    checks = _as_condition(role, subject, given, holds, truthy) or [_graded(verb, role, subject, given, holds)]
    ignored = frozenset(what for what in ("case", "order") if mentions(what, verb, "ignores"))
    return [replace(check, ignores=ignored) for check in checks] if ignored else checks


def _as_condition(role: str, subject: Term, given: tuple[Term, ...], holds: bool, truthy: bool) -> list[Check]:
    """The checks of a verb that only spells a plain condition."""
    match role, given:
        case "true" | "false", _:
            return claims(subject, truthy, holds is (role == "true"))
        case "null", _:
            return compare("==" if holds else "!=", subject, NULL, truthy=truthy)
        case "==" | "!=" | "<" | "<=" | ">" | ">=", (value, *_):
            return claims(Term("binary", role, (subject, value)), truthy, holds)
        case "length", (value, *_):
            return claims(Term("binary", "==", (Term("member", "length", (subject,)), value)), truthy, holds)
        case "small", (value, *_):
            return claims(Term("binary", "<", (terms.call("abs", subject), value)), truthy)
        case "partial", (value, *_) if holds and conditions.is_one_of(value, subject):
            return compare("in", value, subject, truthy=truthy)
    return []


def _graded(verb: str, role: str, subject: Term, given: tuple[Term, ...], holds: bool) -> Check:
    if role == "succeeds":
        return Check(EXISTENCE, subject, (NULL,), negated=not holds)
    if role == "raises" and holds:
        return raises(subject, given)
    if role == "near":
        return Check(EXACT, subject, given[:1], conditions.tolerance_in(given, *given[1:2]))
    is_defined = subject.kind == "lambda" or is_a("gives_null", last_word(value_of(subject)))
    is_constant = role and subject.kind in terms.SCALARS and all(map(terms.is_literal, given))
    if role == "anything" or is_constant or (holds and is_defined and verb.lower().endswith("defined")):
        return Check(NONE, subject)
    is_pattern = bool(given) and given[0].kind == "pattern" and given[0].text.startswith("/")
    if given and holds and (role == "partial" or (not role and is_pattern)):
        return Check(conditions.of_fragment(given[0]), subject, given)
    # Libraries have hundreds of further verbs. A part of the name tells that one says less than equality.
    levels = (level for level in (EXACT, EXISTENCE, BOUND, PARTIAL) if mentions(level.name, verb, "verb_parts"))
    if not role and holds and (level := next(levels, EXACT)) < EXACT:
        return Check(level, subject, given)
    when_held = {"exists": EXISTENCE, "property": EXACT if given[1:] else EXISTENCE, "partial": PARTIAL, "in": BOUND}
    strictness = when_held.get(role, EXACT) if holds else _WHEN_NEGATED.get(role, EXISTENCE)
    options = (option for part in given for option in (part, *part.parts) if option.kind == "pair")
    tolerance = next((terms.number(option.parts[0]) for option in options if is_a("leeway", option.text)), None)
    return Check(strictness, subject, given, tolerance, negated=not holds, opaque=not role)
