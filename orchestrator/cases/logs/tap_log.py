"""The Test Anything Protocol, with indented subtests."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from orchestrator.cases.common import shortened
from orchestrator.model.cases import Case, CaseStatus, Reading, UnreadableCases

NESTING_LIMIT = 100

_PLAN = re.compile(r"1\.\.(\d{1,12})(?: +#.*)?$")
_POINT = re.compile(r"(not )?ok(?: +(\d{1,12})\b|(?= )|$)(?: +-(?= |$))? *(.*)")
_DIRECTIVE = re.compile(r"(?i)(?<!\\)# *(?:(skip|todo)|time=)")
_ESCAPED = re.compile(r"\\([\\#])")
_KEY_WITHOUT_NEWS = re.compile(r"(?:duration_ms|location|failureType|type):|(?:error|stack): [|>]-?$|---$|\.\.\.$")
_LINES_KEPT = 100
_SUBTEST_INDENT = 4


def has_plan(lines: Sequence[str]) -> bool:
    return any(line.startswith("TAP version") or _PLAN.match(line) for line in lines)


def read_tap(lines: Sequence[str]) -> Reading | None:
    reading = Reading()
    cases = reading.cases
    orphans: list[tuple[int, int]] = []  # the indentation of each test that has no parent yet, and its first case
    diagnostics: dict[int, list[str]] = {}
    planned, points, numbered, in_yaml = None, 0, False, False
    for line in lines:
        text = line.lstrip()
        depth = len(line) - len(text)
        if in_yaml and not depth and text:
            in_yaml = False
        if in_yaml or (depth and text == "---") or (text.startswith("#") and not text.startswith("# Subtest")):
            in_yaml = (in_yaml or text == "---") and text != "..."
            if cases and cases[-1].status is CaseStatus.FAILED and not _KEY_WITHOUT_NEWS.match(text):
                diagnostics.setdefault(len(cases) - 1, []).append(text.lstrip("# "))
        elif found := _POINT.match(text):
            numbered = numbered or bool(found[2])
            points += not depth
            case, first = _case_of(found), len(cases)
            # Subtests come before the line that names their parent.
            while orphans and orphans[-1][0] > depth:
                first = orphans.pop()[1]
            if depth > _SUBTEST_INDENT * NESTING_LIMIT:
                raise UnreadableCases(f"nested deeper than the limit of {NESTING_LIMIT} subtests")
            cases[first:] = [replace(child, name=f"{case.name} > {child.name}") for child in cases[first:]]
            # A parent is a case too, so that one that fails by itself has a past to be compared with.
            cases.append(case)
            orphans.append((depth, first))
        elif found := _PLAN.match(line):
            planned = (planned or 0) + int(found[1])
        elif text.startswith("Bail out!"):
            reading.crashes[""] = text
    if planned is None and not numbered and not has_plan(lines):
        return None
    for index, said in diagnostics.items():
        cases[index] = replace(cases[index], error=shortened("\n".join(said[:_LINES_KEPT])))
    if planned != points and not reading.crashes:
        reading.incomplete = (
            "its TAP has no plan" if planned is None else f"its TAP plans {planned} tests and has {points}"
        )
    return reading


def _case_of(point: re.Match[str]) -> Case:
    name, status = point[3], CaseStatus.FAILED if point[1] else CaseStatus.PASSED
    if directive := _DIRECTIVE.search(name):
        name, word = name[: directive.start()].rstrip(), (directive[1] or "").lower()
        # TODO changes only a failure, and SKIP never changes one.
        if word == ("todo" if status is CaseStatus.FAILED else "skip"):
            status = CaseStatus.SKIPPED
    return Case(_ESCAPED.sub(r"\1", name) or f"test {point[2] or ''}".strip(), status)
