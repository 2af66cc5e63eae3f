"""The single cases inside a test target."""

from dataclasses import dataclass
from enum import StrEnum


class CaseStatus(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class Case:
    name: str
    status: CaseStatus
    file: str = ""
    duration_ms: int | None = None
    error: str = ""


class UnreadableCases(Exception):
    """A report holds no usable result. The message says why."""
