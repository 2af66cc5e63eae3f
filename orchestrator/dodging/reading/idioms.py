"""A place in a test, and the idioms of control flow that decide whether a failure there counts."""

import re
from collections import Counter
from typing import NamedTuple

from orchestrator.dodging.model import Check, Strictness
from orchestrator.dodging.reading import assertions, terms, verbs
from orchestrator.dodging.reading.conditions import claims
from orchestrator.dodging.reading.outline import Outline
from orchestrator.dodging.reading.scope import Scope
from orchestrator.dodging.reading.terms import Term

_ASSERTERS = (["assert", "New"], ["require", "New"], ["s", "Require"], ["s", "Assert"], ["is", "New"], ["qt", "New"])
_PAUSES = re.compile(r"(?i)sleep|wait|yield|poll|tick|next|read|recv")
_COUNTS_FAILURES = re.compile(r"(?i)\w*(fail|err)\w*")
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


def fails(term: Term) -> bool:
    """Whether the term fails the test on the spot."""
    if term.kind == "block":
        return any(map(fails, term.parts))
    return term.kind == "throw" or (term.kind == "call" and assertions.is_failure(terms.chain(term)))


def retries(over: Term, body: Term, at: Place) -> bool:
    """Whether a loop over attempts ends at the first success. A helper that only waits for a server is no retry."""
    if at.scope.depth and re.search(r"(?i)wait|ready|connect|dial", at.scope.definition.name):
        return False
    if over.text == "&&" and not _PAUSES.search(terms.spell(body)):
        return True
    branches = (part.parts[1] for part in terms.descend(body) if part.kind == "if")
    return any(step.kind == "jump" and step.text != "continue" for branch in branches for step in terms.descend(branch))


def only_repeats(body: Term, counter: str) -> bool:
    """Whether every turn of a loop does the same, and at once. With a pause in it, it waits for something."""
    names = terms.words(body, refs=0)
    return counter not in names and not any(map(_PAUSES.search, names))


def returns_from_finally(rest: Term) -> bool:
    steps = (step for clause in rest.parts for step in (clause.parts if clause.kind == "block" else (clause,)))
    return any(step.kind == "jump" and step.text == "return" for step in steps)


def returns_error(jump: Term) -> bool:
    """As a helper does that leaves it to its caller to fail the test."""
    made = jump.parts[-1] if jump.parts else terms.NOTHING
    return made.kind == "call" and terms.spell(made.parts[0]) in (
        "fmt.Errorf",
        "errors.New",
        "Err",
        "testing.AssertionFailure",
    )


def passes_on(catch: Term, scope: Scope) -> bool:
    """Whether a `catch` throws again, or keeps the error in a variable that is used outside it."""
    parts = list(terms.descend(catch))
    inside = Counter(part.text for part in parts if part.kind in ("name", "assign"))
    kept = (part.text for part in parts if part.kind == "assign" or (part.kind == "name" and "err" in part.text))
    names = set(kept) - set(terms.WORD.findall(catch.text))
    return any(part.kind == "throw" for part in parts) or any(scope.mentions[name] > inside[name] for name in names)


def straightened(steps: tuple[Term, ...]) -> tuple[Term, ...]:
    """The steps of a block, with a failure that follows a way out moved to where that way is not taken.

    `if ok: return` and then `fail()` is a check of `ok`, and likewise after a `catch` that returns.
    """
    steps = tuple(
        inner
        for step in steps
        for inner in (step.parts if step.text == terms.STEPS and step.kind == "block" else (step,))
    )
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
        return at.scope.definition.name == "main" and any(
            terms.number(part) or part.text == "EXIT_FAILURE" for part in term.parts
        )
    name = term.parts[0].text if term.text == "++" else ""
    if not _COUNTS_FAILURES.fullmatch(name):
        return False
    if not (found := at.scope.find(name)):
        return re.search(rf"\b(return|exit|if|assert)\b[^;{{\n]*\b{name}\b", at.scope.definition.text) is not None
    if found[1].parameters is not None:
        return False
    if not at.scope.outline.find("main", ""):  # the count is for another file to report
        return True
    return re.search(rb"(return|exit|if) ?\(?[^;\n]*\b%s\b" % name.encode(), at.scope.outline.data) is not None


def raises_itself(contexts: Term, body: Term) -> bool:
    """Whether the only thing in a `with` expects an error that its own block then raises."""
    is_expected = len(contexts.parts) == 1 and "raises" in terms.last_word(contexts.parts[0])
    return is_expected and bool(body.parts) and body.parts[-1].kind == "throw"


def demands_error(links: list[terms.Link]) -> bool:
    """Whether a promise's `then` fails the test, so that its `catch` has to run."""
    handlers = (handler for link in links if link.name == "then" for handler in link.arguments or ())
    return any(
        fails(handler.parts[0] if handler.parts else handler) or "done" in terms.words(handler) for handler in handlers
    )


def drops_panic(deferred: Term, scope: Scope) -> bool:
    """Whether a deferred function calls `recover()`, and hands nothing of it to the function around it."""
    if deferred.parts[0].kind != "lambda" or "recover" not in terms.words(deferred):
        return False
    inside = Counter(part.text for part in terms.descend(deferred) if part.kind in ("name", "assign"))
    assigned = (part.text for part in terms.descend(deferred) if part.kind == "assign" and part.text != "_")
    return not any(scope.mentions[name] > inside[name] for name in assigned)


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
    """The call as its library spells it: after `a := assert.New(t)`, or `import {equal as same}`."""
    if term.kind != "call":
        return term
    if term.parts[0].kind == "name":
        callee = terms.value_of(scope.expand(term.parts[0]))
        is_alias = callee.kind == "member" and assertions.is_assertion(terms.chain(Term("call", "", (callee, term))))
        return Term("call", "", (callee, *term.parts[1:]), term.line) if is_alias else term
    owner = terms.receiver(term)
    if owner and owner.kind == "name" and scope.definition.text.startswith(f"func ({owner.text} *"):  # a suite's method
        is_suite = "Suite)" in scope.definition.text.partition("\n")[0]
        return (
            Term("call", "", (Term("member", term.parts[0].text, (Term("name", "s"),)), *term.parts[1:]), term.line)
            if is_suite
            else term
        )
    made = scope.names.get(owner.text) if owner and owner.kind == "name" else None
    if made is None or (value := terms.value_of(made)).kind != "call":
        return term
    if [link.name for link in terms.chain(value)][-2:] not in _ASSERTERS:
        return term
    method = Term("member", term.parts[0].text, (Term("name", "assert"),))
    return Term("call", "", (method, *term.parts[1:]), term.line)


def reports_to_nobody(links: list[terms.Link], scope: Scope) -> bool:
    first = (links[-1].arguments or (terms.NOTHING,))[0]
    given = terms.value_of(scope.names.get(first.text, first))
    return given.kind == "call" and terms.spell(given) == "new((testing, T))"


def leaves_order_open(links: list[terms.Link], outline: Outline) -> bool:
    """Truth's `containsExactly` takes any order unless `inOrder()` follows. AssertJ's does not."""
    return links[-1].name.startswith(("containsExactly", "containsAtLeast")) and "truth" in outline.words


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
            verbs.raises(at.scope.expand(Term("block", "", tuple(code))), tuple(Term("name", word) for word in caught))
        ]
    else:
        checks = [Check(Strictness.EXACT, CERTAIN_FAILURE, incidental=at.in_callback)]
    return checks
