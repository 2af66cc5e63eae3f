"""What the BUILD files say about tests, through wrappers and sets."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from orchestrator.model.labels import Label


@dataclass(frozen=True)
class Wrapper:
    label: Label
    test: Label
    depends_on: tuple[Label, ...] = ()
    assertion: str = ""
    requirement_id: str = ""
    disabled: str = ""


@dataclass(frozen=True)
class TestSet:
    label: Label
    tests: tuple[Label, ...] = ()
    """Wrappers and plain tests."""
    subsets: tuple[Label, ...] = ()
    assertion: str = ""
    requirement_id: str = ""


@dataclass(frozen=True)
class Catalog:
    wrappers: Mapping[Label, Wrapper] = field(default_factory=dict)
    sets: Mapping[Label, TestSet] = field(default_factory=dict)
    suites: Mapping[Label, tuple[Label, ...]] = field(default_factory=dict)
    """Plain `test_suite` targets and the members that their tags keep."""
    with_aliases: frozenset[Label] = frozenset()
    """Those that reach a member through an `alias`. The members here are what the aliases stand for."""

    def reachable_from(self, *roots: Label) -> Iterator[Label]:
        """The roots, and every set, suite, wrapper and test under them, once each."""
        seen: set[Label] = set()
        pending = list(reversed(roots))
        while pending:
            label = pending.pop()
            if label not in seen:
                seen.add(label)
                yield label
                pending.extend(reversed(self._members(label) or ()))

    def tests_under(self, *roots: Label) -> list[Label]:
        """The test targets that these labels stand for. A plain test stands for itself."""
        return [label for label in self.reachable_from(*roots) if self._members(label) is None]

    def tests_run_by(self, label: Label) -> list[Label]:
        """As `tests_under`, but a disabled wrapper leads nowhere."""
        disabled = {name: () for name, wrapper in self.wrappers.items() if wrapper.disabled}
        enabled = {name: wrapper for name, wrapper in self.wrappers.items() if name not in disabled}
        return Catalog(enabled, self.sets, {**self.suites, **disabled}).tests_under(label)

    def wrappers_of(self, test: Label) -> list[Wrapper]:
        return self._wrappers_by_test.get(test, [])

    def dependencies_of(self, test: Label) -> list[Label]:
        """The tests that `test` directly depends on."""
        return self.tests_under(*(label for wrapper in self.wrappers_of(test) for label in wrapper.depends_on))

    def why_disabled(self, test: Label) -> str:
        """Empty unless every wrapper of the test disables it: one that wants it run is enough."""
        reasons = [wrapper.disabled for wrapper in self.wrappers_of(test)]
        return reasons[0] if reasons and all(reasons) else ""

    def _members(self, label: Label) -> tuple[Label, ...] | None:
        if wrapper := self.wrappers.get(label):
            return (wrapper.test,)
        if test_set := self.sets.get(label):
            return test_set.tests + test_set.subsets
        return self.suites.get(label)

    @cached_property
    def _wrappers_by_test(self) -> dict[Label, list[Wrapper]]:
        by_test: dict[Label, list[Wrapper]] = {}
        for wrapper in self.wrappers.values():
            for test in self.tests_under(wrapper.test):
                by_test.setdefault(test, []).append(wrapper)
        return by_test
