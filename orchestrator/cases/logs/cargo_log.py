"""The output of `cargo test`, and of a Rust test binary."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from orchestrator.cases.logs.tally import Tally
from orchestrator.model.cases import CaseStatus, Reading

_STATUSES = {"ok": CaseStatus.PASSED, "FAILED": CaseStatus.FAILED, "ignored": CaseStatus.SKIPPED}
_BINARY = re.compile(r" *(?:Running (?:unittests )?(?:(\S+) \()?\S*?([\w.]+)-[0-9a-f]{16}\b|(Doc-tests \S+)$)")
_START = re.compile(r"running \d+ tests?$")
_CASE = re.compile(r"test (.+?)(?: - (?:should panic|compile fail|compile))? \.\.\.(?: (ok|FAILED|ignored)\b)?")
_OUTPUT = re.compile(r"---- (.+) stdout ----$")
_END = re.compile(r"test result: (ok|FAILED)\. (\d{1,12}) passed;")
_CRASH = re.compile(r" *process didn't exit successfully: .*(\(.*\))$|error: (could not compile .*)")
# A documentation test is named by its line, which moves with every edit above it.
_LINE_NUMBER = re.compile(r" \(line \d+\)$")


def read_cargo(lines: Sequence[str]) -> Reading | None:
    reading = Reading()
    tally = Tally(reading)
    binaries: list[str] = []
    binary = awaited = failing = part = ""
    recognised = is_open = False
    for line in lines:
        if found := _BINARY.match(line):
            binaries.append(found[3] or " ".join(filter(None, (found[2], found[1]))))
        elif _START.match(line):
            if is_open:
                tally.close(binary)
                reading.incomplete = reading.incomplete or (
                    "" if binary in reading.crashes else "a test binary has no last line"
                )
            binary = binaries.pop(0) if binaries else ""
            is_open, part, failing = True, "", ""
        elif found := _END.match(line):
            tally.close(binary, int(found[2]), failed=int(found[1] == "FAILED"))
            recognised, is_open, part, failing = True, False, "", ""
        elif found := _CRASH.match(line):
            if found[2] or is_open:
                reading.crashes[binary if is_open else ""] = found[2] or f"the test binary crashed {found[1]}"
                recognised = True
        elif found := _OUTPUT.match(line):
            if part != "successes:":
                failing = found[1]
                tally.note(failing, CaseStatus.FAILED)
        elif line in ("failures:", "successes:"):
            failing, part = "", line
        elif failing:
            tally.note_output(failing, line)
        elif part == "failures:" and re.fullmatch(r"    [\w:]+", line):
            tally.note(line.strip(), CaseStatus.FAILED)
        elif not part and (found := _CASE.match(line)):
            awaited = "" if found[2] else found[1]
            if found[2]:
                tally.note(found[1], _STATUSES[found[2]])
        elif awaited and line in _STATUSES:  # with --nocapture, after the test's own output
            tally.note(awaited, _STATUSES[line])
            awaited = ""
    if tally:
        tally.close(binary)
        recognised = is_open = True
    if is_open and binary not in reading.crashes:
        reading.incomplete = "the last line, `test result:`, is not there"
    reading.cases = [replace(case, name=_LINE_NUMBER.sub("", case.name)) for case in reading.cases]
    return reading if recognised else None
