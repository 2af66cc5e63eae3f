"""A place in a test, and the idioms of control flow that decide whether a failure there counts."""

import re
from collections import Counter
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from orchestrator.dodging.model import Check, Strictness
from orchestrator.dodging.reading import assertions, terms, verbs
from orchestrator.dodging.reading.conditions import claims
from orchestrator.dodging.reading.roles import Chain, mentions
from orchestrator.dodging.reading.scope import Scope
from orchestrator.dodging.reading.terms import Term

CERTAIN_FAILURE = Term("name", "fail")
"""The subject of a failure that no condition guards."""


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
    result_is_used: bool = False
    """Within a helper, whether its caller looks at what it returns."""
    line: int = 0
    """Within a helper, the line of the test that called it."""
    message: tuple[Term, ...] = ()
    """A reason that follows the call, as in `GTEST_SKIP() << "why"` and `assumeThat(x).as("why")`."""

    def voided(self, why: str) -> "Place":
        return self._replace(dead=self.dead or why) if why else self

    def guarded(self, guard: str) -> "Place":
        return self._replace(guards=(*self.guards, guard)) if guard else self


def fails(term: Term) -> bool:
    """Whether the term fails the test on the spot."""
    if term.kind == "block":
        return any(map(fails, term.parts))
    return term.kind == "throw" or (term.kind == "call" and assertions.fails(Chain.of(term)))


def retries(over: Term, body: Term, at: Place) -> bool:
    """Whether a loop over attempts ends at the first success. A helper that only waits for a server is no retry."""
    if at.scope.depth and mentions("waits", at.scope.definition.name):
        return False
    if over.text == "&&" and not mentions("pauses", terms.spell(body)):
        return True
    branches = (part.parts[1] for part in terms.descend(body) if part.kind == "if")
    return any(step.kind == "jump" and step.text != "continue" for branch in branches for step in terms.descend(branch))


def only_repeats(body: Term, counter: str) -> bool:
    """Whether every turn of a loop does the same, and at once. With a pause in it, it waits for something."""
    names = terms.words(body, refs=0)
    return counter not in names and not any(mentions("pauses", name) for name in names)


def returns_from_finally(rest: Term) -> bool:
    steps = (step for clause in rest.parts for step in (clause.parts if clause.kind == "block" else (clause,)))
    return any(step.kind == "jump" and step.text == "return" for step in steps)


def returns_error(jump: Term) -> bool:
    """As a helper does that leaves it to its caller to fail the test."""
    return bool(jump.parts) and Chain.of(jump.parts[-1]).is_a("makes_error")


def passes_on(catch: Term, scope: Scope) -> bool:
    """Whether a `catch` throws again, or keeps the error in a variable that is used outside it."""
    parts = list(terms.descend(catch))
    kept = {part.text for part in parts if part.kind == "assign"}
    kept |= {part.text for part in parts if part.kind == "name" and mentions("errors", part.text)}
    kept -= set(terms.WORD.findall(catch.text))
    return any(part.kind == "throw" for part in parts) or _escapes(kept, catch, scope)


def _escapes(names: set[str], term: Term, scope: Scope) -> bool:
    """Whether one of the names is also used outside the term."""
    inside = Counter(part.text for part in terms.descend(term) if part.kind in ("name", "assign"))
    return any(scope.mentions[name] > inside[name] for name in names)


def straightened(steps: tuple[Term, ...]) -> tuple[Term, ...]:
    """The steps of a block, with a failure that follows a way out moved to where that way is not taken.

    `if ok: return` and then `fail()` is a check of `ok`, and likewise after a `catch` that returns.
    """
    nested = (step.parts if (step.kind, step.text) == ("block", terms.STEPS) else (step,) for step in steps)
    steps = tuple(chain.from_iterable(nested))
    last = next((at for at, step in enumerate(steps) if at and fails(step)), None)
    for at in reversed(range(last or 0)):
        step, rest = steps[at], steps[at + 1 :]
        if step.kind == "if" and _leaves(step.parts[1]) and not step.parts[2].parts:
            return (*steps[:at], Term("if", step.text, (*step.parts[:2], Term("block", "", rest)), step.line))
        if step.kind == "if" and _leaves(step.parts[2]) and step.parts[1] is terms.NOTHING:  # `a || return`
            return (*steps[:at], Term("if", "", (step.parts[0], Term("block", "", rest), step.parts[2]), step.line))
        if step.kind == "loop" and (awaited := _way_out(step.parts[1])):  # it polls until the condition holds
            return (*steps[: at + 1], Term("if", "", (awaited, terms.NOTHING, Term("block", "", rest)), step.line))
        if step.kind == "try" and step.parts[2:] and all(_leaves(catch.parts[0]) for catch in step.parts[2:]):
            body = Term("block", "", (*step.parts[0].parts, *rest))
            return (*steps[:at], Term("try", "", (body, *step.parts[1:]), step.line))
    return steps


def _way_out(body: Term) -> Term | None:
    """The one condition on which the body of a loop returns."""
    while len(body.parts) == 1 and body.parts[0].kind == "block":
        body = body.parts[0]
    ways = [step for step in body.parts if step.kind == "if" and _leaves(step.parts[1])]
    returns = len(ways) == 1 and any(part.text == "return" for part in terms.descend(ways[0].parts[1]))
    return ways[0].parts[0] if returns else None


def _leaves(branch: Term) -> bool:
    return branch.kind == "jump" or (branch.kind == "block" and bool(branch.parts) and _leaves(branch.parts[-1]))


def is_own_failure(term: Term, at: Place) -> bool:
    """Whether a test program with no framework fails here: by `++failures`, or by `return 1` from `main`."""
    if term.kind == "jump":
        return at.scope.definition.name == "main" and assertions.is_bad_status(term.parts)
    name = term.parts[0].text if term.text == "++" else ""
    if not mentions("failures", name):
        return False
    if not (found := at.scope.find(name)):
        return re.search(rf"\b(return|exit|if|assert)\b[^;{{\n]*\b{name}\b", at.scope.definition.text) is not None
    if found[1].parameters is not None:
        return False
    if not at.scope.outline.find("main", ""):  # the count is for another file to report
        return True
    return re.search(rb"(return|exit|if) ?\(?[^;\n]*\b%s\b" % name.encode(), at.scope.outline.data) is not None


def drops_panic(deferred: Term, scope: Scope) -> bool:
    """Whether a deferred function calls `recover()`, and hands nothing of it to the function around it."""
    if deferred.parts[0].kind != "lambda" or "recover" not in terms.words(deferred):
        return False
    assigned = {part.text for part in terms.descend(deferred) if part.kind == "assign"}
    return not _escapes(assigned - {"_"}, deferred, scope)


def split_at_the_error(contexts: Term, body: Term) -> tuple[Term, Term]:
    """What runs of a `with raises(...)` block, and the checks that stand after the call that raises."""
    steps = body.parts if body.kind == "block" and mentions("raises", terms.spell(contexts)) else ()
    for at in reversed(range(len(steps))):
        if steps[at].kind != "call":
            break
        if not assertions.asserts(Chain.of(steps[at])):
            return Term("block", "", steps[: at + 1], body.line), Term("block", "", steps[at + 1 :])
    return body, terms.NOTHING


def by_library_name(term: Term, scope: Scope) -> Term:
    """The call as its library spells it: after `a := assert.New(t)`, or `import {equal as same}`."""
    callee, owner = term.parts[0], terms.receiver(term)
    if term.kind == "call" and callee.kind == "name":
        meant = terms.value_of(scope.expand(callee))
        is_alias = meant.kind == "member" and assertions.asserts(Chain.of(Term("call", "", (meant, term))))
        callee = meant if is_alias else callee
    elif term.kind == "call" and owner and owner.kind == "name":
        header = scope.definition.text[: scope.definition.text.find("\n")]
        if header.startswith(f"func ({owner.text} *") and "Suite)" in header:  # a method of testify's suite
            callee = Term("member", callee.text, (Term("name", "s"),))
        elif (made := scope.names.get(owner.text)) and Chain.of(terms.value_of(made)).is_a("makes_asserter"):
            callee = Term("member", callee.text, (Term("name", "assert"),))
    return term if callee is term.parts[0] else Term("call", "", (callee, *term.parts[1:]), term.line)


def failure_at(at: Place) -> list[Check]:
    """What a `fail()` at this place checks."""
    if at.branch:
        condition, holds = at.branch
        if condition.text == "raised":
            return [Check(Strictness.EXISTENCE, condition, incidental=True)]
        checks = claims(condition, at.scope.outline.language.truthy, not holds)
        return [replace(check, from_branch=condition) for check in checks]
    if not at.attempt:
        return [Check(Strictness.EXACT, CERTAIN_FAILURE, incidental=at.in_callback)]
    caught = (word for word in terms.WORD.findall(at.attempt.parts[2].text) if word[0].isupper() or "_" in word)
    code = Term("block", "", tuple(part for part in at.attempt.parts[0].parts if not fails(part)))
    return [verbs.raises(at.scope.expand(code), tuple(Term("name", word) for word in caught))]
