"""Which tests a change adds or edits. The base is asked only about those that its BUILD files leave in doubt."""

import ast
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from orchestrator.bazel.client import Bazel
from orchestrator.bazel.existence import BUILD_FILES, is_package
from orchestrator.bazel.targets import STARLARK_SUFFIXES, own_sources
from orchestrator.model import labels
from orchestrator.model.labels import Label


class Touch(Enum):
    EDITED = "edited"
    NEW = "new"


@dataclass(frozen=True)
class Edits:
    root: Path
    files: Collection[Path]
    added_or_deleted: Collection[Path]
    at_base: Callable[[Path], bytes | None]

    def touches(self, bazel: Bazel, tests: Collection[Label]) -> tuple[dict[Label, Touch], set[Label]]:
        """The tests that are touched, and those that may be new."""
        packages = {package for file in self.files if (package := self._package_of(file))}
        near = [test for test in tests if labels.package_of(test) in packages]
        versions = {package: self._versions_of(package) for package in set(map(labels.package_of, near))}
        touched: dict[Label, Touch] = {}
        in_doubt = set(tests) if any(file.name.endswith(STARLARK_SUFFIXES) for file in self.files) else set()
        for test, (call, sources) in own_sources(bazel, near).items():
            paths = {self.root / labels.package_of(source)[2:] / labels.name_of(source) for source in sources}
            before, after = versions[labels.package_of(test)]
            old, new = before.calls.get(call), after.calls.get(call)
            if old != new or not paths.isdisjoint(self.files):
                touched[test] = Touch.EDITED
            if new and not old and before.rest in ([], after.rest):
                touched[test] = Touch.NEW
            elif not (old and call == labels.name_of(test)) and (
                (old, before.rest) != (new, after.rest) or not paths.isdisjoint(self.added_or_deleted)
            ):
                in_doubt.add(test)
        return touched, {test for test in in_doubt if touched.get(test) is not Touch.NEW}

    def _package_of(self, file: Path) -> str:
        folders = (folder for folder in file.parents if folder.is_relative_to(self.root))
        found = next(filter(is_package, folders), None)
        return "" if found is None else "//" + "/".join(found.relative_to(self.root).parts)

    def _versions_of(self, package: str) -> tuple["_BuildFile", "_BuildFile"]:
        paths = [self.root / package[2:] / name for name in BUILD_FILES]
        after = _BuildFile.of(next(filter(Path.is_file, paths)).read_bytes())
        if not any(path in self.files for path in paths):
            return after, after
        return _BuildFile.of(next(filter(None, map(self.at_base, paths)), b"")), after


@dataclass
class _BuildFile:
    calls: Mapping[str, str] = field(default_factory=dict)
    """Those that spell out their `name`."""
    rest: list[str] = field(default_factory=list)
    """Whatever else can declare a target."""

    @classmethod
    def of(cls, text: bytes) -> "_BuildFile":
        try:
            statements = ast.parse(text).body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return cls(rest=[repr(text)])
        calls, rest = {}, []
        for statement in statements:
            match statement:
                case ast.Expr(ast.Constant() | ast.Call(ast.Name("load"))):
                    pass
                case ast.Expr(ast.Call(keywords=keywords)) if name := _name_among(keywords):
                    calls[name] = ast.dump(statement)
                case _:
                    rest.append(ast.dump(statement))
        return cls(calls, rest)


def _name_among(keywords: list[ast.keyword]) -> str:
    values = (keyword.value for keyword in keywords if keyword.arg == "name")
    return next((str(value.value) for value in values if isinstance(value, ast.Constant)), "")
