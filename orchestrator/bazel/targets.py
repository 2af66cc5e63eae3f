"""What a selection must know of targets, besides the configured graph."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from google.protobuf.message import DecodeError

from orchestrator.bazel.catalog_query import query_set
from orchestrator.bazel.client import Bazel
from orchestrator.bazel.graph_query import label_of, path_of
from orchestrator.bazel.invocation import Invocation
from orchestrator.bazel.proto import build_event_stream_pb2 as bep
from orchestrator.bazel.proto import query_pb2 as proto
from orchestrator.model import labels
from orchestrator.model.errors import InfrastructureError
from orchestrator.model.labels import Label


@dataclass(frozen=True)
class Buildable:
    targets: Sequence[Label]
    """What `bazel test` of the patterns would build besides tests."""
    load_errors: Sequence[str]
    """Why some package's targets are not known."""


@dataclass(frozen=True)
class Declared:
    """Targets as the BUILD files declare them, with every branch of each `select()`."""

    deps: Mapping[Label, Sequence[Label]]
    paths: Mapping[Label, str]
    """Where the source files are."""


class _Sorter(Invocation):
    def __init__(self) -> None:
        super().__init__()
        self.not_to_build: set[Label] = set()

    def add(self, event: bep.BuildEvent) -> None:
        super().add(event)
        if event.configured.test_size:
            self.not_to_build.add(labels.normalize(event.id.target_configured.label))
        elif event.aborted.reason == bep.Aborted.SKIPPED:
            self.not_to_build.add(labels.normalize(event.id.target_completed.label))


def list_buildable(bazel: Bazel, patterns: Sequence[str]) -> Buildable:
    if not patterns:
        return Buildable([], [])
    invocation = _Sorter()
    ending = bazel.test(patterns, ["--nobuild", "--bes_backend="], invocation)
    if trouble := invocation.result(trouble=ending.trouble).trouble:
        raise InfrastructureError(f"Bazel could not list the targets: {trouble}", "Run the command again.")
    failures = invocation.failures
    errors = [f"{pattern}: {problem}" for pattern, problem in failures.bad_patterns.items()]
    if failures.has_broken_package:
        errors = [failures.summary]
    return Buildable(sorted(set(invocation.requested) - invocation.not_to_build), errors)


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
    one_of_each = {labels.package_of(target): target for target in targets}.values()
    return [label_of(file.source_file.name) for file in _query(bazel, f"buildfiles({query_set(one_of_each)})")]


def _query(bazel: Bazel, expression: str, *options: str) -> Sequence[proto.Target]:
    answer = bazel.query(expression, "--output=proto", "--consistent_labels", "--proto:output_rule_attrs=", *options)
    try:
        return proto.QueryResult.FromString(answer.stdout).target
    except DecodeError as error:
        raise InfrastructureError(f"The answer of bazel query is unreadable: {error}") from error
