"""Reading files as people save them, and writing files that are never seen half written."""

import codecs
import json
import os
import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from orchestrator.model.errors import InfrastructureError, UsageError


def encoding_of(data: bytes) -> str:
    """By its byte-order mark, or by where the first character has its zeros. Two writers can leave a run of them."""
    is_padded = data.startswith(b"\0\0") and not data.startswith((codecs.BOM_UTF32_BE, b"\0\0\0{", b"\0\0\0["))
    return "utf-8" if is_padded else json.detect_encoding(data)


def as_utf8(data: bytes) -> bytes:
    """With no byte-order mark. What is not UTF-16 or UTF-32 keeps its bytes."""
    encoding = encoding_of(data)
    if encoding.startswith("utf-8"):
        return data.removeprefix(codecs.BOM_UTF8)
    return data.decode(encoding, errors="replace").encode()


def read_utf8(path: Path, limit: int) -> bytes:
    """A user's file, refused if it is over `limit` bytes."""
    try:
        with path.open("rb") as file:
            # A pipe has no size to check beforehand.
            size = os.fstat(file.fileno()).st_size
            data = b"" if size > limit else file.read(size or limit + 1)
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}", "Check the path and its permissions.") from error
    if max(size, len(data)) > limit:
        raise UsageError(f"{path}: larger than the limit of {limit >> 20:,} MiB", "Check that it is the right file.")
    return as_utf8(data)


def parse_json(data: bytes, path: Path, hint: str) -> Any:
    """Parse JSON, naming the line and column of a fault."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found and found[key] != value:
                raise UsageError(f'{path}: the key "{key}" is given twice, with different values', hint)
            found[key] = value
        return found

    try:
        return json.loads(data.decode(), object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        conflict = error.doc.startswith("<<<<<<<", error.pos)
        cause = "an unresolved merge conflict" if conflict else f"not valid JSON: {error.msg}"
        raise UsageError(f"{path}: line {error.lineno}, column {error.colno}: {cause}", hint) from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: {position(data, error.start)}: not UTF-8 text", hint) from error
    except RecursionError as error:
        raise UsageError(f"{path}: nested too deeply", hint) from error
    except ValueError as error:
        raise UsageError(f"{path}: not valid JSON: {error}", hint) from error


def position(data: bytes, offset: int) -> str:
    line, line_start = data.count(b"\n", 0, offset) + 1, data.rfind(b"\n", 0, offset) + 1
    return f"line {line}, column {offset - line_start + 1}"


def write_atomically(path: Path, chunks: Iterable[bytes]) -> None:
    """Replace the file in one step: a reader, or a crash, finds either the old content or the new."""
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
            with path.open("wb") as device:
                device.writelines(chunks)
        else:
            _replace(path.resolve(), chunks)
    except OSError as error:
        raise InfrastructureError(
            f"{path}: cannot be written: {error.strerror}",
            "The file is as it was. Check the free space and permissions, then run the command again.",
        ) from error


def _replace(path: Path, chunks: Iterable[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def changed_ms(path: Path) -> float:
    """When a file or its link last changed, which `touch` and `cp -p` cannot set back. 0 if it is not there."""
    times = [0.0]
    for look in (path.lstat, path.stat):
        with suppress(OSError):
            times.append(look().st_ctime * 1000)
    return max(times)


def cache_folder() -> Path:
    """Where to keep what is safe to lose."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rules_test_set"
