"""The output of `go test`, and of a Go test binary."""

import re
from collections.abc import Sequence

from orchestrator.cases.common import milliseconds
from orchestrator.cases.logs.tally import Tally
from orchestrator.model.cases import CaseStatus, Reading

_STATUSES = {"PASS": CaseStatus.PASSED, "FAIL": CaseStatus.FAILED, "SKIP": CaseStatus.SKIPPED}
_RUN = re.compile(r"=== (?:RUN|CONT|NAME) +(\S+)$")
# It follows at once on output that has no line end.
_RESULT = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \(([\d.]+) ?s(?:econds)?\)$")
_PACKAGE = re.compile(r"(ok|FAIL)\s+(\S+)\s+(?:[\d.]+s\b|\(cached\)|\[((?:build|setup) failed)\])")
_CRASH = re.compile(r"panic: |fatal error: ")


def read_go(lines: Sequence[str]) -> Reading | None:
    reading = Reading()
    tally = Tally(reading)
    running: dict[str, None] = {}
    current = crash = ending = ""
    recognised = verbose = False

    def close(package: str, failed: bool, cause: str = "") -> None:
        nonlocal current, crash, ending, verbose
        if failed and (crash or cause or not ending):
            cause = crash or cause or "the test binary exited early"
            reading.crashes[package] = cause
            for name in running:
                tally.note(name, CaseStatus.FAILED)
                tally.note_output(name, cause)
        if failed and not tally.count(CaseStatus.FAILED):
            tally.note("TestMain", CaseStatus.FAILED)
            tally.note_output("TestMain", cause or "the package failed outside its tests")
        # Without -v, Go names only the failures.
        is_quiet = not verbose and not tally.count(CaseStatus.PASSED) and package not in reading.crashes
        tally.close(package, passed=int(is_quiet))
        running.clear()
        current, crash, ending, verbose = "", "", "", False

    for line in lines:
        if found := _RUN.match(line):
            current, verbose = found[1], True
            if line.startswith("=== RUN"):
                running[current] = None
        elif "--- " in line and (found := _RESULT.search(line)):
            current = found[2]
            running.pop(current, None)
            tally.note(current, _STATUSES[found[1]], duration=milliseconds(found[3]))
        elif found := _PACKAGE.match(line):
            verbose = verbose or "[no tests to run]" in line
            close(found[2], found[1] == "FAIL", found[3] or "")
            recognised = True
        elif line in ("PASS", "FAIL"):
            ending = line if tally or running else ""
        elif _CRASH.match(line):
            crash = crash or line
        elif current and line.startswith((" ", "\t")):
            tally.note_output(current, line.strip())
    if tally or running:  # a test binary names no package
        if ending or crash:
            close("", ending != "PASS")
        else:
            tally.close()
            reading.incomplete = "go test's last line, PASS or FAIL, is not there"
        recognised = True
    return reading if recognised else None
