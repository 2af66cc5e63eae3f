"""Where the graph's packages are on disk, and which files define them."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from orchestrator.bazel.client import Bazel
from orchestrator.bazel.existence import BUILD_FILES, is_package
from orchestrator.bazel.graph import Graph, folder_of
from orchestrator.bazel.targets import STARLARK_SUFFIXES, defining_files
from orchestrator.git import Repository
from orchestrator.model import labels
from orchestrator.model.labels import Label
from orchestrator.selection.change import Ignored

WORKSPACE_FILES = ("WORKSPACE", "WORKSPACE.bazel", "WORKSPACE.bzlmod")
# Any such string counts, which can only make more packages look like loaders than are.
_STARLARK_LABEL = re.compile(r"""["']([^"'\n]+\.(?:bzl|scl))["']""")
_REGISTRATION = re.compile(r"register_(?:toolchains|execution_platforms)\s*\(([^)]*)")
_PATTERN = re.compile(r"""["']([^"'\n]*//[^"'\n]*)["']""")


class Layout:
    """A package is named as in a label: `//a/b`, or `@@repository//a/b`."""

    def __init__(
        self, graph: Graph, bazel: Bazel, root: Path, repository: Repository | None, others: Iterable[Label] = ()
    ) -> None:
        """The packages of the `others` are known too, though the graph does not hold them."""
        self._labels = [*others, *graph.places]
        self._graph = graph
        self._bazel = bazel
        self._root = root
        self._repository = repository
        self._repository_top = repository.top if repository else root

    def folder_of(self, package: str) -> Path:
        return folder_of(package, self._root, self._graph.setup.output_base).resolve()

    @cached_property
    def module_folders(self) -> dict[str, Path]:
        """By the part of a label before its slashes."""
        return {name: self.folder_of(f"{name}//") for name in {*map(repository_of, self._graph.places)}}

    @cached_property
    def packages_at(self) -> dict[Path, list[str]]:
        found: dict[Path, list[str]] = {}
        for package in {labels.package_of(label) for label in self._labels}:
            found.setdefault(self.folder_of(package), []).append(package)
        return found

    def packages_around(self, path: Path) -> list[str]:
        """The packages whose globs could reach a path."""
        for folder in path.parents:
            if folder in self.packages_at or is_package(folder):
                return self.packages_at.get(folder, [])
        return []

    def packages_loading(self, file: Path) -> set[str]:
        """Directly or not."""
        if file.suffix not in STARLARK_SUFFIXES:
            return set()
        real = file.resolve()
        pending = [label for label, path in self._defining_files.items() if path == real]
        reached = set(pending)
        while pending:
            loaders = self._loaders[pending.pop()] - reached
            reached |= loaders
            pending += loaders
        return {labels.package_of(label) for label in reached if labels.name_of(label) in BUILD_FILES}

    def has_globs(self, package: str) -> bool:
        """In its BUILD file, or in a macro that it loads."""
        in_text = any(mentions(self.folder_of(package) / name, b"glob(", b"subpackages(") for name in BUILD_FILES)
        return in_text or package in self._packages_loading_globs

    def may_feed_a_repository(self, file: Path) -> bool:
        """Whether a repository rule or a module extension may read the file."""
        name = os.fsencode(file.name)
        return any(before + name in self._repository_definitions for before in (b":", b"/", b'"', b"'"))

    def is_registered(self, package: str) -> bool:
        """Whether Bazel looks there for toolchains or execution platforms. Nothing depends on their declarations."""
        return any(labels.matches(pattern, f"{package}:all") for pattern in self._registered)

    def registers_from(self, folder: Path) -> bool:
        """The same for the package that a folder holds, or held."""
        modules = {"": self._root, **self.module_folders}.items()
        inside = ((name, folder.relative_to(top)) for name, top in modules if folder.is_relative_to(top))
        return any(self.is_registered(f"{name}//{'/'.join(path.parts)}") for name, path in inside)

    def ignored_inputs(self, ignored: Ignored) -> Iterator[Path]:
        """The sources, BUILD and .bzl files of the graph that git ignores."""
        # A repository that Bazel fetched into an ignored folder is not the user's work.
        own = {name for name, folder in self.module_folders.items() if not ignored.covers(folder)}
        holding = {folder for top in ignored.tops for folder in top.parents}
        folders = {
            package: folder
            for folder, packages in self.packages_at.items()
            for package in packages
            if repository_of(package) in own and (folder in holding or ignored.covers(folder))
        }
        files = [folder / name for folder in folders.values() for name in BUILD_FILES]
        for node in self._graph.nodes:
            if node.path and (folder := folders.get(labels.package_of(node.label))):
                files.append(folder / labels.name_of(node.label))
        if any(top.suffix in STARLARK_SUFFIXES or is_package(top) for top in ignored.tops):
            files += [file for label, file in self._defining_files.items() if repository_of(label) in own]
        yield from filter(ignored.covers, files)
        named = {*files}  # a source can be a folder
        yield from (top for top in ignored.tops if not named.isdisjoint(top.parents))

    @cached_property
    def _registered(self) -> list[str]:
        """Patterns of whole packages, in the workspace and its local modules."""
        fetched = Path(self._graph.setup.output_base).resolve()
        named = [("", pattern) for pattern in self._graph.setup.registered]
        for name, folder in {"": self._root, **self.module_folders}.items():
            if not name or (self._repository_top in folder.parents and fetched not in folder.parents):
                files = [*folder.glob("*MODULE.bazel"), *(folder / file for file in WORKSPACE_FILES)]
                calls = _REGISTRATION.findall(os.fsdecode(b"\n".join(map(content_of, files))))
                named += [(name, pattern) for call in calls for pattern in _PATTERN.findall(call)]
        own = ((name, pattern.lstrip("@")) for name, pattern in named)
        return sorted({f"{name}{labels.package_of(pattern)}:all" for name, pattern in own if pattern.startswith("//")})

    @cached_property
    def _packages_loading_globs(self) -> set[str]:
        macros = (
            file for file in self._defining_files.values() if mentions(file, b"native.glob", b"native.subpackages")
        )
        return {package for file in macros for package in self.packages_loading(file)}

    @cached_property
    def _repository_definitions(self) -> bytes:
        modules = {self._root, *self.module_folders.values()}
        files = [folder / name for folder in modules for name in ("MODULE.bazel", *WORKSPACE_FILES)]
        files += [*Path(self._graph.setup.output_base).glob("external/*.marker"), self._root / "MODULE.bazel.lock"]
        if repository := self._repository:
            # An extension's reads leave no mark in the repositories that it makes.
            search = ("grep", "-lzE", "module_extension|module_ctx|mctx|use_extension", "--", "*.bzl", "*.bazel")
            files += [repository.top / name for name in (repository.ask(*search) or "").split("\0") if name]
        return b"\n".join(map(content_of, files))

    @cached_property
    def _defining_files(self) -> dict[Label, Path]:
        found = defining_files(self._bazel, [*self._registered, *self._labels])
        return {label: (self.folder_of(labels.package_of(label)) / labels.name_of(label)).resolve() for label in found}

    @cached_property
    def _loaders(self) -> defaultdict[Label, set[Label]]:
        """The files that load each .bzl file. Bazel tells that only of packages whose file is named BUILD."""
        by_path: defaultdict[str, list[Label]] = defaultdict(list)
        for label in self._defining_files:
            by_path[_path_in_repository(label)].append(label)
        loaders: defaultdict[Label, set[Label]] = defaultdict(set)
        for loader, file in self._defining_files.items():
            for path in _loaded_paths(loader, file):
                for loaded in by_path[path]:
                    loaders[loaded].add(loader)
        return loaders


def _loaded_paths(loader: Label, file: Path) -> Iterator[str]:
    for spelling in _STARLARK_LABEL.findall(os.fsdecode(content_of(file))):
        in_own_package = f"{labels.package_of(loader)}:{spelling.removeprefix(':')}"
        yield _path_in_repository(spelling if "//" in spelling else in_own_package)


def _path_in_repository(label: Label) -> str:
    """Which repository is left open, since each module has its own names for the others."""
    return label.partition("//")[2]


def repository_of(label: Label) -> str:
    return label.partition("//")[0]


def mentions(file: Path, *words: bytes) -> bool:
    return any(map(content_of(file).__contains__, words))


def content_of(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes()
    return b""
