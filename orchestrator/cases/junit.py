"""Reads JUnit XML, in the dialects that test frameworks write."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from xml.parsers import expat

from msgspec.structs import replace

from orchestrator.cases.common import check_size, is_set_up, milliseconds, shortened
from orchestrator.cases.excerpts import tidied
from orchestrator.model.cases import Case, CaseKey, CaseStatus, UnreadableCases, key_of
from orchestrator.system.files import as_utf8

NESTING_LIMIT = 100

_SUITES = frozenset({"testsuites", "testsuite"})
_PASSED, _FAILED, _SKIPPED = CaseStatus.PASSED, CaseStatus.FAILED, CaseStatus.SKIPPED
_STATUS_WORDS = {
    **dict.fromkeys(["failed", "fail", "failure", "error", "errored", "broken", "timeout", "interrupted"], _FAILED),
    **dict.fromkeys(["skipped", "skip", "disabled", "notrun", "ignored", "pending", "untested"], _SKIPPED),
    **dict.fromkeys(["suppressed", "filtered", "cancelled"], _SKIPPED),
}
# After one of these pytest runs no further file.
_ENDS_PYTEST = frozenset({"collection failure", "internal error"})
_SWITCHED_OFF = re.compile(r"DISABLED_|\b(?:suppressed|disabled|ignored|filtered)\b")
_ABOVE_ZERO = re.compile(r"\s*0*[1-9]")
_EXIT_CODE = re.compile(r"exited with error code (\d{1,3})\b")
_STAND_IN_MARK = re.compile(r"\s*Generated test\.log[^\n]*\n?")
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]{0,100}?encoding=["']([\w.-]+)""")
# Frameworks copy colour codes and NULs from a test's output into the XML, where they are not allowed.
_FORBIDDEN = re.compile(
    rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|\xef\xbf[\xbe\xbf]"
    rb"|&#(?:0*(?:[0-8]|1[124-9]|2\d|3[01])|x0*(?:[0-8bcefBCEF]|1[\da-fA-F]));"
)


@dataclass(frozen=True)
class JUnitReport:
    cases: list[Case]
    stand_in_log: str | None = None
    """The test's log, if this is the file that Bazel makes for a test that wrote none."""
    stopped_at_failure: bool = False
    """The cases after its last failure never ran."""

    @property
    def exit_code(self) -> int | None:
        """Bazel's stand-in states it, where its event stream may not."""
        found = self.stand_in_log is not None and _EXIT_CODE.search(self.cases[0].error)
        return int(found[1]) if found else None


def read_junit(data: bytes) -> list[Case]:
    """The cases in order. The file that Bazel makes for a test that wrote none gives one, marked `stand_in`."""
    return parse_junit(data).cases


def parse_junit(data: bytes) -> JUnitReport:
    check_size(len(data))
    data = _in_utf8(data).lstrip().rstrip(b"\0\x1a")
    try:
        try:
            return _JUnitParser().read(data)
        except expat.ExpatError:
            cleaned, changes = _FORBIDDEN.subn("\ufffd".encode(), data)
            if not changes:
                raise
            return _JUnitParser().read(cleaned)
    except expat.ExpatError as error:
        where = f"line {error.lineno}, column {error.offset + 1}"
        raise UnreadableCases(f"{where}: the XML is cut short or malformed: {expat.ErrorString(error.code)}") from error


def _in_utf8(data: bytes) -> bytes:
    """Goes by the bytes first, since a file that was converted keeps its old declaration."""
    data = as_utf8(data)
    try:
        if not data.isascii():
            data.decode()
    except UnicodeDecodeError:
        if declared := _DECLARED_ENCODING.match(data):
            with suppress(LookupError, ValueError):
                return data.decode(declared[1].decode(), errors="replace").encode()
        return data.decode(errors="replace").encode()
    return data


@dataclass(slots=True)
class _XmlSuite:
    attributes: dict[str, str]
    name: str
    file: str
    cases_before: int
    failures_before: int

    def declares(self, *keys: str) -> bool:
        return any(_ABOVE_ZERO.match(self.attributes.get(key, "")) for key in keys)

    def is_continued(self, last_of_class: dict[str, int]) -> bool:
        """Whether one of these cases comes after the suite's start, and has the suite's name as its class."""
        return bool(self.name) and last_of_class.get(self.name, -1) >= self.cases_before

    @property
    def is_from_bazels_runner(self) -> bool:
        return "id" in self.attributes and self.attributes.get("package") == ""

    @property
    def title(self) -> str:
        return f'the suite "{self.name[:100]}"' if self.name else "it"


@dataclass(slots=True)
class _Details:
    """What the elements inside a case say of it."""

    failed: bool = False
    skipped: bool = False
    excuse: str = ""
    """Why it was skipped."""
    retries: int = 0
    messages: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)

    @property
    def error(self) -> str:
        text = "".join(self.text).strip()
        repeats_message = text.startswith(tuple(self.messages))
        return shortened(tidied(text if repeats_message else "\n".join([*self.messages, text])))


class _JUnitParser:
    """Streams through one document, keeping no output but that of failures."""

    def __init__(self) -> None:
        self._parser = expat.ParserCreate("utf-8")
        self._cases: list[Case] = []
        self._failures = 0
        self._depth = 0
        self._suites: list[_XmlSuite] = []
        self._lacking_cases: list[_XmlSuite] = []
        self._lacking_failures: list[_XmlSuite] = []
        self._case: dict[str, str] | None = None
        self._case_depth = 0
        self._details: _Details | None = None
        self._text_depth = 0
        self._last_unreached = -1
        self._declared = 0
        self._output: list[str] = []
        """Only while the file may be Bazel's stand-in, which has one case."""

    def read(self, data: bytes) -> JUnitReport:
        parser = self._parser
        parser.buffer_text = True
        parser.StartElementHandler = self._start_root
        parser.EndElementHandler = self._end
        parser.EntityDeclHandler = parser.AttlistDeclHandler = _refuse_declaration
        parser.Parse(data, True)
        self._check_counts()
        output = "".join(self._output)
        if len(self._cases) == 1 and (mark := _STAND_IN_MARK.match(output)):
            only = self._cases[0]
            stand_in = Case(only.name, only.status, "", only.duration_ms, only.error, stand_in=True)
            return JUnitReport([stand_in], output[mark.end() :])
        return JUnitReport(self._cases, stopped_at_failure=self._stopped_at_failure())

    def _stopped_at_failure(self) -> bool:
        ran = (at for at in reversed(range(len(self._cases))) if self._cases[at].status is not _SKIPPED)
        last = next(ran, None)
        if last is None or self._cases[last].status is not _FAILED:
            return False
        return self._last_unreached > last or self._declared > len(self._cases)

    def _start_root(self, tag: str, attributes: dict[str, str]) -> None:
        if tag not in _SUITES:
            raise UnreadableCases(f"not JUnit XML: it starts with <{tag[:40]}>, not <testsuites> or <testsuite>")
        self._parser.StartElementHandler = self._start
        self._start(tag, attributes)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > NESTING_LIMIT:
            raise UnreadableCases(f"nested deeper than the limit of {NESTING_LIMIT} elements")
        if tag == "system-out" and len(self._cases) + (self._case is not None) <= 1:
            self._keep_text(self._output)
        elif self._case is not None:
            self._start_detail(tag, attributes)
        elif tag == "testcase":
            self._case, self._case_depth = attributes, self._depth
        elif tag in _SUITES:
            name = attributes.get("name", "") if tag == "testsuite" else ""
            file = attributes.get("file") or (self._suites[-1].file if self._suites else "")
            self._suites.append(_XmlSuite(attributes, name, file, len(self._cases), self._failures))
        elif tag in ("failure", "error"):  # of the suite itself
            self._case, self._case_depth = {}, self._depth
            self._start_detail(tag, attributes)

    def _start_detail(self, tag: str, attributes: dict[str, str]) -> None:
        details = self._details = self._details or _Details()
        if tag in ("failure", "error"):
            details.failed = True
            if message := attributes.get("message", "").strip():
                details.messages.append(message)
            details.text.append("\n")
            self._keep_text(details.text)
        elif tag == "skipped":
            details.skipped, details.excuse = True, attributes.get("message", "")
        elif tag in ("flakyFailure", "flakyError"):
            details.retries += 1

    def _keep_text(self, pieces: list[str]) -> None:
        self._parser.CharacterDataHandler = pieces.append
        self._text_depth = self._depth

    def _end(self, tag: str) -> None:
        if self._depth == self._text_depth:
            self._parser.CharacterDataHandler, self._text_depth = None, 0
        if self._case is None:
            if tag in _SUITES:
                self._end_suite(self._suites.pop())
        elif self._depth == self._case_depth:
            self._end_case(self._case, self._suites[-1], of_suite=tag != "testcase")
            self._case = self._details = None
        self._depth -= 1

    def _end_suite(self, suite: _XmlSuite) -> None:
        if suite.name == "pytest":
            self._cases[suite.cases_before :] = _with_attempts_joined(self._cases[suite.cases_before :])
        elif not suite.is_from_bazels_runner and (count := suite.attributes.get("tests", "")[:12]).isdecimal():
            self._declared = max(self._declared, suite.cases_before + int(count))
        if suite.declares("tests") and len(self._cases) == suite.cases_before:
            self._lacking_cases.append(suite)
        if suite.declares("failures", "errors") and self._failures == suite.failures_before:
            self._lacking_failures.append(suite)

    def _end_case(self, attributes: dict[str, str], suite: _XmlSuite, of_suite: bool) -> None:
        name = attributes.get("name", "")
        group = attributes.get("classname")
        # googletest reports a failed set-up or tear-down, of a suite or of the whole program, as a nameless case.
        of_suite = of_suite or (not name and group == "")
        if group is None or of_suite:
            group = suite.name
        if not name or name == group:
            name, group = name or group or "(unnamed)", ""
        elif group:
            name = name if name.startswith(f"{group}.") else f"{group}.{name}"
        status = _PASSED
        if "status" in attributes or "result" in attributes:
            words = (attributes.get(key, "").lower() for key in ("status", "result"))
            status = next((_STATUS_WORDS[word] for word in words if word in _STATUS_WORDS), _PASSED)
        if attributes.keys() == {"time"} and self._details is None:  # pytest names a case only once it has ended
            self._details, of_suite = _Details(failed=True, messages=["the run was interrupted"]), True
        file = attributes.get("file") or suite.file
        duration = milliseconds(attributes.get("time"))
        is_skipped = status is _SKIPPED or (self._details is not None and self._details.skipped)
        if is_skipped and not suite.is_from_bazels_runner and _is_unreached(attributes, self._details):
            self._last_unreached = len(self._cases)
        if self._details is None and status is not _FAILED:
            self._cases.append(Case(name, status, file, duration, "", group))
            return
        details = self._details or _Details()
        if details.failed or status is _FAILED:
            self._failures += 1
            fatal = of_suite or is_set_up(name)
            if _ENDS_PYTEST.intersection(details.messages):
                fatal, file = True, ""
            self._cases.append(Case(name, _FAILED, file, duration, details.error, group, fatal=fatal))
        else:
            self._failures += details.retries
            status = _SKIPPED if details.skipped else status
            self._cases.append(Case(name, status, file, duration, "", group, details.retries))

    def _check_counts(self) -> None:
        """Tools count in many ways, so only a count with nothing at all behind it shows that results were lost.

        A suite's cases may stand in later suites, under its name as their class. Bazel's JUnit runner writes inner
        suites of any name after the outer one, which counts their cases, and also counts cases that a filter left out.
        """
        if not (self._lacking_cases or self._lacking_failures):
            return
        last_case = {case.group: index for index, case in enumerate(self._cases)}
        last_failure = {case.group: index for index, case in enumerate(self._cases) if case.status is _FAILED}
        for suite in self._lacking_cases:
            if not (self._cases if suite.is_from_bazels_runner else suite.is_continued(last_case)):
                raise UnreadableCases(f"{suite.title} counts {suite.attributes['tests'][:20]} tests but lists none")
        for suite in self._lacking_failures:
            failures_follow = self._failures > suite.failures_before
            if not (failures_follow if suite.is_from_bazels_runner else suite.is_continued(last_failure)):
                raise UnreadableCases(f"{suite.title} counts failures but lists none")


def _is_unreached(skipped: dict[str, str], details: _Details | None) -> bool:
    """Whether a skipped case gives no reason of its own. googletest dates one that it never began in 1970."""
    if _SWITCHED_OFF.search(" ".join(skipped.get(key, "") for key in ("name", "classname", "status", "result"))):
        return False
    return not (details and details.excuse.strip()) or skipped.get("timestamp", "").startswith("19")


def _with_attempts_joined(cases: list[Case]) -> list[Case]:
    """No two of pytest's cases share a name. It writes one again for a rerun, or for an error in its tear-down."""
    joined: dict[CaseKey, Case] = {}
    for case in cases:
        earlier = joined.setdefault(key := key_of(case), case)
        if earlier is not case and earlier.status is not _FAILED:
            joined[key] = replace(case, retries=earlier.retries + 1)
    return list(joined.values())


def _refuse_declaration(*_: object) -> None:
    raise UnreadableCases("its DTD declares entities or attributes, which are never expanded")
