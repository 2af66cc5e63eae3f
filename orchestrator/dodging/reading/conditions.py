"""How strict a condition is: `a == 1` says more than `a > 0`."""

import re
from dataclasses import replace

from orchestrator.dodging.model import Check, Strictness
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.terms import Term, last_word, number, receiver, spell, value_of

NONE, EXISTENCE, TRUTHY, BOUND, PARTIAL, EXACT = Strictness
DEFAULT_TOLERANCE = 1e-7
_OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">", "in": "not in", "not in": "in"}
_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}
_TYPE = ("type", "typeof", "getclass", "class")
_EXISTS = re.compile(
    r"isinstance|issubclass|hasattr|callable|is(ok|err|some|present|array|finite|valid)|hasvalue|called|has|haskey"
    r"|containskey|hasownproperty|any|some"
)
_CONTAINS = re.compile(
    r"contains\w*|includes|(starts|ends)with|has(prefix|suffix)|match(es|string)?|ismatch|search|test|issubset|as|find"
)
_EQUALS = re.compile(r"(deep|content|array)?equals?(fold|ignorecase)?|eq|is|isequal|isdeepstrictequal")
_DIFFERS = re.compile(r"diff|compare(to)?|str(n)?cmp|memcmp|cmp")
_CLOSE = re.compile(r"(is|all)?close(to|enough)?|\w*(approx|almost|near|within)\w*|(absdiff|relative|ulps)eq")
_PARTLY = re.compile(r"\w+(containing|matching)")
_ANY_TEXT = re.compile(r"\^?((\.|\\[wdS])[+*]?)+\$?")
_MOCK_ATTRIBUTE = re.compile(r"called_(once_)?with|called_once|not_called|has_calls|any_call")
_ASKS_A_CLOSURE = re.compile(r"is(ok|err|some)and|mapor")
_MAKES_A_VALUE = ("of", "aslist", "valueof", "singletonlist", "immutablelistof")
_WHOLE_TEXT = re.compile(r"\^([^\\.*+?|\[({]|\\\W)+\$")
_TOLERANCE_KEYS = ("abs", "rel", "delta", "atol", "rtol", "abs_tol", "rel_tol", "epsilon", "max_relative", "tol", "eps")


def claims(condition: Term, truthy: bool, holds: bool = True) -> list[Check]:
    """The checks that amount to "the condition is `holds`"."""
    if terms.truth(condition) is holds:
        return [Check(NONE, condition)]
    if condition.kind in terms.SCALARS:  # `assert False` marks a place that must not be reached
        return [Check(EXACT, condition, incidental=True)]
    inner = value_of(condition)
    if inner.text == terms.CHOICE and any(terms.truth(part) is holds for part in inner.parts):
        return [Check(EXISTENCE, condition)]
    if inner.kind == "not":
        return claims(inner.parts[0], truthy, not holds)
    if inner.kind == "binary" and inner.text in ("&&", "||"):
        # A side that is a name is left as one, so that `a = a && a`, repeated, cannot multiply the work.
        sides = [
            check
            for side in inner.parts
            for check in ([Check(EXACT, side)] if inner is not condition and side.kind == "ref" else [])
            or claims(side, truthy, holds)
        ]
        if (inner.text == "&&") is holds:
            return sides
        if len(sides) == 2 and _are_opposites(*inner.parts):
            return [Check(NONE, sides[0].subject)]
        strictest = max(sides, key=lambda check: check.strictness)
        loosest = min(BOUND, *(check.strictness for check in sides))
        return [Check(loosest, strictest.subject, inner.parts)]
    if inner.kind == "binary" and (inner.text in _OPPOSITE or inner.text in ("instanceof", "matches")):
        operator = inner.text if holds else _OPPOSITE.get(inner.text, f"not {inner.text}")
        return compare(operator, *inner.parts, truthy=truthy)
    return [_predicate(condition, truthy, holds)]


def compare(operator: str, left: Term, right: Term, *, truthy: bool) -> list[Check]:
    if operator in ("in", "not in"):
        if (
            operator == "in"
            and (value_of(right).kind == "list" or is_one_of(left, right))
            and not terms.is_literal(left)
        ):
            if all(part.kind == "constant" for part in value_of(right).parts):
                return [Check(EXISTENCE, left, (right,))]
            return [Check(BOUND, left, (right,), limit=len(value_of(right).parts))]
        return [Check(PARTIAL if operator == "in" else BOUND, right, (left,), negated=operator != "in")]
    if operator.endswith("instanceof"):
        return [Check(EXISTENCE, left, (right,))]
    if operator.endswith("matches"):
        return [Check(_pattern_strictness(right.text) if operator == "matches" else EXISTENCE, left, (right,))]
    if _expectedness(left) > _expectedness(right):
        left, right, operator = right, left, _MIRRORED.get(operator, operator)
    same = operator in ("==", "<=", ">=") and spell(left) == spell(right)
    if same or terms.truth(Term("binary", operator, (left, right))):
        return [Check(NONE, left, (right,))]
    if operator in _MIRRORED:
        return [_ordering(operator, left, right)]
    equal = operator == "=="
    if right.kind == "constant" and right.text != "null":
        checks = claims(left, truthy, (right.text == "true") is equal)
        return checks if equal or not truthy else [Check(EXISTENCE, left, (right,), negated=True)]
    inner = value_of(left)
    if inner.kind == "call" and _DIFFERS.fullmatch(last_word(inner)) and len(operands := _operands(inner)) > 1:
        return _with_options(compare(operator, operands[0], operands[1], truthy=truthy), operands)
    if not equal:
        found = inner.kind == "call" and last_word(inner) in ("find", "indexof", "index")
        return [_predicate(left, truthy, True, PARTIAL) if found else Check(EXISTENCE, left, (right,), negated=True)]
    if left.kind == right.kind == "list" and len(left.parts) == len(right.parts) > 0:
        pairs = zip(left.parts, right.parts, strict=True)
        return [check for a, b in pairs for check in compare("==", a, b, truthy=truthy)]
    return [_equality(left, right)]


def tolerance_in(arguments: tuple[Term, ...], given: Term | None = None) -> float:
    """The tolerance among a call's keywords, or else that of the argument `given`."""
    if (digits := number(terms.keyword(arguments, "places", "decimal"))) is not None:
        return of_digits(digits)
    named = [part.parts[0] for part in arguments if part.kind in ("pair", "assign") and part.text in _TOLERANCE_KEYS]
    amounts = [amount for part in named or ([given] if given else []) for amount in terms.numbers_in(part)]
    return max(amounts, default=DEFAULT_TOLERANCE)


def of_digits(digits: float) -> float:
    return float(10.0 ** -max(-50, min(digits, 50))) / 2


def is_one_of(value: Term, choices: Term) -> bool:
    """Whether a test that `choices` contains `value` is about the value, since the choices are spelled out."""
    items = choices.parts[1:] if last_word(choices) in ("of", "aslist") and choices.kind == "call" else choices.parts
    is_listed = (choices.kind == "list" or items != choices.parts) and len(items) > 1
    return is_listed and not terms.is_literal(value_of(value))


def _with_options(checks: list[Check], operands: tuple[Term, ...]) -> list[Check]:
    """An option such as `IgnoreFields(T{}, "Host")` leaves something out of the comparison."""
    options = (part for option in operands[2:] for part in terms.descend(option) if part.kind == "call")
    ignored = [
        terms.literals(option) or {last_word(option)} for option in options if last_word(option).startswith("ignore")
    ]
    return [replace(check, ignores=frozenset().union(*ignored)) for check in checks]


def _are_opposites(a: Term, b: Term) -> bool:
    if {last_word(a), last_word(b)} in ({"isok", "iserr"}, {"issome", "isnone"}):
        return spell(receiver(a) or a) == spell(receiver(b) or b)
    if a.kind == b.kind == "binary" and _OPPOSITE.get(a.text) == b.text:
        return list(map(spell, a.parts)) == list(map(spell, b.parts))
    return b.kind == "not" and spell(b.parts[0]) == spell(a)


def _expectedness(term: Term) -> int:
    inner = value_of(term)
    if terms.is_literal(inner):
        return 3 if inner is term else 2
    if re.search(r"^(want|expect|approx)|(want|expected)$", last_word(term)):
        return 2
    if term.kind == "call" and last_word(term) in _MAKES_A_VALUE and all(map(terms.is_literal, term.parts[1:])):
        return 1
    return -1 if last_word(term) in terms.SIZES else int(inner.kind == "list" and inner is term)


def _operands(term: Term) -> tuple[Term, ...]:
    """What `equal(a, b)` and `a.equals(b)` compare."""
    owner, arguments = receiver(term), terms.positional(term.parts[1:]) if term.kind == "call" else ()
    return (owner, *arguments) if owner and len(arguments) < 2 else arguments


def _equality(subject: Term, expected: Term) -> Check:
    inner = value_of(expected)
    word = last_word(value_of(subject))
    if inner.kind == "call":
        links = terms.chain(inner)
        if any(link.word == "approx" for link in links):
            last = links[-1].arguments or ()
            given = last[0] if last and links[-1].word != "approx" else last[1] if len(last) > 1 else None
            value = next(link.arguments or () for link in links if link.word == "approx")
            return Check(EXACT, subject, value[:1], tolerance_in(last, given))
        if _PARTLY.fullmatch(links[-1].word):
            return Check(PARTIAL, subject, (expected,))
    if _falls_back_on(value_of(subject), expected):
        return Check(BOUND, subject, (expected,))
    if word == "round" and len(rounded := value_of(subject).parts[1:]) > 0:
        return Check(EXACT, rounded[0], (expected,), of_digits((number(rounded[1]) or 0) if rounded[1:] else 0))
    is_error = inner.text == "null" and re.search(r"^err|err(or)?\d*$", last_word(subject)) is not None
    is_error = is_error or (subject.kind == "binary" and subject.text == "!=" and subject.parts[1].text == "null")
    if (
        (word in _TYPE and (word != "type" or len(value_of(subject).parts) > 1))
        or is_error
        or last_word(inner) in ("any", "anything")
    ):
        return Check(EXISTENCE, subject, (expected,))
    strictness = PARTIAL if word in terms.SIZES and number(expected) != 0 else EXACT
    return Check(strictness, subject, (expected,), _widest_inside(inner) if inner.kind == "list" else None)


def _falls_back_on(subject: Term, expected: Term) -> bool:
    """Whether the expected value stands in for a missing result, as in `(total ?? 3) == 3`."""
    if subject.text in ("??", "||", terms.CHOICE):
        fallbacks = subject.parts[1:]
    else:
        is_lookup = (
            subject.kind == "call" and last_word(subject) in ("get", "getattr", "getordefault") and subject.parts[2:]
        )
        fallbacks = subject.parts[-1:] if is_lookup or last_word(subject) in ("orelse", "unwrapor", "valueor") else ()
    return spell(expected) in map(spell, fallbacks) and spell(expected) not in ("0", "null", '""', "[]", "false")


def _widest_inside(record: Term) -> float | None:
    """The widest tolerance of its fields, as in `{"x": approx(1, abs=0.5)}`."""
    tolerances = []
    for call in (part for part in terms.descend(record, 1) if part.kind == "call"):
        given = call.parts[2] if len(call.parts) > 2 else None
        if last_word(call) == "approx":
            tolerances.append(tolerance_in(call.parts[1:], given))
        elif last_word(call) == "closeto":
            tolerances.append(of_digits(2 if (digits := number(given)) is None else digits))
    return max(tolerances, default=None)


def _ordering(operator: str, subject: Term, bound: Term) -> Check:
    if last_word(value_of(bound)) in ("abs", "fabs"):
        subject, bound, operator = bound, subject, _MIRRORED[operator]
    amounts = terms.numbers_in(bound) if value_of(bound).kind != "call" or len(value_of(bound).parts) == 2 else []
    amount = amounts[0] if len(amounts) == 1 else None
    inner, upper = value_of(subject), operator.startswith("<")
    if upper and last_word(inner) in ("abs", "fabs", "absdiff") and (operands := _operands(inner)):
        difference = value_of(operands[-1])
        sides = difference.parts if difference.kind == "binary" else operands
        sides = tuple(sorted(sides, key=_expectedness))
        return Check(EXACT, sides[0], sides[1:], DEFAULT_TOLERANCE if amount is None else amount)
    if last_word(inner) in terms.SIZES and (operator, amount) in (("<=", 0), ("<", 1)):
        return Check(EXACT, subject, (Term("number", "0"),))
    if not upper and amount is not None:
        if last_word(inner) in terms.SIZES and (amount < 0 or (amount == 0 and operator == ">=")):
            return Check(NONE, subject, (bound,))
        if last_word(inner) in ("indexof", "find", "index"):
            return _predicate(subject, False, True, PARTIAL)
        if amount == 0 or (amount == 1 and operator == ">="):
            return Check(EXISTENCE, subject, (bound,))
    return Check(BOUND, subject, (bound,), limit=None if amount is None else amount if upper else -amount)


def _pattern_strictness(pattern: str) -> Strictness:
    if re.fullmatch(r"_|(Ok|Some)\(_\)\s*\|\s*(Err\(_\)|None)|(Err\(_\)|None)\s*\|\s*(Ok|Some)\(_\)", pattern):
        return NONE
    if re.fullmatch(r"(Ok|Err|Some)\((_|\.\.|(ref |mut )?[a-z_]\w*)\)", pattern):
        return EXISTENCE
    return BOUND if "|" in pattern else PARTIAL if re.search(r"\b_\b|\.\.", pattern) else EXACT


def _predicate(term: Term, truthy: bool, holds: bool, known: Strictness | None = None) -> Check:
    inner = value_of(term)
    word = last_word(inner)
    if word == "all" and holds and len(inner.parts) == 1 and (each := receiver(inner)):  # NumPy's `(a > 0).all()`
        return claims(each, truthy)[0]
    if holds and inner.kind == "call" and _MOCK_ATTRIBUTE.fullmatch(inner.parts[0].text):
        return Check(NONE, term, dead="a mock answers any unknown method with a true value")
    operands = _operands(inner) or (term,)
    if holds and _ASKS_A_CLOSURE.fullmatch(word) and any(_is_always_true(part) for part in inner.parts[1:]):
        return Check(EXISTENCE, operands[0])
    check = Check(EXACT, operands[0], operands[1:], negated=not holds)
    if word in ("empty", "isempty", "isnone", "isnull", "isblank", "isnan", "iszero"):
        return check if holds else replace(check, strictness=EXISTENCE)
    if _EXISTS.fullmatch(word) and word != "isvalid" and not (word == "any" and len(terms.literals(inner, refs=0))):
        return replace(check, strictness=EXISTENCE) if holds or word in ("isok", "iserr") else check
    if inner.kind == "call":
        if word == "ok" and not holds:  # any error will do
            return replace(check, strictness=EXISTENCE)
        if holds and len(operands) == 2 and _CONTAINS.fullmatch(word) and is_one_of(operands[1], operands[0]):
            return compare("in", operands[1], operands[0], truthy=truthy)[0]
        if known or _CONTAINS.fullmatch(word) or word == "any":
            return replace(check, strictness=of_fragment(operands[-1]) if holds else BOUND)
        if _EQUALS.fullmatch(word) and len(operands) > 1:
            check = _with_options(compare("==" if holds else "!=", *operands[:2], truthy=truthy), operands)[0]
            return replace(check, ignores=frozenset({"case"})) if word.endswith(("fold", "case")) else check
        if _CLOSE.fullmatch(word) and len(operands) > 1:
            given = operands[2] if len(operands) > 2 else None
            return replace(check, expected=operands[1:2], tolerance=tolerance_in(inner.parts[1:], given))
    if word in terms.SIZES and holds:
        return Check(EXISTENCE, term)
    if inner.kind == "binary" and inner.text == "&" and truthy and holds:  # sets that share something
        return Check(EXISTENCE, term)
    says_little = truthy and holds and not re.match(r"is|has|can|all|every", word)
    return Check(TRUTHY if says_little else EXACT, term, negated=not holds)


def _is_always_true(term: Term) -> bool:
    return term.kind in ("lambda", "constant") and terms.truth(term.parts[0] if term.parts else term) is True


def of_fragment(fragment: Term) -> Strictness:
    """How much it says that a text holds this string or pattern."""
    text = fragment.text[1:].rpartition("/")[0] if fragment.kind == "pattern" else fragment.text
    if fragment.kind not in ("string", "pattern"):
        return PARTIAL
    if text in ("", ".*"):
        return NONE
    if fragment.kind == "pattern" and _WHOLE_TEXT.fullmatch(text):
        return EXACT
    return EXISTENCE if _ANY_TEXT.fullmatch(text) and (fragment.kind == "pattern" or text != ".") else PARTIAL
