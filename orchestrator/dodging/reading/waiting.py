"""Work that a test starts and does not wait for, and errors that it drops. A check inside either cannot fail it."""

import re

from orchestrator.dodging.model import CALLED_BACK, ERROR_RAISED, Effect
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.idioms import Place, demands_error, returns_from_finally
from orchestrator.dodging.reading.outline import Definition
from orchestrator.dodging.reading.scope import result_of
from orchestrator.dodging.reading.terms import Link, Term

UNAWAITED = "the test ends without waiting for it"
SWALLOWED = "its failure is swallowed"
_CALLS_BACK = re.compile(r"\b(done|cb|callback|next)\b|\bt\.(end|plan)\b|Timers|fakeAsync")
_MAY_WAIT = re.compile(r"\b(await|return|emit|assertions|plan)\b")
_LATER = frozenset(("then", "rejects", "resolves", "setTimeout", "setImmediate", "queueMicrotask", "nextTick"))
# Each gives back a handle, through which alone a failure can reach the test.
_SPAWNS = re.compile(
    r"spawn(blocking|local)?|(run|supply)async|createtask|ensurefuture|detach|then(accept|run|apply)(async)?|whencomplete"
)
_IS_ASYNC = re.compile(r"(pub |[\w.]+ = )?async\b")
_DROPS_RESULT = ("ok", "isok", "iserr", "unwrapordefault")
_JOINS_GOROUTINE = re.compile(r"<-|[wW]ait|Sleep\(|Eventually|\brange\b|\.Lock\(")


def why_void(links: list[Link], at: Place, statement: bool) -> str:
    """Why the checks within a call cannot fail the test, if they cannot."""
    last, names = links[-1], {link.name for link in links}
    arguments = last.arguments or ()
    if last.name == "catch" and arguments and not can_fail(arguments[0]) and not _awaits_an_error(links):
        return SWALLOWED
    is_last_word = last.name == "end" or (last.name == "expect" and len(arguments) > 1 and len(links) > 1)
    if is_last_word and "expect" in names and arguments and _ignores_its_error(arguments[-1]):
        return SWALLOWED
    if not statement:
        return ""
    if last.word == "catchunwind" or (last.word in _DROPS_RESULT and names & {"catch_unwind", "join"}):
        return SWALLOWED
    if links[0].name == "StepVerifier" and not last.name.startswith("verify"):
        return "nothing starts the verifier"
    if last.name == "peek" and "stream" in names:
        return "nothing consumes the stream"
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
    is_async = re.search(rf"async (def|function) {name}\b|{name} = async", at.scope.definition.text)
    if is_async and at.scope.mentions[name] == 2 and re.search(rf"(?m)^\s*{name}\(\);?$", at.scope.definition.text):
        return UNAWAITED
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
    is_collection = value.kind == "list" or terms.last_word(value) in ("of", "aslist")
    if is_collection and any(part.kind == "lambda" for part in value.parts) and not at.scope.is_used(assignment.text):
        return "the function around it is never called"
    if name == "_" and value.text == "macro" and terms.last_word(value).startswith("verify"):
        return SWALLOWED
    if value.text == "async" and not at.scope.is_used(assignment.text):
        return "nothing awaits the block around it"
    if terms.last_word(value) == "catchunwind":
        decides = (
            rf"(assert\w*!\(|resume_unwind\().*\b{name}\b|(match|if|let .* =) .*\b{name}\b(?s:.*)(panic|assert|resume)"
        )
        uses = rf"(?m){decides}|\b{name}\.(unwrap|expect)|^\s*{name}$"
        return "" if re.search(uses, at.scope.definition.text) else SWALLOWED
    if value.kind != "call" or not _is_spawn(terms.chain(value)) or terms.last_word(value) == "start":
        return ""
    if not at.scope.is_used(assignment.text):
        return UNAWAITED
    joins = rf"{name}\.(join\(\)|await)"
    is_dropped = re.search(rf"(?m)(_ = {joins}|^\s*{joins}\.ok\(\));", at.scope.definition.text)
    return SWALLOWED if is_dropped else ""


def guard_on_arguments(links: list[Link], at: Place, statement: bool) -> str:
    """What must happen for the functions given to a call to run at all."""
    last = links[-1]
    if last.name == "catch":
        return "" if demands_error(links) else ERROR_RAISED
    if last.name == "ifPresent" or (
        statement and last.name in ("map", "map_err", "inspect", "inspect_err") and not at.scope.outline.language.truthy
    ):
        return CALLED_BACK
    is_listener = statement and last.name in ("on", "once", "subscribe") and not at.scope.depth
    if not is_listener or _MAY_WAIT.search(at.scope.definition.text):
        return ""
    return "" if terms.words(*last.arguments or ()) & {"done", "cb", "resolve", "end"} else CALLED_BACK


def effect_of_wrapper(wrapper: Definition, catches_failure: str) -> Effect | None:
    """What a decorator or a helper does to the failure of the function that it is given."""
    if not catches_failure or not wrapper.parameters or not re.search(r"\btry\b", wrapper.text):
        return None
    parts = list(terms.descend(wrapper.body))
    given = {*wrapper.parameters, *(name for part in parts if part.kind == "lambda" for name in part.text.split())}
    for attempt in (part for part in parts if part.kind == "try"):
        calls = [part for part in terms.descend(attempt.parts[0]) if part.kind == "call"]
        called = {terms.chain(made)[0].name for made in calls} | {
            each.text for made in calls for each in made.parts[1:]
        }
        catches = [catch for catch in attempt.parts[2:] if re.search(catches_failure, catch.text)]
        if called & given and catches:
            names = terms.words(wrapper.body) - given
            reports = any(part.kind == "throw" for part in parts) or any(
                re.match(r"assert|expect|fail|done", name) for name in names
            )
            gives_error = any(part.kind == "jump" and part.parts for catch in catches for part in terms.descend(catch))
            loops = [part for part in parts if part.kind == "loop"]
            tries_last = sum(part.kind == "call" and terms.chain(part)[0].name in given for part in parts) > 1
            if reports or gives_error or (loops and (tries_last or terms.truth(loops[0].parts[0]))):
                return Effect.RETRIED if loops else None
            return Effect.FAILURE_IGNORED
        if called & given and returns_from_finally(attempt.parts[1]):
            return Effect.FAILURE_IGNORED
    return None


def awaited_condition(links: list[Link], at: Place) -> Term | None:
    """What Awaitility's `await().until(() -> condition)` fails without."""
    given = links[-1].arguments or ()
    if links[-1].name != "until" or len(given) != 1 or given[0].kind != "lambda":
        return None
    return result_of(at.scope.expand(given[0]).parts[0]) if any(link.name == "await" for link in links) else None


def is_async(function: Definition) -> bool:
    return _IS_ASYNC.match(function.text) is not None


def is_left_running(at: Place) -> bool:
    """Whether nothing in the test could wait for a goroutine."""
    return not at.scope.depth and _JOINS_GOROUTINE.search(at.scope.definition.text) is None


def can_fail(handler: Term) -> bool:
    if handler.kind != "lambda":
        return not terms.spell(handler).startswith(("console.", "noop"))
    body = handler.parts[0]
    fails = (
        part.kind == "throw"
        or re.match(r"expect|assert|fail|should|reject", part.text)
        or (part.kind == "call" and part.parts[0].text == "done" and len(part.parts) > 1)
        for part in terms.descend(body)
    )
    return any(fails) or (body.kind == "name" and body.text in handler.text.split())


def _awaits_an_error(links: list[Link]) -> bool:
    """In `request().catch(() => done())`, only an error ends the test."""
    return "then" not in (link.name for link in links) and "done" in terms.words(*links[-1].arguments or ())


def _ignores_its_error(callback: Term) -> bool:
    """Supertest hands a failed expectation to its last callback."""
    return callback.kind == "lambda" and not {*callback.text.split()[:1]} & terms.words(callback, refs=0)


def _is_spawn(links: list[Link]) -> bool:
    last = links[-1]
    if last.name == "start":  # in Java, joining a thread does not bring its failure back either
        return any(link.name == "Thread" for link in links)
    if last.name in ("submit", "execute"):
        return len(links) > 1 and re.search(r"exec|pool", links[-2].word) is not None
    if len(links) == 2 and links[0].word in ("s", "scope", "set", "tasks", "joinset", "tg", "group"):
        return False  # what it is spawned in waits for it
    return _SPAWNS.fullmatch(last.word) is not None
