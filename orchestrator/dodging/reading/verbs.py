"""What the verbs and matchers of assertion libraries mean. They differ in spelling far more than in meaning."""

import re
from dataclasses import replace
from functools import lru_cache

from orchestrator.dodging.model import Check, Strictness
from orchestrator.dodging.reading import conditions, terms
from orchestrator.dodging.reading.conditions import claims, compare
from orchestrator.dodging.reading.terms import NULL, Term, last_word, positional, value_of

NONE, EXISTENCE, TRUTHY, BOUND, PARTIAL, EXACT = Strictness
_FILLER = re.compile(r"^(?:to(?=[a-z]{2})|should|does)?(not)?(?:be(?!low|tween)|is|has|have(?:been)?)?(not)?")
_MEANINGS = {
    "true": "|true|ok|truthy|that|message|test|unary",
    "false": "false|falsy|unaryfalse",
    "==": "eq|eql|equals?|equalto|(deep|strict|deepstrict|str|float|double|array|list|dict|set|tuple|sequence"
    "|multiline|iterable|json)(eq|equals?)|equalvalues|equalerror|erroris|elementsmatch|same(as|instanceas)?|exactly|equalf",
    "!=": "ne|strne",
    ">": "gt|greater(than)?|above",
    ">=": "ge|gte|greater(than)?(or)?equal(to)?|(at)?least",
    "<": "lt|less(than)?|below",
    "<=": "le|lte|less(than)?(or)?equal(to)?|(at)?most",
    "null": "null|none|nil|undefined|nullvalue",
    "succeeds": "noerr(or)?|iferror|nilerror|succeed|success(ful)?|nothrow|anyexception",
    "exists": "defined|exists?|present|(exactly)?instance(of)?|type(of)?|an?(number|string|function|object|array"
    "|boolean)?|called|returned|errorf?|err|some|positive|negative"
    "|finite|inthedocument|attached|visible|assignableto|implements|array|string|number|object|function|occurred|failure"
    "|key|contains?key",
    "empty": "empty|zero|blank",
    "length": "len|length(of)?|size(is)?",
    "in": "in|oneof|anyof|between|inrange",
    "partial": "contains?(string|text|equal|entry|anyof|atleast\\w*|element|substring)?|includes?|match(es)?"
    "(object|regex|pattern)?|regexp?|(starts?|ends?)with|substr|subset(of)?|superset(of)?|items?|prefix|suffix"
    "|containeql|errorcontains|messagecontaining|calledonce|calledtimes|anycall|like|keys|dictcontainssubset",
    "near": "near|close(to)?|(array)?almostequals?|indelta(slice)?|inepsilon|allclose|approx\\w*|within|relativeeq"
    "|absdiffeq|(float|double)near|closefraction|within(abs|rel|duration)",
    "raises": "raises(regexp?)?|warns(regex)?|throws?(error|exactly|async|as|with|matches|msg)?|panics?(with\\w+)?"
    "|rejects|rejected(with)?|death|anythrow|exit",
    "property": "property",
    "anything": "anything|pass|nofail|warn",
}
_MEANING = re.compile("|".join(f"({spellings})" for spellings in _MEANINGS.values()))
# Libraries have hundreds of further verbs. A part of the name tells that one says less than equality.
_WEAKER_VERBS = (
    (EXISTENCE, re.compile(r"(?<!with)(type|instance)(of)?$|attr$|(own|or)property$|respondto|nonull|^any$|nofatal")),
    (BOUND, re.compile(r"less|greater|between|after|before|^or$|satisf\w*any|anyof|anymembers|noneof")),
    (
        PARTIAL,
        re.compile(
            r"size|length|count$|(contain|includ)(?!er|\w*(exactly|only|all(inorder)?$))|sub(set|seq)"
            r"|(start|end)\w*with|partial|(all|any|none)(match|satisfy)|each$|everyitem|sorted"
            r"|(in|de)creasing|^isinorder"
        ),
    ),
)
_LEEWAY = re.compile(r"maxDiffPixel\w+|failureThreshold|tolerance|[ar]tol")
_ANY_ERROR = re.compile(r"(Base|Runtime)?Exception|Throwable|Error|exception|class|std|AssertionError")
_IGNORES = (
    ("case", r"ignor(e|ing)case|caseeq|caseinsensitive|equalfold"),
    ("order", "elementsmatch|anyorder|unordered|countequal|members|consistof"),
)


@lru_cache(maxsize=4096)
def meaning_of(verb: str) -> tuple[str | None, bool]:
    """What a verb means, and whether it is negated."""
    filler = _FILLER.match(verb)
    assert filler is not None
    negated, bare = bool(filler[1] or filler[2]), verb[filler.end() :]
    if verb and not bare:  # `toBe`, `is`, `isNot`
        return "==", negated
    if found := _MEANING.fullmatch(bare) or _MEANING.fullmatch(bare.removesuffix("f")):
        return next(meaning for meaning, spellings in _MEANINGS.items() if re.fullmatch(spellings, found[0])), negated
    return None, negated


def raises(code: Term, details: tuple[Term, ...]) -> Check:
    texts = [part for part in terms.descend(Term("list", "", details), 1) if part.kind in ("string", "pattern")]
    types = terms.words(*(part for part in details if part.kind != "pattern"), refs=0) - {"match"}
    specific = any(not _ANY_ERROR.fullmatch(word) for word in types)
    has_message = any(text.text.strip("/.*^$") for text in texts)
    if code.kind == "lambda" and [step.kind for step in code.parts[0].parts] == ["throw"]:
        return Check(NONE, code, dead="the test raises the expected error itself")
    alternatives = bool(details) and details[0].kind == "list" and len(positional(details[0].parts)) > 1
    strictness = EXACT if has_message and specific else PARTIAL if has_message or specific else EXISTENCE
    return Check(min(strictness, BOUND) if alternatives else strictness, Term("other", "raises", (code,)), details)


def of_matcher(subject: Term, matcher: Term, negated: bool, truthy: bool) -> list[Check]:
    inner = value_of(matcher)
    word = last_word(inner)
    if inner.kind != "call":
        return (
            [Check(NONE, subject)]
            if inner.text == "_"
            else compare("!=" if negated else "==", subject, matcher, truthy=truthy)
        )
    given = inner.parts[1:]
    if word in ("not", "is", "pointee", "optional") and len(given) == 1:
        return of_matcher(subject, given[0], negated != (word == "not"), truthy)
    if word in ("some", "ok", "err", "isokandholds") and len(given) == 1 and not negated:
        held = of_matcher(subject, given[0], False, truthy)
        return [replace(check, strictness=max(check.strictness, EXISTENCE)) for check in held]
    if inner.parts[0].text == "contains" and not truthy and not negated:  # Hamcrest's means all, and in order
        return [Check(EXACT, subject, given)]
    if word == "benumerically" and len(given) > 1:
        if given[0].text == "~":
            return of_verb("near", subject, given[1:], negated, truthy)
        return claims(Term("binary", given[0].text, (subject, given[1])), truthy, not negated)
    if word == "isok" and negated:  # any error will do
        return [Check(EXISTENCE, subject, negated=True)]
    if word == "allof":
        return [check for part in given for check in of_matcher(subject, part, negated, truthy)]
    return of_verb(word, subject, given, negated, truthy)


def of_verb(verb: str, subject: Term, given: tuple[Term, ...], negated: bool, truthy: bool) -> list[Check]:
    checks = _checks_of(verb, subject, given, negated, truthy)
    ignored = frozenset(what for what, spellings in _IGNORES if re.search(spellings, verb))
    return [replace(check, ignores=ignored) for check in checks] if ignored else checks


def _checks_of(verb: str, subject: Term, given: tuple[Term, ...], negated: bool, truthy: bool) -> list[Check]:
    meaning, inverted = meaning_of(verb)
    holds = negated is inverted
    if meaning == "partial" and holds and given and conditions.is_one_of(given[0], subject):
        return compare("in", given[0], subject, truthy=truthy)
    if meaning in ("true", "false"):
        return claims(subject, truthy, holds is (meaning == "true"))
    if meaning in ("==", "!=", "<", "<=", ">", ">=") and given:
        return claims(Term("binary", meaning, (subject, given[0])), truthy, holds)
    if meaning == "null":
        return compare("==" if holds else "!=", subject, NULL, truthy=truthy)
    if meaning == "succeeds":
        return [Check(EXISTENCE, subject, (NULL,), negated=not holds)]
    if meaning == "length" and given:
        return claims(Term("binary", "==", (Term("member", "length", (subject,)), given[0])), truthy, holds)
    if meaning == "raises" and holds:
        return [raises(subject, given)]
    if verb == "small" and given:
        return claims(Term("binary", "<", (terms.call("abs", subject), given[0])), truthy)
    if meaning == "near":
        return [Check(EXACT, subject, given[:1], conditions.tolerance_in(given, given[1] if given[1:] else None))]
    if (
        verb.endswith("defined")
        and holds
        and (subject.kind == "lambda" or last_word(value_of(subject)).startswith("query"))
    ):
        return [Check(NONE, subject)]  # a query that finds nothing gives null, which is defined
    if meaning == "anything" or (subject.kind in terms.SCALARS and all(map(terms.is_literal, given)) and meaning):
        return [Check(NONE, subject)]
    is_pattern = bool(given) and given[0].kind == "pattern" and given[0].text.startswith("/")
    if given and holds and (meaning == "partial" or (meaning is None and is_pattern)):
        return [Check(conditions.of_fragment(given[0]), subject, given)]
    if (
        meaning is None
        and holds
        and (level := next((level for level, part in _WEAKER_VERBS if part.search(verb)), None))
    ):
        return [Check(level, subject, given)]
    when_held, when_negated = {
        "exists": (EXISTENCE, EXACT),
        "property": (EXACT if len(given) > 1 else EXISTENCE, BOUND),
        "partial": (PARTIAL, BOUND),
        "in": (BOUND, BOUND),
    }.get(meaning or "", (EXACT, EXISTENCE))
    options = (option for part in given for option in (part, *part.parts) if option.kind == "pair")
    tolerance = next((terms.number(option.parts[0]) for option in options if _LEEWAY.fullmatch(option.text)), None)
    strictness = when_held if holds else when_negated
    return [Check(strictness, subject, given, tolerance, negated=not holds, opaque=meaning is None)]
