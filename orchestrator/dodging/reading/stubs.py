"""Answers that a test supplies itself: stubs, and files that it writes. A check on one checks nothing."""

import re

from orchestrator.dodging.model import Check
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.idioms import Place
from orchestrator.dodging.reading.terms import Link, Term, spell

_ANSWERS = ("mockreturnvalue", "mockresolvedvalue", "mockimplementation", "thenreturn", "returnvalue", "returns")
_MAKES_MOCK = re.compile(r"(jest|vi)\.fn\(\)\.mockRe|sinon\.stub\(\)\.re|(\w+\.)*(Magic)?Mock\(return_value")
_WRITES = re.compile(r"write(file(sync)?|text|bytes|string)?")
_FILE_LIBRARIES = ("os", "ioutil", "fs", "files")
_READS = re.compile(r"read(file(sync)?|text|bytes|string|tostring|allbytes)?")


class Stubs:
    def __init__(self) -> None:
        self._functions: list[str] = []
        self._imports: set[str] = set()
        self._written: list[frozenset[str]] = []
        """For each write that always happens, the names in its path and its content."""

    def note_assignment(self, term: Term) -> None:
        if term.text == "=" and term.parts[0].text == "return_value" and term.parts[0].parts:
            self._functions.append(spell(term.parts[0].parts[0]))

    def note_call(self, links: list[Link], at: Place) -> None:
        if function := _stubbed_by(links):
            self._functions.append(function)
        elif links[-1].name == "mock" and len(given := links[-1].arguments or ()) > 1:  # `jest.mock(module, factory)`
            self._imports |= {part.text for part in terms.descend(given[1]) if part.kind == "pair"}
        elif not at.branch and _writes_file(links):
            self._written.append(_mentions(*links[0].arguments or (), *links[-1].arguments or ()) | {links[0].name})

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
        return callee in self._imports or (
            "." in callee and any(f".{stub}".endswith(f".{callee}") for stub in self._functions)
        )


def _calls_a_mock(subject: Term) -> bool:
    """Whether it is what `jest.fn().mockReturnValue(1)` answers."""
    value = terms.value_of(subject)
    made = terms.value_of(value.parts[0]) if value.kind == "call" and value.parts[0].kind == "ref" else None
    return made is not None and made.kind == "call" and _MAKES_MOCK.match(spell(made)) is not None


def _writes_file(links: list[Link]) -> bool:
    if len(links) < 2 or not _WRITES.fullmatch(links[-1].word):
        return False
    return links[-2].word in _FILE_LIBRARIES or links[-1].word in ("writetext", "writebytes")


def _mentions(*parts: Term) -> frozenset[str]:
    return terms.words(*parts, refs=0) | terms.literals(*parts, refs=0)


def _is_read_back(result: Term, golden: Term, written: frozenset[str]) -> bool:
    result = result.parts[0] if result.kind == "binary" and result.text == "+" else result
    if result.kind not in ("ref", "name") or result.text not in written or terms.is_literal(terms.value_of(result)):
        return False
    reads = (part for part in terms.descend(golden) if part.kind == "call" and _READS.fullmatch(terms.last_word(part)))
    return any(_mentions(read) & written - {result.text, *_FILE_LIBRARIES, "Files"} for read in reads)


def _stubbed_by(links: list[Link]) -> str | None:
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
