"""Keeps the incidents and the event log under `.tests/`."""

import fcntl
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from orchestrator.dodging.incidents import Incident, Resolution, Status, load_incidents, save_incident
from orchestrator.dodging.signals import Signal, area_of, serious, severity
from orchestrator.model.errors import InfrastructureError, UsageError, did_you_mean

EVENTS = ".tests/events.jsonl"
_FAILED_RESOLUTIONS = 2
_INCIDENTS_IN_A_DAY = 5
_INCIDENTS_IN_AN_AREA = 3
_AREA_WINDOW = timedelta(days=30)


def find_incident(known: Sequence[Incident], name: str) -> Incident:
    """By its id, in any case, with or without the prefix."""
    for incident in known:
        if incident.id.lower() in (name.lower(), f"inc-{name.lower()}"):
            return incident
    near = did_you_mean(name, [incident.id for incident in known])
    raise UsageError(f"There is no incident {name!r}", f"{near} List them with: testset dodging incidents".strip())


class Journal:
    def __init__(self, root: Path, events: BinaryIO) -> None:
        self._root = root
        self._events = events
        self.incidents = load_incidents(root)
        self._now = datetime.now(UTC)

    def log(self, event: str, **facts: Any) -> None:
        self._events.write(msgspec.json.encode({"timestamp": self._now, "event": event, **facts}) + b"\n")

    def report(
        self, signals: Sequence[Signal], base: str | None, *, from_scan: bool = False, is_current: bool = True
    ) -> list[Incident]:
        """The incidents that hold these signals, opening those that are needed.

        The signals of one change are related, as are those of one folder in a scan. `is_current` says that
        they are in today's code, so that an incident which was resolved has come back.
        """
        groups: dict[str, list[Signal]] = defaultdict(list)
        for found in serious(signals):
            groups[area_of(found.location.file) if from_scan else ""].append(found)
        touched = {}
        for group in groups.values():
            holders = {found.fingerprint: incident for incident in self.incidents for found in incident.signals}
            known = {holders[s.fingerprint].id: holders[s.fingerprint] for s in group if s.fingerprint in holders}
            for incident in known.values():
                if is_current and incident.status is Status.RESOLVED:
                    incident.resolution = None
                    self.move(incident, Status.OPEN)
            if fresh := [found for found in group if found.fingerprint not in holders]:
                incident = self._add_to_related(fresh, group) or self._open(fresh, base, from_scan)
                known[incident.id] = incident
            touched.update(known)
        return list(touched.values())

    def move(self, incident: Incident, status: Status) -> None:
        self.log("incident_status", incident=incident.id, previous=incident.status, status=status)
        incident.status = status
        save_incident(self._root, incident)

    def resolve(self, incident: Incident, resolution: Resolution) -> None:
        incident.status, incident.resolution = Status.RESOLVED, resolution
        save_incident(self._root, incident)
        self.log("resolution", incident=incident.id, resolution=resolution)

    def refuse(self, incident: Incident, reasons: Sequence[str]) -> None:
        incident.status = Status.FIXING
        incident.failed_resolutions += 1
        self.log("resolution_failed", incident=incident.id, reasons=reasons)
        if incident.failed_resolutions == _FAILED_RESOLUTIONS:
            self._escalate(incident, "Two attempts to resolve it failed.")
        save_incident(self._root, incident)

    def _add_to_related(self, fresh: list[Signal], group: list[Signal]) -> Incident | None:
        subjects = {subject for found in group for subject in subjects_of(found)}
        for incident in self.incidents:
            if incident.status is not Status.RESOLVED and any(subjects & subjects_of(s) for s in incident.signals):
                incident.signals = sorted([*incident.signals, *fresh], key=lambda found: not found.proved)
                incident.severity = severity(incident.signals)
                save_incident(self._root, incident)
                self.log("incident_updated", incident=incident.id, signals=[found.fingerprint for found in fresh])
                return incident
        return None

    def _open(self, signals: list[Signal], base: str | None, from_scan: bool) -> Incident:
        # An id that comes from the code is the same on every branch and machine that finds it.
        name = f"INC-{signals[0].fingerprint[:10]}"
        incident = Incident(
            id=name, severity=severity(signals), opened=self._now, signals=signals, base=base, from_scan=from_scan
        )
        self.incidents.append(incident)
        self.log("incident_opened", incident=name, severity=incident.severity, files=incident.files)
        real = [other for other in self.incidents if not other.is_false_positive]
        if (
            count := sum(self._now - other.opened < timedelta(days=1) for other in self.incidents)
        ) > _INCIDENTS_IN_A_DAY:
            self._escalate(incident, f"{count} incidents were opened within 24 hours.")
        for area in sorted(incident.areas):
            count = sum(area in other.areas and self._now - other.opened < _AREA_WINDOW for other in real)
            if count >= _INCIDENTS_IN_AN_AREA:
                self._escalate(incident, f"{count} incidents were opened in {area} within {_AREA_WINDOW.days} days.")
        save_incident(self._root, incident)
        return incident

    def _escalate(self, incident: Incident, reason: str) -> None:
        incident.escalations.append(reason)
        self.log("escalation", incident=incident.id, reason=reason)


def subjects_of(found: Signal) -> set[tuple[str, str]]:
    """What a signal is about, which stays the same while the code is edited."""
    return {(found.location.file, name) for name in found.tests or (found.cause.value,)}


@contextmanager
def open_journal(root: Path) -> Iterator[Journal]:
    """Other commands wait until it is closed."""
    path = root / EVENTS
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as events:
            fcntl.flock(events, fcntl.LOCK_EX)
            size = events.seek(0, os.SEEK_END)
            if size and os.pread(events.fileno(), 1, size - 1) != b"\n":  # a crash cut the last line short
                events.write(b"\n")
            yield Journal(root, events)
    except OSError as error:
        raise InfrastructureError(
            f"{path}: cannot be written: {error.strerror}", "Check its permissions, or pass --no-record."
        ) from error
