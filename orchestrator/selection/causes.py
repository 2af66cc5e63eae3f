"""Finds the targets that a change alters directly. All that depends on one of those is affected."""

import os
import re
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from orchestrator.bazel.existence import BUILD_FILES
from orchestrator.bazel.graph import Graph
from orchestrator.bazel.targets import STARLARK_SUFFIXES, Declared
from orchestrator.model import labels
from orchestrator.model.labels import Label
from orchestrator.selection.base import Base, Incomparable
from orchestrator.selection.change import ChangedFiles, Edit
from orchestrator.selection.layout import (
    WORKSPACE_FILES,
    Layout,
    content_of,
    mentions,
    repository_of,
)
from orchestrator.selection.membership import joined_tests

_SETUP_FILES = (
    *(".bazelrc", ".bazelversion", ".bazeliskrc", "tools/bazel", "MODULE.bazel"),
    *WORKSPACE_FILES,
)
_PROJECT_FILE = "PROJECT.scl"
_RC_IMPORT = re.compile(r"""import.*%workspace%/([^\s"']+)""")
_REPOSITORY_FILES = ("MODULE.bazel.lock", ".bazelignore", *WORKSPACE_FILES)

_FileId = tuple[int, int]


@dataclass(frozen=True)
class Culprit:
    file: Path
    reason: str


class AffectsEverything(Exception):
    def __init__(self, cause: Culprit) -> None:
        self.cause = cause


class Causes:
    def __init__(self, change: ChangedFiles, graph: Graph, layout: Layout, root: Path) -> None:
        self._change = change
        self._graph = graph
        self._root = root
        self._layout = layout
        self._read_as_sources: set[Path] = set()
        self._has_folder_sources = False

    def find(self, base: Base, branches: Declared) -> dict[Label, Culprit]:
        """The `branches` are outside the graph, but count if they changed. Raises `AffectsEverything`."""
        self._check_setup()
        sources = {node.label: node.path for node in self._graph.nodes if node.path}
        found = self._changed_sources({**branches.paths, **sources})
        if self._change.base is None:
            joined = {test: Culprit(*why) for test, why in joined_tests(base, self._graph, self._altered_files).items()}
            return joined | dict(self._inferred_from_names(branches)) | found
        # The base borrows the ignored files, so it cannot show what they changed.
        if ignored := {file: edit for file, edit in self._change.files.items() if _is_ignored_definition(file, edit)}:
            by_name = Causes(ChangedFiles(ignored, self._change.repository), self._graph, self._layout, self._root)
            found = dict(by_name._inferred_from_names(branches)) | found
        if not self._only_sources_changed():
            return self._compared_with(base) | dict(self._in_changed_modules()) | found
        return found

    def _check_setup(self) -> None:
        rc_files = self._graph.setup.rc_files
        # Bazel does not list an rc file that was emptied, or one that `try-import` no longer finds.
        rc_text = os.fsdecode(b"\n".join(content_of(self._root / name) for name in (".bazelrc", *rc_files)))
        names = (*_SETUP_FILES, *rc_files, *self._graph.setup.files, *_RC_IMPORT.findall(rc_text))
        setup = {meaning for name in names for meaning in (self._root / name, (self._root / name).resolve())}
        for file in self._change.files:
            if file in setup or file.name == _PROJECT_FILE:
                raise AffectsEverything(Culprit(file, "it sets up the whole build"))
        if doubt := self._graph.doubt:
            raise AffectsEverything(Culprit(next(iter(self._change.files)), doubt))

    def _changed_sources(self, sources: Mapping[Label, str]) -> dict[Label, Culprit]:
        # Files are told by identity, since links and local modules give one file many paths.
        changed = {identity: file for file in self._change.files if (identity := _identity(file))}
        enclosing = {folder: file for file in self._change.files for folder in file.parents}
        holding_changes = {identity: file for folder, file in enclosing.items() if (identity := _identity(folder))}
        folders = [file for file in self._change.files if file.is_dir()]
        found = {}
        for label, path in sources.items():
            try:
                status = os.stat(path)  # noqa: PTH116 (there can be millions, and a Path costs more than the call)
            except (OSError, ValueError):
                if (missing := Path(os.path.realpath(path))) in self._change.files:
                    found[label] = Culprit(missing, "it was removed")
                continue
            self._has_folder_sources |= stat.S_ISDIR(status.st_mode)
            identity = status.st_dev, status.st_ino
            if file := changed.get(identity) or holding_changes.get(identity) or _folder_holding(path, folders):
                is_ignored = self._change.files[file] is Edit.IGNORED
                found[label] = Culprit(
                    file, "git ignores it, and it is younger than the base" if is_ignored else "it changed"
                )
                self._read_as_sources.add(file)
        return found

    def _only_sources_changed(self) -> bool:
        """Whether the graph is surely the same as at the base, which then need not be asked."""
        files = self._change.files
        return not self._has_folder_sources and all(
            edit is Edit.IN_PLACE and file in self._read_as_sources and not self._may_define_targets(file)
            for file, edit in files.items()
        )

    def _may_define_targets(self, file: Path) -> bool:
        return _is_definition(file) or self._layout.may_feed_a_repository(file)

    def _compared_with(self, base: Base) -> dict[Label, Culprit]:
        try:
            differences = base.differences()
        except Incomparable as reason:
            raise AffectsEverything(Culprit(next(iter(self._change.files)), str(reason))) from reason
        return {label: Culprit(self.likeliest_file(label), how) for label, how in differences.items()}

    def _in_changed_modules(self) -> Iterator[tuple[Label, Culprit]]:
        modules = {file.parent: file for file in self._change.files if file.name == "MODULE.bazel"}
        for label in self._graph.places if modules else ():
            if file := modules.get(self._layout.module_folders[repository_of(label)]):
                yield label, Culprit(file, "it defines the module")

    def _inferred_from_names(self, branches: Declared) -> Iterator[tuple[Label, Culprit]]:
        """With no base to compare with, a file is taken to have changed all that it could have."""
        for file in self._change.unplaced:
            raise AffectsEverything(Culprit(file, "it is not there, and with no whole git history it may be misspelt"))
        for file in self._change.files:
            if self._may_reach_any_package(file):
                raise AffectsEverything(
                    Culprit(file, "it may define repositories, toolchains or build settings; --diff-base can tell")
                )
        for label in (*(node.label for node in self._graph.nodes if not node.path), *branches.deps):
            if cause := self._altered_packages.get(labels.package_of(label)):
                yield label, cause

    def _may_reach_any_package(self, file: Path) -> bool:
        if file.name in BUILD_FILES:
            # A transition can read a build setting that nothing depends on.
            is_general = mentions(file, b"toolchain(", b"platform(", b"build_setting_default")
            return is_general or self._layout.registers_from(file.parent)
        if file.suffix in STARLARK_SUFFIXES:
            loaders = self._layout.packages_loading(file)
            is_general = mentions(file, b"repository_rule(", b"module_extension(", b"native.toolchain(")
            return is_general or not loaders or any(map(self._layout.is_registered, loaders))
        return self._may_define_targets(file)

    @cached_property
    def _altered_packages(self) -> dict[str, Culprit]:
        """The packages that the changed files can redefine, each with the nearest cause."""
        layout = self._layout
        direct: dict[str, Culprit] = {}
        indirect: dict[str, Culprit] = {}
        for file in self._change.files:
            indirect |= dict.fromkeys(layout.packages_loading(file), Culprit(file, "the package loads it"))
            if file.name in BUILD_FILES:
                direct |= dict.fromkeys(
                    layout.packages_at.get(file.parent, ()), Culprit(file, "it defines the package")
                )
                # If it is new, it takes files from the globs of the package above.
                above = [name for name in layout.packages_around(file.parent) if layout.has_globs(name)]
                indirect |= dict.fromkeys(above, Culprit(file, "it bounds the globs of the package above"))
            elif file.is_dir():
                inside = (name for at, names in layout.packages_at.items() if at.is_relative_to(file) for name in names)
                indirect |= dict.fromkeys(inside, Culprit(file, "the package is in it"))
            elif not file.exists():
                indirect |= dict.fromkeys(layout.packages_around(file), Culprit(file, "a glob may have lost it"))
        return indirect | direct

    @property
    def _altered_files(self) -> dict[str, Path]:
        return {package: cause.file for package, cause in self._altered_packages.items()}

    def likeliest_file(self, label: Label) -> Path:
        """The changed file that best explains why a target is not as it was."""
        if cause := self._altered_packages.get(labels.package_of(label)):
            return cause.file
        return self._likeliest_outside if repository_of(label) else self._likeliest_inside

    @cached_property
    def _likeliest_outside(self) -> Path:
        files = (file for file in self._change.files if not _is_definition(file))
        return next(filter(self._layout.may_feed_a_repository, files), self._likeliest_inside)

    @cached_property
    def _likeliest_inside(self) -> Path:
        def likelihood(file: Path) -> tuple[bool, bool, bool]:
            defines = _is_definition(file)
            return defines and self._may_reach_any_package(file), defines, file not in self._read_as_sources

        return max(self._change.files, key=likelihood)


def _is_definition(file: Path) -> bool:
    return file.name in (*BUILD_FILES, *_REPOSITORY_FILES) or file.suffix in (*STARLARK_SUFFIXES, ".bazel")


def _is_ignored_definition(file: Path, edit: Edit) -> bool:
    return edit is Edit.IGNORED and _is_definition(file)


def _folder_holding(source: str, folders: list[Path]) -> Path | None:
    """A changed folder, such as a submodule, stands for every file in it."""
    spellings = (Path(source), Path(source).resolve()) if folders else ()
    return next((folder for folder in folders if any(path.is_relative_to(folder) for path in spellings)), None)


def _identity(path: Path) -> _FileId | None:
    with suppress(OSError, ValueError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None
