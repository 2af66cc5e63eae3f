"""GitHub's workflow commands, which show what a change caused at its file and line."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from orchestrator import git
from orchestrator.model import labels
from orchestrator.model.text import printable
from orchestrator.report.blame import blame_groups
from orchestrator.report.model import Report

# GitHub shows no more for one step.
_MOST, _MESSAGE_LENGTH = 10, 2000
_PLACE = re.compile(
    r'File "([^"\n]{1,500})", line (\d{1,9})|(?<![\w./+-])([\w./+-]{1,500}\.\w+|[\w./+-]{0,500}BUILD):(\d{1,9})\b'
)
_ESCAPES = {"%": "%25", "\r": "%0D", "\n": "%0A"}


def for_github(report: Report, repository: git.Repository, root: Path) -> Iterator[str]:
    @cache
    def files_named(name: str) -> list[Path]:
        return [repository.top / found for found in repository.entries("ls-files", "-z", "--", f":(glob)**/{name}")]

    def place_in(text: str, package: Path) -> str:
        for found in _PLACE.finditer(text):
            name, line = found[1] or found[3], found[2] or found[4]
            paths = [Path(os.path.normpath(folder / name)) for folder in (root, repository.top, package)]
            # Java names only the file.
            bare = files_named(name) if re.fullmatch(r"\w+\.\w+", name) else []
            paths += bare if len(bare) == 1 else [path for path in bare if path.is_relative_to(package)]
            ours = (path for path in paths if path.is_relative_to(repository.top))
            if path := next(filter(os.path.isfile, ours), None):
                return f"file={_property(repository.relative(path))},line={line},"
        return ""

    caused = blame_groups(report)[0]
    found = [("Test dodging", problem, problem, root) for problem in caused.problems]
    for group in caused.failures:
        label = next(iter(group.labels), "")
        detail = group.build_error or f"{group.failure.error}\n{group.failure.evidence}"
        message = group.build_error or f"{group.tests[0][1].reason}\n{group.failure.evidence}"
        found.append((label or "Build failed", message, detail, root / labels.package_of(label).lstrip("/")))
    for title, message, detail, package in found[:_MOST]:
        yield f"::error {place_in(detail, package)}title={_property(title)}::{_data(message[:_MESSAGE_LENGTH])}"


def _data(text: str) -> str:
    return printable(text).translate(str.maketrans(_ESCAPES)).replace("##[", "## [")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
