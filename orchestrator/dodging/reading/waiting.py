"""Work that a test starts and does not wait for, and errors that it drops. A check inside either cannot fail it."""

import re

from orchestrator.dodging.model import CALLED_BACK, ERROR_RAISED, Effect
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.idioms import Place, fails, returns_from_finally
from orchestrator.dodging.reading.outline import Definition
from orchestrator.dodging.reading.roles import Chain, is_a, mentions
from orchestrator.dodging.reading.terms import Term

UNAWAITED = "the test ends without waiting for it"
SWALLOWED = "its failure is swallowed"
_CALLS_BACK = re.compile(r"\b(done|cb|callback|next)\b|\bt\.(end|plan)\b|Timers|fakeAsync")
_MAY_WAIT = re.compile(r"\b(await|return|emit|assertions|plan)\b")
_IS_ASYNC = re.compile(r"(pub |[\w.]+ = )?async\b")


def why_void(call: Chain, at: Place, statement: bool) -> str:
    """Why the checks within a call cannot fail the test, if they cannot."""
    if call.name == "catch" and call.arguments and not _can_fail(call.arguments[0]) and not _awaits_an_error(call):
        return SWALLOWED
    if not statement:
        return ""
    if call.is_a("drops_failure"):
        return SWALLOWED
    if call.is_a("lazy") and not call.is_a("starts_lazy"):
        return "nothing sets the chain going"
    may_wait = at.in_callback or call.is_a("waits") or not at.scope.outline.language.truthy
    is_late = call.is_a("later") and not may_wait and not _CALLS_BACK.search(at.scope.definition.text)
    return UNAWAITED if is_late or _is_spawn(call) else ""


def why_unused(assignment: Term, at: Place) -> str:
    """Why the checks in a function or a task do not count, where it is kept in a variable."""
    value, name = assignment.parts[0], re.escape(assignment.text)
    is_used = at.scope.is_used(assignment.text)
    if value.kind == "lambda" and not is_used:
        return "the function around it is never called"
    if value.text == "async" and not is_used:
        return "nothing awaits the block around it"
    if name == "_" and value.text == "macro" and terms.last_word(value).startswith("verify"):
        return SWALLOWED
    if value.kind != "call" or not _is_spawn(Chain.of(value)) or terms.last_word(value) == "start":
        return ""
    joins = rf"{name}\.(join\(\)|await)"
    is_dropped = re.search(rf"(?m)(_ = {joins}|^\s*{joins}\.ok\(\));", at.scope.definition.text)
    return SWALLOWED if is_dropped else "" if is_used else UNAWAITED


def guard_on_arguments(call: Chain, at: Place, statement: bool) -> str:
    """What must happen for the functions given to a call to run at all."""
    if call.name == "catch":
        return "" if _demands_error(call) else ERROR_RAISED
    if call.is_a("maybe_calls") or (statement and not at.scope.outline.language.truthy and call.is_a("maps")):
        return CALLED_BACK
    if not statement or at.scope.depth or not call.is_a("listens") or _MAY_WAIT.search(at.scope.definition.text):
        return ""
    return "" if any(is_a("ends_test", word) for word in terms.words(*call.arguments)) else CALLED_BACK


def _demands_error(call: Chain) -> bool:
    """Whether a promise's `then` fails the test, so that its `catch` has to run."""
    handlers = (handler for link in call.links if link.name == "then" for handler in link.arguments or ())
    return any(fails(each.parts[0] if each.parts else each) or "done" in terms.words(each) for each in handlers)


def effect_of_wrapper(wrapper: Definition, catches_failure: str) -> Effect | None:
    """What a decorator or a helper does to the failure of the function that it is given."""
    if not catches_failure or not wrapper.parameters or not re.search(r"\btry\b", wrapper.text):
        return None
    parts = list(terms.descend(wrapper.body))
    given = {*wrapper.parameters, *(name for part in parts if part.kind == "lambda" for name in part.text.split())}
    for attempt in (part for part in parts if part.kind == "try"):
        calls = [part for part in terms.descend(attempt.parts[0]) if part.kind == "call"]
        if not any(given & {terms.chain(call)[0].name, *(part.text for part in call.parts[1:])} for call in calls):
            continue
        if catches := [catch for catch in attempt.parts[2:] if re.search(catches_failure, catch.text)]:
            reports = any(part.kind == "throw" for part in parts)
            reports |= any(mentions("reports", name) for name in terms.words(wrapper.body) - given)
            reports |= any(part.kind == "jump" and part.parts for catch in catches for part in terms.descend(catch))
            loops = [part for part in parts if part.kind == "loop"]
            tries_last = sum(part.kind == "call" and terms.chain(part)[0].name in given for part in parts) > 1
            if reports or (loops and (tries_last or terms.truth(loops[0].parts[0]))):
                return Effect.RETRIED if loops else None
        if catches or returns_from_finally(attempt.parts[1]):
            return Effect.FAILURE_IGNORED
    return None


def is_async(function: Definition) -> bool:
    return _IS_ASYNC.match(function.text) is not None


def is_left_running(at: Place) -> bool:
    """Whether nothing in the test could wait for a goroutine."""
    text = at.scope.definition.text
    return not (at.scope.depth or "<-" in text or mentions("joins_goroutine", text))


def _can_fail(handler: Term) -> bool:
    if handler.kind != "lambda":
        return not terms.spell(handler).startswith(("console.", "noop"))
    parts = list(terms.descend(body := handler.parts[0]))
    hands_on = any(part.kind == "call" and part.parts[0].text == "done" and part.parts[1:] for part in parts)
    reports = any(part.kind == "throw" or mentions("rejects", part.text) for part in parts)
    return hands_on or reports or (body.kind == "name" and body.text in handler.text.split())


def _awaits_an_error(call: Chain) -> bool:
    """In `request().catch(() => done())`, only an error ends the test."""
    return "then" not in (link.name for link in call.links) and "done" in terms.words(*call.arguments)


def _is_spawn(call: Chain) -> bool:
    is_task = call.is_a("submits") and mentions("executor", call.links[-2].name)
    return is_task or (call.is_a("spawns") and not call.is_a("waits"))
