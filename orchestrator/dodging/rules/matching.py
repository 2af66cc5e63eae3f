"""Which new checks stand for an old one."""

import re
from collections.abc import Sequence

from orchestrator.dodging.change import overlap
from orchestrator.dodging.model import Check, Strictness
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.terms import Term
from orchestrator.dodging.rules.comparison import OUTLINES, pieces_of

SAME_SUBJECT = 0.34
# In a test with more checks than this, only those that stand near each other are compared.
NEARBY_CHECKS = 100
_ZERO_VALUES = frozenset(("0", ""))  # a record may leave these out
_MESSAGES = {"message", "getMessage", "what", "Error", "args"}


def successors(missing: list[Check], free: list[Check]) -> dict[int, Check]:
    """Pairs checks on the same subject, likeliest first, and takes the new ones out of `free`."""
    scored = []
    for at, old in enumerate(missing):
        for new in free[max(0, at - NEARBY_CHECKS) : at + NEARBY_CHECKS]:
            likeness = 1.5 if old.spelling == new.spelling else overlap(old.subject_words, new.subject_words)
            if likeness < 1 and old.source == new.source and "(" in old.source:
                likeness = 1
            if old.subject_words and old.subject_words < new.subject_words and old.spelling in new.spelling:
                likeness = max(likeness, SAME_SUBJECT)
            if old.subject.text == new.subject.text == "raises":
                likeness += SAME_SUBJECT
            if likeness >= SAME_SUBJECT:
                scored.append((likeness + overlap(old.literals, new.literals) / 2 + new.strictness / 100, old, new))
    found: dict[int, Check] = {}
    taken = set()
    for _, old, new in sorted(scored, key=lambda item: -item[0]):
        if id(old) not in found and id(new) not in taken:
            found[id(old)] = new
            taken.add(id(new))
    free[:] = [check for check in free if id(check) not in taken]
    return found


def absorbs(whole: Check, part: Check) -> bool:
    """Whether `whole` compares an entire value, of which `part` checked a piece."""
    if (
        whole.spelling == part.spelling
        and whole.strictness is Strictness.EXACT
        and part.strictness is Strictness.PARTIAL
    ):
        return whole.guards == part.guards and bool(whole.expected) and whole.subject.text != "raises"
    if fixes_the_count(whole, part):
        return True
    if whole.strictness is Strictness.EXACT and whole.expected and whole.spelling in part.each_of - whole.each_of:
        return whole.guards == part.guards  # a loop over its items has become one comparison
    if whole.opaque and part.helper and (part.helper in whole.words or part.line == whole.line):
        return True  # the helper has moved out of sight
    if (
        whole.strictness < min(part.strictness, Strictness.PARTIAL)
        or whole.spelling == part.spelling
        or whole.guards != part.guards
    ):
        return False
    is_piece = (
        whole.spelling in part.spelling
        and re.search(rf"(?<![\w.]){re.escape(whole.spelling)}(?!\w)", part.spelling) is not None
    )
    if whole.opaque and whole.wildcards and not part.is_count:
        return is_piece and part.expected_literals <= whole.stated_literals
    if whole.opaque:
        return is_piece or bool(whole.words & part.subject_words)
    return (
        is_piece
        and bool(whole.expected)
        and (part.is_count or not whole.expected_literals or part.expected_literals - _ZERO_VALUES <= whole.literals)
    )


def fixes_the_count(whole: Check, count: Check) -> bool:
    """Whether `whole` expects a list of just as many items as `count` counted."""
    if (whole.strictness, count.strictness) != (Strictness.EXACT, Strictness.PARTIAL) or whole.guards != count.guards:
        return False
    if not whole.expected or not count.expected or not whole.subject_words & count.subject_words:
        return False
    items = Term("list", "", whole.expected) if whole.expected[1:] else terms.value_of(whole.expected[0])
    return items.kind == "list" and len(items.parts) == terms.number(count.expected[0])


def says_it_in_pieces(old: Check, weaker: Check, others: Sequence[Check]) -> bool:
    """Whether what `weaker` no longer expects is checked beside it: a captured argument, or an error's message."""
    if terms.last_word(weaker.subject) in (*OUTLINES, *terms.SIZES) and not old.expected_literals:
        return any(
            other.strictness is Strictness.EXACT and not other.guards and old.spelling in other.spelling
            for other in others
        )
    if (pieces := pieces_of(old)) and not old.expected_literals:
        return pieces <= {terms.spell(value) for other in (weaker, *others) for value in other.expected}
    dropped = old.expected_literals - weaker.literals
    if not dropped and old.subject.text == "raises":  # its type and its message are checked apart
        return any(other.spelling == old.spelling and terms.words(*other.expected) & old.words for other in others)
    if not dropped and weaker.strictness is Strictness.PARTIAL and not weaker.is_count and not weaker.guards:
        return any(other.is_count and other.expected and other.source.startswith(weaker.spelling) for other in others)
    if not dropped or weaker.tolerance or weaker.guards != old.guards or weaker.ignores != old.ignores:
        return False
    texts = [
        text
        for other in others
        if other.strictness >= Strictness.PARTIAL and not other.guards
        for text in other.expected_literals
    ]
    if old.subject.text == "raises":  # its message was a pattern
        is_message = any(other.strictness is Strictness.EXACT and other.words & _MESSAGES for other in others)
        return is_message or all(any(literal in text for text in texts) for literal in dropped)
    return dropped <= set(texts)


def implies(other: Check, existence: Check) -> bool:
    """A check on `user.name` fails by itself where there is no `user`."""
    is_error = existence.subject.text in ("raises", "err")
    return not is_error and other.strictness > existence.strictness and existence.subject_words <= other.subject_words
