"""pytest's output. Cases get the names that its XML gives them."""

import re
from collections.abc import Sequence

from orchestrator.cases.logs.tally import Tally
from orchestrator.model.cases import CaseStatus, Reading

_STATUSES = {
    **dict.fromkeys(["PASSED", "XPASS"], CaseStatus.PASSED),
    **dict.fromkeys(["FAILED", "ERROR", "SUBFAILED"], CaseStatus.FAILED),
    **dict.fromkeys(["SKIPPED", "XFAIL"], CaseStatus.SKIPPED),
}
_WORD = "|".join(_STATUSES)
_NODE = r"[^\s:]+\.(?:py|rst|txt|md)::[^\s\[]+(?:\[.*?\](?=$| ))?"
_START = re.compile(r"=+ test session starts =+$")
_NODE_FIRST = re.compile(rf"({_NODE})(?: <- \S+)?(?: ({_WORD})\b)?")
_WORD_FIRST = re.compile(rf"(?:\[gw\d+\] (?:\[ *\d+%\] )?)?({_WORD})(?:[(\[].*?[)\]])? ({_NODE})(?: - (.*))?")
_WORD_ALONE = re.compile(rf"({_WORD})(?: \(.*\))?(?: +\[ *\d+%\])?$")
_BROKEN_FILE = re.compile(r"ERROR (\S+\.py)(?: - (.*))?$")
_HEADING = re.compile(r"_+ (?:ERROR (?:at \w+ of|collecting) )?(.+?) _+$")
_PART = re.compile(r"=+ (.*) =+$")
_PARTS_WITH_DETAILS = ("FAILURES", "ERRORS", "PASSES", "warnings summary")
_STOPPED = re.compile(r"!+ (.*(?:stopping after|KeyboardInterrupt|Exit:).*?) !+$")
_END = re.compile(
    r"(?:=+ )?((?:\d{1,12} [a-z ]+?(?:, )?){1,12}|no tests ran) in [\d.]+ ?s(?:econds)?(?: \(.*\))?(?: =+)?$"
)
_COUNT = re.compile(r"(\d+) (passed|xpassed|failed|error)")


def read_pytest(lines: Sequence[str]) -> Reading | None:
    reading = Reading()
    run = _PytestRun(reading)
    recognised = is_open = False
    for line in lines:
        if _START.match(line):
            if is_open and not run.in_details:
                reading.incomplete = "a run of pytest has no last line"
            recognised = is_open = True
        elif totals := _totals_in(line, is_open):
            counts = [(word, int(number)) for number, word in _COUNT.findall(totals)]
            passed = sum(number for word, number in counts if word.endswith("passed"))
            run.close(passed, failed=sum(number for _, number in counts) - passed)
            run, recognised, is_open = _PytestRun(reading), True, False
        else:
            run.take(line)
    if is_open or run.tally:
        run.close()
        reading.incomplete = "pytest's last line, with the counts, is not there"
    return reading if recognised or reading.cases else None


def _totals_in(line: str, run_is_open: bool) -> str:
    """What a run's last line counts. Outside a run, `3 files copied in 0.1s` is some other program's."""
    end = _END.match(line) if " in " in line else None
    return end[1] if end and (run_is_open or _COUNT.search(line) or "no tests ran" in line) else ""


class _PytestRun:
    def __init__(self, reading: Reading) -> None:
        self.tally = Tally(reading)
        self.in_details = False
        """Where tracebacks and captured output are, which may look like results."""
        self._reading = reading
        self._awaited = self._heading = ""
        self._explanations: dict[str, list[str]] = {}
        self._failures: dict[str, tuple[str, str]] = {}
        """By name: its heading, and what the summary says of it."""

    def take(self, line: str) -> None:
        if part := _PART.match(line):
            self.in_details = part[1] in _PARTS_WITH_DETAILS or (self.in_details and "summary" not in part[1])
        elif stopped := _STOPPED.match(line):
            self._reading.crashes[""] = f"pytest stopped early: {stopped[1]}"
        elif self.in_details:
            if heading := _HEADING.match(line):
                self._heading = heading[1]
            elif line.startswith("E  "):
                self._explanations.setdefault(self._heading, []).append(line[1:].strip())
        elif found := _WORD_FIRST.match(line):
            self._note(found[2], found[1], found[3] or "")
        elif found := _BROKEN_FILE.match(line):
            self.tally.note(name := _module(found[1]), CaseStatus.FAILED)
            self._failures[name] = found[1], found[2] or ""
            self.tally.fatal.add(name)
        elif found := _NODE_FIRST.match(line):
            self._awaited = found[1]
            if found[2]:
                self._note(found[1], found[2])
        elif self._awaited and (found := _WORD_ALONE.match(line)):  # with -s, after the test's own output
            self._note(self._awaited, found[1])

    def close(self, passed: int = 0, failed: int = 0) -> None:
        for name, (heading, summary) in self._failures.items():
            for line in self._explanations.get(heading) or [summary]:
                self.tally.note_output(name, line)
        self.tally.close(passed=passed, failed=failed)

    def _note(self, node: str, word: str, summary: str = "") -> None:
        file, _, inside = node.partition("::")
        path, bracket, parameters = inside.partition("[")
        *classes, function = path.split("::")
        group = ".".join([_module(file), *classes])
        name = f"{group}.{function}{bracket}{parameters}"
        self.tally.note(name, _STATUSES[word], file, group)
        if _STATUSES[word] is CaseStatus.FAILED:
            self._failures[name] = ".".join([*classes, function]) + bracket + parameters, summary
        self._awaited = ""


def _module(file: str) -> str:
    return file.removesuffix(".py").replace("\\", "/").replace("/", ".")
