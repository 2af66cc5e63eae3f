"""The test code around a file: where it finds its helpers, and which tests find theirs in it."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from typing import Protocol

from orchestrator.dodging import paths
from orchestrator.dodging.reading.outline import DEFAULT_EXPORT, IMPORTS_END, Definition, Outline
from orchestrator.dodging.snapshots import Snapshot, files_in

_MAX_NEIGHBOURS = 60
_MAX_FILES_SEARCHED = 300
_SUPPORT = re.compile(r"(?i)util|helper|support|common|assert|conftest|matcher|check|testing|base|^mod$")
_SOURCE_FOLDERS = ("src/", "lib/", "app/")
_UNNAMED_IMPORTS = ("conftest", "mod", "macros", "commands")
_QUOTED_IMPORT = re.compile(rb"""(?:(?:from|import|require\()\s*["'](?=\.)|#include\s*")([^"'\n]{1,200})["']""")
_DEFAULT_IMPORT = re.compile(rb"""(?:import|const|var|let) (\w+) (?:from |= require\()["'](\.[^"'\n]*)""")
_GO_TEST_PACKAGE = re.compile(
    rb'(?m)^(?:import |\t)(?:[\w.]+ )?"((?!.*testify)(?:\w[\w.-]*/)+\w*(?:test|assert|check)\w*)"'
)
_JAVA_IMPORT = re.compile(rb"(?m)^import (?:static )?((?!java|org\.(?:junit|testng|mockito))(?:[a-z]\w*\.)+[A-Z]\w*)")
_SOURCED_SCRIPT = re.compile(rb"(?m)^(?:source|\.) .*?((?:\w[\w-]*/)*\w[\w-]*\.(?:sh|bash))")
_DOTTED_IMPORT = re.compile(rb"(?m)^from (\.*)([\w.]+) import")


class Files(Protocol):
    snapshot: Snapshot

    def data(self, path: str) -> bytes | None: ...

    def outline(self, path: str) -> Outline | None: ...

    def is_test_code(self, path: str) -> bool: ...


class Neighbourhood:
    """The support files of one snapshot."""

    def __init__(self, files: Files, changed: Sequence[str]) -> None:
        self.files = files
        self._changed = changed
        self._folders: dict[str, list[str]] = {}

    def support_of(self, path: str, outline: Outline) -> Iterator[str]:
        """The test code that a file may take helpers from, likeliest first."""

        def is_wanted(near: str) -> bool:
            stem = paths.stem_of(near)
            if near.endswith("_test.go"):
                return paths.folder_of(near) == paths.folder_of(path)
            is_named = stem in outline.words or stem in _UNNAMED_IMPORTS
            return is_named or (_SUPPORT.search(stem) is not None and near in self._changed_support)

        imported = list(filter(self._is_there, _imported_by(path, outline.data)))
        yield from imported
        for near in imported:
            yield from filter(self._is_there, _imported_by(near, self.files.data(near) or b""))
        yield from self._go_packages(outline.data) if path.endswith(".go") else ()
        yield from filter(is_wanted, (near for near in self._changed_support if not near.endswith("_test.go")))
        if path.endswith(".java"):  # a base class or an annotation of the same package needs no import
            names = sorted(word for word in outline.words - {"Test", "ParameterizedTest"} if word.endswith("Test"))
            yield from filter(self._is_there, (paths.join(paths.folder_of(path), f"{name}.java") for name in names))
        folder = path
        while folder:
            folder = paths.folder_of(folder)
            yield from filter(is_wanted, self._support_in(folder))

    def users_of(self, path: str, names: set[str]) -> Iterator[str]:
        """The test files near a support file that mention one of its `names`, or with none given, the file."""
        stem = paths.stem_of(path)
        is_implicit = stem in _UNNAMED_IMPORTS or path.endswith("_test.go")
        mention = re.compile(rf"\b(?:{'|'.join(map(re.escape, sorted(names)))})\b".encode())
        candidates = (near for near in self._files_around(path) if paths.is_test_code(near))
        for near in islice((near for near in candidates if same_family(near, path)), _MAX_FILES_SEARCHED):
            data = self.files.data(near) or b""
            sees_it = paths.folder_of(near).startswith(paths.folder_of(path)) if is_implicit else stem.encode() in data
            if sees_it and (not names or mention.search(data)):
                yield near

    def namesakes(self, path: str, name: str) -> Iterator[str]:
        """The other test files of a folder that hold a test's name."""
        beside = (near for near in files_in(self.files.snapshot, paths.folder_of(path)) if near != path)
        for near in islice(filter(paths.is_test_code, beside), _MAX_FILES_SEARCHED):
            if name.encode(errors="replace") in (self.files.data(near) or b""):
                yield near

    def _is_there(self, path: str) -> bool:
        return (paths.is_script(path) or self.files.is_test_code(path)) and self.files.data(path) is not None

    def _go_packages(self, data: bytes) -> Iterator[str]:
        """The files of the test packages that are imported. Where the module begins is found by trying."""
        for package in _GO_TEST_PACKAGE.findall(data):
            steps = package.decode().split("/")
            folders = (files_in(self.files.snapshot, "/".join(steps[start:])) for start in range(1, len(steps)))
            yield from next(filter(None, folders), ())

    def _files_around(self, path: str) -> Iterator[str]:
        snapshot, home = self.files.snapshot, paths.folder_of(path)
        for folder in dict.fromkeys((home, paths.folder_of(home))):
            yield from files_in(snapshot, folder)
            for name in snapshot.names(folder):
                inner = paths.join(folder, name)
                if name.endswith("/") and inner[:-1] != home and (paths.is_test_code(inner) or name in _SOURCE_FOLDERS):
                    yield from files_in(snapshot, inner[:-1])

    @cached_property
    def _changed_support(self) -> dict[str, None]:
        by_content = (path for path in self._changed if not paths.is_test_code(path) and self.files.is_test_code(path))
        return dict.fromkeys([*filter(_is_support, self._changed), *by_content])

    def _support_in(self, folder: str) -> list[str]:
        if folder not in self._folders:
            snapshot = self.files.snapshot
            names = snapshot.names(folder)
            files = [paths.join(folder, name) for name in names if not name.endswith("/")]
            for name in names:
                if name.endswith("/") and _SUPPORT.search(name) and paths.is_test_code(paths.join(folder, name)):
                    files += files_in(snapshot, paths.join(folder, name[:-1]))
            self._folders[folder] = [file for file in files if paths.language_of(file) and _is_support(file)]
        return self._folders[folder]


class NearbyCode:
    """What one file of tests can use of its neighbours. They are parsed when it first looks."""

    def __init__(self, neighbourhood: Neighbourhood, path: str, outline: Outline) -> None:
        self._neighbourhood = neighbourhood
        self._path = path
        self._outline = outline
        self._found: dict[str, tuple[Outline, Definition] | None] = {}

    def find(self, name: str) -> tuple[Outline, Definition] | None:
        if name not in self._found:
            found = ((near, near.find(name, "")) for near in self._outlines.values())
            if stem := self._default_imports.get(name):
                modules = (near for path, near in self._outlines.items() if paths.stem_of(path) == stem)
                found = ((near, near.find(DEFAULT_EXPORT, "")) for near in modules)
            self._found[name] = next(((near, definition) for near, definition in found if definition), None)
        return self._found[name]

    def hooks_of(self, test: Definition) -> Iterator[tuple[Outline, Definition]]:
        """What a base class, a fixture class or a `conftest.py` runs before the test."""
        for path, near in self._outlines.items():
            for hook in near.hooks:
                if hook.suite in self._outline.words if hook.suite else paths.stem_of(path) == "conftest":
                    yield near, hook

    def suite(self, name: str) -> list[Definition]:
        """The tests of a class that the file can inherit from."""
        outlines = (self._outline, *self._outlines.values())
        return [test for outline in outlines for test in outline.tests if test.suite == name]

    @cached_property
    def _default_imports(self) -> dict[str, str]:
        found = _DEFAULT_IMPORT.findall(self._outline.data) if self._outline.language.truthy else ()
        return {name.decode(): paths.stem_of(path.decode(errors="replace")) for name, path in found}

    @cached_property
    def _outlines(self) -> dict[str, Outline]:
        support = dict.fromkeys(self._neighbourhood.support_of(self._path, self._outline))
        nearest = [near for near in support if near != self._path and same_family(near, self._path)][:_MAX_NEIGHBOURS]
        return {near: outline for near in nearest if (outline := self._neighbourhood.files.outline(near))}


def same_family(one: str, other: str) -> bool:
    first, second = paths.language_of(one), paths.language_of(other)
    return first is not None and second is not None and first.outline == second.outline


def _imported_by(path: str, data: bytes) -> Iterator[str]:
    """The files that the import lines may mean."""
    folder, suffix, data = paths.folder_of(path), path.rpartition(".")[2], data[:IMPORTS_END]
    for quoted in islice(_QUOTED_IMPORT.findall(data), _MAX_NEIGHBOURS):
        name = quoted.decode(errors="replace")
        near = posixpath.normpath(paths.join(folder, name))
        if near.startswith(("../", "/")) or near in (".", ".."):
            continue
        if not name.startswith("."):
            yield from (near, name) if ".." not in name and not name.startswith("/") else (near,)
        elif paths.language_of(near):
            yield from dict.fromkeys((near, f"{near.rpartition('.')[0]}.{suffix}"))  # TypeScript imports `x.js`
        else:
            yield from dict.fromkeys((f"{near}.{suffix}", f"{near}.{suffix[:2]}", f"{near}/index.{suffix}"))
    for dots, module in islice(_DOTTED_IMPORT.findall(data) if suffix == "py" else (), _MAX_NEIGHBOURS):
        name = f"{module.decode().replace('.', '/')}.py"
        yield from dict.fromkeys((paths.join(folder, name), *(() if dots else (name,))))
    for sourced in _SOURCED_SCRIPT.findall(data) if paths.is_script(path) else ():
        yield from dict.fromkeys(
            (paths.join(folder, sourced.decode().rpartition("/")[2]), sourced.decode().lstrip("/"))
        )
    if suffix == "java" and "src/test/java/" in path:
        root = "".join(path.partition("src/test/java/")[:2])
        yield from (f"{root}{name.decode().replace('.', '/')}.java" for name in _JAVA_IMPORT.findall(data))


@lru_cache(maxsize=1 << 14)
def _is_support(path: str) -> bool:
    if path.endswith("_test.go"):
        return True
    name = path.rpartition("/")[2]
    if _SUPPORT.search(paths.stem_of(path)):
        return paths.is_test_code(path) or re.search(r"(?i)test|assert|matcher", name) is not None
    return paths.is_test_code(path) and (
        not paths.is_test_code(name) or re.search("Abstract|Contract", name) is not None
    )
