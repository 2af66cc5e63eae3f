"""The tests in a snapshot's files."""

import re
import weakref
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from orchestrator.dodging import paths
from orchestrator.dodging.library import NearbyCode, Neighbourhood
from orchestrator.dodging.model import Behaviour, Effect
from orchestrator.dodging.reading import assertions, terms
from orchestrator.dodging.reading.behaviour import behaviour_of
from orchestrator.dodging.reading.outline import Definition, Language, Outline, first_error
from orchestrator.dodging.reading.roles import Chain
from orchestrator.dodging.snapshots import SIZE_LIMIT, Snapshot
from orchestrator.git.objects import Unreadable
from orchestrator.model.text import counted
from orchestrator.system.files import as_utf8

# A syntax tree takes some fifty times the memory of its source.
_CACHED_SOURCE_BYTES = 3 << 20


@dataclass(eq=False)
class Test:
    path: str
    name: str
    line: int
    text: str
    read: Callable[[], Behaviour]
    definition: Definition | None = None
    is_helper: bool = False

    @cached_property
    def behaviour(self) -> Behaviour:
        return self.read()

    @property
    def short_name(self) -> str:
        return self.definition.name or self.name if self.definition else self.name

    @cached_property
    def tokens(self) -> frozenset[str]:
        return frozenset(terms.TOKEN.findall(self.text)) - {self.short_name}

    @cached_property
    def literals(self) -> frozenset[str]:
        return terms.literals(self.definition.body) if self.definition else frozenset()

    @cached_property
    def outside_names(self) -> frozenset[str]:
        """The names and words that it takes from the code under test, as opposed to its own variables."""
        if not self.definition:
            return self.tokens
        parts = [part for term in (self.definition.body, *self.definition.annotations) for part in terms.descend(term)]
        own = {name for part in parts if part.kind in ("assign", "lambda", "loop") for name in part.text.split()}
        used = (part.text for part in parts if part.kind in ("name", "member", "pair", "string", "pattern"))
        members = {part.text for part in parts if part.kind in ("member", "pair")}
        return frozenset(word for word in terms.TOKEN.findall(" ".join(used)) if not word.isdigit()) - (own - members)

    @cached_property
    def called_names(self) -> frozenset[str]:
        """What it calls, other than its assertions."""
        parts = terms.descend(self.definition.body) if self.definition else ()
        calls = (Chain.of(part) for part in parts if part.kind == "call")
        return frozenset(call.name for call in calls if not assertions.asserts(call) and not assertions.fails(call)) - {
            ""
        }

    @property
    def code(self) -> str:
        """All that was judged, for a signal's fingerprint."""
        found = self.behaviour
        notes = [f"{mark.effect.name} {mark.detail} {mark.amount}" for mark in found.marks]
        checks = [f"{check.strictness} {check.tolerance} {check.limit}" for check in found.checks]
        return " ".join([self.text, *notes, *checks, *(row.spelling for row in found.rows)])


class Parsed:
    """Outlines by content, so that a blob is parsed once however many commits hold it."""

    def __init__(self) -> None:
        self._outlines: OrderedDict[tuple[Language, bytes], Outline] = OrderedDict()
        self._size = 0

    def outline(self, language: Language, data: bytes) -> Outline:
        key = (language, data)
        if key not in self._outlines:
            self._outlines[key] = Outline(language, data)
            self._size += len(data)
        self._outlines.move_to_end(key)
        while self._size > _CACHED_SOURCE_BYTES and len(self._outlines) > 1:
            self._size -= len(self._outlines.popitem(last=False)[0][1])
        return self._outlines[key]


class Sources:
    def __init__(self, snapshot: Snapshot, parsed: Parsed, changed: Sequence[str] = ()) -> None:
        self.snapshot = snapshot
        self.unparsed: dict[str, str] = {}
        """The files that could not be read in full, and why."""
        self.unread: dict[str, int] = {}
        """Those of them in which tests went unread, with the first line of that."""
        self._parsed = parsed
        self.neighbourhood = Neighbourhood(weakref.proxy(self), changed)  # a cycle would keep syntax trees alive
        self._data: dict[str, bytes | None] = {}
        self._nearby: dict[str, NearbyCode] = {}

    def data(self, path: str, limit: int = SIZE_LIMIT) -> bytes | None:
        """The file in UTF-8 with plain newlines, however it was saved."""
        if path not in self._data:
            try:
                raw = self.snapshot.read(path, limit)
                self._data[path] = raw and as_utf8(raw).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            except Unreadable as error:
                self._data[path] = None
                self._give_up(path, str(error))
        return self._data[path]

    def _give_up(self, path: str, why: str, line: int = 1) -> None:
        self.unparsed[path], self.unread[path] = why, line

    def text(self, path: str) -> str:
        return (self.data(path) or b"").decode(errors="replace")

    def line(self, path: str, number: int) -> str:
        lines = self.text(path).split("\n", number)
        return " ".join(lines[number - 1].split())[:120] if 0 < number <= len(lines) else ""

    def release(self) -> None:
        """Let go of the files read so far."""
        self._data.clear()
        self._nearby.clear()

    def holds_tests(self, path: str) -> bool:
        if paths.is_exempt(path) or not paths.language_of(path):
            return False
        if paths.is_script(path):
            return paths.is_test_code(path) or self.is_test_script(path)
        return self.is_test_code(path) or (
            paths.may_declare_tests(path) and paths.declares_tests(self.data(path) or b"")
        )

    def is_test_code(self, path: str) -> bool:
        """Going by its name, or by the test library that it imports."""
        if paths.is_test_code(path):
            return True
        return paths.language_of(path) is not None and paths.imports_test_library(self.data(path) or b"")

    def outline(self, path: str, language: Language | None = None) -> Outline | None:
        language = language or paths.language_of(path)
        if language is None or (data := self.data(path)) is None:
            return None
        if b"\0" in data:
            self._give_up(path, "not text")
            return None
        try:
            return self._parsed.outline(language, data)
        except RecursionError:
            self._give_up(path, "nested too deeply")
            return None

    def note_errors(self, path: str, outline: Outline) -> None:
        if path not in self.unread and (line := first_error(outline.root)):
            self.unparsed[path] = f"line {line} cannot be parsed; the tests around it were judged"

    def tests(self, path: str) -> list[Test]:
        if paths.is_script(path):
            return self.scripts(path) if self.is_test_script(path) else []
        return self._tests(path)

    def _tests(self, path: str) -> list[Test]:
        if not (outline := self.outline(path)):
            return []
        self.note_errors(path, outline)
        if lines := outline.unread() or outline.after_a_lost_quote():
            self._give_up(path, f"{counted(len(lines), 'test')} cannot be parsed, from line {lines[0]}", lines[0])
        return [self.test(path, outline, definition) for definition in outline.tests]

    def is_test_script(self, path: str) -> bool:
        """Going by its name, or by the BUILD file beside it."""
        folder, name = paths.folder_of(path), re.escape(path.rpartition("/")[2])
        builds = map(self.text, paths.build_files_in(folder))
        is_named = re.search(r"[-_]test\.\w+$|(^|/)test_", path) is not None
        return is_named or any(re.search(rf'sh_test\([^()]*srcs = \[":?{name}"', text) for text in builds)

    def scripts(self, path: str) -> list[Test]:
        """The script as one test, whatever its name, if it can be read."""
        return [replace(whole, name=path.rpartition("/")[2]) for whole in self._tests(path)]

    def helpers(self, path: str) -> list[Test]:
        """The file's other functions, read as if they were tests."""
        if not (outline := self.outline(path)):
            return []
        return [self.test(path, outline, function, is_helper=True) for function in outline.functions()]

    def test(self, path: str, outline: Outline, definition: Definition, is_helper: bool = False) -> Test:
        def read() -> Behaviour:
            try:
                found = behaviour_of(outline, definition, self.nearby(path, outline))
            except RecursionError:
                self._give_up(path, f"line {definition.line} is nested too deeply", definition.line)
                return Behaviour(unreadable=True)
            if is_helper:  # no runner is meant to find it
                found.marks = [mark for mark in found.marks if mark.effect is not Effect.UNDISCOVERED]
            return found

        return Test(path, definition.full_name, definition.line, definition.text, read, definition, is_helper)

    def nearby(self, path: str, outline: Outline) -> NearbyCode:
        if path not in self._nearby:
            self._nearby[path] = NearbyCode(self.neighbourhood, path, outline)
        return self._nearby[path]
