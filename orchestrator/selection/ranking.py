"""Orders tests by how likely a change is to break them, for each second that they take."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from orchestrator.bazel.existence import BUILD_FILES
from orchestrator.bazel.graph import Graph
from orchestrator.engine import order
from orchestrator.model import labels
from orchestrator.model.labels import Label
from orchestrator.model.records import TestRecord
from orchestrator.selection.change import ChangedFiles
from orchestrator.selection.cochange import Companions, files_of_commits, recent_commits

# The chance of a failure that each sign gives at its strongest.
_NEARNESS, _CO_CHANGE, _PAST_FAILURES = 0.2, 0.5, 0.8


@dataclass(frozen=True)
class RiskFactors:
    distance: int | None = None
    """The targets on the way from a changed file, the test included. None where the graph shows no way."""
    co_change: float = 0
    past_failures: float = 0

    def failure_chance(self, record: TestRecord) -> float:
        nearness = 1 / self.distance if self.distance else 0
        spared = 1 - order.failure_chance(record)
        for chance in (_NEARNESS * nearness, _CO_CHANGE * self.co_change, _PAST_FAILURES * self.past_failures):
            spared *= 1 - chance
        return 1 - spared

    def failures_per_second(self, record: TestRecord) -> float:
        return self.failure_chance(record) / order.expected_seconds(record)


class Precedents:
    """What git and the recorded runs say of changes like this one. Without git they say nothing."""

    def __init__(self, change: ChangedFiles, graph: Graph, root: Path) -> None:
        self._repository = repository = change.repository
        self._graph = graph
        self._root = root
        self._top = f"{repository.top if repository else root}/"
        self._changed = {str(file).removeprefix(self._top) for file in change.files}
        self._companions = Companions(recent_commits(repository) if repository else [], self._changed)

    def co_change(self, test: Label) -> float:
        return self._companions.strength(self._files_of(test))

    def closest_file(self, test: Label) -> Path:
        return Path(self._top, self._companions.closest(self._files_of(test)))

    def past_failures(self, records: Mapping[Label, TestRecord]) -> dict[Label, float]:
        """From 0 to 1: how much of this change was in the commits at which each test began to fail."""
        onsets = {test: found for test, record in records.items() if (found := _onsets(record))}
        if not self._repository or not onsets:
            return {}
        files = files_of_commits(self._repository, (commit for found in onsets.values() for commit in found))
        overlap = {commit: len(names & self._changed) / len(names) for commit, names in files.items() if names}
        blame = {test: sum(overlap.get(commit, 0) for commit in found) for test, found in onsets.items()}
        return {test: weight / (weight + 1) for test, weight in blame.items()}

    def _files_of(self, test: Label) -> Collection[str]:
        """The test's own sources and data. If it has none, it is all in its BUILD file."""
        nodes = self._graph.nodes
        paths = [nodes[dep].path for place in self._graph.places.get(test, ()) for dep in nodes[place].deps]
        if own := [path.removeprefix(self._top) for path in paths if path.startswith(self._top)]:
            return own
        folder = f"{self._root}/{labels.package_of(test).removeprefix('//')}".rstrip("/")
        return [f"{folder}/{name}".removeprefix(self._top) for name in BUILD_FILES]


def _onsets(record: TestRecord) -> set[str]:
    """The commits at which a streak of failures began. Those after it only inherited the fault."""
    onsets, failing = set(), False
    for run in record.history:
        if not run.passed and not failing and run.commit:
            onsets.add(run.commit)
        failing = not run.passed
    return onsets
