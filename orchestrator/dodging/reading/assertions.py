"""Tells an assertion from any other call, and finds its style, its subject and what it expects."""

import re
from dataclasses import replace

from orchestrator.dodging.model import Check, Strictness
from orchestrator.dodging.reading import conditions, terms
from orchestrator.dodging.reading.chains import of_fluent, of_mock, of_response, of_step
from orchestrator.dodging.reading.conditions import compare
from orchestrator.dodging.reading.scope import result_of
from orchestrator.dodging.reading.terms import NOTHING, Link, Term, number, positional
from orchestrator.dodging.reading.verbs import meaning_of, of_matcher, of_verb, raises

NONE, EXISTENCE, TRUTHY, BOUND, PARTIAL, EXACT = Strictness
_PREFIX = re.compile(
    r"(?:boost|debug|prop|static|doctest|absl)?(?:assert|expect|require|check)"
    r"|verify(?=that$)|boosttest(?:(?:require|check)?$|(?=eq|ne|[lg][te]|throws))"
)
_OWNERS = frozenset(
    (
        "assert",
        "asserts",
        "check",
        "require",
        "assertions",
        "should",
        "t",
        "st",
        "tt",
        "s",
        "suite",
        "is",
        "qt",
        "c",
        "strict",
    )
)
_FLUENT = re.compile(r"expect(async)?|assertthat\w*|assertwithmessage|assertabout|then|should|eventually|ω")
_TAKES_RESULT = ("then", "catch", "unwrap", "unwraperr", "expect", "isok", "iserr")
_OPERAND_NAMES = ("actual", "desired", "expected", "first", "second", "left", "right", "x", "y", "expr", "obj")
_COUNTS_CALLS = ("Once", "Twice", "Times", "Maybe", "once", "times", "never", "with")
_OPENS_STEPS = ("assert", "then", "expectStatus", "expectBody", "expectHeader")
# Named like assertions, but they return their answer, or report what others found.
_ONLY_COMPARES = re.compile(r"objects(exportedfields)?areequal(values)?|assertall|assertsoftly|assertions|testingt")
_FAILS = re.compile(
    r"(add)?fail(ure|now|f|test|check)?(at)?|boost(fail|error)|abort|panic|unreachable|todo|unimplemented"
)
_LOOKS_LIKE_CHECK = re.compile(r"(assert|check|verify|expect|ensure|validate|must|should|compare|confirm|test)\w*")


def is_failure(links: list[Link]) -> bool:
    """Whether the call fails the test on the spot."""
    last = links[-1]
    if last.arguments is None:
        return False
    if last.word == "exit" and links[0].name in ("exit", "std", "os", "sys", "process"):
        return any(number(status) or status.text == "EXIT_FAILURE" for status in last.arguments)
    if len(links) == 1 or links[0].word in ("pytest", "self", "assert", "assertions", "expect", "std", "should"):
        return _FAILS.fullmatch(last.word) is not None
    if links[-2].word in ("s", "suite", "require") and not last.word.startswith("fail"):
        return False  # testify's Error asserts that there is one
    reports = last.name in ("Errorf", "Fatal", "Fatalf", "Fail", "FailNow", "fail", "Error")
    return reports and re.fullmatch(r"t+b?|b|f|s|c|suite|require|done|t\d|[a-z]t", links[-2].word) is not None


def looks_like_check(links: list[Link]) -> bool:
    word = links[-1].word
    return (
        _LOOKS_LIKE_CHECK.fullmatch(word) is not None
        and (len(links) == 1 or links[0].name[:1].isupper() or not word.startswith("test"))
        and not _ONLY_COMPARES.fullmatch(word)
    )


def is_assertion(links: list[Link]) -> bool:
    return _entry(links) is not None


def read(term: Term, truthy: bool) -> list[Check]:
    """The checks of an expression for which `is_assertion` holds."""
    links = terms.chain(term)
    if (entry := _entry(links, truthy)) is None:
        return []
    style, at = entry
    link, rest = links[at], links[at + 1 :]
    subject = term
    for later in reversed(links[at:]):
        subject = subject.parts[0] if later.arguments is not None and subject.parts else subject
        subject = subject.parts[0] if subject.kind == "member" else subject
    arguments = link.arguments or ()
    if style == "mock":
        return [of_mock(links[at:])]
    if style == "request":
        expectations = [step.arguments or () for step in links[at:] if step.name == "expect"]
        return [check for given in expectations for check in of_response(subject, given)]
    if style == "steps":
        return [check for step in links[at:] for check in of_step(subject, step, truthy)]
    if style == "fluent":
        return of_fluent(link, arguments[0] if arguments else subject, rest, truthy)
    if link.arguments is None:
        return [Check(NONE, term, dead="the assertion is named but never called")]
    if link.word.startswith(("assertcalled", "assertnotcalled", "assertawaited", "asserthascalls", "assertanycall")):
        plain = {
            "assertcalled": EXISTENCE,
            "assertawaited": EXISTENCE,
            "assertcalledonce": BOUND,
            "assertanycall": PARTIAL,
        }
        return [Check(plain.get(link.word, EXACT), subject, arguments)]
    if link.name == "match" and subject.text.startswith("exc"):  # pytest's
        return [Check(PARTIAL, subject, arguments)]
    if link.name == "expect_failure":  # Skylib's
        return [raises(NOTHING, arguments[1:])]
    if (
        arguments
        and re.fullmatch(r"t|tb|env|s\.T\(\)|suite\.T\(\)", terms.spell(arguments[0]))
        and len(arguments) > 1
        and not link.name.startswith("assert")
    ):
        arguments = arguments[1:]
    prefix = _PREFIX.match(link.word)
    return _flat(link, link.word[prefix.end() :] if prefix else link.word, arguments, truthy)


def _entry(links: list[Link], truthy: bool = True) -> tuple[str, int] | None:
    """The style of the assertion, and the link at which it begins."""
    for at, link in enumerate(links):
        word, is_last = link.word, at == len(links) - 1
        if word in ("expectcall", "verify") and link.arguments and (at == 0 or not is_last):
            is_mock = word != "verify" or not (is_last or links[at + 1].word in _TAKES_RESULT)
            return ("mock", at) if is_mock else None
        if link.name == "should" and at and link.arguments and link.arguments[0].kind == "string":
            return "steps", at
        if at and (
            link.name.startswith("andExpect") or (link.name in _OPENS_STEPS and link.arguments == () and not is_last)
        ):
            return "steps", at
        if at > 1 and links[0].name == "StepVerifier" and link.name.startswith(("expect", "assert", "verify")):
            return "steps", at
        if link.name.startswith("that_") and at and links[at - 1].name == "expect" and not is_last:  # rules_testing
            return "fluent", at
        if link.name == "On" and at and _counts_calls(links[at:]):  # testify's
            return "mock", at
        if link.name == "EXPECT" and not is_last:
            return "mock", at
        if link.name == "expect" and at > 0 and not truthy:  # Rust's unwraps a result
            continue
        if link.name.startswith("expect_") and at and not link.arguments and _counts_calls(links[at:]):  # mockall's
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
        if _ONLY_COMPARES.fullmatch(word):
            return None
        if prefix := _PREFIX.match(word):
            known = meaning_of(word[prefix.end() :])[0] is not None
            is_flat = (
                "assert" in prefix[0]
                or link.name == "verify_that"
                or link.name.isupper()
                or (known and word != prefix[0])
            )
            if is_flat and (link.arguments is not None or (at and word != "assert")):
                return "flat", at
        is_library = owner in ("assert", "asserts", "require", "assertions") and (at > 1 or links[0].arguments is None)
        if is_library or (owner == "pytest" and word in ("raises", "warns", "deprecatedcall")):
            return ("flat", at) if link.arguments is not None else None
        if link.name == "match" and at == 1 and owner in ("exc", "excinfo"):
            return "flat", at
        if owner in _OWNERS and at == 1 and link.arguments and _is_method_of_runner(owner, link):
            return "flat", at
        if (word in ("raises", "assertraises") or link.name in ("eq_", "ok_")) and at == 0 and link.arguments:
            return "flat", at
    return None


def _counts_calls(steps: list[Link]) -> bool:
    """Whether a mock's method is expected, and not only given an answer."""
    return any(step.name in _COUNTS_CALLS for step in steps)


def _is_method_of_runner(owner: str, link: Link) -> bool:
    """`t.is(a, b)` and `s.Equal(a, b)`, but not `s.contains(a)`."""
    meaning = meaning_of(link.word)[0]
    if owner in ("s", "c", "suite"):
        return link.name[0].isupper() and meaning is not None and (meaning != "length" or owner != "c")
    return meaning is not None and link.word != "test"


def _flat(link: Link, verb: str, arguments: tuple[Term, ...], truthy: bool) -> list[Check]:
    named = (part.parts[0] for part in arguments if part.kind == "pair" and part.text in _OPERAND_NAMES)
    given = (*positional(arguments), *named) or (NOTHING,)
    meaning, negated = meaning_of(verb)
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
    checker = terms.last_word(given[1]) if len(given) > 1 and given[1].kind in ("name", "member") else ""
    if link.name in ("Assert", "Check") and checker and meaning_of(checker)[0]:  # `c.Assert(got, qt.Equals, want)`
        return of_verb(checker, given[0], given[2:], False, truthy)
    if verb.removesuffix("f") in ("eventually", "condition") and (awaited := _formula_of(given[0])):
        return conditions.claims(awaited, truthy)
    if verb == "that" and len(given) > 1:
        return of_matcher(given[0], given[1], False, truthy)
    if link.name.startswith("BOOST_TEST") and terms.last_word(given[-1]) == "tolerance":
        tolerance = conditions.tolerance_in((), given[-1])
        return [replace(check, tolerance=tolerance) for check in conditions.claims(given[0], truthy)]
    takes_delta = len(given) > 2 and not truthy and link.name in ("assertEquals", "assertArrayEquals")
    if takes_delta and (delta := _delta(given[2])) is not None:
        return [replace(check, tolerance=delta) for check in compare("==", *given[:2], truthy=truthy)]
    if meaning == "raises":
        if link.word in ("raises", "warns") or link.word.startswith(("assertraises", "assertwarns")):
            if given[0].kind == "constant":
                return []
            return [
                raises(Term("call", "", given[1:]), given[:1])
                if len(given) > 1 and "regex" not in verb
                else raises(NOTHING, arguments)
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
        tolerance *= abs(number(given[0]) or 1) if verb.startswith("inepsilon") else 1  # it is relative
        checks = compare("==", given[0], given[min(1, len(given) - 1)], truthy=truthy)
        return [replace(c, tolerance=tolerance if digits is None else conditions.of_digits(digits)) for c in checks]
    if verb == "matches" and len(given) > 1 and given[1].kind == "pattern":
        return compare("matches", given[0], given[1], truthy=truthy)
    takes_one = meaning in ("true", "false", "null", "empty", "succeeds")
    return of_verb(verb, given[0], () if takes_one else given[1:2] if meaning else given[1:], False, truthy)


def _formula_of(function: Term) -> Term | None:
    """What a function returns, where that is all that it does."""
    return result_of(function.parts[0], alone=True) if function.kind == "lambda" else None


def _delta(term: Term) -> float | None:
    """For a share of the expected value, as in `want * 0.25`, the share."""
    value = terms.value_of(term)
    if terms.last_word(value) == "max":
        return max(terms.numbers_in(value), default=None)
    factors = value.parts if value.kind == "binary" and value.text == "*" else ()
    return next((found for found in map(number, (term, *factors)) if found is not None), None)
