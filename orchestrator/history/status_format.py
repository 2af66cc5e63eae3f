"""The status file's JSON. All of it is checked when it is read, but histories are then kept as text."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw

from orchestrator.history.encoding import (
    check_nesting,
    decode_runs,
    encode,
    encode_runs,
    header_to_json,
    record_from_json,
)
from orchestrator.history.store import Contents, VariantHistory
from orchestrator.model import labels
from orchestrator.model.errors import UsageError
from orchestrator.model.history import LazyHistory, outcomes_of
from orchestrator.model.records import Run, TestRecord
from orchestrator.system.config import explain
from orchestrator.system.files import parse_json, position

SCHEMA = 1
SIZE_LIMIT = 4 << 30
_HINT = "The file was left as it is. Repair it, or restore it from version control."
_TWICE_HINT = "The file was left as it is. Keep one of the two, or merge again with `testset history merge`."


class _Key:
    """No two are equal, so a key that is given twice is seen twice."""

    def __init__(self, _: type, name: str) -> None:
        self.name = name


_MEMBERS = msgspec.json.Decoder(dict[_Key, Raw], dec_hook=_Key)
_ITEMS = msgspec.json.Decoder(list[Raw])


class _RunsAsText:
    """A history's JSON array, which shares the memory of the file's text."""

    def __init__(self, text: Raw) -> None:
        self.text = text
        self.outcomes = outcomes_of(decode_runs(bytes(text)))

    def may_hold(self, run_id: str) -> bool:
        # Only an id of plain characters has a single spelling in JSON.
        return not (run_id.isascii() and run_id.replace(".", "").isalnum()) or run_id.encode() in bytes(self.text)

    def load(self, start: int, stop: int) -> tuple[Run, ...]:
        return _decoded(self)[start:stop]


@lru_cache(maxsize=1)
def _decoded(runs: _RunsAsText) -> tuple[Run, ...]:
    return decode_runs(bytes(runs.text))


def parse(data: bytes, path: Path) -> Contents:
    try:
        return _Parser(data, path).contents()
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        parse_json(data, path, _HINT)  # names the place and cause of most faults of syntax
        offset = re.search(r"\(byte (\d+)\)", str(error))
        place = position(data, int(offset[1]) if offset else 0)
        raise UsageError(f"{path}: {place}: not valid JSON: {error}", _HINT) from error


def render(contents: Contents) -> Iterator[bytes]:
    """The file's text: tests sorted, and a line for each run, so that a diff stays within one test."""
    yield b'{\n"schema": %d,\n' % SCHEMA
    yield from _render_section(contents.get("", VariantHistory()))
    if variants := sorted(name for name, section in contents.items() if name and section != VariantHistory()):
        yield b',\n"variants": {'
        for index, name in enumerate(variants):
            yield b"%s\n%s: {\n" % (b"," if index else b"", encode(name))
            yield from _render_section(contents[name])
            yield b"}"
        yield b"\n}"
    yield b"\n}\n"


class _Parser:
    def __init__(self, data: bytes, path: Path) -> None:
        self._data = data
        self._path = path

    def contents(self) -> Contents:
        keys = self._members(Raw(self._data), "not a status file")
        self._check_schema(keys.pop("schema", Raw(b"1")))
        variants = self._members(keys.pop("variants", Raw(b"{}")), "variants")
        if "" in variants:
            raise self._fault("variants: a variant has no name", variants[""])
        named = {name: self._section(self._members(text, f"variants.{name}")) for name, text in variants.items()}
        return {"": self._section(keys), **named}

    def _check_schema(self, text: Raw) -> None:
        schema = msgspec.json.decode(text)
        if type(schema) not in (int, float) or schema < 1 or schema % 1:
            raise self._fault("schema: expected a version number", b'"schema"')
        if schema > SCHEMA:
            problem = f"{self._path}: written by a newer rules_test_set (schema {schema}; this one reads {SCHEMA})"
            raise UsageError(problem, "The file was left as it is. Upgrade rules_test_set.")

    def _section(self, keys: dict[str, Raw]) -> VariantHistory:
        section = VariantHistory()
        texts: dict[str, Raw] = {}
        for key, text in self._members(keys.pop("tests", Raw(b"{}")), "tests").items():
            label = labels.normalize(key.strip())
            if texts.setdefault(label, text) != text:
                raise self._fault(f"{label} is stored twice, under two spellings", encode(key), hint=_TWICE_HINT)
            section.tests[label] = self._record(key, text)
        for key, text in keys.items():
            try:
                section.unknown_keys[key] = msgspec.json.decode(text)
                check_nesting({key: section.unknown_keys[key]})
            except msgspec.ValidationError as error:
                raise self._fault(f"{key}: {explain(error)}", encode(key)) from error
        return section

    def _record(self, key: str, text: Raw) -> TestRecord:
        keys = self._members(text, key)
        history = keys.pop("history", Raw(b"[]"))
        try:
            runs = _RunsAsText(history)
        except msgspec.ValidationError as error:
            # Alone, "history[3].passed" has no name in front.
            problem = f"{key}: history{'' if ' - at ' in str(error) else ': '}{explain(error)}"
            index = re.search(r"`\$\[(\d+)]", str(error))
            culprit = _ITEMS.decode(history)[int(index[1])] if index else history
            raise self._fault(problem, encode(key), text, culprit) from error
        try:
            header = {name: msgspec.json.decode(value) for name, value in keys.items()}
            return record_from_json(header, LazyHistory(runs, 0, len(runs.outcomes)))
        except msgspec.ValidationError as error:
            name = re.search(r"`\$\.(\w+)", str(error))
            raise self._fault(f"{key}: {explain(error)}", encode(key), text, encode(name and name[1])) from error

    def _members(self, text: Raw, what: str) -> dict[str, Raw]:
        try:
            pairs = _MEMBERS.decode(text)
        except msgspec.ValidationError as error:
            msgspec.json.decode(text, type=Raw)  # a fault of syntax comes first
            raise self._fault(f"{what}: {explain(error)}", encode(what.rpartition("variants.")[2]), text) from error
        members: dict[str, Raw] = {}
        for key, value in pairs.items():
            if (first := members.setdefault(key.name, value)) is not value and first != value:
                name = encode(key.name)
                problem = f"the key {name.decode()} is given twice, with different values"
                raise self._fault(problem, text, name, first, name, hint=_TWICE_HINT)
        return members

    def _fault(self, problem: str, *trail: bytes | Raw, hint: str = _HINT) -> UsageError:
        """The fault is where the last piece of the trail is, each piece being looked for from the one before."""
        offset = 0
        for piece in trail:
            with suppress(ValueError):
                offset = self._data.index(piece, offset)
        return UsageError(f"{self._path}: {position(self._data, offset)}: {problem}", hint)


def _render_section(section: VariantHistory) -> Iterator[bytes]:
    yield _lines(b"", section.unknown_keys)
    yield b'"tests": {'
    for index, label in enumerate(sorted(section.tests, key=labels.stored_form)):
        record = section.tests[label]
        yield b"%s\n  %s: {\n" % (b"," if index else b"", encode(labels.stored_form(label)))
        yield _lines(b"    ", header_to_json(record))
        runs = _run_lines(record.history)
        yield b'    "history": [\n      ' if runs else b'    "history": ['
        yield b",\n      ".join(runs)
        yield b"\n    ]\n  }"
    yield b"\n}"


def _lines(indent: bytes, keys: dict[str, Any]) -> bytes:
    return b"".join(b"%s%s: %s,\n" % (indent, encode(key), encode(value)) for key, value in keys.items())


def _run_lines(history: Sequence[Run]) -> Sequence[bytes | Raw]:
    if isinstance(history, LazyHistory) and isinstance(stored := history.stored, _RunsAsText):
        kept = _ITEMS.decode(stored.text)[history.start : history.stop]
        text = b"".join(kept)
        if b"\n" not in text and b"\r" not in text:
            return [*kept, *encode_runs(history.added)]
    return encode_runs(history)
