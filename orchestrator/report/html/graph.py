"""Lays out the dependency graph: what goes first stands on the left."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from orchestrator.model.catalog import Catalog
from orchestrator.model.labels import Label
from orchestrator.model.verdicts import Result
from orchestrator.report.model import Report

# More than this cannot be read. The tests nearest to trouble are the ones drawn.
_NODES_DRAWN = 300
_NOT_RUN = "not_run"
_WORST_FIRST = [*(result for result in Result if result is not Result.PASSED), _NOT_RUN, Result.PASSED]
_Links = Mapping[Label, list[Label]]


@dataclass(frozen=True)
class Box:
    label: Label
    result: str
    is_test: bool
    """It has a row in this report."""
    column: int
    row: int


@dataclass(frozen=True)
class Cluster:
    nodes: list[Box]
    edges: list[tuple[Box, Box]]
    """From a dependency to its dependent."""


@dataclass(frozen=True)
class Diagram:
    clusters: list[Cluster]
    total: int

    @property
    def drawn(self) -> int:
        return sum(len(cluster.nodes) for cluster in self.clusters)


def graph_of(report: Report) -> Diagram:
    needs = _dependencies(report.catalog)
    neighbours: defaultdict[Label, list[Label]] = defaultdict(list)
    for label, dependencies in needs.items():
        neighbours[label] += dependencies
        for dependency in dependencies:
            neighbours[dependency].append(label)
    results = {label: _result_of(label, report) for label in neighbours}
    worst_first = sorted(results, key=lambda label: (_WORST_FIRST.index(results[label]), label))
    clusters = []
    for members in _connected(worst_first, neighbours):
        inside = set(members)
        links = {label: [other for other in needs.get(label, ()) if other in inside] for label in members}
        nodes = {
            label: Box(label, results[label], label in report.judgement.tests, column, row)
            for label, (column, row) in _places(links).items()
        }
        edges = [(nodes[dependency], nodes[label]) for label in links for dependency in links[label]]
        clusters.append(Cluster([*nodes.values()], edges))
    return Diagram(clusters, len(results))


def _dependencies(catalog: Catalog) -> _Links:
    """A set that is depended on stays one node, or each dependent would need an edge to each of its tests."""
    needs: defaultdict[Label, set[Label]] = defaultdict(set)
    for wrapper in catalog.wrappers.values():
        for named in wrapper.depends_on:
            dependency = catalog.wrappers[named].test if named in catalog.wrappers else named
            for test in catalog.tests_under(wrapper.test):
                needs[test].add(dependency)
            if dependency not in needs and (dependency in catalog.sets or dependency in catalog.suites):
                needs[dependency].update(catalog.tests_under(dependency))
    return {label: sorted(found - {label}) for label, found in needs.items()}


def _result_of(label: Label, report: Report) -> str:
    tests = report.judgement.tests
    results = [tests[test].result if test in tests else _NOT_RUN for test in report.catalog.tests_under(label)]
    return min(results, key=_WORST_FIRST.index, default=_NOT_RUN)


def _connected(seeds: list[Label], neighbours: _Links) -> Iterator[list[Label]]:
    seen: set[Label] = set()
    for seed in seeds:
        members, pending = [], deque([seed])
        while pending and len(seen) < _NODES_DRAWN:
            if (label := pending.popleft()) not in seen:
                seen.add(label)
                members.append(label)
                pending.extend(neighbours[label])
        if members:
            yield members


def _places(needs: _Links) -> dict[Label, tuple[int, int]]:
    """Each node goes one column past its last dependency, and level with its dependencies where there is room."""
    places: dict[Label, tuple[int, int]] = {}

    def wanted_row(label: Label) -> int:
        rows = [places[dependency][1] for dependency in needs[label] if dependency in places]
        return sum(rows) // len(rows) if rows else 0

    column = 0
    while waiting := sorted(needs.keys() - places.keys()):
        # In a cycle nothing is ready, so any one of them goes first.
        ready = [label for label in waiting if all(map(places.__contains__, needs[label]))] or waiting[:1]
        row = -1
        for label in sorted(ready, key=wanted_row):
            row = max(row + 1, wanted_row(label))
            places[label] = column, row
        column += 1
    return places
