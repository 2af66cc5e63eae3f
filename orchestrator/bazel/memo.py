"""Answers kept between commands. Losing one, or failing to keep it, costs only time."""

import hashlib
import zlib
from contextlib import suppress
from typing import Generic, TypeVar

import msgspec

from orchestrator.model.errors import CommandError
from orchestrator.system.files import cache_folder, write_atomically

_Value = TypeVar("_Value")
# Raise it whenever what is kept changes its meaning.
_FORMAT = 4
_KEPT_OF_EACH_KIND = 32
_CHECKSUM_BYTES = 4


class Memo(Generic[_Value]):
    def __init__(self, kind: str, question: object, answer_type: type[_Value]) -> None:
        """The `question` is told from others by its repr."""
        self._path = cache_folder() / kind / hashlib.sha256(ascii((_FORMAT, question)).encode()).hexdigest()[:32]
        self._type = answer_type

    def read(self) -> _Value | None:
        with suppress(OSError, ValueError, msgspec.MsgspecError):
            data = self._path.read_bytes()
            if data[:_CHECKSUM_BYTES] == _checksum(data[_CHECKSUM_BYTES:]):
                return msgspec.msgpack.decode(data[_CHECKSUM_BYTES:], type=self._type)
        return None

    def write(self, answer: _Value) -> None:
        with suppress(OSError, ValueError, CommandError):
            data = msgspec.msgpack.encode(answer)
            write_atomically(self._path, [_checksum(data), data])
            for old in sorted(self._path.parent.iterdir(), key=lambda path: -path.stat().st_mtime)[_KEPT_OF_EACH_KIND:]:
                old.unlink()


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES)
