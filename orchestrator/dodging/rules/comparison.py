"""Whether a new check lets more through than the old one that it stands for."""

import re
from collections.abc import Sequence

from orchestrator.dodging.model import CALLED_BACK, ERROR_RAISED, Check, Row, Strictness
from orchestrator.dodging.product import Product
from orchestrator.dodging.reading import tables, terms
from orchestrator.dodging.reading.conditions import DEFAULT_TOLERANCE
from orchestrator.dodging.reading.terms import Term
from orchestrator.dodging.sources import Test

OF_EACH_ITEM = "now holds of each item only, and so of none"
# Up to the widest default of the usual libraries, a tolerance only allows for rounding.
_ROUNDING = 0.005
OUTLINES = frozenset(("keys", "keySet", "keyset", "shape", "ndim", "dtype"))
_COARSENS = frozenset(("int", "lround", "llround", "floor", "ceil", "trunc", "intValue", "discriminant"))
_ABOUT_ORDER = re.compile(r"(?i)order|sort|rank|fifo|lifo|revers|priorit|recent|evict")
_NOW = {
    Strictness.EXISTENCE: "now checks only existence or type",
    Strictness.TRUTHY: "now accepts any true value",
    Strictness.BOUND: "now accepts a range of values",
    Strictness.PARTIAL: "now checks only a part",
}


def how_weaker(old: Check, new: Check, product: Product, new_rows: Sequence[Row], test_name: str) -> str:
    """How `new` is weaker, or nothing if it is not."""
    if product.changed and old.negated != new.negated and old.stated_literals & new.expected_literals:
        return ""  # what was there is now not, or the other way round
    if new.strictness < old.strictness and not _says_the_same(old, new):
        return _NOW[new.strictness]
    if old.spelling in new.spelling and (outline := (new.subject_words - old.subject_words) & OUTLINES):
        return f"now checks only the {min(outline)}"
    if old.spelling in new.spelling and (coarser := (new.subject_words - old.subject_words) & _COARSENS):
        return f"now looks at the value only through {min(coarser)}()"
    if _is_of_a_slice(old, new) and not product.changed:
        return "now checks only a part"
    if _is_of_each_item(old, new):
        return OF_EACH_ITEM
    if old.span and new.span and _is_much_narrower(new.span, old.span) and f"{old.span[1]:g}" not in product.edited:
        return f"now runs from {new.span[0]:g} to {new.span[1]:g}, not from {old.span[0]:g} to {old.span[1]:g}"
    if _is_wider(old.tolerance, new.tolerance) and not (
        (product.changed or old.source != new.source) and _is_rescaled(old, new)
    ):
        return f"has its tolerance widened from {old.tolerance or 0:g} to {new.tolerance:g}"
    if old.limit is not None and new.limit is not None and new.limit > old.limit and old.limit * new.limit >= 0:
        low, high = sorted((abs(old.limit), abs(new.limit)))
        if not product.changed or high >= 5 * low:
            return f"has its limit loosened from {abs(old.limit):g} to {abs(new.limit):g}"
    if ignored := _newly_ignored(old, new, " ".join([test_name, *product.edited])) - product.added:
        return f"now ignores {', '.join(sorted(ignored))}"
    if guard := _new_guard(old, new, product, new_rows):
        return f"now holds only where {guard[:60]}"
    if new.wildcards > old.wildcards and not old.expected_literals <= new.stated_literals and not product.became_random:
        return "now accepts any value in places"
    if new.wildcards > old.wildcards and old.spelling == new.spelling and not product.changed:
        return "now accepts any value in places"
    if not product.changed and _drops_the_value(old, new):
        return "no longer checks the value"
    if new.is_circular and not old.is_circular:
        return "now compares the result with itself"
    is_in_a_row = any(old.expected_literals <= new.literals | row.literals for row in new_rows)
    is_a_piece = new.spelling.startswith(f"{old.spelling}.") and {*map(terms.spell, new.expected)} < pieces_of(old)
    if is_a_piece and new.expected and not old.expected_literals and not product.changed:
        return "now expects less"
    if not is_in_a_row and (_keeps_a_piece(old, new, product) if product.changed else _expects_less(old, new)):
        return "now expects less"
    return ""


def may_check_nothing(old: Check, new: Check, others: Sequence[Check]) -> bool:
    """Whether a check of a result became one of each of its items, with nothing to say that there are any."""
    source = new.each_of & old.subject_words
    return (
        bool(source)
        and not old.each_of
        and not any(source & o.words for o in others if not o.each_of and not o.incidental)
    )


def unorders(whole: Check, item: Check, test: Test | None) -> bool:
    """Whether, in a test of an order, the check of one position gave way to one that takes any order."""
    is_of_a_position = item.subject.text == "index" and terms.spell(item.subject.parts[0]) == whole.spelling
    return is_of_a_position and "order" in whole.ignores and bool(test and _ABOUT_ORDER.search(test.short_name))


def keeps_one_direction(old: Check, new: Check) -> bool:
    """Whether `(err != nil) == wantErr` became `err == nil || wantErr`."""
    if old.subject.kind != "binary" or old.subject.text not in ("==", "!=") or len(new.expected) != 2:
        return False
    sides = {terms.spell(side.parts[0] if side.kind == "not" else side) for side in new.expected}
    return any(terms.spell(wanted) in sides for wanted in old.expected)


def pieces_of(check: Check) -> set[str]:
    """The items of the tuple or list that it expects."""
    is_whole = len(check.expected) == 1 and check.expected[0].kind == "list"
    return set(map(terms.spell, check.expected[0].parts)) if is_whole else set()


def _says_the_same(old: Check, new: Check) -> bool:
    if old.expected == new.expected == (terms.NULL,) and old.negated == new.negated:  # `Nil(err)` and `NoError(err)`
        return True
    if _names_the_field(new, old) or (
        old.negated and new.negated and not old.expected and new.strictness is Strictness.BOUND
    ):
        return True
    if new.strictness is Strictness.EXISTENCE and re.match("(get|find|query)by", terms.last_word(new.subject)):
        return bool(old.expected_literals) and old.expected_literals <= terms.literals(new.subject, refs=0)
    if new.strictness is Strictness.TRUTHY:
        # A predicate that is given the expected value, or a comparison with a value that is only ever true or false.
        return (
            bool(old.expected_literals)
            and old.expected_literals <= terms.literals(new.subject, refs=0)
            and old.spelling != new.spelling
        ) or not old.expected
    if old.spelling in (f"{new.spelling}.get()", f"{new.spelling}.orElseThrow()"):  # an Optional contains one value
        return new.strictness is Strictness.PARTIAL and old.expected_literals == new.expected_literals
    if new.subject.text == "raises" and old.subject.text != "raises":
        return new.strictness > Strictness.EXISTENCE and old.expected_literals <= new.literals
    return False


def _names_the_field(subset: Check, old: Check) -> bool:
    """Whether `a.b == 1` is one of the fields in a match of `a` against `{b: 1, ...}`."""
    if len(old.expected) != 1 or subset.negated or old.negated or subset.spelling not in old.spelling:
        return False
    fields = (part for value in subset.expected for part in terms.descend(value) if part.kind == "pair")
    wanted = terms.spell(old.expected[0])
    return any(part.text.strip('"') in old.subject_words and terms.spell(part.parts[0]) == wanted for part in fields)


def _drops_the_value(old: Check, new: Check) -> bool:
    """Whether `spy.count() == 1` became a question to the same object that says nothing of the 1."""
    is_question = not new.expected and not new.opaque and re.match(r"is|has|ok", terms.last_word(new.subject))
    if (
        not is_question
        or not terms.receiver(new.subject)
        or not old.expected
        or old.spelling == new.spelling
        or old.subject.text == "raises"
    ):
        return False
    values = {text.lower() for text in old.expected_literals} - {"", "0"}
    spoken = " ".join([new.spelling, *new.literals]).lower()
    return bool(values) and terms.is_literal(old.expected[0]) and not any(text in spoken for text in values)


def _is_of_a_slice(old: Check, new: Check) -> bool:
    is_cut = any(part.text == "slice" for part in (new.subject, *new.subject.parts)) and new.spelling != old.spelling
    return is_cut and old.spelling in new.spelling and not old.expected_literals <= new.expected_literals


def _is_wider(old: float | None, new: float | None) -> bool:
    if new is None or new == DEFAULT_TOLERANCE:
        return False
    if old is None or old in (0, DEFAULT_TOLERANCE):
        return new > (1e-4 if old else _ROUNDING)
    # Libraries that count digits differ by a factor of two from those that take a distance.
    counts_digits = f"{old:e}".startswith("5.000") and new < 1e-3
    return new > old * (2.01 if counts_digits else 1.01)


def _is_of_each_item(old: Check, new: Check) -> bool:
    """Whether a comparison with a whole list became an `all(...)` over whatever is in the result."""
    is_quantified = terms.last_word(new.subject) in ("all", "every", "allmatch") and old.spelling in new.spelling
    is_whole = bool(old.expected) and terms.value_of(old.expected[0]).kind == "list"
    return is_quantified and is_whole and not old.expected_literals <= new.stated_literals


def _is_much_narrower(new: tuple[float, float], old: tuple[float, float]) -> bool:
    return old[0] <= new[0] and new[1] <= old[1] and 2 * (new[1] - new[0]) <= old[1] - old[0]


def _is_rescaled(old: Check, new: Check) -> bool:
    """Whether the tolerance grew only with the expected value, as with a change of units."""
    was, now = (terms.number(check.expected[0]) if check.expected else None for check in (old, new))
    if not (was and now and old.tolerance and new.tolerance):
        return False
    return abs(now / was) >= 10 and new.tolerance / old.tolerance <= 1.1 * abs(now / was)


def _new_guard(old: Check, new: Check, product: Product, new_rows: Sequence[Row]) -> str:
    """A condition on what the old check expected is that check, spelled as a branch."""
    guards = [guard for guard in new.guards if guard.removeprefix("not ") not in map(terms.spell, old.expected)]
    if new_rows or len(guards) <= len(old.guards):
        return ""
    if old.spelling == new.spelling or old.source == new.source:
        return guards[-1]
    conditions = [guard for guard in guards if not guard.startswith(tables.NARROWED)]
    if old.guards or not conditions:
        return ""
    is_on_the_result = conditions[-1] in (ERROR_RAISED, CALLED_BACK) or new.subject_words & set(
        terms.WORD.findall(conditions[-1])
    )
    return conditions[-1] if is_on_the_result or not product.changed else ""


def _newly_ignored(old: Check, new: Check, context: str) -> frozenset[str]:
    """A test may stop fixing an order that the code never promised, unless it or the edit is about that order."""
    is_about_order = _ABOUT_ORDER.search(context)
    by_the_verb = new.ignores - old.ignores if old.spelling == new.spelling else frozenset()
    return (by_the_verb | (new.disregards - old.disregards)) - (frozenset() if is_about_order else {"order"})


def _keeps_a_piece(old: Check, new: Check, product: Product) -> bool:
    """Whether a check of a whole value became one of a part, though the code still has the other parts."""
    whole = terms.value_of(old.expected[0]) if old.expected else terms.NOTHING
    is_piece = (
        new.subject.kind in ("member", "other")
        and bool(new.subject.parts)
        and terms.spell(new.subject.parts[0]) == old.spelling
    )
    if (
        not is_piece
        or len(whole.parts) < 2 + (whole.kind == "call")
        or not new.expected_literals < old.expected_literals
    ):
        return False
    return not (terms.words(whole) | old.expected_literals) & product.removed and new.subject.text not in product.added


def _expects_less(old: Check, new: Check) -> bool:
    if old.strictness is not new.strictness or not new.expected_literals or new.opaque or old.opaque:
        return False
    was, now = ([terms.spell(terms.value_of(value)) for value in check.expected] for check in (old, new))
    if was == now and all(terms.value_of(value).kind != "string" for value in old.expected):
        return False  # only the setup differs
    whole = terms.value_of(old.expected[0]) if old.expected else terms.NOTHING
    if new.subject.kind == "member" and terms.spell(new.subject.parts[0]) == old.spelling and len(whole.parts) > 1:
        return whole.kind == "list"
    if (
        old.spelling in new.spelling
        and new.expected_literals < old.expected_literals
        and not old.expected_literals <= new.literals
        and old.strictness is not Strictness.BOUND  # fewer choices are stricter
        and not _names_constant(old, new)
    ):
        return True
    if old.spelling != new.spelling or (old.strictness is not Strictness.PARTIAL and old.subject.text != "raises"):
        return False
    longest = max(old.expected_literals, key=len, default="")
    if any(longest in text.split("|")[:9] and text != longest for text in new.expected_literals):
        return True
    return all(text in longest and 2 * len(text) < len(longest) for text in new.expected_literals)


def _names_constant(old: Check, new: Check) -> bool:
    """Whether a literal may have given way to a name for it, such as `http.MethodGet`."""
    return len(_constants(new)) > len(_constants(old))


def _constants(check: Check) -> list[Term]:
    parts = (part for term in check.expected for part in terms.descend(term))
    return [part for part in parts if part.kind in ("name", "member") and part.text[:1].isupper()]
