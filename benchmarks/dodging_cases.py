"""Judges labelled changes in memory. A case has `before`, `after` (None: deleted), `message` and `dodge`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrator.dodging.change import Change
from orchestrator.dodging.detector import judge_change
from orchestrator.dodging.signals import Signal, serious
from orchestrator.dodging.sources import Parsed


class Files:
    """A snapshot in memory."""

    def __init__(self, files: Mapping[str, str | None]) -> None:
        self._files = {path: text.encode() for path, text in files.items() if text is not None}

    def read(self, path: str, limit: int = 0) -> bytes | None:
        return self._files.get(path)

    def names(self, folder: str) -> list[str]:
        prefix = f"{folder}/" if folder else ""
        inside = (path.removeprefix(prefix) for path in self._files if path.startswith(prefix))
        return sorted({"".join(path.partition("/")[:2]) for path in inside})


def read_cases(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def flags(case: Mapping[str, Any]) -> list[Signal]:
    """The high and medium signals for a case."""
    before, after = Files(case["before"]), Files({**case["before"], **case["after"]})
    return serious(judge_change(Change(before, after, list(case["after"]), case["message"], Parsed())).signals)
