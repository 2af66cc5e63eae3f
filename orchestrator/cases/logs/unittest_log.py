"""The output of Python's unittest."""

import re
from collections.abc import Sequence

from orchestrator.cases.logs.tally import Tally
from orchestrator.model.cases import CaseStatus, Reading

_CASE = r"([\w.]+) \(([\w.<>]+)\)"
_STARTED = re.compile(rf"{_CASE}(?: \.\.\.|$)")
_OUTCOME = re.compile(r"(?:^|\.\.\. )(ok|FAIL|ERROR|skipped(?: .*)?|expected failure|unexpected success)$")
_DETAILS = re.compile(rf"(?:FAIL|ERROR|UNEXPECTED SUCCESS): {_CASE}")
_RAN = re.compile(r"Ran (\d{1,12}) tests? in [\d.]+s$")
_END = re.compile(r"(OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$")
_NOT_RUN = re.compile(r"(?:skipped|expected failures)=(\d{1,12})")
_FAILED = re.compile(r"(?<!expected )(?:failures|errors)=(\d{1,12})")
_RULE = re.compile(r"[-=]{20,}$")


def read_unittest(lines: Sequence[str]) -> Reading | None:
    reading = Reading()
    tally = Tally(reading)
    recognised = False
    started: list[tuple[str, str]] = []
    unfinished: dict[str, str] = {}
    failing, traceback, ran = "", list[str](), None

    def end_details() -> None:
        # The exception comes last, and says the most.
        start = max((index + 1 for index, line in enumerate(traceback) if line.startswith('  File "')), default=0)
        error = [line for line in traceback[start:] if line and not line.startswith("    ")]
        for line in [*error, *traceback[:start]]:
            tally.note_output(failing, line)
        traceback.clear()

    for line in lines:
        if found := _DETAILS.match(line):
            end_details()
            failing, group = _named(found)
            tally.note(failing, CaseStatus.FAILED, group=group)
        elif found := _RAN.match(line):
            end_details()
            failing, ran = "", int(found[1])
        elif ran is not None and (found := _END.match(line)):
            # Its own output hid the word after the dots; had it failed, the details would say so.
            for name, group in unfinished.items():
                tally.note(name, CaseStatus.PASSED, group=group)
            not_run = max(sum(map(int, _NOT_RUN.findall(found[2] or ""))), tally.count(CaseStatus.SKIPPED))
            failed = max(sum(map(int, _FAILED.findall(found[2] or ""))), int(found[1] == "FAILED"))
            tally.close(passed=ran - not_run - tally.count(CaseStatus.FAILED), failed=failed)
            recognised, ran, started, unfinished = True, None, [], {}
        elif failing:
            if not _RULE.match(line):
                traceback.append(line)
        else:
            if (found := _STARTED.match(line)) and ("." in found[2] or found[1] == "setUpModule"):
                started = [_named(found)]
                unfinished.update(started)
            if started and (found := _OUTCOME.search(line)):
                name, group = started.pop()
                tally.note(name, _status_of(found[1]), group=group)
                del unfinished[name]
    if tally or ran is not None:
        tally.close()
        recognised, reading.incomplete = True, "unittest's last lines, with the counts, are not there"
    return reading if recognised else None


def _named(found: re.Match[str]) -> tuple[str, str]:
    """Since Python 3.11 the brackets hold the method too."""
    group = found[2].removesuffix(f".{found[1]}")
    return f"{group}.{found[1]}", group


def _status_of(outcome: str) -> CaseStatus:
    if outcome.startswith(("skipped", "expected")):
        return CaseStatus.SKIPPED
    return CaseStatus.PASSED if outcome == "ok" else CaseStatus.FAILED
