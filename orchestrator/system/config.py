"""Reads `.test_set_config`, once, into validated settings."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from orchestrator.model.errors import UsageError, did_you_mean
from orchestrator.model.settings import Settings, Verification
from orchestrator.model.times import parse_duration
from orchestrator.system.files import parse_json, read_utf8, write_atomically

_SIZE_LIMIT = 1 << 20
_HINT = "Correct it, or remove it to get the default."


def load_settings(path: Path, warn: Callable[[str], None]) -> Settings:
    if not path.exists():
        return Settings()
    if not (data := read_utf8(path, _SIZE_LIMIT)).strip():
        warn(f"{path} is empty, so the defaults apply. Write {{}} in it if that is meant.")
        return Settings()
    values = parse_json(data, path, "Correct the file, or remove it to get the defaults.")
    if not isinstance(values, dict):
        raise UsageError(f"{path}: must hold a JSON object", 'For example: {"max_reruns": 100}')
    _warn_of_unknown_keys(values, path, warn)
    if isinstance(timeout := values.get("stall_timeout"), str):
        try:
            values["stall_timeout"] = parse_duration(timeout)
        except ValueError as error:
            raise UsageError(f"{path}: stall_timeout: {error}", _HINT) from error
    try:
        settings = msgspec.convert(_with_whole_numbers(values), Settings)
    except msgspec.ValidationError as error:
        raise UsageError(f"{path}: {explain(error)}", _HINT) from error
    _check_hypotheses(settings, path)
    _check_patterns(settings, path)
    return settings


def update_settings(path: Path, values: Mapping[str, object]) -> None:
    """The file's other keys stay."""
    data = read_utf8(path, _SIZE_LIMIT).strip() if path.exists() else b""
    present = parse_json(data, path, _HINT) if data else {}
    text = json.dumps({**present, **values}, indent=2, ensure_ascii=False)
    write_atomically(path, [text.encode(errors="backslashreplace"), b"\n"])


def explain(error: msgspec.ValidationError) -> str:
    """Put the key first: `max_reruns: expected int, got str`."""
    problem, _, key = str(error).replace("`", "").partition(" - at $")
    problem = problem[:1].lower() + re.sub(r"\bfloat\b", "a number", problem[1:])
    return f"{key.lstrip('.')}: {problem}" if key else problem


def _with_whole_numbers(value: Any, depth: int = 2) -> Any:
    """Some tools save 100 as 100.0. No setting is nested deeper than `depth`."""
    if isinstance(value, dict) and depth:
        return {key: _with_whole_numbers(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list) and depth:
        return [_with_whole_numbers(item, depth - 1) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def _warn_of_unknown_keys(values: dict[str, Any], path: Path, warn: Callable[[str], None]) -> None:
    nested = [f"verification.{key}" for key in Verification.__struct_fields__]
    known = [*Settings.__struct_fields__, *nested]
    given = list(values)
    if isinstance(section := values.get("verification"), dict):
        given += [f"verification.{key}" for key in section]
    for key in given:
        if key not in known or (key in nested and key in values):
            warn(f"{path}: unknown key {json.dumps(key)} is ignored. {did_you_mean(key, known, 1)}".rstrip())


def _check_patterns(settings: Settings, path: Path) -> None:
    for pattern in settings.never_flaky:
        try:
            re.compile(pattern)
        except (re.error, RecursionError, OverflowError) as error:
            problem = f"{path}: never_flaky: {json.dumps(pattern)} is not a regular expression: {error}"
            raise UsageError(problem, r"Put \\ before a character that is to stand for itself.") from error


def _check_hypotheses(settings: Settings, path: Path) -> None:
    derived = settings.hypotheses
    if derived.p1 <= 0:
        problem = f"min_reliability: {settings.min_reliability} leaves no pass rate for a flaky test"
        raise UsageError(f"{path}: {problem}", "Set it above 0.8, or set p1 yourself.")
    if not derived.p1 < derived.p0 < 1:
        problem = f"p1 ({derived.p1:g}) must be below p0 ({derived.p0:g}), and p0 below 1"
        raise UsageError(f"{path}: {problem}", "Correct p0 and p1, or min_reliability, which gives their defaults.")
    if derived.alpha <= 0 or derived.alpha + derived.beta >= 1:
        problem = f"alpha ({derived.alpha:g}) and beta ({derived.beta:g}) must be above 0 and add up to less than 1"
        raise UsageError(f"{path}: {problem}", "Correct them, or statistical_significance, which gives their defaults.")
