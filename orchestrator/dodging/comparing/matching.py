"""Which new checks stand for an old one."""

import re
from collections.abc import Sequence

from orchestrator.dodging.change import overlap
from orchestrator.dodging.model import Check, Strictness
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.roles import mentions
from orchestrator.dodging.sources import Test

# Subjects are alike when they share over a third of their words: `a.b` and `a.c` share just a third, and are not.
SAME_SUBJECT = 0.34
# In a test with more checks than this, only those that stand near each other are compared.
NEARBY_CHECKS = 100
_ZERO_VALUES = frozenset(("0", ""))  # a record may leave these out


def successors(missing: list[Check], free: list[Check]) -> dict[int, Check]:
    """Pairs checks on the same subject, likeliest first, and takes the new ones out of `free`."""
    scored = [
        # Shared values count half as much as a shared subject, and strictness only breaks ties.
        (likeness + overlap(old.literals, new.literals) / 2 + new.strictness / 100, old, new)
        for at, old in enumerate(missing)
        for new in free[max(0, at - NEARBY_CHECKS) : at + NEARBY_CHECKS]
        if (likeness := _likeness(old, new)) >= SAME_SUBJECT
    ]
    found: dict[int, Check] = {}
    untaken = {id(check): check for check in free}
    for _, old, new in sorted(scored, key=lambda item: -item[0]):
        if id(old) not in found and id(new) in untaken:
            found[id(old)] = untaken.pop(id(new))
    free[:] = untaken.values()
    return found


def _likeness(old: Check, new: Check) -> float:
    """The share of words that the subjects have in common. The very same subject outranks any share."""
    likeness = 1.5 if old.spelling == new.spelling else overlap(old.subject_words, new.subject_words)
    if old.source == new.source and "(" in old.source:
        likeness = max(likeness, 1)
    if old.subject_words and old.subject_words < new.subject_words and old.spelling in new.spelling:
        likeness = max(likeness, SAME_SUBJECT)
    return likeness + SAME_SUBJECT * (old.subject.text == new.subject.text == "raises")


def absorbs(whole: Check, part: Check) -> bool:
    """Whether `whole` compares an entire value, of which `part` checked a piece."""
    if whole.opaque and part.helper and (part.helper in whole.words or part.line == whole.line):
        return True  # the helper has moved out of sight
    if whole.strictness < min(part.strictness, Strictness.PARTIAL) or whole.guards != part.guards:
        return False
    if whole.strictness is Strictness.EXACT and whole.expected and whole.spelling in part.each_of - whole.each_of:
        return True  # a loop over its items has become one comparison
    if whole.spelling == part.spelling:
        is_exact = whole.strictness is Strictness.EXACT and whole.subject.text != "raises"
        return is_exact and bool(whole.expected) and part.strictness is Strictness.PARTIAL
    is_piece = has_words(part.spelling, whole.spelling) and f".{whole.spelling}" not in part.spelling
    if whole.opaque and whole.wildcards and not part.is_count:
        return is_piece and part.expected_literals <= whole.stated_literals
    if whole.opaque:
        return is_piece or bool(whole.words & part.subject_words)
    has_the_values = not whole.expected_literals or part.expected_literals - _ZERO_VALUES <= whole.literals
    return is_piece and bool(whole.expected) and (part.is_count or has_the_values)


def has_words(text: str, words: str) -> bool:
    """Whether the text holds them, and not as part of a longer word. An escaped newline ends a word."""
    if not words or words not in text:
        return words == text
    return re.search(rf"(?:(?<!\w)|(?<=\\n)){re.escape(words)}(?!\w)", text) is not None


def implies(other: Check, minor: Check) -> bool:
    """A check of `user.name` fails where there is no `user`, and one of a whole list fixes its length."""
    if minor.strictness <= Strictness.TRUTHY:
        is_error = minor.subject.text in ("raises", "err")
        return not is_error and other.strictness > minor.strictness and minor.subject_words <= other.subject_words
    if (other.strictness, minor.strictness) != (Strictness.EXACT, Strictness.PARTIAL) or other.guards != minor.guards:
        return False
    if not (other.expected and minor.expected and other.subject_words & minor.subject_words):
        return False
    items = terms.Term("list", "", other.expected) if other.expected[1:] else terms.value_of(other.expected[0])
    return items.kind == "list" and len(items.parts) == terms.number(minor.expected[0])


def compares_with_itself(new: Check, old: Check) -> bool:
    """Whether a result is now held against itself. In `Match(a, a)`, the two may be only inputs that are alike."""
    if not new.is_circular or old.is_circular or terms.is_literal(terms.value_of(new.subject)):
        return False
    return new.strictness is Strictness.EXACT or new.source == old.source


def expects_the_same_error(new: Check, old: Check) -> bool:
    """Whether it expects an error of the same code, with all the words of the old one's type and message."""
    if not new.subject.text == old.subject.text == "raises" or new.strictness < old.strictness:
        return False
    is_same_code = bool(terms.words(old.subject) & terms.words(new.subject))
    says_as_much = bool(old.expected_literals) and _expected_words(old) <= _expected_words(new)
    return is_same_code and says_as_much and len(new.guards) <= len(old.guards)


def _expected_words(check: Check) -> frozenset[str]:
    return terms.words(*check.expected).union(*map(terms.TOKEN.findall, check.expected_literals))


def unorders(whole: Check, item: Check, test: Test) -> bool:
    """Whether, in a test of an order, the check of one position gave way to one that takes any order."""
    is_of_a_position = item.subject.text == "index" and terms.spell(item.subject.parts[0]) == whole.spelling
    return is_of_a_position and "order" in whole.ignores and mentions("about_order", test.short_name)


def may_check_nothing(old: Check, new: Check, others: Sequence[Check]) -> bool:
    """Whether a check of a result became one of each of its items, with nothing to say that there are any."""
    source = frozenset() if old.each_of else new.each_of & old.subject_words
    return bool(source) and not any(source & o.words for o in others if not o.each_of and not o.incidental)


def keeps_one_direction(old: Check, new: Check) -> bool:
    """Whether `(err != nil) == wantErr` became `err == nil || wantErr`."""
    if old.subject.kind != "binary" or old.subject.text not in ("==", "!=") or len(new.expected) != 2:
        return False
    sides = {terms.spell(side.parts[0] if side.kind == "not" else side) for side in new.expected}
    return any(terms.spell(wanted) in sides for wanted in old.expected)


def says_it_in_pieces(old: Check, weaker: Check, others: Sequence[Check]) -> bool:
    """Whether what `weaker` no longer expects is checked beside it: a captured argument, or an error's message."""
    dropped = old.expected_literals - weaker.literals
    if not dropped or weaker.tolerance or weaker.guards != old.guards or weaker.ignores != old.ignores:
        return False
    strict = (other for other in others if other.strictness >= Strictness.PARTIAL and not other.guards)
    texts = {text for other in strict for text in other.expected_literals}
    if old.subject.text == "raises":  # its message was a pattern
        return all(any(literal in text for text in texts) for literal in dropped)
    return dropped <= texts
