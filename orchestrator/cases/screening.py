"""Looks through a failure's output for the patterns of the setting `never_flaky`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from orchestrator.model.secrets import masked
from orchestrator.model.text import printable

_BLOCK_SIZE, _OVERLAP = 4 << 20, 64 << 10
_LINE_LENGTH = 300


def first_match(patterns: Sequence[str], outputs: Iterable[str]) -> str:
    """The line in which a pattern first matches, or nothing."""
    for output in outputs:
        for pattern in patterns:
            if found := re.search(pattern, output, re.MULTILINE):
                line = output[output.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0]
                return masked(line).strip()[:_LINE_LENGTH] or pattern
    return ""


def blocks_of(log: Path) -> Iterator[str]:
    """The whole log, since a report may come long before its end."""
    with log.open(encoding="utf-8", errors="replace") as file:
        block = ""
        while more := file.read(_BLOCK_SIZE):
            block = block[-_OVERLAP:] + more
            yield printable(block)
