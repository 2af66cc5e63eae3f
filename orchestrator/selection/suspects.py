"""Finds the targets that a change alters directly. All that depends on one of those is affected."""

import os
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from orchestrator.bazel.client import Bazel
from orchestrator.bazel.graph import Graph
from orchestrator.bazel.targets import loaded_files
from orchestrator.model import labels
from orchestrator.model.errors import InfrastructureError
from orchestrator.model.labels import Label
from orchestrator.selection.change import Change, Edit
from orchestrator.selection.sidecar import comparable_digests, snapshot_of_base

_SETUP_FILES = (".bazelrc", ".bazelversion", ".bazeliskrc", "tools/bazel", "MODULE.bazel", "WORKSPACE.bzlmod")
_WORKSPACE_FILES = ("WORKSPACE", "WORKSPACE.bazel")
_BUILD_FILES = ("BUILD.bazel", "BUILD")
_STARLARK_SUFFIXES = (".bzl", ".scl")
_REPOSITORY_FILES = ("MODULE.bazel", "MODULE.bazel.lock", "REPO.bazel", ".bazelignore", *_WORKSPACE_FILES)

_FileId = tuple[int, int]


@dataclass(frozen=True)
class Cause:
    file: Path | None
    reason: str


class AffectsEverything(Exception):
    def __init__(self, cause: Cause) -> None:
        self.cause = cause


class Suspects:
    def __init__(self, change: Change, graph: Graph, bazel: Bazel, root: Path) -> None:
        self._change = change
        self._graph = graph
        self._bazel = bazel
        self._root = root
        self._read_as_sources: set[Path] = set()
        self._has_folder_sources = False

    def find(self, targets: Collection[Label], other_sources: Mapping[Label, str]) -> dict[Label, Cause]:
        """`other_sources` are outside the graph, but count if they changed. Raises `AffectsEverything`."""
        self._check_setup()
        found = self._changed_sources({**other_sources, **{n.label: n.path for n in self._graph.nodes if n.path}})
        if self._change.base is None:
            return dict(self._inferred_from_names()) | found
        if not self._only_sources_changed():
            return dict(self._compared_with_base(targets)) | dict(self._in_changed_modules()) | found
        return found

    def _check_setup(self) -> None:
        names = (*_SETUP_FILES, *_WORKSPACE_FILES, *self._graph.setup.rc_files)
        setup = {meaning for name in names for meaning in (self._root / name, (self._root / name).resolve())}
        for file in self._change.files:
            if file in setup:
                raise AffectsEverything(Cause(file, "it sets up the whole build"))

    def _changed_sources(self, sources: Mapping[Label, str]) -> dict[Label, Cause]:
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
                    found[label] = Cause(missing, "it was removed")
                continue
            self._has_folder_sources |= stat.S_ISDIR(status.st_mode)
            identity = status.st_dev, status.st_ino
            file = changed.get(identity) or holding_changes.get(identity)
            if folders and not file:
                spellings = Path(path), Path(path).resolve()
                file = next((f for f in folders if any(each.is_relative_to(f) for each in spellings)), None)
            if file:
                found[label] = Cause(file, "it changed")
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
        is_starlark = file.name in _BUILD_FILES or file.suffix in (*_STARLARK_SUFFIXES, ".bazel")
        return is_starlark or file.name in _REPOSITORY_FILES or self._may_feed_a_repository(file)

    def _may_feed_a_repository(self, file: Path) -> bool:
        name = os.fsencode(file.name)
        return any(before + name in self._repository_definitions for before in (b":", b"/", b'"', b"'"))

    @cached_property
    def _repository_definitions(self) -> bytes:
        """The text in which a file is named if a repository rule or a module extension reads it."""
        output_base = Path(self._graph.setup.output_base)
        modules = {self._root, *self._repository_folders.values()}
        files = [folder / name for folder in modules for name in ("MODULE.bazel", *_WORKSPACE_FILES)]
        files += [*output_base.glob("external/*.marker"), self._root / "MODULE.bazel.lock"]
        texts = [_content(file) for file in files]
        if repository := self._change.repository:
            # An extension's reads leave no mark in the repositories that it makes.
            search = ("grep", "-lzE", "--untracked", r"module_extension|module_ctx|mctx|use_extension", "--")
            listing = repository.ask(*search, "*.bzl", "*.bazel") or ""
            texts += [_content(repository.top / name) for name in listing.split("\0") if name]
        return b"\n".join(texts)

    def _compared_with_base(self, targets: Collection[Label]) -> Iterator[tuple[Label, Cause]]:
        graph, first = self._graph, next(iter(self._change.files))
        try:
            base = snapshot_of_base(self._change, self._bazel, self._root, targets, graph.setup.digest)
        except InfrastructureError as error:
            raise AffectsEverything(Cause(first, f"the base could not be analysed: {error.problem}")) from error
        if base.setup != graph.setup.digest:
            raise AffectsEverything(Cause(first, "Bazel's flags or version differ from those at the base"))
        differs = [digest not in base.digests for digest in comparable_digests(graph, self._root)]
        for node, node_differs in zip(graph.nodes, differs, strict=True):
            if node_differs and not any(differs[dep] for dep in node.deps):
                reason = "the target is new, or not as it was at the base"
                yield node.label, Cause(self.likeliest_file(node.label), reason)

    def _in_changed_modules(self) -> Iterator[tuple[Label, Cause]]:
        modules = {file.parent: file for file in self._change.files if file.name == "MODULE.bazel"}
        for label in self._graph.places if modules else ():
            if file := modules.get(self._repository_folders[_repository_of(label)]):
                yield label, Cause(file, "it defines the module")

    def _inferred_from_names(self) -> Iterator[tuple[Label, Cause]]:
        """With no base to compare with, a file is taken to have changed all that it could have."""
        packages: dict[str, Cause] = {}
        for file in self._change.files:
            loaders = self._loaders.get(file.resolve(), []) if file.suffix in _STARLARK_SUFFIXES else []
            packages |= dict.fromkeys(loaders, Cause(file, "the package loads it"))
            if self._may_change_repositories(file, is_loaded=bool(loaders)):
                raise AffectsEverything(Cause(file, "it may define repositories or toolchains; --diff-base can tell"))
            if file.name in _BUILD_FILES:
                packages |= dict.fromkeys(self._packages_at.get(file.parent, ()), Cause(file, "it defines the package"))
            if file.is_dir():
                inside = (name for at, names in self._packages_at.items() if at.is_relative_to(file) for name in names)
                packages |= dict.fromkeys(inside, Cause(file, "the package is in it"))
            if not file.exists() or (file.name in _BUILD_FILES and self._may_be_new(file)):
                owners = self._packages_around(file.parent if file.name in _BUILD_FILES else file)
                packages |= dict.fromkeys(owners, Cause(file, "a glob of the package may have lost files"))
        for node in self._graph.nodes:
            if not node.path and (cause := packages.get(labels.package_of(node.label))):
                yield node.label, cause

    def _may_change_repositories(self, file: Path, is_loaded: bool) -> bool:
        if file.name in _BUILD_FILES:
            return any(call in _content(file) for call in (b"toolchain(", b"platform("))
        if file.suffix in _STARLARK_SUFFIXES:
            calls = (b"repository_rule(", b"module_extension(", b"native.toolchain(")
            return not is_loaded or any(call in _content(file) for call in calls)
        return self._may_define_targets(file)

    def _may_be_new(self, build_file: Path) -> bool:
        """A new BUILD file takes files from the globs of the package above, if that has any."""
        above = next((folder for folder in build_file.parents[1:] if folder in self._packages_at), None)
        if above is None:
            return False
        return any(word in _content(above / name) for name in _BUILD_FILES for word in (b"glob(", b"subpackages("))

    def likeliest_file(self, label: Label) -> Path | None:
        """The changed file that best explains a change to the target."""
        package = labels.package_of(label)
        if package not in self._explanations:
            folder = self._folder_of(package)
            files = [file for file in self._change.files if file not in self._read_as_sources]
            starlark = [file for file in self._change.files if file.suffix in _STARLARK_SUFFIXES]
            candidates: Iterable[Path] = (
                *(folder / name for name in _BUILD_FILES if folder / name in self._change.files),
                *(file for file in starlark if package in self._loaders.get(file.resolve(), ())),
                *(file for file in files if not file.exists() and package in self._packages_around(file)),
                *(file for file in files if file.name in _BUILD_FILES and file.is_relative_to(folder)),
                *(file for file in self._change.files if self._may_define_targets(file)),
                *files,
                *self._change.files,
            )
            self._explanations[package] = next(iter(candidates), None)
        return self._explanations[package]

    @cached_property
    def _explanations(self) -> dict[str, Path | None]:
        return {}

    @cached_property
    def _loaders(self) -> dict[Path, list[str]]:
        """The packages that load each .bzl file."""
        by_label: dict[Label, list[str]] = {}
        for package, loaded in loaded_files(self._bazel, self._graph.places).items():
            for label in loaded:
                by_label.setdefault(label, []).append(package)
        by_path: dict[Path, list[str]] = {}
        for label, packages in by_label.items():
            path = self._folder_of(labels.package_of(label)) / labels.name_of(label)
            by_path.setdefault(path.resolve(), []).extend(packages)
        return by_path

    @cached_property
    def _packages_at(self) -> dict[Path, list[str]]:
        found: dict[Path, list[str]] = {}
        for package in {labels.package_of(label) for label in self._graph.places}:
            found.setdefault(self._folder_of(package), []).append(package)
        return found

    def _packages_around(self, path: Path) -> list[str]:
        """The packages of the graph whose globs could reach a path."""
        for folder in path.parents:
            if folder in self._packages_at or any((folder / name).is_file() for name in _BUILD_FILES):
                return self._packages_at.get(folder, [])
        return []

    @cached_property
    def _repository_folders(self) -> dict[str, Path]:
        return {name: self._folder_of(f"{name}//") for name in {*map(_repository_of, self._graph.places)}}

    def _folder_of(self, package: str) -> Path:
        repository, _, folder = package.partition("//")
        top = Path(self._graph.setup.output_base, "external", repository.lstrip("@")) if repository else self._root
        return (top / folder).resolve()


def _repository_of(label: Label) -> str:
    return label.partition("//")[0]


def _identity(path: Path) -> _FileId | None:
    with suppress(OSError, ValueError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None


def _content(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes()
    return b""
