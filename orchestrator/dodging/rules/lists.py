"""Lists outside any test from which tests are made, and that lose entries: of formats, of types, of classes."""

import re
from collections.abc import Iterator

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.product import without_comments
from orchestrator.dodging.reading import terms
from orchestrator.dodging.rules.targets import targets_in
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal

_CONSTANT = re.compile(r"(?m)^(\w+) = \[([^\]]*)\]")
_TYPES = re.compile(r"testing::Types<([^;]*)>\s*\w*;")
_SUITE_CLASS = re.compile(r'<class name="(?:\w+\.)*(\w+)"')
_GLOB_EXCLUDES = re.compile(r"glob\(\s*\[([^\]]*)\],\s*exclude = \[([^\]]*)\]")
_STRING = re.compile(r'"([^"]*)"')


def in_change(change: Change) -> Iterator[Signal]:
    for path in change.files:
        if lost := _still_there(change, _lost_from(change, path)):
            evidence = f"no tests are made for {', '.join(lost[:5])} any more"
            yield signal(Cause.EXCLUDED, Confidence.MEDIUM, path, 1, evidence, code=evidence)


def _lost_from(change: Change, path: str) -> set[str]:
    if paths.is_exempt(path):
        return set()
    if paths.is_starlark(path):
        return _lost_values(change, path) if path.endswith(".bzl") else _left_out_of_globs(change, path)
    if path.endswith("testng.xml") and "<package" not in change.after.text(path):
        return _lost_entries(change, path, _SUITE_CLASS)
    has_types = path.endswith((".h", ".cc", ".cpp")) and "testing::Types<" in change.before.text(path)
    return _lost_entries(change, path, _TYPES) if has_types else set()


def _lost_entries(change: Change, path: str, pattern: re.Pattern[str]) -> set[str]:
    old, new = (
        {entry.strip() for listed in pattern.findall(without_comments(side.text(path))) for entry in listed.split(",")}
        for side in (change.before, change.after)
    )
    return old - new if new and new < old else set()


def _lost_values(change: Change, path: str) -> set[str]:
    """The strings that leave a constant over which this file, or the BUILD file beside it, declares tests."""
    old, new = (dict(_CONSTANT.findall(without_comments(side.text(path)))) for side in (change.before, change.after))
    builds = paths.build_files_in(paths.folder_of(path))
    changed = [name for name in old.keys() & new.keys() if old[name] != new[name]]
    code = "\n".join(map(change.after.text, (path, *builds))) if changed else ""
    lost: set[str] = set()
    for name in changed:
        was, now = (set(_STRING.findall(side[name])) for side in (old, new))
        declares_tests = rf"_test\((?s:.{{0,1000}})for \w+ in {name}\b|for \w+ in {name}:\s*[\w.]+_test\("
        if now < was and re.search(declares_tests, code):
            lost |= {entry for entry in was - now if f'"{entry}"' not in without_comments(code)}
    return lost


def _left_out_of_globs(change: Change, path: str) -> set[str]:
    """Test files that a glob newly excludes, where it is given to a macro and not to a target that we can judge."""
    old, new = change.before.text(path), change.after.text(path)
    excluded = {
        file
        for taken, left_out in _GLOB_EXCLUDES.findall(new)
        if old and any(map(paths.is_test_code, _STRING.findall(taken)))
        for file in _STRING.findall(left_out)
        if paths.is_test_code(file.rpartition("/")[2]) and file not in old and new.count(file) == 1
    }
    targets = targets_in(change.after, path) if excluded else []
    return excluded.difference(*(target.exclusions() for target in targets))


def _still_there(change: Change, entries: set[str]) -> list[str]:
    """The entries that name something which neither goes as well nor is new."""
    if not entries:
        return []
    files = (path for path in change.files if None in (change.before.data(path), change.after.data(path)))
    gone = {word.lower() for word in (*change.product.removed, *map(paths.stem_of, files))}
    return sorted(entry for entry in entries if gone.isdisjoint(terms.TOKEN.findall(entry.lower().removesuffix(".py"))))
