"""What a set's runfiles say about its members. rules/private/launch.bzl writes it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec
from runfiles import Runfiles

from orchestrator.model import labels
from orchestrator.model.catalog import Catalog, TestSet, Wrapper
from orchestrator.model.errors import InfrastructureError
from orchestrator.model.labels import Label

_MANIFEST = "_test_set/manifest.json"
_STATUS = "_test_set/workspace/status"
_DATABASE = "_test_set/workspace/database"
_REBUILD_HINT = "Build the set again, with the same release of rules_test_set as this testset."


class Member(msgspec.Struct, frozen=True):
    label: str
    executable: str
    """From the test's working folder."""
    layout: str
    args: list[str]
    env: dict[str, str]
    env_inherit: list[str]
    size: str
    timeout: Literal["short", "moderate", "long", "eternal"]
    shard_count: int
    flaky: bool
    tags: list[str]

    @property
    def shards(self) -> int:
        return max(self.shard_count, 1)


class _Declaration(msgspec.Struct, frozen=True):
    kind: Literal["wrapper", "set", "suite"]
    label: str
    tests: list[str]
    subsets: list[str] = []
    depends_on: list[str] = []
    assertion: str = ""
    requirement_id: str = ""
    disabled: str = ""


class Manifest(msgspec.Struct, frozen=True):
    schema: Literal[1]
    label: str
    workspace: str
    path: str | None
    """The PATH that Bazel gives every test, unless that is the user's."""
    passed_on: list[str]
    """The user's variables that Bazel's flags pass on to every test."""
    timeouts: str
    """The value of `--test_timeout`. Empty where the rule could not find it out."""
    env_inherit: list[str]
    """What the set takes from the user's environment, for its own sake or a member's."""
    members: list[Member]
    declarations: list[_Declaration]


@dataclass(frozen=True)
class BuiltSet:
    """A set, as its runfiles hold it."""

    folder: Path
    manifest: Manifest

    @classmethod
    def around_us(cls) -> "BuiltSet | None":
        """The set or gate that started this program, if one did."""
        folder = os.environ.get("RUNFILES_DIR")
        return cls.in_folder(Path(folder).absolute()) if folder else None

    @classmethod
    def in_folder(cls, runfiles_folder: Path) -> "BuiltSet | None":
        path = runfiles_folder / _MANIFEST
        if not path.exists():
            return None
        try:
            return cls(runfiles_folder, msgspec.json.decode(path.read_bytes(), type=Manifest))
        except (OSError, ValueError) as error:
            raise InfrastructureError(f"{path}: cannot be read: {error}", _REBUILD_HINT) from error

    @property
    def label(self) -> Label:
        return labels.normalize(self.manifest.label)

    @property
    def status_path(self) -> Path:
        """A read-only copy of the workspace's status file, as it was when the set was built."""
        return Path(self._locate(_STATUS))

    @property
    def database_variable(self) -> str:
        """The variable that named a database for the history when the set was built, if one did."""
        return Path(self._locate(_DATABASE)).read_text()

    @cached_property
    def members(self) -> Mapping[Label, Member]:
        return {labels.normalize(member.label): member for member in self.manifest.members}

    @cached_property
    def catalog(self) -> Catalog:
        wrappers, sets, suites = {}, {}, {}
        for declared in self.manifest.declarations:
            label, tests = labels.normalize(declared.label), _normalized(declared.tests)
            facts = declared.assertion, declared.requirement_id
            if declared.kind == "wrapper":
                wrappers[label] = Wrapper(label, tests[0], _normalized(declared.depends_on), *facts, declared.disabled)
            elif declared.kind == "set":
                sets[label] = TestSet(label, tests, _normalized(declared.subsets), *facts)
            else:
                suites[label] = tests
        return Catalog(wrappers, sets, suites)

    def layout_of(self, member: Member) -> Iterator[tuple[str, str | None]]:
        """Each path in the member's own runfiles tree, and the file that belongs there. None is an empty file."""
        workspace = self.manifest.workspace
        lines = Path(self._locate(member.layout)).read_bytes()
        for path, stored in msgspec.json.Decoder(tuple[str, str | None]).decode_lines(lines):
            source = stored and self._locate(stored)
            yield os.path.normpath(f"{workspace}/{path}"), source
            if self._has_legacy_externals and path.startswith("../") and path.count("/") > 1:
                yield f"{workspace}/external/{path.removeprefix('../')}", source

    @cached_property
    def _has_legacy_externals(self) -> bool:
        """Bazel 7 also links each external file below the working folder, and has then done so for the set."""
        return (self.folder / self.manifest.workspace / "external").is_dir()

    @cached_property
    def _runfiles(self) -> Runfiles:
        return Runfiles.CreateDirectoryBased(str(self.folder))

    def _locate(self, runfile: str) -> str:
        # The library refuses some names that Bazel allows, such as `..data`.
        with suppress(ValueError):
            if path := self._runfiles.Rlocation(runfile, source_repo=""):
                return path
        return str(self.folder / runfile)


def _normalized(texts: list[str]) -> tuple[Label, ...]:
    return tuple(map(labels.normalize, texts))
