"""Who owns a test, by the repository's CODEOWNERS file in GitHub's or GitLab's syntax."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pathspec

from orchestrator.model import labels
from orchestrator.model.errors import UsageError
from orchestrator.model.labels import Label
from orchestrator.system.files import read_utf8

_LOCATIONS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS")
_SIZE_LIMIT = 3 << 20  # GitHub's own
# Each wildcard multiplies the time that a pattern can take to fail.
_WILDCARD_LIMIT = 6
_SECTION = re.compile(r"\^?\[([^\]]+)\](?:\[\d+\])?(\s.*)?")
_WORD = re.compile(r"(?:\\.|\S)+")
_LITERAL_FOLDERS = re.compile(r"(?:[^*?\[\\/]+/)*")


@dataclass(frozen=True)
class _Rule:
    line: int
    section: str
    pattern: str
    owners: tuple[str, ...]
    excludes: bool

    @property
    def folder(self) -> str:
        """A folder that holds all that the rule can match."""
        anchored = "/" in self.pattern.rstrip("/")
        literal = _LITERAL_FOLDERS.match(self.pattern.lstrip("/"))
        return literal[0] if anchored and literal else ""

    def matches(self, path: str) -> bool:
        # Unlike in .gitignore, `docs/*` does not reach into the folders of docs.
        if self.pattern.endswith("/*") and self._spec.match_file(path.rpartition("/")[0]):
            return "**" in self.pattern
        return self._spec.match_file(path)

    @cached_property
    def _spec(self) -> pathspec.GitIgnoreSpec:
        try:
            return pathspec.GitIgnoreSpec.from_lines([self.pattern])
        except (ValueError, re.error):  # GitHub and GitLab skip an invalid line too
            return pathspec.GitIgnoreSpec.from_lines([])


class CodeOwners:
    def __init__(self, text: str, top: Path, bazel_root: Path, warn: Callable[[str], None]) -> None:
        """Patterns start from `top`, and labels from `bazel_root`, which is `top` or lies below it."""
        self._top = top
        self._prefix = "".join(f"{part}/" for part in bazel_root.relative_to(top).parts)
        self._sources: dict[str, dict[str, str]] = {}
        self._rules_by_folder: defaultdict[str, list[_Rule]] = defaultdict(list)
        for rule in _parse(text):
            if len(re.findall(r"\*+", rule.pattern)) > _WILDCARD_LIMIT:
                warn(f"CODEOWNERS: line {rule.line} is ignored: it has more than {_WILDCARD_LIMIT} wildcards")
            else:
                self._rules_by_folder[rule.folder].append(rule)

    @classmethod
    def find(cls, bazel_root: Path, warn: Callable[[str], None]) -> "CodeOwners":
        """The repository's file, or else the workspace's. With none that can be read, nothing has an owner."""
        git_root = next((up for up in (bazel_root, *bazel_root.parents) if (up / ".git").exists()), bazel_root)
        for top in (git_root, bazel_root):
            for path in filter(Path.is_file, (top / location for location in _LOCATIONS)):
                try:
                    return cls(read_utf8(path, _SIZE_LIMIT).decode(errors="replace"), top, bazel_root, warn)
                except UsageError as error:
                    warn(f"{error.problem}, so no owners are shown. {error.hint}")
                    return cls("", top, bazel_root, warn)
        return cls("", bazel_root, bazel_root, warn)

    def of_test(self, label: Label) -> tuple[str, ...]:
        """The owners of the source file named after the test, else of its folder, else of its BUILD file."""
        if not self._rules_by_folder or not label.startswith("//"):
            return ()
        package, name = labels.package_of(label).removeprefix("//"), labels.name_of(label)
        folder = f"{self._prefix}{package}/" if package else self._prefix
        files = (self._sources_in(folder).get(name, name), "BUILD.bazel", "BUILD")
        return next(filter(None, (self.of_path(folder + file) for file in files)), ())

    def of_path(self, path: str) -> tuple[str, ...]:
        """In each section the last rule that matches decides, and the sections add up."""
        folders = ["", *(path[: slash.end()] for slash in re.finditer("/", path))]
        rules = (rule for folder in folders for rule in self._rules_by_folder.get(folder, ()) if rule.matches(path))
        matching = sorted(rules, key=lambda rule: rule.line)
        deciding = {rule.section: rule for rule in matching} | {r.section: r for r in matching if r.excludes}
        return tuple(dict.fromkeys(owner for rule in deciding.values() for owner in rule.owners))

    def _sources_in(self, folder: str) -> dict[str, str]:
        """File names by their stems."""
        if folder not in self._sources:
            self._sources[folder] = {}
            with suppress(OSError, ValueError):
                self._sources[folder] = {path.stem: path.name for path in sorted((self._top / folder).iterdir())}
        return self._sources[folder]


def _parse(text: str) -> Iterator[_Rule]:
    section = ""
    default_owners: tuple[str, ...] = ()
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        if heading := _SECTION.fullmatch(line):
            section, default_owners = heading[1].casefold(), _owners_in(heading[2] or "")
        elif (pattern := _WORD.match(line)) and not line.startswith("#"):
            excludes = line.startswith("!")
            owners = () if excludes else _owners_in(line[pattern.end() :]) or default_owners
            yield _Rule(number, section, pattern[0].removeprefix("!"), owners, excludes)


def _owners_in(text: str) -> tuple[str, ...]:
    return tuple(word for word in text.partition("#")[0].replace(",", " ").split() if "@" in word)
