"""Which tests a change adds or edits. The base is asked only about those that its BUILD files leave in doubt."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from orchestrator.bazel.build_file import BuildFile
from orchestrator.bazel.client import Bazel
from orchestrator.bazel.declarations import Declarations, rules_in
from orchestrator.bazel.existence import BUILD_FILES, package_holding
from orchestrator.bazel.targets import STARLARK_SUFFIXES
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
        packages = {package for file in self.files if (package := package_holding(self.root, file))}
        near = [test for test in tests if labels.package_of(test) in packages]
        versions = {package: self._versions_of(package) for package in set(map(labels.package_of, near))}
        touched: dict[Label, Touch] = {}
        in_doubt = set(tests) if any(file.name.endswith(STARLARK_SUFFIXES) for file in self.files) else set()
        graph = Declarations(rules_in(bazel, [f"{package}:*" for package in versions]))
        sources: defaultdict[tuple[str, str], set[Path]] = defaultdict(set)
        for label, rule in graph.rules.items():
            sources[labels.package_of(label), rule.call].update(self.root / path for path in graph.files_of(label))
        for test in filter(graph.rules.__contains__, near):
            call = graph.rules[test].call
            paths = sources[labels.package_of(test), call]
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

    def _versions_of(self, package: str) -> tuple[BuildFile, BuildFile]:
        paths = [self.root / package[2:] / name for name in BUILD_FILES]
        after = BuildFile.of(next(filter(Path.is_file, paths)).read_bytes())
        if not any(path in self.files for path in paths):
            return after, after
        return BuildFile.of(next(filter(None, map(self.at_base, paths)), b"")), after
