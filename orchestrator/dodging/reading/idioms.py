"""A place in a test, and the idioms of control flow that decide whether a failure there counts."""

import re
from collections import Counter
from typing import NamedTuple

from orchestrator.dodging.model import Check, Strictness
from orchestrator.dodging.reading import assertions, terms
from orchestrator.dodging.reading.conditions import claims
from orchestrator.dodging.reading.scope import Scope
from orchestrator.dodging.reading.terms import Link, Term

_ASSERTERS = (["assert", "New"], ["require", "New"], ["s", "Require"], ["s", "Assert"])
_WAITS = re.compile(r"\b(done|cb|callback|next)\b|\bt\.(end|plan)\b|Timers|fakeAsync")


class Place(NamedTuple):
    """What holds at one place in a test."""

    scope: Scope
    dead: str = ""
    guards: tuple[str, ...] = ()
    branch: tuple[Term, bool] | None = None
    """The innermost condition, and its value here."""
    attempt: Term | None = None
    """The `try` whose body this is."""
    in_loop: bool = False
    in_callback: bool = False
    line: int = 0
    """Within a helper, the line of the test that called it."""


def fails(term: Term) -> bool:
    """Whether the term fails the test on the spot."""
    if term.kind == "block":
        return any(map(fails, term.parts))
    return term.kind == "throw" or (term.kind == "call" and assertions.is_failure(terms.chain(term)))


def leaves_on_success(body: Term) -> bool:
    branches = (part.parts[1] for part in terms.descend(body) if part.kind == "if")
    return any(step.kind == "jump" and step.text != "continue" for branch in branches for step in terms.descend(branch))


def passes_on(catch: Term, scope: Scope) -> bool:
    """Whether a `catch` throws again, or keeps the error in a variable that is used outside it."""
    parts = list(terms.descend(catch))
    inside = Counter(part.text for part in parts if part.kind in ("name", "assign"))
    kept = (part.text for part in parts if part.kind == "assign" or (part.kind == "name" and "err" in part.text))
    names = set(kept) - set(terms.WORD.findall(catch.text))
    return any(part.kind == "throw" for part in parts) or any(scope.mentions[name] > inside[name] for name in names)


def floats(links: list[Link], at: Place) -> bool:
    """Whether a statement starts work that nothing waits for."""
    names = {link.name for link in links}
    is_late = names & {"then", "rejects", "resolves", "setTimeout", "setImmediate"}
    waits = _WAITS.search(at.scope.definition.text) or links[0].name in ("cy", "then") or at.in_callback
    return bool(is_late) and at.scope.outline.language.truthy and not waits


def split_at_the_error(contexts: Term, body: Term) -> tuple[Term, Term]:
    """What runs of a `with raises(...)` block, and the checks that stand after the call that raises."""
    steps = body.parts if body.kind == "block" and re.search(r"[rR]aises", terms.spell(contexts)) else ()
    for at in reversed(range(len(steps))):
        if steps[at].kind != "call":
            break
        if not assertions.is_assertion(terms.chain(steps[at])):
            return Term("block", "", steps[: at + 1], body.line), Term("block", "", steps[at + 1 :])
    return body, terms.NOTHING


def by_library_name(term: Term, scope: Scope) -> Term:
    """`assert.Equal(x, y)` for `a.Equal(x, y)`, after `a := assert.New(t)`."""
    owner = terms.receiver(term)
    made = scope.names.get(owner.text) if owner and owner.kind == "name" and term.kind == "call" else None
    if made is None or (value := terms.value_of(made)).kind != "call":
        return term
    if [link.name for link in terms.chain(value)][-2:] not in _ASSERTERS:
        return term
    method = Term("member", term.parts[0].text, (Term("name", "assert"),))
    return Term("call", "", (method, *term.parts[1:]), term.line)


def can_fail(handler: Term) -> bool:
    if handler.kind != "lambda":
        return not terms.spell(handler).startswith(("console.", "noop"))
    return (
        any(
            part.kind == "throw" or re.match(r"expect|assert|fail|done|should|reject", part.text)
            for part in terms.descend(handler)
        )
        or handler.parts[0].kind == "name"
    )


def failure_at(at: Place) -> list[Check]:
    """What a `fail()` at this place checks."""
    if at.branch and at.branch[0].text == "raised":
        checks = [Check(Strictness.EXISTENCE, at.branch[0], incidental=True)]
    elif at.branch:
        checks = claims(at.branch[0], at.scope.outline.language.truthy, not at.branch[1])
        for check in checks:
            check.from_branch = at.branch[0]
    elif at.attempt:
        caught = [word for word in terms.WORD.findall(at.attempt.parts[2].text) if word[0].isupper() or "_" in word]
        code = [part for part in at.attempt.parts[0].parts if not fails(part)]
        checks = [
            assertions.raises(
                at.scope.expand(Term("block", "", tuple(code))), tuple(Term("name", word) for word in caught)
            )
        ]
    else:
        checks = [Check(Strictness.EXACT, Term("name", "fail"), incidental=at.in_callback)]
    return checks
