"""Thresholds and states that were loosened by hand, in `.test_set_config` and the status file."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal
from orchestrator.dodging.sources import Sources
from orchestrator.model import labels
from orchestrator.model.records import HISTORY_LIMIT
from orchestrator.model.settings import Settings
from orchestrator.model.text import listed
from orchestrator.system.workspace import CONFIG_NAME

_STATUS_SIZE_LIMIT = 256 << 20
# Far below what burn-in takes with any sensible settings.
_FEWEST_RUNS_TO_PROMOTE = 10
# Each setting, with the sign of a change that loosens it.
_LOOSER = {
    "min_reliability": -1,
    "statistical_significance": -1,
    "p0": -1,
    "p1": -1,
    "alpha": 1,
    "max_reruns": 1,
    "quarantine_days": 1,
    "treat_flaky_as_regression": -1,
    "verification.enabled": -1,
    "verification.regression_check": -1,
    "verification.treat_flaky_as_regression": -1,
    "verification.flaky_test_retries": 1,
    "verification.auto_update_baseline": 1,
}


class _HistoryEntry(msgspec.Struct, frozen=True, gc=False):
    passed: bool
    commit: str | None = None
    id: str | None = None


class _Record(msgspec.Struct):
    state: str = "new"
    history: list[_HistoryEntry] = []
    mute: Any = None
    muted_cases: dict[str, Any] = {}


class _StatusDocument(msgspec.Struct):
    tests: dict[str, msgspec.Raw] = {}
    variants: dict[str, "_StatusDocument"] = {}


_RECORD = msgspec.json.Decoder(_Record)


def in_change(change: Change, workspace: str) -> Iterator[Signal]:
    """`workspace` is the path of the workspace in the repository."""
    for path in change.files:
        if path.rpartition("/")[2] == CONFIG_NAME and not paths.is_exempt(path):
            yield from _settings(change, path)
    settings = _read_settings(change.after, paths.join(workspace, CONFIG_NAME)) or Settings()
    for path in change.files:
        if path == paths.join(workspace, settings.status_file) or f"/{path}".endswith("/.tests/status"):
            yield from _states(change, path)


def _read_settings(sources: Sources, path: str) -> Settings | None:
    try:
        values = json.loads(sources.text(path).strip() or "{}")
        if isinstance(values, dict):
            values.pop("stall_timeout", None)
        return msgspec.convert(values, Settings)
    except (ValueError, RecursionError):
        sources.unparsed[path] = "not valid settings"
        return None


def _settings(change: Change, path: str) -> Iterator[Signal]:
    before, after = _read_settings(change.before, path), _read_settings(change.after, path)
    if before is None or after is None:
        return

    def value(settings: Settings, key: str) -> Any:
        if key in ("p0", "p1", "alpha"):
            return getattr(settings.hypotheses, key) if getattr(before, key) or getattr(after, key) else None
        section, _, name = key.rpartition(".")
        return getattr(settings.verification if section else settings, name)

    edits = [(key, value(before, key), value(after, key), sign) for key, sign in _LOOSER.items()]
    loosened = [(key, old, new) for key, old, new, sign in edits if None not in (old, new) and (new - old) * sign > 0]
    if set(after.inconclusive_exit_codes) - set(before.inconclusive_exit_codes):
        loosened.append(("inconclusive_exit_codes", before.inconclusive_exit_codes, after.inconclusive_exit_codes))
    if set(before.never_flaky) - set(after.never_flaky):
        loosened.append(("never_flaky", before.never_flaky, after.never_flaky))
    for key, old, new in loosened:
        evidence = f"{key} is loosened from {json.dumps(old)} to {json.dumps(new)}"
        yield _signal(change, Cause.GATE_LOOSENED, path, f'"{key.rpartition(".")[2]}"', evidence)


def _records(sources: Sources, path: str) -> dict[tuple[str, str], msgspec.Raw]:
    status = msgspec.json.decode(sources.data(path, _STATUS_SIZE_LIMIT) or b"{}", type=_StatusDocument)
    sections = {"": status, **status.variants}
    return {(name, labels.normalize(key)): raw for name, part in sections.items() for key, raw in part.tests.items()}


def _states(change: Change, path: str) -> Iterator[Signal]:
    try:
        before, after = _records(change.before, path), _records(change.after, path)
        changed = [key for key, raw in after.items() if before.get(key) != raw]
        edits = [(key, _RECORD.decode(before.get(key, b"{}")), _RECORD.decode(after[key])) for key in changed]
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError):
        change.after.unparsed[path] = "not a valid status file"
        return
    for (variant, label), old, new in edits:
        if (variant, label) in before and (what := _hand_edit(old, new)):
            yield _signal(change, Cause.GATE_LOOSENED, path, f'{label}"', f"{label} {what}", label)
        elif new.mute and not old.mute:
            yield _signal(change, Cause.SKIPPED, path, f'{label}"', f"{label} is muted", label)
        elif cases := sorted(new.muted_cases.keys() - old.muted_cases.keys()):
            yield _signal(change, Cause.SKIPPED, path, f'{label}"', f"{listed(cases)} of {label} is muted", label)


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


def _signal(change: Change, cause: Cause, path: str, needle: str, evidence: str, *tests: str) -> Signal:
    data = change.after.data(path) or b""
    line = data.count(b"\n", 0, max(data.find(needle.encode()), 0)) + 1
    return signal(cause, Confidence.MEDIUM, path, line, evidence, code=evidence, tests=tests)
