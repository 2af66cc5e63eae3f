"""The workspace before a change and after it, as Bazel sees it. Bazel is asked only what is needed, and once."""

from collections.abc import Callable, Collection, Sequence
from functools import cache, cached_property

from orchestrator.bazel.build_file import BuildFile, Statement
from orchestrator.bazel.client import Bazel
from orchestrator.bazel.declarations import Declarations, DeclaredRule, path_of_label, rules_in, rules_under
from orchestrator.bazel.discovery import tests_taken
from orchestrator.bazel.existence import load
from orchestrator.bazel.targets import STARLARK_SUFFIXES
from orchestrator.dodging import paths
from orchestrator.dodging.sources import Sources
from orchestrator.model import labels
from orchestrator.model.labels import Label


class Version:
    """One end of a change. Its paths are from the top of the workspace."""

    def __init__(
        self,
        sources: Sources,
        workspace: str,
        changed: Collection[str],
        patterns: Sequence[str],
        bazel: Callable[[], Bazel],
    ) -> None:
        """`workspace` is where that lies in the repository."""
        self.sources, self.workspace, self.changed, self.bazel = sources, workspace, changed, bazel
        self._patterns = patterns
        self.starlark = cache(lambda path: BuildFile.of(self.data(path) or b""))
        self.build_path, self.is_broken = cache(self._build_path), cache(self._is_broken)

    def data(self, path: str) -> bytes | None:
        return self.sources.data(paths.join(self.workspace, path))

    def package_of(self, path: str) -> str | None:
        """The folder of the nearest BUILD file."""
        while path:
            if self.build_path(path := paths.folder_of(path)):
                return path
        return None

    @cached_property
    def near(self) -> Declarations:
        """The packages of the changed files, in full."""
        packages = {self.package_of(path) for path in self.changed}
        return Declarations(rules_in(self.bazel(), {f"//{each}:*" for each in packages if each is not None}, True))

    @cached_property
    def graph(self) -> Declarations:
        """All that the patterns lead to. Whatever the change may have redefined is there in full."""
        wanted = [pattern for pattern in self._patterns if not pattern.startswith("-")]
        in_full = any(path.endswith(STARLARK_SUFFIXES) for path in self.changed)
        return Declarations({**rules_under(self.bazel(), wanted, in_full), **self.near.rules})

    @cached_property
    def tests(self) -> set[Label]:
        """Those that `bazel test` of the patterns would take, less our own sets. Incompatible ones are among them."""
        return set(filter(self._is_users_test, tests_taken(self.bazel(), self._patterns, analyse=False)))

    def _is_users_test(self, label: Label) -> bool:
        rule = self.graph.rules.get(label)
        return rule is not None and rule.is_test and not rule.kind.startswith("orchestrated_")

    def _is_broken(self, package: str) -> bool:
        """Then its targets only seem to be gone."""
        return bool(self.build_path(package.removeprefix("//"))) and not load(self.bazel(), [f"{package}:*"])

    def tests_using(self, path: str) -> set[Label]:
        return set(filter(self._is_users_test, self.graph.above(self.graph.users_of_file(path))))

    def build_path_of(self, label: Label) -> str:
        return self.build_path(labels.package_of(label).removeprefix("//"))

    def statement_of(self, rule: DeclaredRule) -> Statement | None:
        return self.starlark(self.build_path_of(rule.label)).at(rule.line)

    def loaded_for(self, rule: DeclaredRule) -> set[str]:
        """The workspace's .bzl files that the rule's statement may draw on."""
        build, statement = self.build_path_of(rule.label), self.statement_of(rule)
        file = self.starlark(build)
        found: set[str] = set()
        pending = [(build, file.behind([statement]) if statement else file.statements)]
        while pending:
            path, statements = pending.pop()
            modules = (labels.absolute(each.module, self.package_of(path) or "") for each in statements if each.module)
            new = {path_of_label(label) for label in modules if label.startswith("//")} - found
            found |= new
            pending += [(module, self.starlark(module).statements) for module in new]
        return found

    def _build_path(self, folder: str) -> str:
        """Empty where the folder is no package."""
        return next((path for path in reversed(paths.build_files_in(folder)) if self.data(path) is not None), "")
