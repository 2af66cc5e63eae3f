"""Finds the tests that patterns mean. Bazel itself is asked, so they mean what they do to `bazel test`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from orchestrator.bazel.catalog_query import SUITE_SUFFIX, list_tests, load_catalog
from orchestrator.bazel.client import Bazel
from orchestrator.bazel.flags import BuildFlags
from orchestrator.bazel.invocation import Invocation
from orchestrator.model import labels
from orchestrator.model.catalog import Catalog
from orchestrator.model.errors import InfrastructureError, UsageError, did_you_mean
from orchestrator.model.labels import Label

_NAMES_NOTHING = re.compile(
    r"no such (target|package)|no targets found|invalid (target|package)|not a valid|Bad target"
)


@dataclass(frozen=True)
class Discovery:
    patterns: Sequence[str]
    """As Bazel should get them: a set is replaced by the suite of its members."""
    tests: Sequence[Label]
    skipped: Mapping[Label, str]
    """Tests that are disabled or incompatible, and why. They are not among `tests`."""
    catalog: Catalog
    flags: BuildFlags
    bazel_version: str


def discover(bazel: Bazel, patterns: Sequence[str], package: str) -> Discovery:
    """`package` is where the user stands."""
    positive = [pattern for pattern in patterns if not pattern.startswith("-")]
    if not positive:
        return Discovery([], [], {}, Catalog(), BuildFlags(), "")
    catalog = load_catalog(bazel, [pattern.removeprefix("-") for pattern in patterns])
    named = [_declared_label(pattern, package, catalog) for pattern in positive]
    patterns = [_for_bazel(pattern, package, catalog) for pattern in patterns]
    invocation, incompatible = _analyse(bazel, patterns)
    if _patterns_name_nothing(invocation, bazel, positive, package):
        patterns = []
    # A disabled wrapper leaves its test out of its suite, but the report must still show it.
    members = catalog.tests_under(*filter(None, named))
    disabled = {test: catalog.why_disabled(test) for test in (*invocation.requested, *members)}
    skipped = {**incompatible, **{test: f"disabled: {why}" for test, why in disabled.items() if why}}
    tests = sorted(set(invocation.requested) - skipped.keys())
    return Discovery(patterns, tests, skipped, catalog, invocation.flags, invocation.bazel_version)


def tests_taken(bazel: Bazel, patterns: Sequence[str]) -> set[Label]:
    """The tests that another checkout would run for a discovery's patterns, which may name nothing there."""
    catalog = load_catalog(bazel, [pattern.removeprefix("-") for pattern in patterns])
    invocation, incompatible = _analyse(bazel, patterns)
    return {test for test in invocation.requested if test not in incompatible and not catalog.why_disabled(test)}


def _analyse(bazel: Bazel, patterns: Sequence[str]) -> tuple[Invocation, Mapping[Label, str]]:
    """What Bazel makes of the patterns, and the tests that it would skip."""
    invocation = Invocation()
    # Analysis is not wasted: the next call finds it in Bazel's memory.
    ending = bazel.test(patterns, ["--nobuild", "--build_tests_only", "--bes_backend="], invocation)
    result = invocation.result(invocation.requested, ending.trouble)
    if result.trouble and not invocation.requested:
        raise InfrastructureError(f"Bazel could not list the tests: {result.trouble}", "Run the command again.")
    return invocation, result.skipped


def _declared_label(pattern: str, package: str, catalog: Catalog) -> Label | None:
    """The set or wrapper that a pattern names, if it names one."""
    spellings = [labels.absolute(pattern, package)]
    if ":" not in pattern and not pattern.startswith(("//", "@")):
        folder, _, name = pattern.rpartition("/")
        spellings.append(labels.absolute(f"{folder}:{name}", package))
    return next((label for label in spellings if label in catalog.sets or label in catalog.wrappers), None)


def _for_bazel(pattern: str, package: str, catalog: Catalog) -> str:
    sign = "-" if pattern.startswith("-") else ""
    label = _declared_label(pattern.removeprefix(sign), package, catalog)
    return f"{sign}{label}{SUITE_SUFFIX}" if label in catalog.sets else pattern


def _patterns_name_nothing(invocation: Invocation, bazel: Bazel, positive: Sequence[str], package: str) -> bool:
    """Whether every pattern is a wildcard over nothing. A mistyped pattern among good ones is an error."""
    failures = invocation.failures
    empty = {pattern: problem for pattern, problem in failures.bad_patterns.items() if _NAMES_NOTHING.search(problem)}
    if not empty or failures.has_broken_package:  # a broken package is a build failure, which the first round reports
        return False
    if set(positive) <= empty.keys() and all(map(labels.is_wildcard, empty)):
        return True
    pattern, problem = next(iter(empty.items()))
    label = labels.absolute(pattern, package)
    nearby = [] if labels.is_wildcard(label) else list_tests(bazel, [f"{labels.package_of(label)}:all"])
    hint = did_you_mean(label, nearby) or "Check the pattern; `bazel query 'tests(//...)'` lists the tests."
    raise UsageError(f"{pattern}: {problem}", hint)
