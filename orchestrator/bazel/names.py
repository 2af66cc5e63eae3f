"""Turns what a user typed for TEST into the labels of tests."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property

from orchestrator.bazel.catalog_query import list_tests, load_catalog
from orchestrator.bazel.client import Bazel
from orchestrator.model import labels
from orchestrator.model.catalog import Catalog
from orchestrator.model.errors import UsageError, did_you_mean
from orchestrator.model.labels import Label


class NameResolver:
    def __init__(self, stored: Collection[Label], package: str, connect: Callable[[], Bazel | None]) -> None:
        """`connect` is called only where the stored tests are not enough, and gives None if there is no Bazel."""
        self._stored = stored
        self._package = package
        self._connect = connect

    def resolve(self, names: Sequence[str], include_unstored: bool = True) -> list[Label]:
        """A name that starts with `-` takes tests away. `include_unstored` has wildcards ask Bazel too."""
        found: dict[Label, None] = {}
        for name in names:
            if name.startswith("-"):
                for label in self._tests_named(name[1:], include_unstored):
                    found.pop(label, None)
            else:
                found.update(dict.fromkeys(self._tests_named(name, include_unstored)))
        return list(found)

    @cached_property
    def _bazel(self) -> Bazel | None:
        return self._connect()

    @cached_property
    def _everything(self) -> tuple[Catalog, list[Label]]:
        if self._bazel is None:
            return Catalog(), []
        return load_catalog(self._bazel, ["//..."]), list_tests(self._bazel, ["//..."])

    def _tests_named(self, name: str, include_unstored: bool) -> list[Label]:
        if not any(mark in name for mark in "/:@") and name != "...":
            return self._tests_with_bare_name(name, include_unstored)
        pattern = labels.absolute(name, self._package)
        is_wildcard = labels.is_wildcard(pattern)
        found = [label for label in self._stored if labels.matches(pattern, label)]
        if (not found or (is_wildcard and include_unstored)) and self._bazel:
            catalog = Catalog() if is_wildcard else load_catalog(self._bazel, [pattern])
            members = catalog.tests_under(pattern) if pattern not in catalog.suites else [pattern]
            found = list_tests(self._bazel, members) or found
        if not found:
            raise self._unknown(name, pattern)
        return found

    def _tests_with_bare_name(self, name: str, include_unstored: bool) -> list[Label]:
        candidates = {label: [label] for label in self._stored if labels.name_of(label) == name}
        if not candidates or include_unstored:
            catalog, tests = self._everything
            declared = (*tests, *catalog.wrappers, *catalog.sets, *catalog.suites)
            candidates |= {label: catalog.tests_under(label) for label in declared if labels.name_of(label) == name}
        if len({frozenset(tests) for tests in candidates.values()}) > 1:
            raise UsageError(f"{name} is ambiguous: {', '.join(sorted(candidates))}", "Give the full label.")
        if not candidates:
            raise self._unknown(name, name)
        return next(iter(candidates.values()))

    def _unknown(self, name: str, spelled: str) -> UsageError:
        catalog, tests = self._everything
        known = {*self._stored, *tests, *catalog.wrappers, *catalog.sets}
        hint = did_you_mean(spelled, known if "//" in spelled else set(map(labels.name_of, known)))
        if self._bazel is None:
            hint += " Without Bazel, only tests in the history can be found; name Bazel with --bazel or $BAZEL."
        return UsageError(f"No test matches {name}", hint.strip() or "`bazel query 'tests(//...)'` lists the tests.")
