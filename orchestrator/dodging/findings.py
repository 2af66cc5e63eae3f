"""The verdict on a change or a scan, with all that the views show of it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from orchestrator.dodging import incidents, patches, paths
from orchestrator.dodging.analysis import Analysis, analyse
from orchestrator.dodging.change import Change
from orchestrator.dodging.detector import Detection
from orchestrator.dodging.incidents import Incident
from orchestrator.dodging.signals import Cause, Confidence, CrossRunResult, Signal, is_violation, serious
from orchestrator.model.errors import UsageError

# Each patch costs a comparison of the whole file. With more signals than this, only the file gets one.
_PATCHES_IN_A_FILE = 20


class Dismissal(NamedTuple):
    signal: Signal
    incident: Incident
    is_own: bool
    """The change that has the signal also declares it a false positive."""


@dataclass
class Findings:
    signals: list[tuple[Signal, Analysis]]
    files: dict[str, Analysis]
    dismissed: list[Dismissal]
    unparsed: Mapping[str, str]
    files_judged: int
    has_violations: bool
    proof: CrossRunResult | None = None
    incidents: list[Incident] = field(default_factory=list)
    timestamp: datetime = field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))

    @property
    def plain_signals(self) -> list[Signal]:
        return [found for found, _ in self.signals]

    @property
    def needs_review(self) -> bool:
        return bool(serious(self.plain_signals)) or any(dismissal.is_own for dismissal in self.dismissed)

    @property
    def trouble(self) -> str:
        return self.proof.trouble if self.proof else ""

    @property
    def unproved(self) -> list[str]:
        reasons = self.proof.unproved.items() if self.proof else ()
        return [f"The cross-run showed nothing of {subject}: {why}" for subject, why in reasons]

    @property
    def patch(self) -> str:
        return "".join(analysis.remediation.patch or "" for analysis in self.files.values())


def false_positives(known: Sequence[Incident]) -> dict[str, Incident]:
    """By the fingerprints of their signals."""
    return {found.fingerprint: each for each in known if each.is_false_positive for found in each.signals}


def conclude(
    detection: Detection,
    known: Sequence[Incident],
    fail_on: Confidence,
    change: Change | None = None,
    workspace: str = "",
) -> Findings:
    ruled_false = false_positives(known)
    signals = [found for found in detection.signals if found.fingerprint not in ruled_false]
    dismissed = [
        Dismissal(found, incident, change is not None and _is_resolved_by(change, incident, workspace))
        for found in detection.signals
        if (incident := ruled_false.get(found.fingerprint))
    ]
    blocked = is_violation(signals, fail_on)

    def analysis(group: Sequence[Signal], with_patch: bool = True) -> Analysis:
        worth_undoing = [found for found in serious(group) if found.cause is not Cause.PLAYED_DOWN]
        return analyse(group, blocked, patches.undo(change, worth_undoing) if change and with_patch else None)

    by_file: dict[str, list[Signal]] = defaultdict(list)
    for found in signals:
        by_file[found.location.file].append(found)
    files = {path: analysis(group) for path, group in by_file.items()}
    analysed = [
        (found, analysis([found], len(by_file[found.location.file]) <= _PATCHES_IN_A_FILE)) for found in signals
    ]
    return Findings(analysed, files, dismissed, detection.unparsed, detection.files, blocked, detection.proof)


def _is_resolved_by(change: Change, incident: Incident, workspace: str) -> bool:
    """Whether the change's base did not yet know the incident as a false positive."""
    path = paths.join(workspace, f"{incidents.FOLDER}/{incident.id}.json")
    try:
        data = change.before.data(path)
        return data is None or not incidents.parse_incident(data, Path(path)).is_false_positive
    except UsageError:
        return True
