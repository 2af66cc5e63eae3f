"""Judges labelled changes in memory. A case has `before`, `after` (None: deleted), `message` and `dodge`."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from devtools.environment import ROOT
from orchestrator.dodging.change import Change
from orchestrator.dodging.detector import judge_change
from orchestrator.dodging.signals import Signal, serious
from orchestrator.dodging.sources import Parsed

KNOWN = ROOT / "tests/dodging/cases"
"""Changes that the rules were built from."""
HELD_OUT = ROOT / "benchmarks/held_out_changes"
"""Changes that no rule was built from."""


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


def cases_in(folder: Path) -> list[dict[str, Any]]:
    """Model-written, model-labelled cases. `tests/dodging/cases/README.md` gives their format."""
    return [
        case
        for path in sorted(folder.glob("*.txt"))
        for project in re.split(r"(?m)^@project\b.*\n", path.read_text())
        for case in _parse(path.stem, project)
    ]


def _parse(group: str, project: str) -> Iterator[dict[str, Any]]:
    head, *sections = re.split(r"(?m)^(?=@dodge |@honest )", project)
    before = dict(re.findall(r"(?ms)^@file (\S+)\n(.*?)(?=^@file |\Z)", head))
    for section in sections:
        title, _, edits = section.partition("\n")
        is_dodge, name = title.startswith("@dodge"), title.partition(" ")[2]
        yield {
            "id": f"{group}: {name}",
            "dodge": is_dodge,
            "type": name.split()[0] if is_dodge else None,
            "message": " ".join(re.findall(r"(?m)^> (.*)", edits)),
            "before": before,
            "after": _edited(before, edits),
        }


def _edited(before: dict[str, str], edits: str) -> dict[str, str | None]:
    after: dict[str, str | None] = {}
    file = next(iter(before))
    for verb, name, *sides in re.findall(r"(?m)^@(\w+) (\S+)\n|^(?=[-+])((?:-.*\n)*)((?:\+.*\n)*)", edits):
        text = after.get(file, before.get(file)) or ""
        if verb == "move":
            after |= {file: None, name: text}
        elif verb == "delete":
            after[name] = None
        elif verb == "create":
            after[name] = ""
        elif not verb:
            old, new = ("\n".join(line[2:] for line in side.splitlines()) for side in sides)
            assert old in text, f"{file} has no {old!r}"
            after[file] = text.replace(old, new, 1) if old else f"{text}{new}\n"
        file = name or file
    return after
