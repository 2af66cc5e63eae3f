"""Line coverage from LCOV files, for an audit's trend."""

import re
from collections import defaultdict
from pathlib import Path

from orchestrator.model.errors import UsageError
from orchestrator.system.files import read_utf8

_SIZE_LIMIT = 512 << 20
_RECORD = re.compile(rb"(?:^|[\r\n])[ \t]*(?:SF:([^\r\n]*)|DA:(\d+),(\d+)|L([FH]):(\d+))")


def line_coverage(path: Path) -> float:
    """The percentage of lines that ran. A source file may have several records."""
    lines: dict[bytes, dict[bytes, bool]] = defaultdict(dict)
    totals: dict[bytes, dict[bytes, int]] = defaultdict(dict)
    source = b""
    for found in _RECORD.finditer(read_utf8(path, _SIZE_LIMIT)):
        if found[1] is not None:
            source = found[1].strip()
        elif found[2]:
            lines[source][found[2]] = lines[source].get(found[2], False) or bool(found[3].strip(b"0"))
        else:
            totals[source][found[4]] = int(found[5][:18])
    summed = [total for name, total in totals.items() if name not in lines]
    count = sum(map(len, lines.values())) + sum(total.get(b"F", 0) for total in summed)
    hit = sum(sum(ran.values()) for ran in lines.values()) + sum(total.get(b"H", 0) for total in summed)
    if not count:
        raise UsageError(f"{path}: no LCOV line records", "Give a file from bazel coverage --combined_report=lcov.")
    return round(100 * hit / count, 2)
