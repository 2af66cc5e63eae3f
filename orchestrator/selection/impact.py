"""Follows a change through the build graph, to the targets that it can break."""

import os
from collections import defaultdict, deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from orchestrator.bazel.graph import Graph
from orchestrator.bazel.targets import Declared, declared_under
from orchestrator.model.labels import Label
from orchestrator.selection.base import Base
from orchestrator.selection.causes import AffectsEverything, Causes, Culprit
from orchestrator.selection.layout import Layout


@dataclass(frozen=True)
class Impact:
    """How a change reaches a target."""

    file: str
    """From the workspace's root."""
    targets: tuple[Label, ...]
    """Each depends on the one before, and the last is the target itself."""
    reason: str
    in_doubt: bool = False
    """The graph does not show that the target is affected, but cannot rule it out."""

    @property
    def path(self) -> list[str]:
        return [self.file, *self.targets]


def trace(base: Base, graph: Graph, broken: Collection[Label]) -> dict[Label, Impact]:
    """The affected ones among the base's targets, each by its shortest path. The `broken` cannot be analysed."""
    root, targets = base.root, base.targets
    # Other flags would take other branches, and a list of targets may be used with any.
    unchosen = {label for node in graph.nodes for label in node.unchosen if not label.startswith("@@bazel_tools//")}
    branches = declared_under(base.bazel, sorted(unchosen - graph.places.keys()))
    catalog = base.found.catalog
    beside = [*branches.deps, *catalog.suites, *catalog.sets, *catalog.wrappers]
    suspects = Causes(base.change, graph, Layout(graph, base.bazel, root, base.change.repository, beside), root)
    try:
        causes = suspects.find(base, branches)
    except AffectsEverything as everything:
        return {target: _impact(everything.cause, (target,), root, in_doubt=True) for target in targets}
    reached_from = _spread(causes, _users(graph, branches))
    files = {*branches.paths, *(node.label for node in graph.nodes if node.path)}
    impacts = {}
    for target in targets:
        if target in reached_from:
            chain = _chain(target, reached_from)
            # A source file is named by its path, not again by its label.
            impacts[target] = _impact(causes[chain[0]], chain[1:] if chain[0] in files else chain, root)
        elif target in broken or target not in graph.places:
            cause = Culprit(suspects.likeliest_file(target), "Bazel cannot analyse the target")
            impacts[target] = _impact(cause, (target,), root, in_doubt=True)
    return impacts


def _users(graph: Graph, branches: Declared) -> Mapping[Label, list[Label]]:
    users: defaultdict[Label, list[Label]] = defaultdict(list)
    for node in graph.nodes:
        for place in node.deps:
            users[graph.nodes[place].label].append(node.label)
        for dep in node.unchosen:
            users[dep].append(node.label)
    for label, deps in branches.deps.items():
        for dep in deps:
            users[dep].append(label)
    return users


def _spread(starts: Collection[Label], users: Mapping[Label, list[Label]]) -> dict[Label, Label | None]:
    reached_from: dict[Label, Label | None] = dict.fromkeys(sorted(starts))
    pending = deque(reached_from)
    while pending:
        label = pending.popleft()
        for user in sorted(users.get(label, ())):
            if user not in reached_from:
                reached_from[user] = label
                pending.append(user)
    return reached_from


def _chain(target: Label, reached_from: Mapping[Label, Label | None]) -> tuple[Label, ...]:
    chain = [target]
    while earlier := reached_from[chain[-1]]:
        chain.append(earlier)
    return tuple(reversed(chain))


def _impact(cause: Culprit, targets: tuple[Label, ...], root: Path, in_doubt: bool = False) -> Impact:
    return Impact(shown(cause.file, root), targets, cause.reason, in_doubt)


@cache
def shown(file: Path, root: Path) -> str:
    return os.fsencode(os.path.relpath(file, root)).decode(errors="replace")
