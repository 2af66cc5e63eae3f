"""Tells when a function such as `Match` or `Equal` is the code under test, and no way to check some other result.

`assert contains(text, "a")` checks a part of the text. But where it stands for `assert contains(text, row) == wanted`,
what is checked is the answer of `contains`, and that is checked in full.
"""

from collections.abc import Sequence
from dataclasses import replace

from orchestrator.dodging.comparing.accounts import Account
from orchestrator.dodging.model import Check
from orchestrator.dodging.product import Product
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.terms import Term


def read_alike(accounts: Sequence[Account], product: Product) -> None:
    """Where one side of a change checks a function's answer, read the other side's calls of it in that way too."""
    old = _Asked([check for account in accounts for check in account.missing], product)
    new = _Asked([check for account in accounts for check in account.gained], product)
    for account in accounts:
        account.missing, account.gained = list(map(new.reread, account.missing)), list(map(old.reread, account.gained))


class _Asked:
    """The calls whose answers some checks are about."""

    def __init__(self, checks: Sequence[Check], product: Product) -> None:
        subjects = (terms.value_of(check.subject) for check in checks if not check.as_answer and not check.incidental)
        calls = [subject for subject in subjects if subject.kind == "call"]
        self._names = {call.parts[0].text for call in calls}
        self._inputs = set(map(_inputs_of, calls))
        self._product = product

    def reread(self, check: Check) -> Check:
        if (answer := check.as_answer) is None or not self._includes(terms.value_of(answer.subject)):
            return check
        return replace(answer, line=check.line, helper=check.helper, guards=check.guards, each_of=check.each_of)

    def _includes(self, call: Term) -> bool:
        """By the function's name, or, where that has changed, by what it is given."""
        name = call.parts[0].text
        # Of a method, such as `a.contains(b)`, only the code can tell that it is the project's own.
        may_be_renamed = bool(call.parts[2:]) or name in self._product.added or name in self._product.removed
        return name in self._names or (may_be_renamed and _inputs_of(call) in self._inputs)


def _inputs_of(call: Term) -> tuple[str, ...]:
    return tuple(map(terms.spell, (terms.receiver(call) or terms.NOTHING, *call.parts[1:])))
