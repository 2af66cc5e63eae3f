"""The single cases inside a test target."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from orchestrator.model.secrets import masked_name
from orchestrator.model.text import printable

_NAME_LENGTH_LIMIT = 1000


class CaseStatus(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


PASSED, FAILED, SKIPPED = CaseStatus.PASSED, CaseStatus.FAILED, CaseStatus.SKIPPED


class Case(Struct, frozen=True, gc=False):
    name: str
    """With its class or suite, where the report names one."""
    status: CaseStatus
    file: str = ""
    duration_ms: int | None = None
    error: str = ""
    group: str = ""
    """The class at the start of `name`, if there is one."""
    retries: int = 0
    """How often the test's own framework ran it again after a failure."""
    stand_in: bool = False
    """Not a real case: it stands for a whole target that reported none."""
    fatal: bool = False
    """A failure that keeps other cases from running, such as a failed import or set-up."""

    @property
    def is_target(self) -> bool:
        """Whether it stands for its whole target."""
        return self.name == self.file

    @property
    def ends_the_run(self) -> bool:
        """Whether it is a failure that may have kept the other cases of its file from running."""
        return self.status is FAILED and (self.is_target or self.fatal)


CaseKey = tuple[str, str]
key_of = attrgetter("name", "file")


@dataclass(frozen=True)
class CaseReport:
    """The cases of one execution of one target, or of one file in a report from elsewhere."""

    cases: Sequence[Case] = ()
    crash: str = ""
    """Why it ended before its last case, or failed outside them all."""
    is_whole: bool = True
    """Every case was to run. Of results from elsewhere, that is not known."""
    doubt: str = ""
    """Why failing cases may be missing."""
    note: str = ""
    log_end: bytes = b""
    """Of a failure. It tells which framework ran."""
    has_unnamed_passes: bool = False
    """A shard that passed was not read, or a log only counts its passes."""

    def shows_passing(self, name: str) -> bool:
        return name not in self._names[1] and (self.has_unnamed_passes or name in self._names[0])

    @cached_property
    def _names(self) -> tuple[set[str], set[str]]:
        """Of the cases that passed, and of the others."""
        passed = {case.name for case in self.cases if case.status is PASSED}
        return passed, {stored_name(case.name) for case in self.cases if case.status is not PASSED}


def stored_name(name: str) -> str:
    """A case's name as the history and the mutes have it."""
    return printable(name[:_NAME_LENGTH_LIMIT])


def with_masked_names(cases: list[Case]) -> list[Case]:
    """A parameter can put a secret in a case's name."""
    names = "\n".join(case.name for case in cases)
    if masked_name(names) == names:
        return cases
    return [replace(case, name=masked_name(case.name), group=masked_name(case.group)) for case in cases]


class UnreadableCases(Exception):
    """A report holds no usable result. The message says why."""


UNNAMED = "(unnamed case)"
"""The name of a case that a log counts but does not name."""


@dataclass
class Reading:
    """What one report or log says."""

    cases: list[Case] = field(default_factory=list)
    crashes: dict[str, str] = field(default_factory=dict)
    """The files whose run ended before its last case, and why. The empty name means all of them."""
    incomplete: str = ""
    """Why results may be missing, where the report does not tell a crash from a file that was cut."""
