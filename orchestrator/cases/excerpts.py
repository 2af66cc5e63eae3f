"""Cuts from a log the few lines that a person needs."""

import re
from collections.abc import Sequence

from orchestrator.model.cases import Case

_CASES_SHOWN = 3
_FIRST_LINES, _LAST_LINES, _LINE_LENGTH = 12, 12, 500
_BAZELS_FOLDERS = re.compile(
    r"""(?<![^\s"'(\[=:])/(?:[^\s"':/]+/)+?execroot/[^\s"':/]+/"""
    r"""(?:(?:[^\s"':/]+/)+?[^\s"':/]+\.runfiles/(?:_main/)?)?"""
)
_SILENT_PASS = re.compile(r"^\[ RUN {6}\] .*\n(?=\[ +OK \])|^\[ +OK \] .*\n?", re.MULTILINE)
_FRAMEWORK_FRAME = re.compile(
    r"^\s+at (?:org\.junit|junit\.framework|java\.base/|sun\.reflect|java\.lang\.reflect|com\.google\.testing).*\n?"
    r'|^  File ".*/(?:_pytest|pluggy)/.*\n?',
    re.MULTILINE,
)
_LAST_WORDS = re.compile(r"Fatal Python error|(?:WARNING|ERROR): \w+Sanitizer|^panic: ", re.MULTILINE)
_NAMES_ITS_CASES = re.compile(
    r"^\[ RUN {6}\] |^JUnit4 Test Runner|^_{3,} .* _{3,}$|^(?:FAIL|ERROR|--- FAIL): ", re.MULTILINE
)
_START_OF_A_CASE = "[ RUN      ] "


def tidied(output: str) -> str:
    """Without the sandbox's paths, the framework's own frames, and the lines that say that a case passed."""
    if "/execroot/" in output:
        output = _BAZELS_FOLDERS.sub("", output)
    return _FRAMEWORK_FRAME.sub("", _SILENT_PASS.sub("", output))


def excerpt_of(failing: Sequence[Case], log: str, crash: str) -> str:
    """The output of the failing cases, and then that of a crash."""
    parts = [_cut(_section_of(case, log) or _headed(case)) for case in failing[:_CASES_SHOWN]]
    if any(parts) and not _NAMES_ITS_CASES.search(log):  # all that it printed may be theirs
        parts.append(_cut(log, first=0))
    if last_words := _LAST_WORDS.search(log):
        parts.append(_cut(log[last_words.start() :], last=0))
    elif crash and _START_OF_A_CASE in log:
        parts.append(_cut(log[log.rindex(_START_OF_A_CASE) :]))
    elif crash and any(parts):
        parts.append(_cut(log, first=0))
    return "\n\n".join(dict.fromkeys(filter(None, parts)))


def excerpt_from(line: str, log: str) -> str:
    return _cut(log[log.index(line) :], last=0) if line in log else line


def _section_of(case: Case, log: str) -> str:
    """What googletest or pytest printed for one case. Their XML leaves out what the case itself printed."""
    name, function = re.escape(case.name), re.escape(case.name.removeprefix(f"{case.group}."))
    sections = (
        rf"^\[ RUN {{6}}\] {name}\n(?:(?!\[ RUN {{6}}\]).*\n)*?.*\[  FAILED  \] {name}\b.*",
        rf"^_+ (?:\S+\.)?{function} _+\n(?:(?!_{{3,}} |={{3,}} |-+ generated xml).*\n)*",
    )
    found = [section for pattern in sections for section in re.findall(pattern, log, re.MULTILINE)]
    return found[0] if len(found) == 1 and len(found[0].splitlines()) > 2 else ""


def _headed(case: Case) -> str:
    return case.error.strip() and f"{case.name}:\n{case.error}"


def _cut(text: str, first: int = _FIRST_LINES, last: int = _LAST_LINES) -> str:
    lines = tidied("\n".join(line[: 4 * _LINE_LENGTH] for line in text.strip().splitlines())).splitlines()
    if len(lines) > _FIRST_LINES + _LAST_LINES:
        first, last = (first, last) if first and last else (2 * first, 2 * last)
        lines = [*lines[:first], "...", *lines[len(lines) - last :]]
    return "\n".join(line[:_LINE_LENGTH] for line in lines)
