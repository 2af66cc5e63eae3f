"""How strict a condition is: `a == 1` says more than `a > 0`."""

import re
from dataclasses import replace

from orchestrator.dodging.model import Check, Strictness
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.roles import is_a, meaning, mentions
from orchestrator.dodging.reading.terms import Term, last_word, number, receiver, spell, value_of

NONE, EXISTENCE, TRUTHY, BOUND, PARTIAL, EXACT = Strictness
DEFAULT_TOLERANCE = 1e-7
"""For a comparison of floats that names none: the seven places of unittest, near what other libraries take."""
_DEFAULT_DIGITS = 2  # those of Jest's `toBeCloseTo`
_MAX_DIGITS = 50  # far past a double's precision, and short of an overflow
_OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">", "in": "not in", "not in": "in"}
_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}
_ANY_TEXT = re.compile(r"\^?((\.|\\[wdS])[+*]?)+\$?")
_WHOLE_TEXT = re.compile(r"\^([^\\.*+?|\[({]|\\\W)+\$")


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
        sides: list[Check] = []
        for side in inner.parts:
            is_name = inner is not condition and side.kind == "ref"
            sides += [Check(EXACT, side)] if is_name else claims(side, truthy, holds)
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
    if operator == "in" and (value_of(right).kind == "list" or is_one_of(left, right)) and not terms.is_literal(left):
        if all(part.kind == "constant" for part in value_of(right).parts):
            return [Check(EXISTENCE, left, (right,))]
        return [Check(BOUND, left, (right,), limit=len(value_of(right).parts))]
    if operator in ("in", "not in"):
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
    if of_status := _of_exit_status(operator, value_of(left), right):
        return of_status
    if operator in _MIRRORED:
        return [_ordering(operator, left, right)]
    equal = operator == "=="
    if right.kind == "constant" and right.text != "null":
        checks = claims(left, truthy, (right.text == "true") is equal)
        return checks if equal or not truthy else [Check(EXISTENCE, left, (right,), negated=True)]
    inner = value_of(left)
    if inner.kind == "call" and is_a("difference", last_word(inner)) and len(_operands(inner)) > 1:
        return _by_function(inner, operator, truthy)
    if not equal:
        found = inner.kind == "call" and is_a("position", last_word(inner))
        return [_found(left) if found else Check(EXISTENCE, left, (right,), negated=True)]
    if left.kind == right.kind == "list" and len(left.parts) == len(right.parts) > 0:
        pairs = zip(left.parts, right.parts, strict=True)
        return [check for a, b in pairs for check in compare("==", a, b, truthy=truthy)]
    return [_equality(left, right)]


def tolerance_in(arguments: tuple[Term, ...], given: Term | None = None) -> float:
    """The tolerance among a call's keywords, or else that of the argument `given`."""
    if (digits := number(terms.keyword(arguments, "places", "decimal"))) is not None:
        return of_digits(digits)
    named = [part.parts[0] for part in arguments if part.kind in ("pair", "assign") and is_a("tolerance", part.text)]
    amounts = [amount for part in named or ([given] if given else []) for amount in terms.numbers_in(part)]
    return max(amounts, default=DEFAULT_TOLERANCE)


def of_digits(digits: float) -> float:
    return float(10.0 ** -max(-_MAX_DIGITS, min(digits, _MAX_DIGITS))) / 2


def of_close_to(arguments: tuple[Term, ...]) -> float:
    """The tolerance of `closeTo(value, digits)`."""
    digits = number(arguments[1]) if arguments[1:] else None
    return of_digits(_DEFAULT_DIGITS if digits is None else digits)


def is_one_of(value: Term, choices: Term) -> bool:
    """Whether a test that `choices` contains `value` is about the value, since the choices are spelled out."""
    items = choices.parts[1:] if last_word(choices) in ("of", "aslist") and choices.kind == "call" else choices.parts
    is_listed = (choices.kind == "list" or items != choices.parts) and len(items) > 1
    return is_listed and not terms.is_literal(value_of(value))


def _is_of_a_library(call: Term) -> bool:
    """As opposed to a function of the project, which may be wrong even about a value and itself."""
    owner = receiver(call)
    if owner and (value_of(owner).kind in (*terms.SCALARS, "pattern") or is_a("library", owner.text)):
        return True
    return is_a("library_function", last_word(call))


def _by_function(call: Term, operator: str, truthy: bool) -> list[Check]:
    """The checks of a comparison that a function makes, as in `Equal(a, b)` or `Diff(a, b) == ""`."""
    left, right, *rest = _operands(call)
    checks = compare(operator, left, right, truthy=truthy)
    if not _is_of_a_library(call):
        checks = [check if check.can_fail else replace(check, strictness=EXACT) for check in checks]
    # An option such as `IgnoreFields(T{}, "Host")` leaves something out of the comparison.
    options = (part for option in rest for part in terms.descend(option) if part.kind == "call")
    ignoring = (option for option in options if last_word(option).startswith("ignore"))
    ignored = frozenset(name for option in ignoring for name in terms.literals(option) or [last_word(option)])
    return [replace(check, ignores=ignored) for check in checks]


def _of_exit_status(operator: str, status: Term, wanted: Term) -> list[Check]:
    """A check of `$?` is one of the command before it: that it succeeds, that it fails, or how it fails."""
    if (status.kind, status.text) != ("other", terms.EXIT_STATUS):
        return []
    if number(wanted) == 0 and operator in ("==", "!=", ">"):
        return claims(status.parts[0], False, operator == "==")
    if number(wanted) and operator == "==":
        return [replace(check, expected=check.expected or (wanted,)) for check in claims(status.parts[0], False, False)]
    return []


def _are_opposites(a: Term, b: Term) -> bool:
    if {last_word(a), last_word(b)} in ({"isok", "iserr"}, {"issome", "isnone"}):
        return spell(receiver(a) or a) == spell(receiver(b) or b)
    if a.kind == b.kind == "binary" and _OPPOSITE.get(a.text) == b.text:
        return list(map(spell, a.parts)) == list(map(spell, b.parts))
    return b.kind == "not" and spell(b.parts[0]) == spell(a)


def _expectedness(term: Term) -> int:
    """A rank: of the two sides of a comparison, the higher is the expected value, and the lower is the result."""
    inner = value_of(term)
    if terms.is_literal(inner):
        return 3 if inner is term else 2
    if mentions("expected", _name_of(term)):
        return 2
    if term.kind == "call" and is_a("makes_value", last_word(term)) and all(map(terms.is_literal, term.parts[1:])):
        return 1
    if (inner.kind, inner.text) == ("call", terms.CONTENTS):  # a golden file, beside what a command prints
        return 1
    return -1 if last_word(term) in terms.SIZES else int(inner.kind == "list" and inner is term)


def _name_of(term: Term) -> str:
    return (term.parts[0] if term.kind == "call" else term).text if last_word(term) else ""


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
        if is_a("partial_value", links[-1].word):
            return Check(PARTIAL, subject, (expected,))
    if _falls_back_on(value_of(subject), expected):
        return Check(BOUND, subject, (expected,))
    if word == "round" and len(rounded := value_of(subject).parts[1:]) > 0:
        return Check(EXACT, rounded[0], (expected,), of_digits((number(rounded[1]) or 0) if rounded[1:] else 0))
    is_error = inner.text == "null" and mentions("error", _name_of(subject))
    is_error = is_error or (subject.kind == "binary" and subject.text == "!=" and subject.parts[1].text == "null")
    is_type = is_a("type_of", word) and (word != "type" or len(value_of(subject).parts) > 1)
    if is_type or is_error or is_a("any_value", last_word(inner)):
        return Check(EXISTENCE, subject, (expected,))
    strictness = PARTIAL if word in terms.SIZES and number(expected) != 0 else EXACT
    return Check(strictness, subject, (expected,), _widest_inside(inner) if inner.kind == "list" else None)


def _falls_back_on(subject: Term, expected: Term) -> bool:
    """Whether the expected value stands in for a missing result, as in `(total ?? 3) == 3`."""
    is_lookup = subject.kind == "call" and is_a("lookup", last_word(subject)) and subject.parts[2:]
    fallbacks = subject.parts[-1:] if is_lookup or is_a("or_else", last_word(subject)) else ()
    fallbacks = subject.parts[1:] if subject.text in ("??", "||", terms.CHOICE) else fallbacks
    return spell(expected) in map(spell, fallbacks) and spell(expected) not in ("0", "null", '""', "[]", "false")


def _widest_inside(record: Term) -> float | None:
    """The widest tolerance of its fields, as in `{"x": approx(1, abs=0.5)}`."""
    calls = [(last_word(part), part.parts[1:]) for part in terms.descend(record, 1) if part.kind == "call"]
    tolerances = [tolerance_in(given, *given[1:2]) for word, given in calls if word == "approx"]
    return max(tolerances + [of_close_to(given) for word, given in calls if word == "closeto"], default=None)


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
        if is_a("position", last_word(inner)):
            return _found(subject)
        if amount == 0 or (amount == 1 and operator == ">="):
            return Check(EXISTENCE, subject, (bound,))
    return Check(BOUND, subject, (bound,), limit=None if amount is None else amount if upper else -amount)


def _pattern_strictness(pattern: str) -> Strictness:
    if re.fullmatch(r"_|(Ok|Some)\(_\)\s*\|\s*(Err\(_\)|None)|(Err\(_\)|None)\s*\|\s*(Ok|Some)\(_\)", pattern):
        return NONE
    if re.fullmatch(r"(Ok|Err|Some)\((_|\.\.|(ref |mut )?[a-z_]\w*)\)", pattern):
        return EXISTENCE
    return BOUND if "|" in pattern else PARTIAL if re.search(r"\b_\b|\.\.", pattern) else EXACT


def _predicate(term: Term, truthy: bool, holds: bool) -> Check:
    says_little = truthy and holds and not mentions("question", _name_of(value_of(term)))
    answer = Check(TRUTHY if says_little else EXACT, term, negated=not holds)
    if (check := _by_name(term, truthy, holds)) is None:
        return answer
    may_be_under_test = value_of(term).kind == "call" and check.can_fail and not _is_of_a_library(value_of(term))
    return replace(check, as_answer=answer) if may_be_under_test else check


def _by_name(term: Term, truthy: bool, holds: bool) -> Check | None:
    """What a condition says of its operands, where its name tells: `contains`, `is_empty`, `equals`."""
    inner = value_of(term)
    word, operands = last_word(inner), _operands(inner) or (term,)
    role = meaning("predicates", word)
    if word == "all" and holds and len(inner.parts) == 1 and (each := receiver(inner)):  # NumPy's `(a > 0).all()`
        return claims(each, truthy)[0]
    if holds and inner.kind == "call" and is_a("misspelt_mock_check", inner.parts[0].text):
        return Check(NONE, term, dead="a mock answers any unknown method with a true value")
    if holds and role == "asks_closure" and any(map(_is_always_true, inner.parts[1:])):
        return Check(EXISTENCE, operands[0])
    check = Check(EXACT, operands[0], operands[1:], negated=not holds)
    if role == "any":  # `any(x == 7 ...)` looks for a value
        role = "contains" if inner.kind == "call" and terms.literals(inner, refs=0) else "exists"
    if role in ("empty", "exists", "outcome"):
        return check if role == ("empty" if holds else "exists") else replace(check, strictness=EXISTENCE)
    match role if inner.kind == "call" else "", operands:
        case "succeeded", _ if not holds:  # any error will do
            return replace(check, strictness=EXISTENCE)
        case "contains", (choices, value) if holds and is_one_of(value, choices):
            return compare("in", value, choices, truthy=truthy)[0]
        case "contains", _:
            # Every string holds the empty one, but a project's own `Match(a, "")` need not be true.
            is_certain = _is_of_a_library(inner) or operands[0] is receiver(inner)
            strictness = max(of_fragment(operands[-1]), NONE if is_certain else EXISTENCE)
            return replace(check, strictness=strictness if holds else BOUND)
        case "equals", (_, _, *_):
            check = _by_function(inner, "==" if holds else "!=", truthy)[0]
            return replace(check, ignores=frozenset({"case"})) if word.endswith(("fold", "case")) else check
        case "close", (_, right, *rest):
            return replace(check, expected=(right,), tolerance=tolerance_in(inner.parts[1:], *rest[:1]))
    if holds and (word in terms.SIZES or (truthy and inner.kind == "binary" and inner.text == "&")):
        return Check(EXISTENCE, term)  # it is not empty, or two sets share something
    return None


def _found(search: Term) -> Check:
    """That `text.find(part)` gave a position."""
    operands = _operands(value_of(search)) or (search,)
    return Check(of_fragment(operands[-1]), operands[0], operands[1:])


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
