"""What the readers of all formats share."""

import re
from typing import Any

import msgspec

from orchestrator.model.cases import UnreadableCases
from orchestrator.model.secrets import masked

SIZE_LIMIT = 256 << 20
ERROR_LENGTH = 2000
# A longer time is nonsense, and may not fit the 64 bits that other readers of our JSON give a number.
_MILLISECONDS_LIMIT = 1e15

# Frameworks report a failed import or set-up as a case with one of these names.
_SET_UP = re.compile(
    r'"(?:before|after) (?:all|each)" hook|Uncaught error outside test suite|Test suite failed to run'
    r"|\b_FailedTest\b|\[(?:build|setup) failed\]"
    r"|\b(?:setUpClass|setUpModule|initializationError|classMethod|TestMain)\b"
)
# JavaScript writes half of a surrogate pair where it cuts a message in an emoji.
_ESCAPE = re.compile(rb"(?i)(\\ud[89ab]\w\w\\ud[c-f]\w\w|\\\\)|\\ud[89a-f]\w\w")
_NOT_A_NUMBER = re.compile(rb'": ?(?:NaN|-?Infinity)\b')
_GIST_LINES, _GIST_LENGTH = 4, 500
# googletest gives each side of a comparison two lines.
_VALUE_LINES = 2
_FRAME = re.compile(r'at |File "|Traceback|thread .* panicked at \S+$|collection failure$|the target (?:exited|failed)')
_SAYS_LITTLE = re.compile(r"expect\(|assert[.(]|:$|^\w+$|^\S+:\d+$")


def is_set_up(name: str) -> bool:
    return _SET_UP.search(name) is not None


def check_size(size: int, limit: int = SIZE_LIMIT) -> None:
    if size > limit:
        raise UnreadableCases(f"larger than the limit of {limit >> 20} MiB")


def shortened(error: str) -> str:
    """Keeps both ends: some frameworks state the error first, and others last."""
    error = masked(error).strip()
    half = ERROR_LENGTH // 2
    return error if len(error) <= ERROR_LENGTH else f"{error[:half]}\n...\n{error[-half:]}"


def gist(error: str) -> str:
    """The error's first line, and the next few where that one only says that a check failed."""
    lines = [line for line in map(str.strip, error.splitlines()) if line]
    lines = [line for line in lines if not _FRAME.match(line)] or lines
    wanted = _GIST_LINES if lines and _SAYS_LITTLE.search(lines[0]) else 1
    wanted += _VALUE_LINES * any(line.startswith("Expected equality of") for line in lines[: wanted - 1])
    return "\n".join(lines[:wanted])[:_GIST_LENGTH]


def milliseconds(seconds: str | None) -> int | None:
    """None for a time that makes no sense: it is no reason to lose a result."""
    if not seconds:
        return None
    try:
        value = float(seconds)
    except ValueError:
        try:  # 1,234.5 or 1,5, as locales write them
            value = float(seconds.replace(",", "" if "." in seconds else ".").rstrip("s"))
        except ValueError:
            return None
    return whole_number(value * 1000)


def whole_number(value: object) -> int | None:
    return round(value) if isinstance(value, int | float) and 0 <= value < _MILLISECONDS_LIMIT else None


def decode_json(data: bytes, shape: Any) -> Any:
    """Keys that `shape` lacks are passed over. A fault in the text of a message does not cost the results."""
    try:
        try:
            return msgspec.json.decode(data, type=shape, strict=False)
        except msgspec.ValidationError:
            raise
        except (msgspec.DecodeError, UnicodeDecodeError):
            mended = _ESCAPE.sub(lambda found: found[1] or b"?", data.decode(errors="replace").encode())
            mended = _NOT_A_NUMBER.sub(b'": null', mended)
            return msgspec.json.decode(mended, type=shape, strict=False)
    except msgspec.ValidationError as error:
        raise UnreadableCases(str(error).replace("`", "")) from error
    except msgspec.DecodeError as error:
        raise UnreadableCases(_why_not_json(data, str(error))) from error
    except RecursionError as error:
        raise UnreadableCases("the JSON is nested too deeply") from error


def _why_not_json(data: bytes, message: str) -> str:
    if b"\n<<<<<<< " in b"\n" + data:
        return "it holds an unresolved merge conflict"
    if found := re.search(r" \(byte (\d+)\)", message):
        line = data.count(b"\n", 0, int(found[1])) + 1
        return f"line {line}: {message[: found.start()]}"
    return "the JSON is cut short" if "truncated" in message else message
