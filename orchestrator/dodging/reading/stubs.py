"""Calls that a test replaces with a fixed answer. A check on that answer checks nothing."""

from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.terms import Link, Term, spell

_ANSWERS = ("mockreturnvalue", "mockresolvedvalue", "mockimplementation", "thenreturn", "returnvalue", "returns")


def stubbed_by(links: list[Link]) -> str | None:
    """The function that a call stubs, as it is spelled where it is called."""
    last = links[-1]
    answers = last.word in _ANSWERS or terms.keyword(last.arguments or (), "return_value") or last.word == "setattr"
    for link in links if answers else ():
        given = link.arguments or ()
        if link.word == "when" and given and given[0].kind == "call":
            return spell(given[0].parts[0])
        if link.word in ("spyon", "stub", "object", "setattr") and len(given) > 1 and given[1].kind == "string":
            return f"{spell(given[0])}.{given[1].text}"
        if link.word == "patch" and given and given[0].kind == "string":
            return given[0].text
    return None


def is_stubbed(subject: Term, stubs: list[str]) -> bool:
    value = terms.value_of(subject)
    value = value.parts[0] if value.text == "await" and value.parts else value
    callee = spell(value.parts[0]) if value.kind == "call" else ""
    return "." in callee and any(f".{stub}".endswith(f".{callee}") for stub in stubs)
