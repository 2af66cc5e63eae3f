"""Divides a change into its test side and the code under test, by the build graph."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache, cached_property, partial

from orchestrator.bazel.build_file import BuildFile, Statement
from orchestrator.bazel.declarations import Declarations, DeclaredRule
from orchestrator.bazel.targets import STARLARK_SUFFIXES
from orchestrator.dodging import paths
from orchestrator.dodging.cross_run.rc_files import RcLines, rc_lines
from orchestrator.dodging.cross_run.versions import Version
from orchestrator.model import labels
from orchestrator.model.labels import Label

_TEST_DATA = re.compile(r"(^|/)(test[-_]?data|goldens?|fixtures|__snapshots__)/|\.golden$")
_UNDER_EVERYTHING = re.compile(r"(MODULE\.bazel|WORKSPACE\S*|\.bazelversion)$")


class Sides:
    def __init__(self, before: Version, after: Version) -> None:
        self.before, self.after, self._changed = before, after, after.changed
        self.serves_tests = cache(self._serves_tests)

    @cached_property
    def may_touch_old_tests(self) -> bool:
        """Asks only about the packages of the changed files as they are now, which spares most changes a checkout."""
        return self.redeclares_tests or self.changes_test_flags or any(map(self._may_serve_an_old_test, self._changed))

    @cached_property
    def redeclares_tests(self) -> bool:
        """Whether BUILD and .bzl files may have changed what the base's test targets are."""
        builds = [path for path in self._changed if paths.is_starlark(path)]
        return any(path.endswith(STARLARK_SUFFIXES) for path in self._changed) or any(map(self._redeclares, builds))

    @cached_property
    def test_files(self) -> set[str]:
        """The changed files that belong to the tests alone. A BUILD file belongs to both sides."""
        loaded: dict[bool, set[str]] = {True: set(), False: set()}
        if any(path.endswith(STARLARK_SUFFIXES) for path in self._changed):
            for version, rule in self.redefined:
                loaded[self.serves_tests(version, rule.label)] |= version.loaded_for(rule)
        macros = (loaded[True] - loaded[False]).intersection(self._changed)
        return {*filter(self._is_test_file, self._changed), *macros}

    @cached_property
    def edited_tests(self) -> set[Label]:
        """Those whose test side changed, at either end."""
        return self._above(on_test_side=True) | (self.tests_of_changed_code if self.changes_test_flags else set())

    @cached_property
    def tests_of_changed_code(self) -> set[Label]:
        if self.changes_the_setup:
            return self.before.tests | self.after.tests
        return self._above(on_test_side=False)

    @property
    def changes_the_setup(self) -> bool:
        has_other_flags = self._rc[self.before].others != self._rc[self.after].others
        return has_other_flags or any(map(_UNDER_EVERYTHING.match, self._changed))

    def is_lost_in_errors(self, target: Label) -> bool:
        return target not in self.after.graph.rules and self.after.is_broken(labels.package_of(target))

    def is_shared(self, path: str) -> bool:
        """Whether a target that is not for tests is built from it."""
        near = self.after.near
        return not all(_may_serve_tests(near, near.rules[user]) for user in near.users_of_file(path))

    def files_of(self, test: Label) -> list[str]:
        """The changed files of its test side."""
        return sorted(path for path in self.test_files if test in self._tests_using(path))

    def build_file(self, path: str, tests: Version, code: Version) -> bytes | None:
        """The file with the test targets of one end, and the other targets of the other."""
        folder = paths.folder_of(path)
        if path != (code.build_path(folder) or tests.build_path(folder)):
            return None
        theirs, ours = tests.starlark(tests.build_path(folder)), code.starlark(code.build_path(folder))
        if theirs.unreadable or ours.unreadable:
            return code.data(path)
        wanted = {each: rules for each, rules in _by_statement(tests, folder).items() if self._all_serve(tests, rules)}
        taken, declared = {label for rules in wanted.values() for label in rules}, _by_statement(code, folder)
        if not code.build_path(folder):  # the package's own settings come with its tests
            wanted |= {each: [] for each in theirs.statements if each.uses & {"package", "licenses", "exports_files"}}
        kept = [
            each
            for each in ours.statements
            if not (self._all_serve(code, declared[each]) or taken.intersection(declared[each]) or each.binds)
        ]
        return ours.text_of(kept) + theirs.text_of(wanted)

    def rc_file(self, tests: Version, code: Version) -> bytes:
        return "\n".join([*self._rc[code].others, *self._rc[tests].for_tests, ""]).encode(errors="surrogateescape")

    def _all_serve(self, version: Version, rules: Collection[Label]) -> bool:
        return bool(rules) and all(self.serves_tests(version, label) for label in rules)

    def _serves_tests(self, version: Version, label: Label) -> bool:
        """Few people mark their fixtures `testonly`. Names tell them from a library that only tests use so far."""
        graph = version.graph
        if graph.rules[label].is_testonly:
            return True
        tops = (graph.rules[each] for each in graph.above([label]) if not graph.users_of(each))
        return _holds_only_test_files(graph, label) and all(top.is_testonly for top in tops)

    def _is_test_file(self, path: str) -> bool:
        """The base has the first word, so that a change cannot move a test to the other side."""
        for version in (self.before, self.after):
            if users := version.graph.users_of_file(path):
                return self._all_serve(version, users)
        return False

    @cached_property
    def redefined(self) -> list[tuple[Version, DeclaredRule]]:
        def definition(version: Version, label: Label) -> object:
            rule = version.graph.rules.get(label)
            statement = version.statement_of(rule) if rule and version.build_path_of(label) in self._changed else None
            return rule and (rule.definition, rule.inputs, statement and statement.meaning)

        ends = self.before, self.after
        # Where only one end has a rule in full, a package has come or gone, and only the inputs can be compared.
        uneven = self.before.near.rules.keys() ^ self.after.near.rules.keys()
        found = []
        for label in self.before.graph.rules.keys() | self.after.graph.rules.keys():
            old, new = (end.graph.rules.get(label) for end in ends)
            if old and new and label in uneven and old.inputs == new.inputs:
                continue
            if definition(self.before, label) != definition(self.after, label):
                found += [(end, rule) for end, rule in zip(ends, (old, new), strict=True) if rule]
        return found

    def _above(self, on_test_side: bool) -> set[Label]:
        files = [path for path in self._changed if (path in self.test_files) is on_test_side]
        found: set[Label] = set()
        for version in (self.before, self.after):
            rules = [rule.label for end, rule in self.redefined if end is version]
            changed = {label for label in rules if self.serves_tests(version, label) is on_test_side}
            found |= version.graph.above(changed.union(*map(version.graph.users_of_file, files))) & version.tests
        return found

    def _tests_using(self, path: str) -> set[Label]:
        return self.before.tests_using(path) | self.after.tests_using(path)

    @cached_property
    def changes_test_flags(self) -> bool:
        return self._rc[self.before].for_tests != self._rc[self.after].for_tests

    @cached_property
    def _rc(self) -> dict[Version, RcLines]:
        def read(version: Version, path: str) -> bytes | None:
            """Not a file that git ignores, which only one end would have."""
            is_ours = not path.startswith(("/", "..")) and (path in self._changed or self.before.data(path) is not None)
            return version.data(path) if is_ours else None

        return {version: rc_lines(partial(read, version)) for version in (self.before, self.after)}

    def _redeclares(self, path: str) -> bool:
        folder = paths.folder_of(path)
        old, new = (end.starlark(end.build_path(folder)) for end in (self.before, self.after))
        if not self.before.build_path(folder):  # a new package takes its files out of the globs above it
            return bool(self.before.sources.snapshot.names(paths.join(self.before.workspace, folder)))
        was, now = _loads(old), _loads(new)
        if old.rest != new.rest or any(was.get(name) != now.get(name) for name in _used(old) & _used(new)):
            return True
        edited = {name for name, meaning in old.calls.items() if new.calls.get(name) != meaning}
        if not edited:
            return False
        near = self.after.near
        rules = [rule for rule in _in_package(near, folder) if rule.call in edited]
        is_all_code = {rule.call for rule in rules} == edited and not any(
            _may_serve_tests(near, rule) for rule in rules
        )
        return not is_all_code or any(rule.texts("target_compatible_with") for rule in rules)

    def _may_serve_an_old_test(self, path: str) -> bool:
        if paths.is_starlark(path) or (package := self.before.package_of(path)) is None:
            return False
        old = self.before.starlark(self.before.build_path(package))
        if not old.statements and not old.unreadable:
            return False
        near = self.after.near
        if self.after.data(path) is None:  # a glob, or a macro, may have taken it
            name = re.escape(path.removeprefix(package).lstrip("/"))
            is_named = any(re.search(f"['\"]{name}['\"]", each.meaning) for each in old.statements)
            return not is_named and any(_may_serve_tests(near, rule) for rule in _in_package(near, package))
        users = [near.rules[label] for label in near.users_of_file(path)]
        added = self.after.starlark(self.after.build_path(package)).calls.keys() - old.calls.keys()
        if users := [rule for rule in users if rule.call not in added or old.rest]:
            return all(_may_serve_tests(near, rule) for rule in users)
        return "exports_files" in _used(old) and bool(self.after.tests_using(path))


def _loads(file: BuildFile) -> dict[str, tuple[str, str]]:
    return {name: (each.module, symbol) for each in file.statements for name, symbol in each.symbols.items()}


def _used(file: BuildFile) -> set[str]:
    return {name for each in file.statements for name in each.uses}


def _in_package(graph: Declarations, folder: str) -> Iterator[DeclaredRule]:
    return (rule for label, rule in graph.rules.items() if labels.package_of(label) == f"//{folder}")


def _by_statement(version: Version, folder: str) -> defaultdict[Statement, list[Label]]:
    found = defaultdict[Statement, list[Label]](list)
    for rule in _in_package(version.graph, folder):
        if statement := version.statement_of(rule):
            found[statement].append(rule.label)
    return found


def _may_serve_tests(graph: Declarations, rule: DeclaredRule) -> bool:
    return rule.is_testonly or _holds_only_test_files(graph, rule.label)


def _holds_only_test_files(graph: Declarations, label: Label) -> bool:
    own = graph.files_of(label)
    return bool(own) and all(paths.is_test_code(path) or _TEST_DATA.search(path) for path in own)
