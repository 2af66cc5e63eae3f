"""Finds the tests that patterns mean. Bazel itself is asked, so they mean what they do to `bazel test`."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from orchestrator.bazel.catalog_query import list_tests, load_catalog, patterns_for
from orchestrator.bazel.client import Bazel
from orchestrator.bazel.existence import is_broken
from orchestrator.bazel.flags import BuildFlags
from orchestrator.bazel.graph import Setup
from orchestrator.bazel.invocation import Invocation
from orchestrator.model import labels
from orchestrator.model.catalog import Catalog
from orchestrator.model.errors import InfrastructureError, UsageError, did_you_mean
from orchestrator.model.labels import Label

_NAMES_NOTHING = re.compile(
    r"(while parsing '.*?': )?(no such (target|package)|no targets found)"
    r"|.*(invalid (target|package)|not a valid|Bad target)"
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
    setup: Setup = field(default_factory=Setup)
    met_rc_patterns: bool = False
    empty_patterns: Sequence[str] = ()
    """Where every pattern is a wildcard over nothing."""
    is_checkable: bool = False
    """Whether a `bazel test` of the patterns would show all of this again, and so could show that it has changed."""

    @property
    def incompatible(self) -> set[Label]:
        """The skipped tests that Bazel would skip by itself."""
        return {test for test in self.skipped if not self.catalog.why_disabled(test)}


def discover(bazel: Bazel, patterns: Sequence[str], package: str) -> Discovery:
    """`package` is where the user stands. As in Bazel, the patterns of rc files and configs join the user's."""
    found = _discover(bazel, patterns, package)
    if not found.met_rc_patterns:
        return found
    before, after = bazel.rc_patterns
    if not all(pattern.startswith("-") for pattern in (*before, *after)):
        patterns = [pattern for pattern in patterns if not isinstance(pattern, labels.DefaultPattern)]
    return _discover(bazel, [*before, *patterns, *after], package)


def _discover(bazel: Bazel, patterns: Sequence[str], package: str) -> Discovery:
    positive = [pattern for pattern in patterns if not pattern.startswith("-")]
    if not positive:
        return Discovery([], [], {}, Catalog(), BuildFlags(), "")
    catalog = load_catalog(bazel, [pattern.removeprefix("-") for pattern in patterns])
    named = [_declared_label(pattern, package, catalog) for pattern in positive]
    members = catalog.tests_under(*filter(None, named))
    patterns = [each for pattern in patterns for each in _for_bazel(bazel, pattern, package, catalog)]
    # Bazel skips an incompatible test in a suite, but not one that is named, as these are in place of their suite.
    own = {labels.absolute(pattern, package) for pattern in positive}
    for_suites = {*members} & {*patterns} - own
    invocation, incompatible = _analyse(bazel, patterns, skip_named=bool(for_suites))
    flags, setup, met_rc_patterns = invocation.flags, invocation.command_line.setup, invocation.overrode_rc_patterns
    nothing = Discovery([], [], {}, catalog, flags, invocation.bazel_version, setup, met_rc_patterns)
    if for_suites:
        incompatible = {test: why for test, why in incompatible.items() if test not in own}
        patterns = [pattern for pattern in patterns if pattern not in incompatible]
    if _patterns_name_nothing(invocation, bazel, positive, package):
        return replace(nothing, empty_patterns=positive)
    # A disabled wrapper leaves its test out of its suite, but the report must still show it.
    disabled = {test: catalog.why_disabled(test) for test in (*invocation.requested, *members)}
    skipped = {**incompatible, **{test: f"disabled: {why}" for test, why in disabled.items() if why}}
    tests = sorted(set(invocation.requested) - skipped.keys())
    failures = invocation.failures
    has_gaps = failures.bad_patterns or failures.has_broken_package or (for_suites and incompatible) or met_rc_patterns
    is_checkable = bool(patterns and setup.output_base and not has_gaps)
    return replace(nothing, patterns=patterns, tests=tests, skipped=skipped, is_checkable=is_checkable)


def tests_taken(bazel: Bazel, patterns: Sequence[str], analyse: bool = True) -> set[Label]:
    """The tests that another checkout would run for a discovery's patterns, which may name nothing there.

    Without analysis, incompatible ones are among them.
    """
    catalog = load_catalog(bazel, [pattern.removeprefix("-") for pattern in patterns])
    invocation, incompatible = _analyse(bazel if analyse else _loading_only(bazel), patterns)
    return {test for test in invocation.requested if test not in incompatible and not catalog.why_disabled(test)}


def incompatible_among(bazel: Bazel, tests: Collection[Label]) -> set[Label]:
    return set(_analyse(bazel, sorted(tests), skip_named=True)[1])


def targets_taken(bazel: Bazel, patterns: Sequence[str]) -> set[Label]:
    """All that another checkout would build for them."""
    ending = _loading_only(bazel).test(patterns, ["--nobuild", "--bes_backend="], invocation := Invocation())
    if ending.infra_error:
        raise InfrastructureError(f"Bazel could not list the targets: {ending.infra_error}", "Run the command again.")
    return set(invocation.requested)


def _loading_only(bazel: Bazel) -> Bazel:
    return replace(bazel, flags=[*bazel.flags, "--noanalyze"])


def _analyse(bazel: Bazel, patterns: Sequence[str], skip_named: bool = False) -> tuple[Invocation, Mapping[Label, str]]:
    """What Bazel makes of the patterns, and the tests that it would skip."""
    invocation = Invocation()
    # Analysis is not wasted: the next call finds it in Bazel's memory.
    skipping = ["--skip_incompatible_explicit_targets"] if skip_named else []
    ending = bazel.test(patterns, ["--nobuild", "--build_tests_only", "--bes_backend=", *skipping], invocation)
    result = invocation.result(invocation.requested, ending.infra_error)
    if result.infra_error and not invocation.requested:
        raise InfrastructureError(f"Bazel could not list the tests: {result.infra_error}", "Run the command again.")
    return invocation, result.skipped


def pattern_problems(bazel: Bazel, patterns: Sequence[str]) -> list[str]:
    """Why the patterns do not load. Only without --keep_going does an event tell of a broken package."""
    strict = Invocation()
    # Bazel would replay a lenient answer to the same patterns and filters, so this has a filter of its own.
    flags = ["--nobuild", "--noanalyze", "--nokeep_going", "--build_tag_filters=-testset_strict", "--bes_backend="]
    bazel.test(patterns, flags, strict)
    problems = [*strict.failures.bad_patterns.values()]
    return problems if problems or strict.has_expanded else ["a package does not load"]


def _declared_label(pattern: str, package: str, catalog: Catalog) -> Label | None:
    """The set or wrapper that a pattern names, if it names one."""
    spellings = [labels.absolute(pattern, package)]
    if ":" not in pattern and not pattern.startswith(("//", "@")):
        folder, _, name = pattern.rpartition("/")
        spellings.append(labels.absolute(f"{folder}:{name}", package))
    return next((label for label in spellings if label in catalog.sets or label in catalog.wrappers), None)


def _for_bazel(bazel: Bazel, pattern: str, package: str, catalog: Catalog) -> list[str]:
    sign = "-" if pattern.startswith("-") else ""
    label = _declared_label(pattern.removeprefix(sign), package, catalog)
    return [f"{sign}{each}" for each in patterns_for(bazel, catalog, label)] if label else [pattern]


def _patterns_name_nothing(invocation: Invocation, bazel: Bazel, positive: Sequence[str], package: str) -> bool:
    """Whether every pattern is a wildcard over nothing. A mistyped pattern among good ones is an error."""
    failures = invocation.failures
    empty = {pattern: problem for pattern, problem in failures.bad_patterns.items() if _NAMES_NOTHING.match(problem)}
    if not empty or failures.failed_download:
        return False
    # A broken package declares nothing either. That is a build failure, which the first round reports.
    root = Path(invocation.workspace_folder)
    if any(is_broken(bazel, root, labels.package_of(labels.absolute(pattern, package))) for pattern in empty):
        return False
    if set(positive) <= empty.keys() and all(map(labels.is_wildcard, empty)):
        return True
    pattern, problem = next(iter(empty.items()))
    label = labels.absolute(pattern, package)
    nearby = [] if labels.is_wildcard(label) else list_tests(bazel, [f"{labels.package_of(label)}:all"])
    hint = did_you_mean(label, nearby) or "Check the pattern; `bazel query 'tests(//...)'` lists the tests."
    raise UsageError(f"{pattern}: {problem}", hint)
