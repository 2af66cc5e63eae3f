"""Incidents: one JSON file each under `.tests/incidents/`."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import msgspec

from orchestrator import git
from orchestrator.dodging.signals import Confidence, Signal, area_of
from orchestrator.model.errors import UsageError
from orchestrator.system.config import explain
from orchestrator.system.files import as_utf8, parse_json, read_utf8, write_atomically

FOLDER = ".tests/incidents"
SCHEMA = 1
_SIZE_LIMIT = 16 << 20
_HINT = "The file was left as it is. Repair it, or restore it from version control."
Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class Status(StrEnum):
    OPEN = "open"
    INVESTIGATING = "investigating"
    FIXING = "fixing"
    RESOLVED = "resolved"


class Remedy(StrEnum):
    TESTS_CORRECTED = "tests_corrected"
    IMPLEMENTATION_FIXED = "implementation_fixed"
    FALSE_POSITIVE = "false_positive"


class Resolution(msgspec.Struct, frozen=True, rename="camel"):
    type: Remedy
    details: str
    time: Moment
    tests_verified: bool = False
    """The affected tests were run, and passed."""


class Incident(msgspec.Struct, rename="camel", kw_only=True):
    """Related signals, and what was done about them. All of its text comes from users: escape it."""

    schema: int = SCHEMA
    id: Annotated[str, msgspec.Meta(pattern=r"^[\w-]+\Z")]
    """Such as `INC-3fa85f64`."""
    status: Status = Status.OPEN
    severity: Confidence
    """The highest confidence among the signals."""
    opened: Moment
    signals: Annotated[list[Signal], msgspec.Meta(min_length=1)]
    """Each has a `type`, `confidence`, `location` (file, line, commit), `evidence` and `recommendation`."""
    base: str | None = None
    """The commit to compare with, to see whether the signals are gone."""
    from_scan: bool = False
    failed_resolutions: int = 0
    escalations: list[str] = []
    """Why it was escalated, a sentence for each reason. Empty if it was not."""
    resolution: Resolution | None = None

    @property
    def files(self) -> list[str]:
        return sorted({signal.location.file for signal in self.signals})

    @property
    def areas(self) -> set[str]:
        return {area_of(file) for file in self.files}

    @property
    def title(self) -> str:
        """One line that says what happened."""
        more = len(self.signals) - 1
        return self.signals[0].evidence + (f" (and {more} more)" if more else "")

    @property
    def is_false_positive(self) -> bool:
        resolution = self.resolution if self.status is Status.RESOLVED else None
        return resolution is not None and resolution.type is Remedy.FALSE_POSITIVE


def load_incidents(root: Path, trusted: Callable[[Path], Path] = Path) -> list[Incident]:
    """The incidents of the workspace at `root`, oldest first. A damaged file raises a `UsageError`.

    `trusted` gives the file to read in place of each, if there is one.
    """
    paths = filter(Path.exists, map(trusted, (root / FOLDER).glob("*.json")))
    incidents = [parse_incident(read_utf8(path, _SIZE_LIMIT), path) for path in paths]
    with suppress(git.Refusal):  # without a dismissal, its signal blocks
        names = (name for name in git.left_out(root, FOLDER) if name.endswith(".json"))
        left_out = (name for name in names if trusted(root / name) == root / name)
        incidents += [parse_incident(as_utf8(git.left_out_content(root, name)), root / name) for name in left_out]
    return sorted(incidents, key=lambda incident: (incident.opened, incident.id))


def parse_incident(data: bytes, path: Path) -> Incident:
    keys = parse_json(data, path, _HINT)
    if isinstance(keys, dict) and isinstance(schema := keys.get("schema"), int) and schema > SCHEMA:
        raise UsageError(f"{path}: written by a newer rules_test_set (schema {schema})", "Upgrade rules_test_set.")
    try:
        return msgspec.convert(keys, Incident)
    except msgspec.ValidationError as error:
        raise UsageError(f"{path}: not an incident: {explain(error)}", _HINT) from error


def save_incident(root: Path, incident: Incident) -> None:
    text = msgspec.json.format(msgspec.json.encode(incident))
    write_atomically(root / FOLDER / f"{incident.id}.json", [text, b"\n"])


def resolution_rate(incidents: list[Incident]) -> float | None:
    """The share that is resolved, or None if there are no incidents."""
    return sum(incident.status is Status.RESOLVED for incident in incidents) / len(incidents) if incidents else None
