"""Gives a failure a name that is the same each time it happens, and different for a different error."""

import hashlib
import re
from collections.abc import Sequence

from orchestrator.model.text import printable

_SIGNATURE_LENGTH = 12
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_WEEKDAY = "(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,]\d+)?(?: ?[AP]M)?(?:Z| ?[+-]\d\d:?\d\d)?(?: (?:UTC|GMT|[A-Z]{1,2}[SDE]T)\b)?"
_UNIT = "(?:[nuµμm]?s|m|h|(?:nano|micro|milli|m)?sec(?:ond)?s?|millis|min(?:ute)?s?|hours?)"
_SOURCE_FILE = re.compile(r"\.(?:py|go|rs|c|cc|cpp|cxx|h|hpp|java|kt|scala|[jt]sx?|[cm]js|rb|sh|bzl|cs|swift|txt):")
_PATH = re.compile(r"""(?<![\w./-])/[^\s'"`:,;()<>\[\]]+""")
_INSIDE_BAZEL = re.compile(r".*(?:\.runfiles/|/execroot/[^/]+/)")
_TEMPORARY = re.compile(r"(?:^(?:/private)?(?:/var)?/(?:tmp|folders)|^/dev/shm|/_tmp|/Temp)/(.*)")
_CHOSEN_FILE_NAME = re.compile(r".*/(?!te?mp)([a-z_-]+\.[a-z]+)")

# A bare number stays: with no case to go by, `expected 3, got 4` and `expected 3, got 5` are different errors.
_NOISE = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?i)\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "<id>"),
        (r"(?i)\b(?:[0-9a-f]{2}:){5}[0-9a-f]{2}\b", "<address>"),
        (rf"\b[IWEF]\d{{4}}(?:\d{{4}})? {_CLOCK} +\d+", "<time>"),  # the prefix of glog and Abseil
        (rf"\b\d{{4}}[-/]\d\d[-/]\d\d(?:[T _](?:{_CLOCK}|\d\d:\d\d))?", "<time>"),
        (rf"\b{_WEEKDAY}(?:{_MONTH} +\d\d?,?|\d\d?[ /-]{_MONTH})(?:[ /-]\d{{4}})?[ :]{_CLOCK}(?: \d{{4}})?", "<time>"),
        (rf"\b(?:\d\d?[/.]\d\d?[/.]\d{{4}},? )?(?<![\d:]){_CLOCK}", "<time>"),
        (r"\b(?:20\d{6}[T_-]\d{6}Z?|1[5-9]\d{8}(?:\d{3}){0,3}(?:\.\d+)?)\b", "<time>"),
        (rf"(?<![\w.])(?:\d+(?:\.\d+)? ?{_UNIT}){{1,4}}\b", "<duration>"),
        (r"(?i)\b(time|took|elapsed|duration(?:_ms)?)([ :=]{1,3})\d+(?:\.\d+)?", r"\1\2<duration>"),
        (r"\b0[xX][0-9a-fA-F]{5,}\b|(?<=\w@)[0-9a-f]{5,16}\b", "<address>"),
        (r"(?i)(\+|\b(?:at|addr(?:ess)?|ptr|pointer)[ :=]{1,2})0x[0-9a-f]+\b", r"\1<address>"),
        (r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}\b|\[[0-9a-f]{0,4}(?::[0-9a-f]{0,4}){2,7}\]", "<address>"),
        (r"(<address>|localhost)(:|['\"], ?)\d{1,5}\b", r"\1\2<port>"),
        (r"(?i)(?<![a-z])(port[ :=#'\"]{1,4})\d+", r"\1<port>"),
        (r"(?i)(?<![a-z])((?:p?pid|tid|process(?: id)?|thread(?: id)?|goroutine)[ :=#('\"-]{1,4})\d+", r"\1<pid>"),
        (r"(?<===)\d+(?===)|(?<=\w\[)\d{3,}(?=\]:)|(?<=\(node:)\d+|(?<=' \()\d+(?=\) panicked)", "<pid>"),
        (r"(?<=:) +\d+ (?=Segmentation fault|Aborted|Killed|Terminated|Bus error|Illegal instr)", " <pid> "),
        (r"(?i)(?<![a-z])(run|shard|attempt)[ _]\d+(?:[ _]of[ _]|/)\d+", r"\1 <n>"),
        (r"(?i)(?<![a-z])((?:seed|run_number)[ :=]{1,3})\d+", r"\1<n>"),
    )
]
# How assertions state the values that they saw: googletest, JUnit, pytest, unittest, Jest, Go and Rust.
_OBSERVED = re.compile(
    r"(?i)\b(actual\b|which is|but was|but got|got\b|received\b|assert |where |left:|right:|AssertionError: (?=-?\d)).*"
)
_VALUE = re.compile(r"""(?<![\w.])-?\d[\w.+-]*|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|<[^<>\s][^<>]*>""")
_HOST_AND_PORT = re.compile(r"(?<![\w.-])([A-Za-z][\w.-]*:|:)\d{4,5}\b(?!:\d)")


def normalized(error: str) -> str:
    """The error without its times, durations, addresses, process ids, ports, temporary paths and colours."""
    text = _PATH.sub(_steady_path, printable(error))
    for pattern, replacement in _NOISE:
        text = pattern.sub(replacement, text)
    text = _HOST_AND_PORT.sub(lambda found: found[0] if _SOURCE_FILE.search(found[1]) else f"{found[1]}<port>", text)
    return "\n".join(" ".join(words) for line in text.splitlines() if (words := line.split()))


def without_values(error: str) -> str:
    """For a case's error. Its name and its assertion say what went wrong; what the assertion saw may vary."""
    return _OBSERVED.sub(lambda found: _VALUE.sub("<value>", found[0]), normalized(error))


def signature_of(cases: Sequence[str], error: str) -> str:
    """The order in which the cases failed makes no difference."""
    content = repr((normalized("\n".join(sorted(set(cases)))), normalized(error)))
    return hashlib.sha256(content.encode()).hexdigest()[:_SIGNATURE_LENGTH]


def _steady_path(found: re.Match[str]) -> str:
    path = found[0]
    if inside := _INSIDE_BAZEL.match(path):
        path = f"<bazel>/{path[inside.end() :]}"
    if temporary := _TEMPORARY.search(path):
        # Which file is missing from a temporary folder is a part of the error.
        name = _CHOSEN_FILE_NAME.fullmatch(temporary[1])
        return f"<tmp>/{name[1]}" if name else "<tmp>"
    return path
