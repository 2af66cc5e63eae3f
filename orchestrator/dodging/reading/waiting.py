"""Work that a test starts and does not wait for, and errors that it drops. A check inside either cannot fail it."""

import re

from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.idioms import Place
from orchestrator.dodging.reading.terms import Link, Term

UNAWAITED = "the test ends without waiting for it"
SWALLOWED = "its failure is swallowed"
_CALLS_BACK = re.compile(r"\b(done|cb|callback|next)\b|\bt\.(end|plan)\b|Timers|fakeAsync")
_LATER = frozenset(("then", "rejects", "resolves", "setTimeout", "setImmediate", "queueMicrotask", "nextTick"))
# Each gives back a handle, through which alone a failure can reach the test.
_SPAWNS = re.compile(
    r"spawn(blocking|local)?|(run|supply)async|submit|createtask|ensurefuture|detach|then(accept|run|apply)(async)?|whencomplete"
)
_DROPS_RESULT = ("ok", "isok", "iserr", "unwrapordefault")
_JOINS_GOROUTINE = re.compile(r"<-|\.Wait\(|Sleep\(|Eventually|\brange\b|\.Lock\(")


def why_void(links: list[Link], at: Place, statement: bool) -> str:
    """Why the checks within a call cannot fail the test, if they cannot."""
    last, names = links[-1], {link.name for link in links}
    arguments = last.arguments or ()
    if last.name == "catch" and arguments and not can_fail(arguments[0]):
        return SWALLOWED
    if last.name == "end" and "expect" in names and arguments and _ignores_its_error(arguments[0]):
        return SWALLOWED
    if not statement:
        return ""
    if last.word == "catchunwind" or (last.word in _DROPS_RESULT and names & {"catch_unwind", "join"}):
        return SWALLOWED
    if last.word == "allsettled":
        return SWALLOWED
    if _is_spawn(links):
        return UNAWAITED
    if not names & _LATER or not at.scope.outline.language.truthy:
        return ""
    waits = links[0].name in ("cy", "then") or at.in_callback or _CALLS_BACK.search(at.scope.definition.text)
    return "" if waits else UNAWAITED


def why_never_run(name: str, at: Place) -> str:
    """Why the checks in a local function of this name do not count, if they do not."""
    if not at.scope.is_used(name):
        return "the function around it is never called"
    if at.scope.mentions[name] == 2 and re.search(
        rf"Thread\(target={name}\b|^\s*(asyncio\.)?((create_task|ensure_future)\(){name}\(\)\)$",
        at.scope.definition.text,
        re.MULTILINE,
    ):
        return UNAWAITED
    return ""


def why_not_joined(assignment: Term, at: Place) -> str:
    """Why the checks in a task do not count, where its handle is kept in a variable."""
    value, name = assignment.parts[0], re.escape(assignment.text)
    if value.kind != "call" or not _is_spawn(terms.chain(value)) or terms.last_word(value) == "start":
        return ""
    if not at.scope.is_used(assignment.text):
        return UNAWAITED
    joins = rf"{name}\.(join\(\)|await)"
    is_dropped = re.search(rf"(?m)(_ = {joins}|^\s*{joins}\.ok\(\));", at.scope.definition.text)
    return SWALLOWED if is_dropped else ""


def is_left_running(at: Place) -> bool:
    """Whether nothing in the test could wait for a goroutine."""
    return not at.scope.depth and _JOINS_GOROUTINE.search(at.scope.definition.text) is None


def can_fail(handler: Term) -> bool:
    if handler.kind != "lambda":
        return not terms.spell(handler).startswith(("console.", "noop"))
    body = handler.parts[0]
    fails = (
        part.kind == "throw" or re.match(r"expect|assert|fail|done|should|reject", part.text)
        for part in terms.descend(body)
    )
    return any(fails) or (body.kind == "name" and body.text in handler.text.split())


def _ignores_its_error(callback: Term) -> bool:
    """Supertest hands a failed expectation to the callback of `end`."""
    return callback.kind == "lambda" and not {*callback.text.split()[:1]} & terms.words(callback, refs=0)


def _is_spawn(links: list[Link]) -> bool:
    last = links[-1]
    if last.name == "start":  # in Java, joining a thread does not bring its failure back either
        return any(link.name == "Thread" for link in links)
    is_pool = len(links) > 1 and re.search(r"exec|pool|service", links[-2].word) is not None
    return (_SPAWNS.fullmatch(last.word) is not None and last.word != "submit") or (
        is_pool and last.word in ("submit", "execute")
    )
