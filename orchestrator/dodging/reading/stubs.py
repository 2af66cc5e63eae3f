"""Answers that a test supplies itself: stubs, and files that it writes. A check on one checks nothing."""

from orchestrator.dodging.model import Check
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.idioms import Place
from orchestrator.dodging.reading.roles import Chain, is_a, meaning
from orchestrator.dodging.reading.terms import Term, spell


class Stubs:
    def __init__(self) -> None:
        self._functions: list[str] = []
        self._imports: set[str] = set()
        self._written: list[frozenset[str]] = []
        """For each write that always happens, the names in its path and its content."""

    def note_assignment(self, term: Term) -> None:
        if term.text == "=" and term.parts[0].text == "return_value" and term.parts[0].parts:
            self._functions.append(spell(term.parts[0].parts[0]))

    def note_call(self, call: Chain, at: Place) -> None:
        if function := _stubbed_by(call):
            self._functions.append(function)
        elif call.is_a("mocks_module"):
            self._imports |= {part.text for part in terms.descend(call.arguments[1]) if part.kind == "pair"}
        elif not at.branch and call.is_a("writes_file"):
            self._written.append(_mentions(*call.links[0].arguments or (), *call.arguments) | {call.links[0].name})

    def why_void(self, check: Check) -> str:
        if _calls_a_mock(check.subject) or ((self._functions or self._imports) and self._is_stubbed(check.subject)):
            return "it is the test's own stub that answers"
        if self._written and len(check.expected) == 1:
            for result, golden in ((check.subject, check.expected[0]), (check.expected[0], check.subject)):
                if any(_is_read_back(result, golden, names) for names in self._written):
                    return "the test has just written the result to the file that it is compared with"
        return ""

    def _is_stubbed(self, subject: Term) -> bool:
        value = terms.value_of(subject)
        while value.parts and (value.text == "await" or (value.kind == "member" and self._imports)):
            value = terms.value_of(value.parts[0])
        callee = spell(value.parts[0]) if value.kind == "call" else ""
        is_method = "." in callee and any(f".{stub}".endswith(f".{callee}") for stub in self._functions)
        return is_method or callee in self._imports


def _calls_a_mock(subject: Term) -> bool:
    """Whether it is what `jest.fn().mockReturnValue(1)` answers."""
    value = terms.value_of(subject)
    if value.kind != "call" or value.parts[0].kind != "ref":
        return False
    made = Chain.of(terms.value_of(value.parts[0]))
    return made.is_a("makes_mock") and _gives_answer(made)


def _gives_answer(call: Chain) -> bool:
    return is_a("answers", call.word) or terms.keyword(call.arguments, "return_value") is not None


def _mentions(*parts: Term) -> frozenset[str]:
    return terms.words(*parts, refs=0) | terms.literals(*parts, refs=0)


def _is_read_back(result: Term, golden: Term, written: frozenset[str]) -> bool:
    result = result.parts[0] if result.kind == "binary" and result.text == "+" else result
    if result.kind not in ("ref", "name") or result.text not in written or terms.is_literal(terms.value_of(result)):
        return False
    reads = (part for part in terms.descend(golden) if part.kind == "call" and is_a("reads", terms.last_word(part)))
    shared = (name for read in reads for name in _mentions(read) & written - {result.text})
    return any(not is_a("file_library", name) for name in shared)


def _stubbed_by(call: Chain) -> str:
    """The function that a call stubs, if any, as it is spelled where it is called."""
    for link in call.links if _gives_answer(call) else ():
        match meaning("stubs", link.word), link.arguments:
            case "call", (made, *_) if made.kind == "call":
                return spell(made.parts[0])
            case "member", (owner, name, *_) if name.kind == "string":
                return f"{spell(owner)}.{name.text}"
            case "path", (path, *_) if path.kind == "string":
                return path.text
    return ""
