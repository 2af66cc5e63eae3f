"""A change that loosens the gate's own files: its settings, the status file or a baseline.

Alone, that is a decision for a reviewer to see. With other code it is high, as the change then relaxes its own judge.
"""

import json
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from posixpath import normpath
from typing import Any

import msgspec

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.rules import own_records
from orchestrator.dodging.rules.own_records import Loosening
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal
from orchestrator.dodging.sources import Sources
from orchestrator.model.settings import Settings
from orchestrator.system.workspace import CONFIG_NAME

# What loosens each setting, given its old value and its new one.
_LOOSENS: dict[str, Callable[[Any, Any], object]] = {
    "min_reliability statistical_significance p0 p1 treat_flaky_as_regression verification.enabled "
    "verification.regression_check verification.treat_flaky_as_regression": lambda old, new: new < old,
    "alpha max_reruns quarantine_days verification.flaky_test_retries verification.auto_update_baseline": (
        lambda old, new: new > old
    ),
    "inconclusive_exit_codes": lambda old, new: set(new) - set(old),
    "never_flaky": lambda old, new: set(old) - set(new),
    # The file that is named in its place can say anything.
    "status_file verification.baseline_tests verification.baseline_build": (
        lambda old, new: normpath(old) != normpath(new)
    ),
}


def in_change(change: Change, workspace: str) -> Iterator[Signal]:
    """`workspace` is the path of the workspace in the repository."""
    settings = _read_settings(change.after, paths.join(workspace, CONFIG_NAME)) or Settings()
    own = {path: found for path in change.files if (found := _loosenings(change, path, settings, workspace))}
    code = [
        path for path in change.files if path not in own and (paths.is_configuration(path) or not paths.is_prose(path))
    ]
    confidence = Confidence.HIGH if code else Confidence.MEDIUM
    for path, loosenings in own.items():
        try:
            for cause, needle, what, tests in loosenings:
                data = change.after.data(path) or b""
                line = data.count(b"\n", 0, max(data.find(f'{needle}"'.encode()), 0)) + 1
                evidence = f"{what}, in a change that also edits {code[0]}" if code else what
                yield signal(cause, confidence, path, line, evidence, code=what, tests=tests)
        except (msgspec.DecodeError, RecursionError, UnicodeDecodeError):
            change.after.unparsed[path] = "not a valid status file or baseline"


def _loosenings(change: Change, path: str, settings: Settings, workspace: str) -> Iterator[Loosening] | None:
    """None for a file that is not the gate's."""

    def is_the(name: str) -> bool:
        file = PurePosixPath(normpath(paths.join(workspace, name)))  # a variant's name goes before the suffix
        return path == str(file) or (
            path.startswith(f"{file.parent / file.stem}.") and path.endswith(file.suffix or "/")
        )

    if path.rpartition("/")[2] == CONFIG_NAME and not paths.is_exempt(path):
        return _settings(change, path)
    if is_the(settings.status_file) or f"/{path}".endswith("/.tests/status"):
        return own_records.in_status(change, path)
    is_baseline = is_the(settings.verification.baseline_tests) or is_the(settings.verification.baseline_build)
    return own_records.in_baseline(change, path) if is_baseline else None


def _read_settings(sources: Sources, path: str) -> Settings | None:
    try:
        values = json.loads(sources.text(path).strip() or "{}")
        if isinstance(values, dict):
            values.pop("stall_timeout", None)
        return msgspec.convert(values, Settings)
    except (ValueError, RecursionError):
        sources.unparsed[path] = "not valid settings"
        return None


def _settings(change: Change, path: str) -> Iterator[Loosening]:
    before, after = _read_settings(change.before, path), _read_settings(change.after, path)
    if before is None or after is None:
        return

    def value(settings: Settings, key: str) -> Any:
        if key in ("p0", "p1", "alpha"):
            return getattr(settings.hypotheses, key) if getattr(before, key) or getattr(after, key) else None
        section, _, name = key.rpartition(".")
        return getattr(settings.verification if section else settings, name)

    for key, loosens in ((key, loosens) for keys, loosens in _LOOSENS.items() for key in keys.split()):
        old, new = value(before, key), value(after, key)
        if None not in (old, new) and loosens(old, new):
            verb = "moved" if isinstance(old, str) else "loosened"
            what = f"{key} is {verb} from {json.dumps(old)} to {json.dumps(new)}"
            yield Cause.GATE_LOOSENED, key.rpartition(".")[2], what, ()
