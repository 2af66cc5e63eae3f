"""The workspace's .bazelrc, with its imports, divided into what is for running tests and the rest."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

RC_FILE = ".bazelrc"
_IMPORT = re.compile(r"""(?:try-)?import\s+["']?(?:%workspace%/)?([^"'\s]+)""")
_RUNS_TESTS = re.compile(r"--(no)?(test_|flaky_test_attempts|runs_per_test|run_under)")
_MOST_IMPORTS = 20


class RcLines(NamedTuple):
    for_tests: list[str]
    others: list[str]


def rc_lines(read: Callable[[str], bytes | None]) -> RcLines:
    """An import of a file that `read` does not give stays as it is."""
    found = RcLines([], [])
    for line in _expanded(RC_FILE, read, ()):
        command, *words = line.split()
        options = [word for word in words if word.startswith("-")]
        is_for_tests = command.partition(":")[0] == "test" or (options and all(map(_RUNS_TESTS.match, options)))
        (found.for_tests if is_for_tests else found.others).append(line)
    return found


def _expanded(path: str, read: Callable[[str], bytes | None], within: tuple[str, ...]) -> Iterator[str]:
    text = (read(path) or b"").decode(errors="surrogateescape").replace("\\\n", "")
    for line in map(str.strip, text.splitlines()):
        imported = found[1] if (found := _IMPORT.match(line)) else ""
        if imported and imported not in within and len(within) < _MOST_IMPORTS and read(imported) is not None:
            yield from _expanded(imported, read, (*within, imported))
        elif line and not line.startswith("#"):
            yield line
