"""Which tests go first."""

from collections.abc import Collection
from graphlib import CycleError, TopologicalSorter
from statistics import fmean

from orchestrator.model.catalog import Catalog
from orchestrator.model.errors import UsageError
from orchestrator.model.labels import Label
from orchestrator.model.records import TestRecord

_RECENT_RUNS = 100
_DECAY_PER_RUN = 0.95
_UNKNOWN_DURATION_SECONDS = 1.0
# No run is cheaper than starting it.
_SHORTEST_DURATION_SECONDS = 0.05


def prerequisites(tests: Collection[Label], catalog: Catalog) -> dict[Label, list[Label]]:
    """For each test that has any, dependencies first: the tests among `tests` that must go before it."""
    graph: dict[Label, list[Label]] = {}
    pending = list(tests)
    while pending:
        if (test := pending.pop()) not in graph:
            graph[test] = catalog.dependencies_of(test)
            pending.extend(graph[test])
    try:
        ordered = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        cycle = " -> ".join(reversed(error.args[1]))
        raise UsageError(f"depends_on forms a cycle: {cycle}", "Remove one of these dependencies.") from error
    # A dependency that is not being run passes on its own dependencies.
    before: dict[Label, list[Label]] = {}
    for test in ordered:
        nearest = (found for direct in graph[test] for found in ([direct] if direct in tests else before[direct]))
        before[test] = list(dict.fromkeys(nearest))
    return {test: labels for test, labels in before.items() if labels and test in tests}


def failure_chance(record: TestRecord) -> float:
    """The chance that the next run fails, with recent runs counting most."""
    failures, runs = 0.0, 0.0
    for run in record.history[-_RECENT_RUNS:]:
        failures = failures * _DECAY_PER_RUN + (not run.passed)
        runs = runs * _DECAY_PER_RUN + 1
    return (failures + 0.1) / (runs + 10)


def expected_seconds(record: TestRecord) -> float:
    durations = [run.duration_ms for run in record.history[-_RECENT_RUNS:] if run.duration_ms is not None]
    return max(fmean(durations) / 1000, _SHORTEST_DURATION_SECONDS) if durations else _UNKNOWN_DURATION_SECONDS


def failures_per_second(record: TestRecord) -> float:
    return failure_chance(record) / expected_seconds(record)
