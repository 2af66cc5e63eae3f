"""Gives the rules for BUILD files the targets as Bazel evaluates them, so that no macro hides anything."""

from collections.abc import Collection, Iterator

from orchestrator.bazel.declarations import DeclaredRule
from orchestrator.bazel.discovery import incompatible_among
from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.cross_run.sides import Sides
from orchestrator.dodging.cross_run.versions import Version
from orchestrator.dodging.reading.terms import TRUE, Term
from orchestrator.dodging.rules import build_files
from orchestrator.dodging.rules.targets import Target
from orchestrator.dodging.signals import Signal
from orchestrator.model import labels
from orchestrator.model.labels import Label

_TEXTS = ("tags", "size", "args", "jvm_flags")
_LABELS = ("srcs", "deps", "runtime_deps", "data", "embed", "tests", "file1", "file2")
_COMPATIBILITY = "target_compatible_with"


def in_change(change: Change, sides: Sides, known: Collection[Signal]) -> Iterator[Signal]:
    """What is not among the `known` signals, which come from reading the files."""
    if not sides.redeclares_tests:
        return
    before, after = sides.before, sides.after
    changed = {labels.package_of(rule.label) for _, rule in sides.redefined}
    skipped = _newly_incompatible(sides)
    changed.update(map(labels.package_of, skipped))
    old, new = (
        {label: _target(end, rule, end is after and label in skipped) for label, rule in _rules(end, changed)}
        for end in (before, after)
    )
    named = {name for found in known for name in found.tests}
    for found in build_files.compare(change, old, new):
        rule = after.graph.rules.get(found.tests[0]) or before.graph.rules[found.tests[0]]
        if named.isdisjoint(
            [rule.label, f"{labels.package_of(rule.label)}:{rule.call}"]
        ) and not sides.is_lost_in_errors(rule.label):
            yield found


def _rules(version: Version, packages: Collection[str]) -> Iterator[tuple[Label, DeclaredRule]]:
    """Our own sets are left to the reading of their macros."""
    rules = [rule for label, rule in version.graph.rules.items() if labels.package_of(label) in packages]
    ours = {(labels.package_of(rule.label), rule.line) for rule in rules if rule.kind.startswith("orchestrated_")}
    return ((rule.label, rule) for rule in rules if (labels.package_of(rule.label), rule.line) not in ours)


def _newly_incompatible(sides: Sides) -> set[Label]:
    """A test is skipped for anything that it depends on."""
    before, after = sides.before, sides.after
    limited = [rule.label for end, rule in sides.redefined if end is after and rule.texts(_COMPATIBILITY)]
    tests = {
        test for test in after.graph.above(limited) if after.graph.rules[test].is_test and test in before.graph.rules
    }
    now = incompatible_among(after.bazel(), tests) if tests else set()
    return now - incompatible_among(before.bazel(), now) if now else now


def _target(version: Version, rule: DeclaredRule, is_incompatible: bool) -> Target:
    def strings(texts: Collection[str]) -> Term:
        return Term("list", "", tuple(Term("string", text) for text in texts))

    # The rules take the top of the repository for that of the workspace.
    def in_repository(text: str) -> str:
        label = labels.normalize(text)
        package = paths.join(version.workspace, labels.package_of(label).removeprefix("//")).rstrip("/")
        return f"//{package}:{labels.name_of(label)}" if label.startswith("//") else label

    attributes = {name: strings(texts) for name in _TEXTS if (texts := rule.texts(name))}
    for name in filter(rule.texts, _LABELS):
        is_file = name == "srcs"
        attributes[name] = strings([*map(in_repository if is_file else labels.normalize, rule.texts(name))])
    variables = (Term("pair", name, (Term("string", value),)) for name, value in rule.pairs("env").items())
    attributes |= {"name": Term("string", labels.name_of(rule.label)), "env": Term("list", "", tuple(variables))}
    if rule.flag("flaky"):
        attributes["flaky"] = TRUE
    if is_incompatible:
        attributes[_COMPATIBILITY] = strings(["@platforms//:incompatible"])
    path = paths.join(version.workspace, version.build_path_of(rule.label))
    return Target(rule.label, rule.kind, path, rule.line, attributes, may_be_a_macro=False)
