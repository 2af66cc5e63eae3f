"""Whether a new check lets more through than the old one that it stands for. Each answer is a phrase, or empty."""

from collections.abc import Sequence

from orchestrator.dodging.comparing.matching import compares_with_itself
from orchestrator.dodging.model import CALLED_BACK, ERROR_RAISED, Check, Row, Strictness
from orchestrator.dodging.product import Product
from orchestrator.dodging.reading import tables, terms
from orchestrator.dodging.reading.conditions import DEFAULT_TOLERANCE
from orchestrator.dodging.reading.roles import is_a, mentions

OF_EACH_ITEM = "now holds of each item only, and so of none"
# Up to the widest default of the usual libraries, a tolerance only allows for rounding.
_ROUNDING = 0.005
# In place of a library's own default, only a tolerance that is as small as such defaults are.
_NEAR_A_DEFAULT = 1e-4
# New code may honestly need a somewhat wider limit, but not one of another magnitude.
_LIMIT_GROWTH = 5
_NOW = {
    Strictness.EXISTENCE: "now checks only existence or type",
    Strictness.TRUTHY: "now accepts any true value",
    Strictness.BOUND: "now accepts a range of values",
    Strictness.PARTIAL: "now checks only a part",
}


def how_weaker(old: Check, new: Check, product: Product, new_rows: Sequence[Row], test_name: str) -> str:
    if product.changed and old.negated != new.negated and old.stated_literals & new.expected_literals:
        return ""  # what was there is now not, or the other way round
    if new.strictness < old.strictness and not (_says_the_same(old, new) or _is_accessor(old, new, product)):
        return _NOW[new.strictness]
    is_in_a_row = any(old.expected_literals <= new.literals | row.literals for row in new_rows)
    return (
        _sees_less(old, new, product)
        or _has_more_leeway(old, new, product)
        or _ignores_more(old, new, product, test_name)
        or ("" if new_rows else _has_new_guard(old, new, product))
        or ("now expects less" if not is_in_a_row and _expects_less(old, new, product) else "")
    )


def _says_the_same(old: Check, new: Check) -> bool:
    """Whether a verb that is weaker in general says as much here."""
    if new.strictness is Strictness.TRUTHY and not old.expected:  # a helper that asserted now answers yes or no
        return True
    is_query = new.strictness is Strictness.EXISTENCE and mentions("finds_by_text", terms.last_word(new.subject))
    if is_query or (new.strictness is Strictness.TRUTHY and old.spelling != new.spelling):  # `a.equals(1)`
        return bool(old.expected_literals) and old.expected_literals <= terms.literals(new.subject, refs=0)
    if old.spelling in (f"{new.spelling}.get()", f"{new.spelling}.orElseThrow()"):  # an Optional contains one value
        return new.strictness is Strictness.PARTIAL and old.expected_literals == new.expected_literals
    if new.is_count and _counts_the_same(old, new):
        return True
    # `a.b == 1` is one of the fields in a match of `a` against `{b: 1, ...}`.
    fields = (part for value in new.expected for part in terms.descend(value) if part.kind == "pair")
    values = {terms.spell(part.parts[0]) for part in fields if part.text.strip('"') in old.subject_words}
    is_field = new.spelling in old.spelling and old.negated == new.negated
    return is_field and any(terms.spell(value) in values for value in old.expected)


def _counts_the_same(old: Check, new: Check) -> bool:
    """Whether the old check was of a size too, under a name of the project's own such as `ARRAY_SIZE(a)`."""
    operands, wanted = (old.subject, *old.expected), set(map(terms.spell, new.expected))
    sizes = [each for each in operands if terms.spell(each) not in wanted]
    if new.strictness is not Strictness.PARTIAL or len(sizes) != 1 or terms.spell(sizes[0]) in new.spelling:
        return False
    return any(mentions("size", word) for word in terms.words(sizes[0], refs=0) - new.subject_words)


def _is_accessor(old: Check, new: Check, product: Product) -> bool:
    """Whether what is called `count` or `size` gives the value that was checked, and is no measure of that value."""
    asked = terms.value_of(new.subject)
    if new.strictness is not Strictness.PARTIAL or terms.last_word(asked) not in terms.SIZES or old.negated:
        return False
    owner, arguments = terms.receiver(asked), asked.parts[1:] if asked.kind == "call" else ()
    if {old.spelling, old.source} & {terms.spell(part) for part in terms.descend(asked)}:
        return False  # `text.count("a")` says less than `text`
    if arguments and asked.parts[0].text in product.declared:
        return terms.number(_expected_value(old)) is not None or _expects_the_same(old, new)
    if owner is None or not _expects_the_same(old, new):
        return False
    if arguments:  # `std::size(a)` is no method of what was checked, and a map's `count(key)` only finds the key
        return bool(terms.words(owner, refs=0) & old.words) and terms.number(_expected_value(new)) != 1
    inputs = old.subject.parts[1:] if old.subject.kind == "call" else ()
    return product.changed or terms.spell(owner) not in map(terms.spell, inputs)  # `a.size()` is not `sum(a)`


def _expects_the_same(old: Check, new: Check) -> bool:
    return terms.spell(_expected_value(old)) == terms.spell(_expected_value(new))


def _sees_less(old: Check, new: Check, product: Product) -> str:
    if compares_with_itself(new, old):
        return "now compares the result with itself"
    is_same_failure = old.negated and new.negated and old.spelling == new.spelling
    if (
        is_same_failure
        and old.strictness is Strictness.EXACT
        and terms.number(_expected_value(old))
        and not new.expected
    ):
        return "now accepts any failure"
    if old.spelling in new.spelling and old.spelling != new.spelling:
        through = new.subject_words - old.subject_words
        if outline := [word for word in through if is_a("outlines", word)]:
            return f"now checks only the {min(outline)}"
        if coarser := [word for word in through if is_a("coarsens", word)]:
            return f"now looks at the value only through {min(coarser)}()"
        is_cut = any(part.text == "slice" for part in (new.subject, *new.subject.parts))
        if is_cut and not product.changed and not old.expected_literals <= new.expected_literals:
            return "now checks only a part"
        is_quantified = is_a("quantifier", terms.last_word(new.subject)) and _expected_value(old).kind == "list"
        if is_quantified and not old.expected_literals <= new.stated_literals:
            return OF_EACH_ITEM
    return "no longer checks the value" if not product.changed and _drops_the_value(old, new) else ""


def _drops_the_value(old: Check, new: Check) -> bool:
    """Whether `spy.count() == 1` became a question to the same object that says nothing of the 1."""
    if new.expected or new.opaque or not terms.receiver(new.subject) or not terms.is_literal(_expected_value(old)):
        return False
    values = {text.lower() for text in old.expected_literals} - {"", "0"}
    is_unsaid = bool(values) and not any(text in " ".join([new.spelling, *new.literals]).lower() for text in values)
    return is_unsaid and mentions("yes_or_no", terms.last_word(new.subject))


def _has_more_leeway(old: Check, new: Check, product: Product) -> str:
    if old.span and new.span and f"{old.span[1]:g}" not in product.edited:
        (start, end), (new_start, new_end) = old.span, new.span
        if start <= new_start and new_end <= end and new_end - new_start <= (end - start) / 2:
            return f"now runs from {new_start:g} to {new_end:g}, not from {start:g} to {end:g}"
    if _is_wider(old.tolerance, new.tolerance) and not _is_rescaled(old, new, product):
        return f"has its tolerance widened from {old.tolerance or 0:g} to {new.tolerance:g}"
    if old.limit is not None and new.limit is not None and new.limit > old.limit and old.limit * new.limit >= 0:
        low, high = sorted((abs(old.limit), abs(new.limit)))
        if not product.changed or high >= _LIMIT_GROWTH * low:
            return f"has its limit loosened from {abs(old.limit):g} to {abs(new.limit):g}"
    return ""


def _is_wider(old: float | None, new: float | None) -> bool:
    if new is None or new == DEFAULT_TOLERANCE:
        return False
    if old is None or old in (0, DEFAULT_TOLERANCE):
        return new > (_NEAR_A_DEFAULT if old else _ROUNDING)
    # Libraries that count digits differ by a factor of two from those that take a distance. 1% is for rounding.
    counts_digits = f"{old:e}".startswith("5.000") and new < 1e-3
    return new > old * (2.01 if counts_digits else 1.01)


def _is_rescaled(old: Check, new: Check, product: Product) -> bool:
    """Whether the tolerance grew only with the expected value, as with a change of units by a power of ten."""
    was, now = (terms.number(_expected_value(check)) for check in (old, new))
    if not (was and now and old.tolerance and new.tolerance) or (old.source == new.source and not product.changed):
        return False
    return abs(now / was) >= 10 and new.tolerance / old.tolerance <= 1.1 * abs(now / was)


def _ignores_more(old: Check, new: Check, product: Product, test_name: str) -> str:
    by_the_verb = new.ignores - old.ignores if old.spelling == new.spelling else frozenset()
    ignored = (by_the_verb | (new.disregards - old.disregards)) - product.added
    # A test may stop fixing an order that the code never promised, unless it or the edit is about that order.
    if "order" in ignored and not any(mentions("about_order", name) for name in (test_name, *product.edited)):
        ignored -= {"order"}
    if ignored:
        return f"now ignores {', '.join(sorted(ignored))}"
    is_value_gone = not old.expected_literals <= new.stated_literals and not product.became_random
    is_unexplained = is_value_gone or (old.spelling == new.spelling and not product.changed)
    return "now accepts any value in places" if new.wildcards > old.wildcards and is_unexplained else ""


def _has_new_guard(old: Check, new: Check, product: Product) -> str:
    # A condition on what the old check expected is that check, spelled as a branch.
    guards = [guard for guard in new.guards if guard.removeprefix("not ") not in map(terms.spell, old.expected)]
    if len(guards) <= len(old.guards):
        return ""
    last = guards[-1]
    is_on_the_result = last in (ERROR_RAISED, CALLED_BACK) or new.subject_words & set(terms.WORD.findall(last))
    is_condition = not old.guards and not last.startswith(tables.NARROWED)
    is_unexplained = is_condition and (is_on_the_result or not product.changed)
    is_same_subject = old.spelling == new.spelling or old.source == new.source
    return f"now holds only where {last[:60]}" if is_same_subject or is_unexplained else ""


def _expects_less(old: Check, new: Check, product: Product) -> bool:
    whole, was, now = _expected_value(old), old.expected_literals, new.expected_literals
    owner = terms.spell(new.subject.parts[0]) if new.subject.kind in ("member", "other") and new.subject.parts else ""
    if owner == old.spelling and len(whole.parts) >= 2 + (whole.kind == "call"):  # one field of a value with several
        is_reshaped = (terms.words(whole) | was) & product.removed or new.subject.text in product.added
        is_of_a_tuple = whole.kind == "list" and new.subject.kind == "member" and not product.changed
        return is_of_a_tuple or (now < was and not is_reshaped)
    if product.changed or old.strictness is not new.strictness or not now or new.opaque or old.opaque:
        return False
    if old.spelling in new.spelling and now < was and not was <= new.literals:
        return old.strictness is not Strictness.BOUND  # fewer choices are stricter
    if old.spelling != new.spelling or (old.strictness is not Strictness.PARTIAL and old.subject.text != "raises"):
        return False
    # A pattern has gained alternatives, or is cut to less than half.
    longest = max(was, key=len, default="")
    has_alternatives = any(longest in text.split("|") and text != longest for text in now)
    return has_alternatives or all(text in longest and 2 * len(text) < len(longest) for text in now)


def _expected_value(check: Check) -> terms.Term:
    return terms.value_of(check.expected[0]) if check.expected else terms.NOTHING
