"""The vocabulary of assertion libraries. They differ in spelling far more than in meaning."""

import re
from dataclasses import replace
from functools import lru_cache

from orchestrator.dodging.model import Check, Strictness
from orchestrator.dodging.reading import conditions, terms
from orchestrator.dodging.reading.conditions import claims, compare
from orchestrator.dodging.reading.terms import NOTHING, NULL, Link, Term, last_word, number, positional, value_of

NONE, EXISTENCE, TRUTHY, BOUND, PARTIAL, EXACT = Strictness
_PREFIX = re.compile(
    r"(?:boost|debug|prop|static|doctest|absl)?(?:assert|expect|require|check)"
    r"|boosttest(?:(?:require|check)?$|(?=eq|ne|[lg][te]|throws))"
)
_FILLER = re.compile(r"^(?:to(?=[a-z]{2})|should|does)?(not)?(?:be(?!low|tween)|is|has|have(?:been)?)?(not)?")
_OWNERS = frozenset(("assert", "require", "assertions", "should", "t", "s", "suite", "is", "qt", "c", "strict"))
_FLUENT = re.compile(r"expect|assertthat\w*|assertwithmessage|assertabout|then|should|eventually|Ω")
_DESCRIPTIVE = re.compile(
    r"to|be|been|is|that|which|and|have|has|with|at|of|deep|own|as|describedas|with(fail)?message|resolves|eventually"
    r"|extracting|using\w+|ignoring\w+|hasmessagethat|hascausethat|inorder|soft|poll|should|nested|all|does|"
)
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
    "null": "null|none|nil|undefined|noerrorf?|iferror|nullvalue|nilerror",
    "exists": "defined|exists?|present|(exactly)?instance(of)?|type(of)?|an?(number|string|function|object|array"
    "|boolean)?|called|errorf?|err|some|positive|negative"
    "|finite|inthedocument|visible|assignableto|implements|array|string|number|object|function|occurred|succeed"
    "|nothrow|key|contains?key",
    "empty": "empty|zero|blank",
    "length": "len|length(of)?|size(is)?",
    "in": "in|oneof|anyof|between|inrange",
    "partial": "contains?(string|text|equal|entry|anyof|atleast\\w*|element|substring)?|includes?|match(es)?"
    "(object|regex|pattern)?|regexp?|(starts?|ends?)with|substr|subset(of)?|superset(of)?|items?|prefix|suffix"
    "|containeql|errorcontains|messagecontaining|calledonce|calledtimes|anycall|like|keys|dictcontainssubset",
    "near": "near|close(to)?|(array)?almostequals?|indelta|inepsilon|allclose|approx\\w*|within|relativeeq|absdiffeq"
    "|(float|double)near|closefraction|within(abs|rel)",
    "raises": "raises(regexp?)?|warns(regex)?|throws?(error|exactly|async|as|with|matches|msg)?|panics?(with\\w+)?"
    "|rejects|rejected(with)?|death|anythrow|exit",
    "property": "property",
    "anything": "anything|pass|nofail|warn",
}
_MEANING = re.compile("|".join(f"({spellings})" for spellings in _MEANINGS.values()))
_ANY_ERROR = re.compile(r"(Base|Runtime)?Exception|Throwable|Error|exception|class|std|AssertionError")
_FAILS = re.compile(r"(add)?fail(ure|now|f|test|check)?(at)?|boost(fail|error)|panic|unreachable|todo|unimplemented")
_LOOKS_LIKE_CHECK = re.compile(r"(assert|check|verify|expect|ensure|validate|must|should|compare|confirm|test)\w*")


def is_failure(links: list[Link]) -> bool:
    """Whether the call fails the test on the spot."""
    last = links[-1]
    if last.arguments is None:
        return False
    if len(links) == 1 or links[0].word in ("pytest", "self", "assert", "assertions", "expect", "std", "should"):
        return _FAILS.fullmatch(last.word) is not None
    if links[-2].word in ("s", "suite", "require") and not last.word.startswith("fail"):
        return False  # testify's Error asserts that there is one
    reports = last.name in ("Errorf", "Fatal", "Fatalf", "Fail", "FailNow", "fail", "Error")
    return reports and re.fullmatch(r"t+b?|b|f|s|c|suite|require|done|t\d|[a-z]t", links[-2].word) is not None


def looks_like_check(links: list[Link]) -> bool:
    word = links[-1].word
    return _LOOKS_LIKE_CHECK.fullmatch(word) is not None and (
        len(links) == 1 or links[0].name[:1].isupper() or not word.startswith("test")
    )


def is_assertion(links: list[Link]) -> bool:
    return _entry(links) is not None


def read(term: Term, truthy: bool) -> list[Check]:
    """The checks of an expression for which `is_assertion` holds."""
    links = terms.chain(term)
    if (entry := _entry(links)) is None:
        return []
    style, at = entry
    link, rest = links[at], links[at + 1 :]
    subject = term
    for later in reversed(links[at:]):
        subject = subject.parts[0] if later.arguments is not None and subject.parts else subject
        subject = subject.parts[0] if subject.kind == "member" else subject
    arguments = link.arguments or ()
    if style == "mock":
        return [_mock(links[at:])]
    if style == "request":
        expectations = [step.arguments or () for step in links[at:] if step.name == "expect"]
        return [check for given in expectations for check in _response(subject, given)]
    if style == "fluent":
        return _fluent(link, arguments[0] if arguments else subject, rest, truthy)
    if link.arguments is None:
        return [Check(NONE, term, dead="the assertion is named but never called")]
    if link.word.startswith(("assertcalled", "assertnotcalled", "assertawaited", "asserthascalls", "assertanycall")):
        plain = {"assertcalled": EXISTENCE, "assertawaited": EXISTENCE, "assertcalledonce": BOUND}
        return [Check(plain.get(link.word, EXACT), subject, arguments)]
    if arguments and re.fullmatch(r"t|tb|s\.T\(\)|suite\.T\(\)", terms.spell(arguments[0])) and len(arguments) > 1:
        arguments = arguments[1:]
    prefix = _PREFIX.match(link.word)
    return _flat(link, link.word[prefix.end() :] if prefix else link.word, arguments, truthy)


def _entry(links: list[Link]) -> tuple[str, int] | None:
    """The style of the assertion, and the link at which it begins."""
    for at, link in enumerate(links):
        word, is_last = link.word, at == len(links) - 1
        if word in ("expectcall", "verify") and link.arguments and (at == 0 or not is_last):
            return ("mock", at) if word != "verify" or not is_last else None
        if link.name == "EXPECT" and not is_last:
            return "mock", at
        if link.name == "expect" and at > 0 and any(step.arguments is not None for step in links[:at]):
            return "request", at
        if _FLUENT.fullmatch(word) and (word != "then" or at == 0) and (word != "should" or at > 0 or link.arguments):
            given = link.arguments
            if given is not None and is_last and len(positional(given)) > 1 and word != "expect":
                return "flat", at
            if (
                given is not None
                or word == "should"
                or (not is_last and links[at + 1].word in ("soft", "poll", "that", "withmessage"))
            ):
                return "fluent", at + (given is None and word != "should")
        if not is_last:
            continue
        owner = links[at - 1].word if at else ""
        if prefix := _PREFIX.match(word):
            known = _meaning(word[prefix.end() :])[0] is not None
            is_flat = "assert" in prefix[0] or link.name.isupper() or (known and word != prefix[0])
            if is_flat and (link.arguments is not None or (at and word != "assert")):
                return "flat", at
        is_library = owner in ("assert", "require", "assertions") and (at > 1 or links[0].arguments is None)
        if is_library or (owner == "pytest" and word in ("raises", "warns", "deprecatedcall")):
            return ("flat", at) if link.arguments is not None else None
        if owner in _OWNERS and at == 1 and link.arguments and _is_method_of_runner(owner, link):
            return "flat", at
        if word in ("raises", "assertraises") and at == 0 and link.arguments:
            return "flat", at
    return None


def _is_method_of_runner(owner: str, link: Link) -> bool:
    """`t.is(a, b)` and `s.Equal(a, b)`, but not `s.contains(a)`."""
    meaning = _meaning(link.word)[0]
    if owner in ("s", "c", "suite"):
        return link.name[0].isupper() and meaning is not None and (meaning != "length" or owner != "c")
    return meaning is not None and link.word != "test"


@lru_cache(maxsize=4096)
def _meaning(verb: str) -> tuple[str | None, bool]:
    """What a verb means, and whether it is negated."""
    filler = _FILLER.match(verb)
    assert filler is not None
    negated, bare = bool(filler[1] or filler[2]), verb[filler.end() :]
    if verb and not bare:  # `toBe`, `is`, `isNot`
        return "==", negated
    if found := _MEANING.fullmatch(bare) or _MEANING.fullmatch(bare.removesuffix("f")):
        return next(meaning for meaning, spellings in _MEANINGS.items() if re.fullmatch(spellings, found[0])), negated
    return None, negated


def _flat(link: Link, verb: str, arguments: tuple[Term, ...], truthy: bool) -> list[Check]:
    given = positional(arguments) or (NOTHING,)
    meaning, negated = _meaning(verb)
    is_text = [part.kind == "string" or (part.kind == "binary" and part.text == "+") for part in given]
    if (
        is_text[0]
        and not truthy
        and not link.name.isupper()
        and link.name.startswith("assert")
        and "_" not in link.name
    ):
        # JUnit 4 puts the message first.
        wanted = 1 if meaning in ("true", "false", "null") and verb != "that" else 2
        if len(given) > wanted and (not is_text[-1] or terms.is_literal(given[1])):
            given = given[1:]
    if (
        link.name in ("assertTrue", "assertFalse")
        and not truthy
        and len(given) == 2
        and given[0].kind in ("name", "ref")
        and given[1].kind in ("call", "not")
    ):
        given = given[1:]  # the message is in a variable
    if verb == "that" and len(given) > 1:
        return _matcher(given[0], given[1], False, truthy)
    takes_delta = len(given) > 2 and not truthy and link.name in ("assertEquals", "assertArrayEquals")
    if takes_delta and (delta := number(given[2])) is not None:
        return [replace(check, tolerance=delta) for check in compare("==", *given[:2], truthy=truthy)]
    if meaning == "raises":
        if link.word in ("raises", "warns") or link.word.startswith(("assertraises", "assertwarns")):
            if given[0].kind == "constant":
                return []
            return [
                raises(given[1], given[:1]) if len(given) > 1 and "regex" not in verb else raises(NOTHING, arguments)
            ]
        names_type = len(given) > 1 and given[0].kind == "member" and given[0].text == "class"
        code = next((part for part in given if part.kind == "lambda"), given[names_type])
        details = tuple(part for part in given if part is not code)
        return [Check(EXISTENCE, code) if negated else raises(code, details[:1] if verb == "throws" else details)]
    if meaning == "in" and len(given) > 1:
        return compare("not in" if negated else "in", given[0], given[1], truthy=truthy)
    if meaning == "near":
        digits = number(given[2]) if len(given) > 2 and "almost" in verb else None
        tolerance = conditions.tolerance_in(arguments, given[2] if len(given) > 2 else None)
        checks = compare("==", given[0], given[min(1, len(given) - 1)], truthy=truthy)
        return [replace(c, tolerance=tolerance if digits is None else conditions.of_digits(digits)) for c in checks]
    if verb == "matches" and len(given) > 1 and given[1].kind == "pattern":
        return compare("matches", given[0], given[1], truthy=truthy)
    takes_one = meaning in ("true", "false", "null", "empty")
    return _apply(verb, given[0], () if takes_one else given[1:2] if meaning else given[1:], False, truthy)


def raises(code: Term, details: tuple[Term, ...]) -> Check:
    texts = [part for part in terms.descend(Term("list", "", details), 1) if part.kind in ("string", "pattern")]
    types = terms.words(*(part for part in details if part.kind != "pattern"), refs=0) - {"match"}
    specific = any(not _ANY_ERROR.fullmatch(word) for word in types)
    has_message = any(text.text.strip("/.*^$") for text in texts)
    alternatives = bool(details) and details[0].kind == "list" and len(positional(details[0].parts)) > 1
    strictness = EXACT if has_message and specific else PARTIAL if has_message or specific else EXISTENCE
    return Check(min(strictness, BOUND) if alternatives else strictness, Term("other", "raises", (code,)), details)


def _fluent(entry: Link, subject: Term, steps: list[Link], truthy: bool) -> list[Check]:
    checks: list[Check] = []
    negated = False
    if re.fullmatch(r"assertthat(thrownby|\w*exception\w*)", entry.word) or any(s.word == "rejects" for s in steps):
        details = tuple(part for step in steps for part in step.arguments or ())
        return [raises(subject, details if entry.word != "assertthatexceptionoftype" else (subject, *details))]
    for at, step in enumerate(steps):
        given, word = step.arguments or (), step.word
        if word in ("not", "never"):
            negated = not negated
        elif step.name in ("To", "Should", "ToNot", "NotTo", "ShouldNot") and given:
            checks += _matcher(subject, given[0], "Not" in step.name, truthy)
        elif word == "that" and given:
            subject = given[0]
        elif step.name in ("isWithin", "isNotWithin") and given:
            value = steps[-1].arguments or ()
            return [Check(EXACT, subject, value, conditions.tolerance_in((), given[0]))]
        elif step.arguments is None and re.match(r"to[A-Z]", step.name):
            return [Check(NONE, subject, dead="the matcher is named but never called")]
        elif not _DESCRIPTIVE.fullmatch(word) and (step.arguments is not None or at == len(steps) - 1):
            if step.name == "toBeCloseTo":
                digits = number(given[1]) if len(given) > 1 else 2
                return [Check(EXACT, subject, given[:1], conditions.of_digits(2 if digits is None else digits))]
            checks += _apply(word, subject, given, negated, truthy)
    if not checks and entry.name == "expect" and len(entry.arguments or ()) > 1 and not steps:
        return [Check(EXACT, subject, (entry.arguments or ())[1:], opaque=True)]
    return checks or [Check(NONE, subject, dead="nothing is asserted about the value")]


def _matcher(subject: Term, matcher: Term, negated: bool, truthy: bool) -> list[Check]:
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
        return _matcher(subject, given[0], negated != (word == "not"), truthy)
    if word in ("some", "ok", "err", "isokandholds") and len(given) == 1 and not negated:
        held = _matcher(subject, given[0], False, truthy)
        return [replace(check, strictness=max(check.strictness, EXISTENCE)) for check in held]
    if word == "allof":
        return [check for part in given for check in _matcher(subject, part, negated, truthy)]
    return _apply(word, subject, given, negated, truthy)


def _apply(verb: str, subject: Term, given: tuple[Term, ...], negated: bool, truthy: bool) -> list[Check]:
    meaning, inverted = _meaning(verb)
    holds = negated is inverted
    if meaning in ("true", "false"):
        return claims(subject, truthy, holds is (meaning == "true"))
    if meaning in ("==", "!=", "<", "<=", ">", ">=") and given:
        return claims(Term("binary", meaning, (subject, given[0])), truthy, holds)
    if meaning == "null":
        return compare("==" if holds else "!=", subject, NULL, truthy=truthy)
    if meaning == "length" and given:
        return claims(Term("binary", "==", (Term("member", "length", (subject,)), given[0])), truthy, holds)
    if meaning == "raises" and holds:
        return [raises(subject, given)]
    if meaning == "near":
        return [Check(EXACT, subject, given[:1], conditions.tolerance_in(given, given[1] if given[1:] else None))]
    if meaning == "anything" or (subject.kind in terms.SCALARS and all(map(terms.is_literal, given)) and meaning):
        return [Check(NONE, subject)]
    if meaning == "partial" and given and given[0].kind in ("string", "pattern") and not given[0].text.strip("/.*"):
        return [Check(NONE, subject)]
    when_held, when_negated = {
        "exists": (EXISTENCE, EXACT),
        "property": (EXACT if len(given) > 1 else EXISTENCE, EXACT),
        "partial": (PARTIAL, BOUND),
        "in": (BOUND, BOUND),
    }.get(meaning or "", (EXACT, EXISTENCE))
    return [Check(when_held if holds else when_negated, subject, given, negated=not holds, opaque=meaning is None)]


def _mock(links: list[Link]) -> Check:
    """Mockito's `verify(mock, times(1)).send(x)`, and `EXPECT_CALL(mock, Send(x)).Times(1)`."""
    given = tuple(
        part for link in links if not link.name.startswith(("Will", "Return")) for part in link.arguments or ()
    )
    text = " ".join(f"{link.name}({', '.join(map(terms.spell, link.arguments or ()))})" for link in links)
    if re.search(r"AnyNumber|AnyTimes|[aA]tLeast\(0\)", text):
        return Check(NONE, Term("list", "", given))
    strictness = BOUND if re.search(r"[aA]t(Least|Most)|M(in|ax)Times", text) else EXACT
    given = tuple(part for part in given if terms.spell(part) != "times(1)")
    method = Term("name", links[1].name) if links[0].word != "expectcall" else NOTHING
    return Check(strictness, Term("other", "called", (*given[:1], method)), given[1:])


def _response(request: Term, given: tuple[Term, ...]) -> list[Check]:
    """Supertest's `.expect(200, body, done)`."""
    values = [part for part in given if part.kind != "lambda" and part.text not in ("done", "cb")]
    if len(values) == 2 and values[0].kind == "string":
        return [Check(EXACT, Term("other", "header", (request, values[0])), (values[1],))]
    parts = [(Term("member", "status" if part.kind == "number" else "body", (request,)), part) for part in values]
    return [Check(EXACT, subject, (part,), opaque=part.kind == "call") for subject, part in parts]
