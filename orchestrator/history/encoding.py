"""Records and runs as JSON, which every store shares. Keys that we do not know are carried along."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from orchestrator.model.flakes import Explanation, OldFlake
from orchestrator.model.records import Breaker, CaseMute, Mute, Run, Since, State, TestRecord, Timing

NESTING_LIMIT = 100
_RUNS = msgspec.json.Decoder(tuple[Run, ...])
_RUN_KEYS = frozenset(Run.__struct_fields__) - {"unknown_keys"}
_PART_KEYS = {"since": Since.__struct_fields__, "mute": Mute.__struct_fields__, "breaker": Breaker.__struct_fields__}
_NO_SINCE = Since()
encode = msgspec.json.Encoder().encode


class _Header(msgspec.Struct, omit_defaults=True):
    """A test's keys, other than its history."""

    state: State
    last_updated: str | None = None
    since: Since = _NO_SINCE
    mute: Mute | None = None
    breaker: Breaker | None = None
    deflaked: str | None = None
    muted_cases: dict[str, CaseMute] = {}
    timings: tuple[Timing, ...] = ()
    explanation: Explanation | None = None
    old_flake: OldFlake | None = None


_HEADER = msgspec.json.Decoder(_Header)


def record_from_json(keys: dict[str, Any], history: Sequence[Run]) -> TestRecord:
    """Unknown keys inside `since`, `mute` or `breaker` are kept in `unknown_keys` under that name."""
    known = {key: keys[key] for key in _Header.__struct_fields__ if key in keys}
    check_nesting(known)
    header = msgspec.convert(_whole_numbers(known), _Header)
    unknown = {key: value for key, value in keys.items() if key not in _Header.__struct_fields__}
    for part, fields in _PART_KEYS.items():
        if keys.get(part) and (extra := {key: value for key, value in keys[part].items() if key not in fields}):
            unknown[part] = extra
    check_nesting(unknown)
    return _record(header, history, unknown)


def header_to_json(record: TestRecord) -> dict[str, Any]:
    keys: dict[str, Any] = msgspec.to_builtins(_header(record))
    for key, value in record.unknown_keys.items():
        if key not in _PART_KEYS:
            keys[key] = value
        elif getattr(record, key) is not None:
            keys[key] = keys.get(key, {}) | value
    return keys


def decode_header(text: bytes, history: Sequence[Run]) -> TestRecord:
    """The record, from what `encode_header` gave and its history."""
    header = _HEADER.decode(text)
    if encode(header) == text:  # so it has no unknown keys
        return _record(header, history, {})
    return record_from_json(msgspec.json.decode(text), history)


def encode_header(record: TestRecord) -> bytes:
    return encode(header_to_json(record) if record.unknown_keys else _header(record))


def decode_runs(text: bytes) -> tuple[Run, ...]:
    """A JSON array of runs."""
    if b'"unknown_keys"' not in text:  # in a file, that name is one more key that we do not know
        try:
            return _RUNS.decode(text)
        except msgspec.ValidationError:
            pass
    runs = msgspec.json.decode(text, type=list[dict[str, Any]])
    return msgspec.convert([_with_unknown_keys_apart(keys) for keys in runs], tuple[Run, ...])


def encode_runs(runs: Iterable[Run]) -> list[bytes]:
    """One line of JSON for each."""
    return [encode(run_to_json(run) if run.unknown_keys else run) for run in runs]


def run_to_json(run: Run) -> dict[str, Any]:
    keys: dict[str, Any] = msgspec.to_builtins(run)
    unknown: dict[str, Any] = keys.pop("unknown_keys", {})
    return keys | unknown


def check_nesting(keys: dict[str, Any]) -> None:
    """Refuse what could be read, but is too deep to be written again."""
    level: list[Any] = [keys]
    for _ in range(NESTING_LIMIT):
        inner = (value for item in level for value in (item.values() if isinstance(item, dict) else item))
        if not (level := [value for value in inner if isinstance(value, dict | list)]):
            return
    raise msgspec.ValidationError(f"nested more than {NESTING_LIMIT} deep")


def _header(record: TestRecord) -> _Header:
    since = _NO_SINCE if record.since == _NO_SINCE else record.since  # only the default itself is left out
    rest = record.mute, record.breaker, record.deflaked, record.muted_cases, record.timings
    return _Header(record.state, record.last_updated, since, *rest, record.explanation, record.old_flake)


def _record(header: _Header, history: Sequence[Run], unknown: dict[str, Any]) -> TestRecord:
    since = header.since
    if since.run > len(history):  # someone has cut the history short; the next runs must still count
        since = msgspec.structs.replace(since, run=len(history))
    rest = header.mute, header.breaker, unknown, header.deflaked, header.muted_cases, header.timings
    return TestRecord(header.state, history, header.last_updated, since, *rest, header.explanation, header.old_flake)


def _with_unknown_keys_apart(keys: dict[str, Any]) -> dict[str, Any]:
    unknown = {key: keys.pop(key) for key in list(keys) if key not in _RUN_KEYS}
    check_nesting(unknown)
    check_nesting(keys)
    return {"commit": None, **_whole_numbers(keys), "unknown_keys": unknown or None}


def _whole_numbers(value: Any) -> Any:
    """Some tools write 3 as 3.0."""
    if isinstance(value, dict):
        return {key: _whole_numbers(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_whole_numbers, value))
    return int(value) if type(value) is float and value.is_integer() else value
