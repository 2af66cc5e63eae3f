"""Reads the JSON form of the event stream into the same messages as the binary form."""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cache
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor

from orchestrator.bazel.framing import EVENT_SIZE_LIMIT, TOO_LARGE, UnreadableStream
from orchestrator.bazel.proto.build_event_stream_pb2 import BuildEvent
from orchestrator.system.files import encoding_of

# Events may be lines, pretty-printed objects or the items of an array. NULs are left where two writers met.
_BETWEEN_EVENTS = re.compile(r"[\s\0\ufeff\x1a\[\],]*")
_START = re.compile(r'[\s\0\ufeff\[]*\{\s*"[^\0-\x08]{0,2}')
# The longest token that can be cut without leaving a string open: a pair of \uXXXX escapes.
_LONGEST_TOKEN = 12
_WRONG_SHAPE = (ValueError, TypeError, AttributeError, OverflowError)
_PRIVATE_EVENTS = {"optionsParsed", "structuredCommandLine", "buildMetadata", "workspaceStatus"}

_Convert = Callable[[Any], Any]


def json_encoding(head: bytes) -> str | None:
    """The encoding of a stream that begins like this, or None if it is not JSON."""
    if not _START.match(head.decode(encoding := encoding_of(head), errors="replace")):
        return None
    # With its byte order spelled out, a mark is one more character between events, and offsets stay true.
    order = "-be" if head.startswith((b"\xfe", b"\0")) else "-le"
    return encoding + order if encoding in ("utf-16", "utf-32") else encoding.removesuffix("-sig")


class JsonFrames:
    """Takes bytes as they come, and gives each event once it is whole. An empty chunk means that no more will come."""

    def __init__(self, encoding: str) -> None:
        self.offset = 0
        """Where the first event that has not been given begins."""
        self._encoding = encoding
        self._errors = "surrogateescape" if encoding == "utf-8" else "replace"
        self._decoder = codecs.getincrementaldecoder(encoding)(self._errors)
        self._pending = ""
        self._awaited = 0

    @property
    def is_mid_event(self) -> bool:
        return bool(self._pending)

    def feed(self, chunk: bytes) -> Iterator[BuildEvent]:
        text = self._pending = self._pending + self._decoder.decode(chunk, final=not chunk)
        if chunk and len(text) < self._awaited:
            return
        parse = json.JSONDecoder().raw_decode
        start = 0
        try:
            while (start := _after_gap(text, start)) < len(text):
                fields, end = parse(text, start)
                event = _event_of(fields)
                start = end
                yield event
            self._awaited = 0
        except json.JSONDecodeError as error:
            if len(text) - error.pos > _LONGEST_TOKEN and not error.msg.startswith("Unterminated string"):
                raise self._fault(text[:start], f"not valid JSON: {error.msg}") from error
            if len(text) - start > EVENT_SIZE_LIMIT:
                raise self._fault(text[:start], TOO_LARGE) from error
            # Waiting for twice as much keeps the cost of one huge event linear.
            self._awaited = min(2 * (len(text) - start), EVENT_SIZE_LIMIT + 1)
        except RecursionError as error:
            raise self._fault(text[:start], "an event is nested too deeply") from error
        except _WRONG_SHAPE as error:
            raise self._fault(text[:start], "not a build event") from error
        self.offset += self._size_of(text[:start])
        self._pending = text[start:]

    def _fault(self, good_text: str, cause: str) -> UnreadableStream:
        return UnreadableStream(self.offset + self._size_of(good_text), cause)

    def _size_of(self, text: str) -> int:
        return len(text.encode(self._encoding, self._errors))


def _event_of(fields: Any) -> BuildEvent:
    """People blank the command line before they share a stream, in any way that they like."""
    convert = _message_converter(BuildEvent.DESCRIPTOR)
    try:
        return BuildEvent(**convert(fields))
    except _WRONG_SHAPE:
        if not fields or _PRIVATE_EVENTS & {*fields, *fields.get("id", ())}:
            return BuildEvent()
        raise


def _after_gap(text: str, start: int) -> int:
    gap = _BETWEEN_EVENTS.match(text, start)
    return gap.end() if gap else start


@cache
def _message_converter(message: Descriptor) -> _Convert:
    """Turns JSON into a message's arguments. Protobuf's own parser does that too, several times slower."""
    fields = {
        key: (field.name, _field_converter(field)) for field in message.fields for key in (field.json_name, field.name)
    }

    def convert(given: dict[str, Any]) -> dict[str, Any]:
        arguments = {}
        for key, value in given.items():
            if key in fields and value is not None:
                name, convert_field = fields[key]
                arguments[name] = convert_field(value)
        return arguments

    return convert


def _field_converter(field: FieldDescriptor) -> _Convert:
    if field.message_type and field.message_type.GetOptions().map_entry:
        return lambda entries: {_text(key): _text(value) for key, value in entries.items()}
    convert = _value_converter(field)
    return (lambda values: [convert(value) for value in _checked(values, list)]) if field.is_repeated else convert


def _value_converter(field: FieldDescriptor) -> _Convert:
    if message := field.message_type:
        well_known = {"google.protobuf.Timestamp": _timestamp, "google.protobuf.Duration": _duration}
        return well_known.get(message.full_name) or _message_converter(message)
    if field.enum_type:
        # A newer Bazel's value reads as the first one, which in each of these enums means "unknown".
        numbers = {value.name: value.number for value in field.enum_type.values}
        return lambda value: value if isinstance(value, int) else numbers.get(value, 0)
    if field.type == FieldDescriptor.TYPE_BOOL:
        return lambda value: _checked(value, bool)
    return _text if field.type == FieldDescriptor.TYPE_STRING else int


def _checked(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError(kind)
    return value


def _text(value: str) -> str:
    return value if value.isascii() else value.encode(errors="replace").decode()


def _timestamp(value: str) -> dict[str, int]:
    moment = datetime.fromisoformat(value)
    return {"seconds": int(moment.timestamp()), "nanos": moment.microsecond * 1000}


def _duration(value: str) -> dict[str, int]:
    seconds, nanos = divmod(round(float(value.removesuffix("s")) * 1e9), 1_000_000_000)
    return {"seconds": seconds, "nanos": nanos}
