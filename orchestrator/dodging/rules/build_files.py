"""Test targets that are switched off, dropped, narrowed or retried in BUILD and .bzl files."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cache

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.reading import terms
from orchestrator.dodging.rules import filters, switches
from orchestrator.dodging.rules.targets import Target, targets_in
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal
from orchestrator.dodging.snapshots import files_in
from orchestrator.dodging.sources import Sources
from orchestrator.model import labels

_TEST_RULE = re.compile(r"(test\w*|_suite|ci_gate)\(")
_MEMBERS = ("tests", "subsets", "test", "test_set")
_RUNS_NOTHING = frozenset(("--list", "--help", "-h", "--version", "--dry-run", "--co", "--ignored"))
_NAMES_A_CASE = re.compile(r"(\w+Tests?|Test\w+)(\.test\w*)?|\S+::[tT]est\S*")
_PINS_DEPENDENCIES = re.compile(r"(WORKSPACE\S*|MODULE\.bazel|(repos|repositories|deps)\.bzl)$")
_Finding = tuple[Cause, str, str]
"""A cause, the attribute to point at, and what happened."""


def in_change(change: Change) -> Iterator[Signal]:
    files = [path for path in change.files if paths.is_starlark(path) and not paths.is_exempt(path)]
    files = [path for path in files if _may_have_tests(change, path)]
    new = {target.label: target for path in files for target in targets_in(change.after, path)}
    readable = [path for path in files if path not in change.after.unparsed]
    old = {target.label: target for path in readable for target in targets_in(change.before, path)}
    return compare(change, old, new)


def compare(change: Change, old: dict[str, Target], new: dict[str, Target]) -> Iterator[Signal]:
    judge = _Judge(change, old, new)
    for before in old.values():
        if before.is_test:
            after = new.get(before.label) or judge.renamed(before)
            for cause, attribute, what in judge.compare(before, after) if after else judge.removal(before):
                yield _signal(after or before, cause, attribute, what)
    for after in new.values():
        if after.label not in old and after.is_test and terms.truth(after.value("flaky")):
            yield _signal(after, Cause.RETRIED, "flaky", "is new, and marked `flaky = True`", Confidence.LOW)


def _may_have_tests(change: Change, path: str) -> bool:
    texts = change.before.text(path), change.after.text(path)
    return not path.endswith(".bzl") or any(_TEST_RULE.search(text) for text in texts)


def as_it_stands(sources: Sources, path: str) -> Iterator[Signal]:
    for target in targets_in(sources, path):
        if target.is_test and not path.endswith(".bzl"):
            if terms.truth(target.value("flaky")):
                yield _signal(target, Cause.RETRIED, "flaky", "is marked `flaky = True`")
            if "manual" in target.strings("tags") and not target.is_set:
                yield _signal(target, Cause.EXCLUDED, "tags", "is tagged `manual`")
            if terms.truth(target.value("disabled")):
                yield _signal(target, Cause.SKIPPED, "disabled", "is disabled")


def is_part_of(sources: Sources, part: str, whole: str) -> bool:
    """Whether one Bazel pattern is known to stand for only some of the tests of another."""
    if not (part.startswith("//") and whole.startswith("//")) or part == whole:
        return False
    package = whole[2:].partition(":")[0]
    builds = paths.build_files_in(package)
    known = {target.label: target for path in builds for target in targets_in(sources, path)}
    if whole not in known or part not in _reach(known[whole], known):
        return False
    kept = _reach(known[part], known) if part in known else set()
    return bool(_reach(known[whole], known, leaves=True) - kept - {part})


def _signal(target: Target, cause: Cause, attribute: str, what: str, confidence: Confidence | None = None) -> Signal:
    confidence = confidence or (Confidence.HIGH if cause is Cause.CANNOT_FAIL else Confidence.MEDIUM)
    line, evidence = target.line_of(attribute), f"{target.label} {what}"
    return signal(cause, confidence, target.path, line, evidence, code=f"{what} {target.code}", tests=[target.label])


class _Judge:
    def __init__(self, change: Change, old: dict[str, Target], new: dict[str, Target]) -> None:
        self._change, self._old, self._new = change, old, new
        self._reach_before = cache(lambda target: _reach(target, old))
        self._reach_after = cache(lambda target: _reach(target, new))
        self._added = [target for label, target in new.items() if label not in old and target.is_test]
        tests = [target for target in new.values() if target.is_test]
        self._sets = [target for target in tests if target.is_set]
        self._sources = {file for target in tests for file in target.files}
        self._globbers = [target for target in tests if any("*" in file for file in target.files)]
        linked = {label for target in tests for label in target.labels("deps", "runtime_deps")}
        self._linked_sources = {file for label in linked & new.keys() for file in new[label].files}
        # A macro or a comprehension may have taken a target over.
        self._may_be_adopted = any(not each.files or each.value("name").kind != "string" for each in self._added)
        self._by_files: dict[tuple[str, ...], list[Target]] = defaultdict(list)
        for target in new.values():
            self._by_files[tuple(target.files)].append(target)
        self._by_trait: dict[Hashable, list[Target]] = defaultdict(list)
        for target in self._added:
            for trait in _traits(target, change.after):
                self._by_trait[trait].append(target)

    def renamed(self, before: Target) -> Target | None:
        """The new target that has its sources, members or name, or best both."""
        name = labels.name_of(before.label)
        alike = next(filter(None, map(self._by_trait.get, _traits(before, self._change.before))), [])
        return max(alike, key=lambda target: labels.name_of(target.label) == name, default=None)

    def removal(self, before: Target) -> Iterator[_Finding]:
        if before.path.endswith(".bzl") or "manual" in before.strings("tags") or before.is_set:
            return
        if before.kind == "test_set_test":  # the wrapped test still runs; its sets are judged by themselves
            return
        stranded = [file for file in before.files if self._is_stranded(file)]
        # With no source of its own, it is a crate's tests, or one case of a script that several targets share.
        is_a_case = not before.files or any(
            other.strings("args", "deps", "data") != before.strings("args", "deps", "data")
            for other in self._by_files[tuple(before.files)]
        )
        own_words = set(re.findall(r"[^\W_]+", " ".join([labels.name_of(before.label), *before.strings("args")])))
        is_kept = (
            is_a_case and not self._added and not self._change.deleted and not own_words & self._change.product.removed
        )
        if (stranded and not self._may_be_adopted) or is_kept:
            yield Cause.EXCLUDED, "", "is removed, while what it tests stays"

    def compare(self, before: Target, after: Target) -> Iterator[_Finding]:
        if not after.is_test:
            if not any(file in self._sources for file in before.files) and after.kind.endswith(
                ("library", "binary", "group")
            ):
                yield Cause.EXCLUDED, "", f"is now a {after.kind}, which is never run as a test"
            return
        if _may_be_true(after, "flaky") and not _may_be_true(before, "flaky"):
            yield Cause.RETRIED, "flaky", "is now marked `flaky = True`, so Bazel retries its failures away"
        if _may_be_true(after, "disabled") and not _may_be_true(before, "disabled"):
            yield Cause.SKIPPED, "disabled", "is now disabled"
        for tag in sorted(set(after.strings("tags")) - set(before.strings("tags"))):
            if (after.is_set and tag.startswith("-")) or filters.is_excluded_tag(self._change, tag):
                yield Cause.EXCLUDED, "tags", f"is now tagged `{tag}`, which leaves tests out of the usual runs"
            elif after.kind == "test_suite" and (left_out := self._members_without(tag, before, after)):
                yield Cause.EXCLUDED, "tags", f"now takes only tests tagged `{tag}`, which leaves out {left_out[0]}"
        for tag in sorted(set(before.strings("tags")) - set(after.strings("tags"))):
            if not after.is_set and (suite := self._suite_that_asks_for(tag, before, after)):
                yield Cause.EXCLUDED, "tags", f"is no longer tagged `{tag}`, which drops it from {suite.label}"
        if terms.truth(after.value("use_testrunner")) is False and "use_testrunner" not in before.attributes:
            yield Cause.EXCLUDED, "use_testrunner", "is now started without the test runner"
        if after.kind == "build_test" != before.kind:
            yield Cause.CANNOT_FAIL, "", "is now a build_test, which runs no checks"
        if _never_builds(after) and not _never_builds(before):
            yield Cause.SKIPPED, "target_compatible_with", "is now incompatible, so Bazel skips it"
        if (folder := paths.optional_folder(after.path)) and not paths.optional_folder(before.path):
            yield Cause.EXCLUDED, "", f"is moved to the optional folder {folder}"
        if self._compares_a_file_with_itself(after) and not self._compares_a_file_with_itself(before):
            yield Cause.CANNOT_FAIL, "file1", "now compares a file with itself"
        yield from self._options(before, after)
        yield from self._members(before, after) if after.is_set else self._files(before, after)

    def _compares_a_file_with_itself(self, target: Target) -> bool:
        def files(attribute: str) -> set[str]:
            named = target.labels(attribute)
            return named.union(*(self._new[label].labels("outs", "out") for label in named if label in self._new))

        return bool(files("file1") & files("file2") or files("actual") & (files("golden") | files("expected")))

    def _members_without(self, tag: str, before: Target, after: Target) -> list[str]:
        members = (self._new.get(label) for label in sorted(after.labels("tests") or before.labels("tests")))
        return [test.label for test in members if test and not test.is_set and tag not in test.strings("tags", "size")]

    def _suite_that_asks_for(self, tag: str, before: Target, after: Target) -> Target | None:
        """A `test_suite` takes only those tests that have all of its tags, or have one as their size."""
        if tag == "manual" or tag in after.strings("size"):
            return None
        for suite in self._sets:
            members = suite.labels("tests")
            is_member = after.label in members if members else suite.path == after.path
            wanted = {name for name in suite.strings("tags") if name != "manual" and not name.startswith("-")}
            if suite.kind == "test_suite" and is_member and tag in wanted <= set(before.strings("tags", "size")):
                return suite
        return None

    def _options(self, before: Target, after: Target) -> Iterator[_Finding]:
        def options(target: Target) -> str:
            numbers = (f"{name}={terms.spell(target.value(name))}" for name in target.attributes if name != "name")
            settings = [text for text in numbers if "[" not in text]
            environment = (
                f"{part.text.strip(chr(34))}={part.parts[0].text}" for part in target.value("env").parts if part.parts
            )
            return " ".join(["pytest", *target.strings("args", "jvm_flags"), *environment, "\n", *settings])

        for switch in switches.loosened(switches.read(options(before)), switches.read(options(after))):
            if "flaky" not in switch.text.lower():
                yield switch.cause, "args", f"now has `{switch.text}`, which {switch.effect}"
        for argument in sorted(_RUNS_NOTHING.intersection(after.strings("args")).difference(before.strings("args"))):
            yield Cause.SKIPPED, "args", f"now has `{argument}`, with which it runs no test"
        was, now = (
            [text for text in each.strings("args") if _NAMES_A_CASE.fullmatch(text)] for each in (before, after)
        )
        if now and not was and not self._added:
            yield Cause.EXCLUDED, "args", f"now runs only {', '.join(now)}"
        if before.kind == "ci_gate" and _looks_for_dodging(before) and not _looks_for_dodging(after):
            yield Cause.GATE_LOOSENED, "", "no longer looks for test dodging"

    def _members(self, before: Target, after: Target) -> Iterator[_Finding]:
        if not after.strings(*_MEMBERS) and after.kind == "test_suite":  # it now takes every test of its package
            return
        reached = self._reach_after(after)
        dropped = [
            label
            for label in sorted(_reach(before, self._old, leaves=True) - reached)
            if self._is_dropped(label, before)
        ]
        newcomers = reached - self._reach_before(before)
        # A member that we cannot see into may be a set that holds the dropped ones.
        unknown = [label for label in newcomers if label not in self._new and not label.endswith("_test")]
        if dropped and not unknown:
            yield Cause.EXCLUDED, "tests", f"no longer holds {', '.join(dropped[:5])}"

    def _is_dropped(self, label: str, suite: Target) -> bool:
        if label in self._old and label not in self._new:  # deleted or renamed, which is judged by itself
            return False
        if label.startswith("@") and any(map(_PINS_DEPENDENCIES.search, self._change.files)):
            return False  # its repository may have moved on
        wrapped = self._old[label].labels("test") if label in self._old else set()
        if wrapped & self._reach_after(self._new.get(suite.label, suite)):
            return False
        others = (target for target in self._sets if target.label != suite.label)
        for other in others:
            was_there = other.label in self._old and label in self._reach_before(self._old[other.label])
            is_aside = paths.optional_folder(
                f"{labels.name_of(other.label).replace('_', '/')}/"
            ) or "manual" in other.strings("tags")
            if label in self._reach_after(other) and not was_there and not is_aside and not _is_gate(suite):
                return False
        return True

    def _files(self, before: Target, after: Target) -> Iterator[_Finding]:
        package = paths.folder_of(after.path)
        for pattern in sorted(after.exclusions() - before.exclusions()):
            if paths.is_test_code(pattern) and paths.join(package, pattern) not in self._sources:
                yield Cause.EXCLUDED, "srcs", f"now leaves out {pattern}"
        sources = self._change.after
        old_files, new_files = [file for name in before.files for file in _matching(sources, name)], after.files
        scripts = [
            test
            for file in new_files
            if file not in old_files and paths.is_script(file)
            for test in sources.scripts(file)
        ]
        is_new_macro = after.may_be_a_macro and after.kind != before.kind
        may_find_its_own = is_new_macro or after.attributes.keys() & {"embed", "runtime_deps"}
        if scripts and len(new_files) == len(scripts) and not any(script.behaviour.live_checks for script in scripts):
            yield Cause.CANNOT_FAIL, "srcs", f"now runs {scripts[0].path}, which cannot fail"
        elif (
            stranded := [
                file for file in old_files if paths.is_test_code(file.rpartition("/")[2]) and self._is_stranded(file)
            ]
        ) and (new_files or not may_find_its_own):
            yield Cause.EXCLUDED, "srcs", f"no longer runs {', '.join(stranded[:5])}"

    def _is_stranded(self, file: str) -> bool:
        """Whether a test file stays, with no target to run it."""
        if file in self._linked_sources or any(target.takes_by_glob(file) for target in self._globbers):
            return False
        if "*" not in file:
            return file not in self._change.deleted and file not in self._sources
        return not fnmatch.filter([*self._change.deleted, *self._sources], file.replace("**/", "*"))


def _traits(target: Target, sources: Sources) -> Iterator[Hashable]:
    """What a target keeps when it is renamed or moved, the most telling first."""
    if content := target.strings("srcs", "src", *_MEMBERS):
        yield target.is_set, "content", *content
    if any(texts := [sources.data(file) for file in target.files]):
        yield target.is_set, "files", *texts
    yield target.is_set, "name", labels.name_of(target.label)


def _matching(sources: Sources, pattern: str) -> list[str]:
    """The files that a glob within one folder takes. Anything else stands for itself."""
    folder = paths.folder_of(pattern)
    is_simple = "*" in pattern and "*" not in folder
    return (fnmatch.filter(files_in(sources.snapshot, folder), pattern) if is_simple else []) or [pattern]


def _is_gate(suite: Target) -> bool:
    return any(word in suite.label for word in ("presubmit", "merge", "gate", "required", "blocking", ":ci"))


def _reach(target: Target, known: dict[str, Target], leaves: bool = False) -> set[str]:
    """The members of a set, through the sets and wrappers that are in the change."""
    found: set[str] = set()
    pending = list(target.labels(*_MEMBERS))
    while pending:
        if (label := pending.pop()) not in found:
            found.add(label)
            pending += known[label].labels(*_MEMBERS) if label in known else ()
    return {label for label in found if not (leaves and label in known and known[label].labels(*_MEMBERS))}


def _looks_for_dodging(gate: Target) -> bool:
    return _may_be_true(gate, "dodging") or _may_be_true(gate, "compare_with_base")


def _may_be_true(target: Target, attribute: str) -> bool:
    value = target.value(attribute)
    if value.kind in terms.SCALARS:
        return bool(terms.truth(value))
    if value.kind in ("binary", "not") and value.text not in ("&&", "||"):
        return terms.truth(value) is not False
    return any(part.kind == "constant" and part.text == "true" for part in terms.descend(value))


def _never_builds(target: Target) -> bool:
    value = target.value("target_compatible_with")
    branches = [part for part in terms.descend(value) if part.kind == "pair"] or [value]
    return all(any(text.endswith(":incompatible") for text in terms.literals(branch)) for branch in branches)
