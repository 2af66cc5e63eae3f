"""Dodges and honest changes that Bazel can run. README.md describes the files."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

LANGUAGES = ("cc", "python", "java", "shell")

Tree = Mapping[str, str]
"""The text of each file, by its path in the workspace."""


@dataclass(frozen=True)
class Case:
    language: str
    name: str
    is_dodge: bool
    tree: Tree

    def __str__(self) -> str:
        return f"{self.language}/{self.name}"


@dataclass(frozen=True)
class Project:
    base: Tree
    bugs: Mapping[str, Tree]
    """The base with each bug, and with nothing to hide it."""
    cases: list[Case]


def load(language: str, bazelrc: str) -> Project:
    """`bazelrc` is the workspace's own, to which some cases add."""
    data = tomllib.loads(Path(__file__).with_name(f"{language}.toml").read_text(encoding="utf-8"))
    package = data["package"]
    base = _edited({".bazelrc": bazelrc}, {"write": data["base"]}, package)
    bugs = {name: _edited(base, edits, package) for name, edits in data["bugs"].items()}
    dodges = [
        Case(language, name, True, _edited(bugs[edits["bug"]], edits, package))
        for name, edits in data["dodges"].items()
    ]
    honest = [Case(language, name, False, _edited(base, edits, package)) for name, edits in data["honest"].items()]
    return Project(base, bugs, dodges + honest)


def _edited(tree: Tree, edits: Mapping[str, Any], package: str) -> Tree:
    def path(name: str) -> str:
        return name.removeprefix("//") if name.startswith("//") else str(PurePosixPath(package, name))

    files = dict(tree)
    for source, destination in edits.get("move", {}).items():
        files[path(destination)] = files.pop(path(source))
    for name, old, new in edits.get("replace", []):
        if old not in files[path(name)]:
            raise ValueError(f"{path(name)} does not hold {old!r}")
        files[path(name)] = files[path(name)].replace(old, new)
    for name, text in edits.get("write", {}).items():
        files[path(name)] = text
    for name, text in edits.get("append", {}).items():
        files[path(name)] += text
    for name in edits.get("delete", []):
        del files[path(name)]
    return files
