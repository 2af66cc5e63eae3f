"""From a change to a selection."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.bazel.catalog_query import FACTS_SUFFIX
from orchestrator.bazel.client import Bazel
from orchestrator.bazel.discovery import Discovery
from orchestrator.bazel.graph import Graph
from orchestrator.bazel.graph_query import query_graph
from orchestrator.bazel.targets import list_buildable, suite_errors
from orchestrator.engine import order
from orchestrator.history.store import Store
from orchestrator.model.labels import Label
from orchestrator.model.records import State, TestRecord
from orchestrator.selection.base import Base
from orchestrator.selection.change import ChangedFiles
from orchestrator.selection.choice import Omission, Selection
from orchestrator.selection.impact import Impact, shown, trace
from orchestrator.selection.layout import Layout
from orchestrator.selection.ranking import Precedents, RiskFactors

_UNHERMETIC_TAGS = frozenset({"external", "local"})
# Below this, one old or sweeping commit would tie such a test to every file that it touched.
_LEAST_CO_CHANGE = 0.05


@dataclass(frozen=True)
class Limits:
    states: frozenset[State]
    percentage: float | None
    """Of the affected tests that are in those states."""
    seconds: float | None
    co_change_states: frozenset[State] = frozenset(State)
    """Only a test in these states is scored by the files that it has changed together with."""


@dataclass(frozen=True)
class Selector:
    bazel: Bazel
    root: Path
    found: Discovery
    store: Store

    def select(self, change: ChangedFiles, limits: Limits, with_build_targets: bool) -> Selection:
        names = [shown(file, self.root) for file in change.files]
        if not change.files and not change.ignored:
            return Selection(names, change.base, len(self.found.tests))
        found, catalog = self.found, self.found.catalog
        buildable = list_buildable(self.bazel, found.patterns)
        if catalog.suites and not buildable.load_errors:
            buildable = replace(buildable, load_errors=suite_errors(self.bazel, found.patterns))
        facts = {f"{label}{FACTS_SUFFIX}": label for label in catalog.wrappers}
        disabled = [test for test in found.skipped if catalog.why_disabled(test)]
        # A test that a filter removes is among them: Bazel builds it, and does not run it.
        unrun = sorted({*buildable.targets}.difference(found.tests, found.skipped))
        others = [target for target in unrun if with_build_targets or target in facts]
        targets = sorted({*found.tests, *disabled, *others})
        if not targets:
            return Selection(names, change.base, 0, load_errors=buildable.load_errors)
        answer = query_graph(self.bazel, self.root, targets)
        graph = answer.outline()
        if ignored := change.ignored:
            inputs = Layout(graph, self.bazel, self.root, change.repository).ignored_inputs(ignored)
            change = replace(change, files={**change.files, **ignored.young(inputs)})
            names = [shown(file, self.root) for file in change.files]
        if not change.files:
            return Selection(names, change.base, len(found.tests), load_errors=buildable.load_errors)
        base = Base(change, self.bazel, self.root, found, targets, answer)
        impacts = self._through_wrappers(trace(base, graph, buildable.broken), facts)
        precedents = Precedents(change, graph, self.root)
        suspected = self._suspected_by_history(graph, precedents)
        reached = {test: impacts[test] for test in found.tests if test in impacts}
        records = self._records({*suspected, *reached}, limits)
        by_co_change = {test for test, record in records.items() if record.state in limits.co_change_states}
        affected = {test: impact for test, impact in suspected.items() if test in by_co_change} | reached
        scores = _scores(affected, records, precedents, by_co_change)
        ranked = sorted(affected, key=lambda test: (-scores[test], test))
        left_out = _omissions(ranked, records, limits, found.flags.jobs or 1)
        chosen = [test for test in ranked if test not in left_out]
        needed_by = self._dependencies(chosen)
        # A test that is left out is still built if Bazel cannot analyse it, since that needs no run to show.
        to_build = {*others, *(test for test in left_out if test in buildable.broken)} if with_build_targets else set()
        return Selection(
            changed_files=names,
            base=change.base,
            total=len({*found.tests, *needed_by}),
            affected=affected,
            selected=[*chosen, *needed_by],
            scores=scores,
            needed_by=needed_by,
            left_out={test: option for test, option in left_out.items() if test not in needed_by},
            disabled=sorted(impacts.keys() & disabled),
            build_targets=sorted(to_build.intersection(impacts).difference(needed_by)),
            load_errors=buildable.load_errors,
        )

    def _through_wrappers(self, impacts: Mapping[Label, Impact], facts: Mapping[Label, Label]) -> dict[Label, Impact]:
        """A wrapper that changed itself affects its test. One that a change only reaches is a bystander."""
        kept = {target: impact for target, impact in impacts.items() if target not in facts or len(impact.targets) == 1}
        for target in sorted(facts.keys() & kept.keys()):
            for test in self.found.catalog.tests_under(facts[target]):
                kept.setdefault(test, Impact(kept[target].file, (facts[target], test), "its wrapper changed"))
        return kept

    def _suspected_by_history(self, graph: Graph, precedents: Precedents) -> dict[Label, Impact]:
        """The tests that can read what they do not declare, and that have changed with the changed files."""
        suspects = {}
        for test in self.found.tests:
            tags = {tag for place in graph.places.get(test, ()) for tag in graph.nodes[place].tags} & _UNHERMETIC_TAGS
            if tags and precedents.co_change(test) >= _LEAST_CO_CHANGE:
                reason = f"the test is tagged {min(tags)}, and has changed together with it before"
                suspects[test] = Impact(shown(precedents.closest_file(test), self.root), (test,), reason, in_doubt=True)
        return suspects

    def _records(self, tests: Collection[Label], limits: Limits) -> dict[Label, TestRecord]:
        stored = self.store.read(tests)
        if tests and limits.states != frozenset(State):
            self.store.require("to choose the tests by state; --state all would do without")
        return {test: stored.get(test) or TestRecord() for test in tests}

    def _dependencies(self, chosen: Sequence[Label]) -> dict[Label, Label]:
        """What the chosen tests depend on, in any state, and for which test."""
        catalog = self.found.catalog
        needed_by: dict[Label, Label] = {}
        seen, pending = set(chosen), list(reversed(chosen))
        while pending:
            test = pending.pop()
            for dependency in catalog.dependencies_of(test):
                if dependency not in seen:
                    seen.add(dependency)
                    pending.append(dependency)
                    if dependency not in self.found.skipped and not catalog.why_disabled(dependency):
                        needed_by[dependency] = test
        return needed_by


def _scores(
    affected: Mapping[Label, Impact],
    records: Mapping[Label, TestRecord],
    precedents: Precedents,
    by_co_change: Collection[Label],
) -> dict[Label, float]:
    past_failures = precedents.past_failures(records)
    return {
        test: RiskFactors(
            distance=None if impact.in_doubt else len(impact.targets),
            co_change=precedents.co_change(test) if test in by_co_change else 0,
            past_failures=past_failures.get(test, 0),
        ).failures_per_second(records[test])
        for test, impact in affected.items()
    }


def _omissions(
    ranked: Sequence[Label], records: Mapping[Label, TestRecord], limits: Limits, workers: int
) -> dict[Label, Omission]:
    left_out = {test: Omission.STATE for test in ranked if records[test].state not in limits.states}
    eligible = [test for test in ranked if test not in left_out]
    if limits.percentage is not None:
        count = math.ceil(len(eligible) * limits.percentage / 100)
        left_out |= dict.fromkeys(eligible[count:], Omission.PERCENTAGE)
        eligible = eligible[:count]
    if limits.seconds is not None:
        spare = limits.seconds * workers
        for test in eligible:
            if (seconds := order.expected_seconds(records[test])) > min(spare, limits.seconds):
                left_out[test] = Omission.TIME_BUDGET
            else:
                spare -= seconds
    return left_out
