"""The status file's JSON. Tests stay as raw text until one is asked for, so the untouched ones cost little."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw

from orchestrator.model import labels
from orchestrator.model.errors import UsageError
from orchestrator.model.labels import Label
from orchestrator.model.records import Breaker, Mute, Run, Since, State, TestRecord
from orchestrator.system.config import explain
from orchestrator.system.files import parse_json, position

SCHEMA = 1
_HINT = "The file was left as it is. Repair it, or restore it from version control."
_OBJECT = msgspec.json.Decoder(dict[str, Raw])
_HISTORY = msgspec.json.Decoder(tuple[Run, ...])
_RUN_KEYS = frozenset(Run.__struct_fields__) - {"unknown_keys"}
_encode = msgspec.json.encode


class _Header(msgspec.Struct, omit_defaults=True):
    """A test's keys, other than its history."""

    state: State
    last_updated: str | None = None
    since: Since = Since()
    mute: Mute | None = None
    breaker: Breaker | None = None


@dataclass
class Section:
    """The tests of the whole file, or of one variant."""

    tests: dict[Label, Raw] = field(default_factory=dict)
    unknown_keys: dict[str, Raw] = field(default_factory=dict)


class StatusDocument:
    def __init__(self, data: bytes, path: Path) -> None:
        self._data = data
        self._path = path
        try:
            keys = _OBJECT.decode(data)
            self._check_schema(msgspec.json.decode(keys.pop("schema", Raw(b"1"))))
            variants = _OBJECT.decode(keys.pop("variants", Raw(b"{}")))
            self.sections = {name: self._section(_OBJECT.decode(raw)) for name, raw in variants.items()}
            self.sections[""] = self._section(keys)
        except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
            parse_json(data, path, _HINT)  # names the place of a syntax error
            shape = 'expected an object such as {"tests": {"@@//pkg:name": {...}}}'
            raise UsageError(f"{path}: line 1, column 1: not a status file: {shape}", _HINT) from error

    def get(self, variant: str, label: Label) -> TestRecord:
        try:
            return _decode_record(self.sections[variant].tests[label])
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            cause = explain(error) if isinstance(error, msgspec.ValidationError) else error
            place = position(self._data, max(0, self._data.find(self.sections[variant].tests[label])))
            raise UsageError(f"{self._path}: {place}: {label}: {cause}", _HINT) from error

    def put(self, variant: str, label: Label, record: TestRecord) -> None:
        self.sections.setdefault(variant, Section()).tests[label] = Raw(_encode_record(record))

    def chunks(self) -> Iterator[bytes]:
        """The file's text: tests sorted, and a line for each run, so that a diff stays within one test."""
        yield b'{\n"schema": %d,\n' % SCHEMA
        yield from _section_chunks(self.sections[""])
        if variants := sorted(name for name in self.sections if name):
            yield b',\n"variants": {'
            for index, name in enumerate(variants):
                yield b"%s\n%s: {\n" % (b"," if index else b"", _encode(name))
                yield from _section_chunks(self.sections[name])
                yield b"}"
            yield b"\n}"
        yield b"\n}\n"

    def _check_schema(self, schema: object) -> None:
        if type(schema) is not int or schema < 1:
            raise UsageError(f"{self._path}: schema: expected a version number, got {schema!r}", _HINT)
        if schema > SCHEMA:
            problem = f"{self._path}: written by a newer rules_test_set (schema {schema}; this one reads {SCHEMA})"
            raise UsageError(problem, "The file was left as it is. Upgrade rules_test_set.")

    def _section(self, keys: dict[str, Raw]) -> Section:
        section = Section(unknown_keys=keys)
        for key, raw in _OBJECT.decode(keys.pop("tests", Raw(b"{}"))).items():
            label = labels.normalize(key)
            if section.tests.setdefault(label, raw) != raw:
                raise UsageError(f"{self._path}: {label} is stored twice, under two spellings", _HINT)
        return section


def _section_chunks(section: Section) -> Iterator[bytes]:
    for key, raw in section.unknown_keys.items():
        yield b"%s: %s,\n" % (_encode(key), bytes(raw))
    yield b'"tests": {'
    for index, label in enumerate(sorted(section.tests, key=labels.stored_form)):
        name = _encode(labels.stored_form(label))
        yield b"%s\n  %s: %s" % (b"," if index else b"", name, bytes(section.tests[label]))
    yield b"\n}"


def _decode_record(raw: Raw) -> TestRecord:
    header = msgspec.json.decode(raw, type=_Header)
    keys = _OBJECT.decode(raw)
    history = _decode_history(keys.pop("history", Raw(b"[]")))
    unknown = {key: msgspec.json.decode(value) for key, value in keys.items() if key not in _Header.__struct_fields__}
    return TestRecord(history=history, unknown_keys=unknown, **msgspec.structs.asdict(header))


def _decode_history(raw: Raw) -> tuple[Run, ...]:
    try:
        return _HISTORY.decode(raw)
    except msgspec.ValidationError:
        return tuple(run_from_json(keys) for keys in msgspec.json.decode(raw, type=list[dict[str, Any]]))


def run_from_json(keys: dict[str, Any]) -> Run:
    known = {key: value for key, value in keys.items() if key in _RUN_KEYS}
    unknown = {key: value for key, value in keys.items() if key not in _RUN_KEYS}
    return msgspec.convert({"commit": None, **known, "unknown_keys": unknown or None}, Run)


def run_to_json(run: Run) -> dict[str, Any]:
    keys: dict[str, Any] = msgspec.to_builtins(run)
    unknown: dict[str, Any] = keys.pop("unknown_keys", {})
    return keys | unknown


def _encode_record(record: TestRecord) -> bytes:
    header = _Header(record.state, record.last_updated, record.since, record.mute, record.breaker)
    keys = msgspec.to_builtins(header) | record.unknown_keys
    lines = [b"    %s: %s,\n" % (_encode(key), _encode(value)) for key, value in keys.items()]
    runs = b",".join(b"\n      " + _encode(run_to_json(run) if run.unknown_keys else run) for run in record.history)
    return b'{\n%s    "history": [%s\n    ]\n  }' % (b"".join(lines), runs)
