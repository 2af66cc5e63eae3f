"""Which tests a set of results was meant to hold."""

from collections.abc import Sequence

from msgspec import Struct

from orchestrator.model import labels


class RunScope(Struct, frozen=True, omit_defaults=True):
    """What one `bazel test` was asked for."""

    patterns: tuple[str, ...]
    """Absolute."""
    filters: dict[str, str] = {}
    """The names of its test filters, and a hash of each one's value."""

    @property
    def is_everything(self) -> bool:
        return not self.filters and "//..." in map(labels.package_of, self.patterns) and not self._has_negatives

    @property
    def filters_cases(self) -> bool:
        return "test_filter" in self.filters

    def matches(self, label: str) -> bool:
        """By spelling, so also a target that is no longer there. As in Bazel, the last word stands."""
        for pattern in reversed(self.patterns):
            if labels.matches(pattern.removeprefix("-"), label):
                return not pattern.startswith("-")
        return False

    @property
    def _has_negatives(self) -> bool:
        return any(pattern.startswith("-") for pattern in self.patterns)


Scopes = Sequence[RunScope] | None
"""None is every test. With none in the list, it is only the cases that the results name."""


def scopes_of(patterns: Sequence[str], package: str, filters: dict[str, str]) -> list[RunScope]:
    signs = ("-" if pattern.startswith("-") else "" for pattern in patterns)
    spelled = (
        sign + labels.absolute(each.removeprefix(sign), package) for sign, each in zip(signs, patterns, strict=True)
    )
    return [RunScope(tuple(spelled), filters)]


def united(*several: Scopes) -> Scopes:
    every = [scope for scopes in several for scope in scopes or ()]
    if None in several or any(scope.is_everything for scope in every):
        return None
    return [scope for index, scope in enumerate(every) if scope not in every[:index]]


def would_hold(baseline: Scopes, present: Scopes, file: str, holds_the_file: bool) -> bool:
    """Whether a case of this file would be in the baseline, had it existed then."""
    if baseline is None:
        return True
    filters_now = [scope.filters for scope in present or ()] or [{}]
    return any(
        (holds_the_file and not scope.filters_cases) or (scope.matches(file) and scope.filters in ({}, *filters_now))
        for scope in baseline
    )
