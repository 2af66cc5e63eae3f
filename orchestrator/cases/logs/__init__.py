"""Reads cases out of what test frameworks print."""

import re

from orchestrator.cases.common import check_size
from orchestrator.cases.logs.cargo_log import read_cargo
from orchestrator.cases.logs.go_log import read_go
from orchestrator.cases.logs.pytest_log import read_pytest
from orchestrator.cases.logs.tap_log import has_plan, read_tap
from orchestrator.cases.logs.unittest_log import read_unittest
from orchestrator.model.cases import Reading
from orchestrator.model.text import printable

LINE_LENGTH_LIMIT = 2000

_CI_TIMESTAMP = re.compile(r"^\[?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z\]? ", re.MULTILINE)


def read_log(data: bytes) -> Reading | None:
    """The results of every framework that speaks in the log, or None if none does."""
    check_size(len(data))
    text = _CI_TIMESTAMP.sub("", printable(data.decode(errors="replace")))
    lines = [line[:LINE_LENGTH_LIMIT].rstrip() for line in text.split("\n")]
    readings = [reading for read in (read_pytest, read_unittest, read_go, read_cargo) if (reading := read(lines))]
    # Without a plan, a line that starts with "ok" may be anything's output.
    if (not readings or has_plan(lines)) and (tap := read_tap(lines)):
        readings.append(tap)
    if not readings:
        return None
    return Reading(
        cases=[case for reading in readings for case in reading.cases],
        crashes={file: why for reading in readings for file, why in reading.crashes.items()},
        incomplete=next((reading.incomplete for reading in readings if reading.incomplete), ""),
    )
