"""What a selection must know of targets, besides the configured graph."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from orchestrator.bazel import spelling
from orchestrator.bazel.build_failures import BuildFailures
from orchestrator.bazel.catalog_query import query_set
from orchestrator.bazel.client import Bazel
from orchestrator.bazel.discovery import pattern_problems
from orchestrator.bazel.graph_query import label_of, path_of, query_declared
from orchestrator.bazel.invocation import Invocation
from orchestrator.bazel.proto import build_event_stream_pb2 as bep
from orchestrator.bazel.proto import query_pb2 as proto
from orchestrator.model import labels
from orchestrator.model.errors import InfrastructureError
from orchestrator.model.labels import Label

STARLARK_SUFFIXES = (".bzl", ".scl")


@dataclass(frozen=True)
class Buildable:
    targets: Sequence[Label]
    """All that `bazel test` of the patterns would build, the tests included, whether it would run them or not."""
    load_errors: Sequence[str]
    """Why some package's targets are not known."""
    broken: Collection[Label] = ()
    """The targets that Bazel cannot analyse, or on which an aspect fails."""


@dataclass(frozen=True)
class Declared:
    """Targets as the BUILD files declare them, with every branch of each `select()`."""

    deps: Mapping[Label, Sequence[Label]]
    paths: Mapping[Label, str]
    """Where the source files are."""


class _Sorter(Invocation):
    def __init__(self) -> None:
        super().__init__()
        self.broken: set[Label] = set()
        self.incompatible: set[Label] = set()

    def add(self, event: bep.BuildEvent) -> None:
        super().add(event)
        if label := event.id.target_completed.label or event.id.target_configured.label:
            if event.aborted.reason == bep.Aborted.SKIPPED:
                self.incompatible.add(spelling.label_of(label))
            elif event.aborted.reason in (bep.Aborted.LOADING_FAILURE, bep.Aborted.ANALYSIS_FAILURE):
                self.broken.add(spelling.label_of(label))


def list_buildable(bazel: Bazel, patterns: Sequence[str]) -> Buildable:
    if not patterns:
        return Buildable([], [])
    invocation = _Sorter()
    ending = bazel.test(patterns, ["--nobuild", "--keep_going", "--bes_backend="], invocation)
    if infra_error := invocation.result(infra_error=ending.infra_error).infra_error:
        raise InfrastructureError(f"Bazel could not list the targets: {infra_error}", "Run the command again.")
    errors = [*invocation.failures.bad_patterns.values()] or pattern_problems(bazel, patterns)
    if errors and invocation.failures.summary:  # the console names the line, where the user's flags let it speak
        errors = [invocation.failures.summary]
    return Buildable(sorted(set(invocation.requested) - invocation.incompatible), errors, invocation.broken)


def suite_errors(bazel: Bazel, patterns: Sequence[str]) -> list[str]:
    """A suite that lists what is no test fails `bazel test`, and no event says so."""
    excluded = query_set(pattern.removeprefix("-") for pattern in patterns if pattern.startswith("-"))
    included = [pattern for pattern in patterns if not pattern.startswith("-")]
    wildcards = query_set(filter(labels.is_wildcard, included))
    named = query_set(pattern for pattern in included if not labels.is_wildcard(pattern))
    taken = f'({wildcards} except attr(tags, "[\\[ ]manual[,\\]]", {wildcards}) except {excluded}) union {named}'
    # A package that does not load is reported elsewhere, if it is not excluded.
    suites = [label_of(each.rule.name) for each in _query(bazel, f'kind("^test_suite rule$", {taken})')]
    if not suites:
        return []
    answer = bazel.query(f"tests({query_set(suites)})", "--strict_test_suite", "--output=label")
    failures = BuildFailures()
    failures.note_output(answer.stderr)
    return [failures.summary or "A test_suite lists a target that is no test"] if answer.exit_code else []


def declared_under(bazel: Bazel, roots: Collection[Label]) -> Declared:
    """Nothing is downloaded for this, so a repository that was never fetched is left out."""
    deps: dict[Label, Sequence[Label]] = {}
    paths: dict[Label, str] = {}
    for target in _query(bazel, f"deps({query_set(roots)})", "--nofetch") if roots else ():
        if target.HasField("rule"):
            deps[label_of(target.rule.name)] = [*map(label_of, target.rule.rule_input)]
        elif target.HasField("generated_file"):
            deps[label_of(target.generated_file.name)] = [label_of(target.generated_file.generating_rule)]
        elif target.HasField("source_file"):
            paths[label_of(target.source_file.name)] = path_of(target.source_file)
    return Declared(deps, paths)


def defining_files(bazel: Bazel, targets: Iterable[Label]) -> list[Label]:
    """The BUILD files of the targets, and the .bzl files that those load, directly or not."""
    # An aspect's .bzl files are in the graph, and are no targets.
    named = (target for target in targets if not target.endswith(STARLARK_SUFFIXES))
    one_of_each = {labels.package_of(target): target for target in named}.values()
    return [label_of(file.source_file.name) for file in _query(bazel, f"buildfiles({query_set(one_of_each)})")]


def _query(bazel: Bazel, expression: str, *options: str) -> Sequence[proto.Target]:
    return query_declared(bazel, expression, "--proto:output_rule_attrs=", *options)
