"""Notices `--run_under`, which Bazel applies to a set's launcher and tells neither the rule nor the test of."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_TEST_WRAPPER = "test-setup.sh"
_COVERAGE_WRAPPER = "collect_coverage.sh"


def is_under_a_wrapper(started_as: str) -> bool:
    """`started_as` is the launcher's `$0`. Bazel's own script makes that absolute; a wrapper gets it relative."""
    if not Path(started_as).is_absolute():
        return True
    # The wrapper may have made it absolute too. Where there is a /proc, the script's arguments settle it.
    for words in _commands_of_ancestors():
        names = [name for word in words if (name := Path(word).name) != _COVERAGE_WRAPPER]
        if _TEST_WRAPPER in names[:-1]:
            return names[names.index(_TEST_WRAPPER) + 1] != Path(started_as).name
    return False


def _commands_of_ancestors() -> Iterator[list[str]]:
    pid = os.getppid()
    with suppress(OSError):
        while pid:
            process = Path(f"/proc/{pid}")
            yield os.fsdecode((process / "cmdline").read_bytes()).split("\0")
            pid = int((process / "stat").read_bytes().rpartition(b")")[2].split()[1])
