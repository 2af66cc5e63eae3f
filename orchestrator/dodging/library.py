"""The test code around a file: where it finds its helpers, and which tests find theirs in it."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import islice, takewhile
from typing import TYPE_CHECKING

from orchestrator.dodging import paths
from orchestrator.dodging.imports import Imports
from orchestrator.dodging.reading.outline import DEFAULT_EXPORT, Definition, Outline
from orchestrator.dodging.reading.terms import NOTHING, descend
from orchestrator.dodging.snapshots import files_in

if TYPE_CHECKING:
    from orchestrator.dodging.sources import Sources

_MAX_NEIGHBOURS = 60
_MAX_FILES_SEARCHED = 1000
_MAX_FOLDERS_SEARCHED = 1000
_SUPPORT = re.compile(r"(?i)util|helper|support|common|assert|conftest|matcher|check|testing|base|^mod$")
_NO_SOURCES = re.compile(r"(^|/)(\.[^/]*|bazel-[^/]*|node_modules|venv|vendor|third[-_]party)/")
_UNNAMED_IMPORTS = ("conftest", "mod", "macros", "commands")
_DEFAULT_IMPORT = re.compile(rb"""(?:import|const|var|let) (\w+) (?:from |= require\()["'](\.[^"'\n]*)""")
_NAMED_IMPORTS = re.compile(rb"import (\([^)]*|\{[^}]*|.*)")
_NAMED_FOR_CHECKING = re.compile(r"(?i)_?(assert|expect|check|verify)")


class Neighbourhood:
    """The support files of one snapshot."""

    def __init__(self, files: "Sources", changed: Sequence[str]) -> None:
        self.files = files
        self._changed = changed
        self._folders: dict[str, list[str]] = {}
        self._imports = Imports(files.snapshot)
        self._checkers: dict[str, frozenset[str]] = {}
        self._imported: dict[str, list[str]] = {}

    def imported_by(self, path: str) -> list[str]:
        if path not in self._imported:
            found = self._imports.of(path, self.files.text(path))
            self._imported[path] = [near for near in dict.fromkeys(found) if same_family(near, path)]
        return self._imported[path]

    def checkers(self, path: str) -> frozenset[str]:
        """In a file that is not test code by its name or its imports, the functions that are there to assert."""
        if path not in self._checkers:
            language = paths.language_of(path)
            asserts = (
                language
                and not _NO_SOURCES.search(path)
                and re.search(language.check, self.files.text(path), re.MULTILINE)
            )
            outline = self.files.outline(path) if asserts else None
            self._checkers[path] = _checkers_in(outline) if outline else frozenset()
        return self._checkers[path]

    def serves_only_tests(self, path: str, names: set[str]) -> bool:
        """Whether tests use these functions, and the code under test does not."""
        others = (near for near in self._mentioning(path, names, are_tests=False) if not self.files.is_test_code(near))
        return any(self.users_of(path, names)) and all(map(self.checkers, others))

    def support_of(self, path: str, outline: Outline) -> Iterator[str]:
        """The test code that a file may take helpers from, likeliest first."""

        def is_wanted(near: str) -> bool:
            stem = paths.stem_of(near)
            if near.endswith("_test.go"):
                return paths.folder_of(near) == paths.folder_of(path)
            is_named = stem in outline.words or stem in _UNNAMED_IMPORTS
            return is_named or (_SUPPORT.search(stem) is not None and near in self._changed_support)

        imported = list(filter(self._is_there, self.imported_by(path)))
        yield from imported
        for near in () if path.endswith(".go") else imported:
            yield from filter(self._is_there, self.imported_by(near))
        yield from filter(is_wanted, (near for near in self._changed_support if not near.endswith("_test.go")))
        if path.endswith(".java"):  # a base class or an annotation of the same package needs no import
            names = sorted(word for word in outline.words - {"Test", "ParameterizedTest"} if word.endswith("Test"))
            yield from filter(self._is_there, (paths.join(paths.folder_of(path), f"{name}.java") for name in names))
        for folder in paths.folders_above(path):
            yield from filter(is_wanted, self._support_in(folder))

    def users_of(self, path: str, names: set[str]) -> Iterator[str]:
        """The test files that mention one of a support file's `names`, or with none given, the file. Nearest first."""
        return self._mentioning(path, names, are_tests=True)

    def _mentioning(self, path: str, names: set[str], are_tests: bool) -> Iterator[str]:
        stem, home = paths.stem_of(path), paths.folder_of(path)
        is_implicit = stem in _UNNAMED_IMPORTS or path.endswith("_test.go")
        is_package = stem in ("__init__", "index") or path.endswith(".go")
        module = (home.rpartition("/")[2] if is_package else stem).encode(errors="replace")
        mention = re.compile(rf"\b(?:{'|'.join(map(re.escape, sorted(names)))})\b".encode())
        # What needs no import reaches only the files below it, which come first.
        around = takewhile(lambda near: not is_implicit or near.startswith(home), self._files_around(path))
        kin = (
            near
            for near in around
            if near != path and paths.is_test_code(near) is are_tests and same_family(near, path)
        )
        for near in islice(kin, _MAX_FILES_SEARCHED):
            data = self.files.data(near) or b""
            if (is_implicit or module in data) and (not names or mention.search(data)):
                yield near

    def namesakes(self, path: str, name: str) -> Iterator[str]:
        """The other test files of a folder that hold a test's name."""
        beside = (near for near in files_in(self.files.snapshot, paths.folder_of(path)) if near != path)
        for near in islice(filter(paths.is_test_code, beside), _MAX_FILES_SEARCHED):
            if name.encode(errors="replace") in (self.files.data(near) or b""):
                yield near

    def _is_there(self, path: str) -> bool:
        return (paths.is_script(path) or self.files.is_test_code(path)) and self.files.data(path) is not None

    def _files_around(self, path: str) -> Iterator[str]:
        """Outwards from the file, and in each folder first where its tests are."""
        pending, seen = paths.folders_above(path)[::-1], set[str]()
        while pending and len(seen) < _MAX_FOLDERS_SEARCHED:
            if (folder := pending.pop()) not in seen:
                seen.add(folder)
                inside = [paths.join(folder, name) for name in sorted(self._imports.listing(folder))]
                yield from (near for near in inside if not near.endswith("/"))
                folders = (near for near in reversed(inside) if near.endswith("/") and not _NO_SOURCES.search(near))
                pending += [near[:-1] for near in sorted(folders, key=paths.is_test_code)]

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
            self._found[name] = next(((near, found) for near, found in self._candidates(name) if found), None)
        return self._found[name]

    def _candidates(self, name: str) -> Iterator[tuple[Outline, Definition | None]]:
        if stem := self._default_imports.get(name):
            modules = (near for path, near in self._outlines.items() if paths.stem_of(path) == stem)
            yield from ((near, near.find(DEFAULT_EXPORT, "")) for near in modules)
            return
        name, around = self._renamed.get(name, name), self._neighbourhood
        yield from ((near, near.find(name, "")) for near in self._outlines.values())
        if name in self._checkers or _NAMED_FOR_CHECKING.match(name):
            for path in (path for path in around.imported_by(self._path) if name in around.files.text(path)):
                if (near := around.files.outline(path)) and (found := near.find(name, "")):
                    yield near, found if name in around.checkers(path) or _does_nothing(found) else None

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
    def _checkers(self) -> set[str]:
        others = (path for path in self._neighbourhood.imported_by(self._path) if path not in self._outlines)
        return {name for path in others for name in self._neighbourhood.checkers(path)}

    @cached_property
    def _renamed(self) -> dict[str, str]:
        imports = b" ".join(_NAMED_IMPORTS.findall(self._outline.data)).decode(errors="replace")
        return {alias: name for name, alias in re.findall(r"(\w+) as (\w+)", imports)}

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


def _checkers_in(outline: Outline) -> frozenset[str]:
    """Less those that the rest of the file relies on."""
    functions = outline.functions()
    try:
        names = {found.name for found in functions if _is_checker(found, outline.language.check)}
    except RecursionError:
        return frozenset()
    names |= {found.name for found in functions if found.words & names and _NAMED_FOR_CHECKING.match(found.name)}
    return frozenset(names).difference(*(found.words for found in functions if found.name not in names))


def _is_checker(function: Definition, check: str) -> bool:
    """The code under test asserts too, but before it does its work."""
    if not re.search(check, function.text, re.MULTILINE):
        return False
    last_step = max((step.line for step in function.body.parts), default=0)
    ending = "\n".join(function.text.split("\n")[max(last_step - function.line, 0) :])
    return bool(_NAMED_FOR_CHECKING.match(function.name) or re.search(check, ending, re.MULTILINE))


def _does_nothing(function: Definition) -> bool:
    acts = (part.kind in ("call", "throw") or (part.kind == "jump" and part.parts) for part in descend(function.body))
    return function.parameters is not None and function.body is not NOTHING and not any(acts)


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
