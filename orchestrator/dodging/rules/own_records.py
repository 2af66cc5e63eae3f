"""Edits to the status file and the baselines after which a failure no longer counts."""

from collections.abc import Iterator
from typing import Any

import msgspec

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.signals import Cause
from orchestrator.dodging.sources import Sources
from orchestrator.model import labels
from orchestrator.model.records import HISTORY_LIMIT
from orchestrator.model.text import listed

Loosening = tuple[Cause, str, str, tuple[str, ...]]
"""With the key to point at, the evidence and the tests."""
_SIZE_LIMIT = 256 << 20
# Far below what burn-in takes with any sensible settings.
_FEWEST_RUNS_TO_PROMOTE = 10


class _StoredMute(msgspec.Struct):
    until: str = ""
    glob: bool = False

    def exceeds(self, old: "_StoredMute | None") -> bool:
        return old is None or self.until > old.until or self.glob > old.glob


class _HistoryEntry(msgspec.Struct, frozen=True, gc=False):
    passed: bool
    commit: str | None = None
    id: str | None = None


class _Record(msgspec.Struct):
    state: str = "new"
    history: list[_HistoryEntry] = []
    mute: _StoredMute | None = None
    muted_cases: dict[str, _StoredMute] = {}


class _StatusDocument(msgspec.Struct):
    tests: dict[str, msgspec.Raw] = {}
    variants: dict[str, "_StatusDocument"] = {}


class _BaselineCase(msgspec.Struct, gc=False):
    name: str
    status: str
    file: str | None = None


class _StoredBaseline(msgspec.Struct):
    """Of the tests, or of the build."""

    test_results: list[_BaselineCase] = []
    status: str = ""
    warnings: int | list[Any] | None = None


_RECORD = msgspec.json.Decoder(_Record)


def in_status(change: Change, path: str) -> Iterator[Loosening]:
    before, after = _records(change.before, path), _records(change.after, path)
    for key in (key for key, raw in after.items() if before.get(key) != raw):
        label, old, new = key[1], _RECORD.decode(before.get(key, b"{}")), _RECORD.decode(after[key])
        if key in before and (what := _hand_edit(old, new)):
            yield Cause.GATE_LOOSENED, label, f"{label} {what}", (label,)
        elif new.mute and new.mute.exceeds(old.mute):
            yield Cause.SKIPPED, label, f"{label} is muted{' for longer' if old.mute else ''}", (label,)
        elif cases := sorted(case for case, mute in new.muted_cases.items() if mute.exceeds(old.muted_cases.get(case))):
            yield Cause.SKIPPED, label, f"{listed(cases)} of {label} is muted", (label,)


def in_baseline(change: Change, path: str) -> Iterator[Loosening]:
    """Only what passes in the baseline can regress. A first baseline takes nothing away."""
    if not (data := change.before.data(path, _SIZE_LIMIT)):
        return
    old, new = (
        msgspec.json.decode(it or b"{}", type=_StoredBaseline) for it in (data, change.after.data(path, _SIZE_LIMIT))
    )
    was, now = ({(case.file, case.name): case.status.lower() for case in it.test_results} for it in (old, new))
    excused = {key for key, status in now.items() if status == "failed" and was.get(key) != "failed"}
    excused |= {key for key, status in now.items() if status != "passed" and was.get(key) == "passed"}
    if not now or not (change.test_files or any(map(paths.is_starlark, change.files))):  # else they may be gone
        excused |= {key for key, status in was.items() if status == "passed" and key not in now}
    if names := sorted(name for _, name in excused):
        yield Cause.GATE_LOOSENED, names[0], f"the baseline does not expect {listed(names)} to pass", ()
    warnings = [len(it.warnings) if isinstance(it.warnings, list) else it.warnings or 0 for it in (old, new)]
    if (old.status.lower() == "success" and new.status.lower() != "success") or warnings[1] > warnings[0]:
        yield Cause.GATE_LOOSENED, "status", "the baseline accepts a worse build than it did", ()


def _records(sources: Sources, path: str) -> dict[tuple[str, str], msgspec.Raw]:
    status = msgspec.json.decode(sources.data(path, _SIZE_LIMIT) or b"{}", type=_StatusDocument)
    sections = {"": status, **status.variants}
    return {(name, labels.normalize(key)): raw for name, part in sections.items() for key, raw in part.tests.items()}


def _hand_edit(old: _Record, new: _Record) -> str:
    """What happened to a record that no run, and no command, explains."""
    failures = [sum(not run.passed for run in record.history) for record in (old, new)]
    is_deflaked = old.state == "flaky" and new.state != "flaky" and not set(old.history) & set(new.history)
    if new.state != old.state:
        ran = new.history != old.history and bool(new.history)
        if new.state == "flaky" and not (ran and failures[1]):
            return f"went from {old.state} to flaky with no new failure to show for it"
        if new.state == "stable" and not (ran and len(new.history) >= _FEWEST_RUNS_TO_PROMOTE):
            return f"went from {old.state} to stable without the runs to show for it"
        if old.state == "stable" and new.state in ("new", "burning_in") and not ran:
            return f"went from stable to {new.state}, which takes it out of detection runs"
    is_trimmed = len(new.history) >= HISTORY_LIMIT or (new.history and old.history[-len(new.history) :] == new.history)
    if (
        failures[1] < failures[0]
        and not is_trimmed
        and not (old.state == "flaky" and new.state == "burning_in")
        and not is_deflaked
    ):
        return "had failures erased from its history"
    return ""
