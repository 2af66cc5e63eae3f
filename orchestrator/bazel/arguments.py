"""Sorts what may follow `bazel test` into flags and patterns."""

import base64
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from google.protobuf.message import DecodeError

from orchestrator.bazel.client import Bazel
from orchestrator.bazel.proto.flags_pb2 import FlagCollection
from orchestrator.model.errors import InfrastructureError
from orchestrator.system.files import read_utf8

_PATTERN_FILE_SIZE_LIMIT = 256 << 20
_SHORT_FLAGS_WITH_VALUE = {"-c": "--compilation_mode", "-j": "--jobs"}
_PATTERN_FILE_FLAG = "--target_pattern_file="


def split_arguments(words: Sequence[str], bazel: Bazel, here: Path) -> tuple[list[str], list[str]]:
    """The flags, each joined with its value into one word, and the patterns."""
    flags, patterns = _split(words, cache(lambda: _flags_with_values(bazel)))
    for flag in flags:
        if flag.startswith(_PATTERN_FILE_FLAG):
            patterns += read_pattern_file(here / flag.removeprefix(_PATTERN_FILE_FLAG))
    return [flag for flag in flags if not flag.startswith(_PATTERN_FILE_FLAG)], patterns


def read_pattern_file(path: Path) -> list[str]:
    lines = read_utf8(path, _PATTERN_FILE_SIZE_LIMIT).decode(errors="surrogateescape").splitlines()
    return [pattern for line in lines if (pattern := re.sub(r"(^|\s)#.*", "", line).strip())]


def _split(words: Sequence[str], flags_with_values: Callable[[], frozenset[str]]) -> tuple[list[str], list[str]]:
    flags: list[str] = []
    patterns: list[str] = []
    rest = list(reversed(words))
    while rest:
        word = rest.pop()
        if word == "--":
            patterns.extend(reversed(rest))
            break
        if not re.fullmatch(r"--.+|-[a-z]-?", word, re.DOTALL):
            patterns.append(word)
        elif rest and word in _SHORT_FLAGS_WITH_VALUE:
            flags.append(f"{_SHORT_FLAGS_WITH_VALUE[word]}={rest.pop()}")
        elif rest and "=" not in word and not word.startswith("--no") and rest[-1] != "--":
            flags.append(f"{word}={rest.pop()}" if word in flags_with_values() else word)
        else:
            flags.append(word)
    return flags, patterns


def _flags_with_values(bazel: Bazel) -> frozenset[str]:
    """Only Bazel knows whether the word after a flag is its value. It is not where the value is optional."""
    answer = bazel.ask("help", "flags-as-proto")
    try:
        # A wrapper may print lines of its own first.
        flags = FlagCollection.FromString(base64.b64decode(max(answer.stdout.split(), key=len))).flag_infos
    except (ValueError, DecodeError) as error:
        hint = "Join each flag after -- to its value with =, or check --bazel."
        raise InfrastructureError(f"Bazel did not list its flags:\n{answer.stderr}", hint) from error
    return frozenset(f"--{flag.name}" for flag in flags if flag.requires_value)
