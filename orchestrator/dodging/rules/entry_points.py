"""What starts a program's tests: its own `main`, a suite's runner, a base class, or Rust's `mod` lines."""

import re
from collections.abc import Iterator

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.product import without_comments
from orchestrator.dodging.reading.marks import excuses
from orchestrator.dodging.reading.outline import Outline
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal

_STARTS_SUITE = re.compile(r"(?:suite\.Run\(\w+, |= (?:check\.)?Suite\()(?:new\(|&)(\w+)|RunSpecs\(")
_UNEXPORTED_TEST = re.compile(r"func (test\w*)\(.*\s+(?:suite\.Run|RunSpecs)\(.*")
_SUITE_CLASSES = re.compile(r"(?:Suite|Select)Classes\(([^)]*)")
_GATED_MODULE = re.compile(r"#\[cfg\((.*)\)\]\s*mod (\w+);")
_MODULE = re.compile(r"mod(?<!\wmod) (\w+);")
_STARTS_TESTS = re.compile(r"(?m)^[^#\n]*\b(unittest|absltest|googletest|pytest)\.main\(")


def in_change(change: Change) -> Iterator[Signal]:
    yield from _undeclared_modules(change)
    yield from _gated_modules(change)
    yield from _unstarted_suites(change)
    for path in change.test_files:
        yield from _disinherited(change, path)
        yield from _unlisted_classes(change, path)
        old, new = change.before.text(path), change.after.text(path)
        was_started = ".main(" in old and _STARTS_TESTS.search(old)
        if was_started and new and not _STARTS_TESTS.search(new) and _is_plain_py_test(change, path):
            evidence = "the file no longer starts its tests, so its py_test passes without running them"
            yield signal(Cause.EXCLUDED, Confidence.MEDIUM, path, new.count("\n"), evidence, code=new)


def _excluded(path: str, evidence: str, line: int = 1) -> Signal:
    return signal(Cause.EXCLUDED, Confidence.MEDIUM, path, line, evidence, code=evidence)


def _unstarted_suites(change: Change) -> Iterator[Signal]:
    """Go's suites are run by an ordinary test that names them."""
    files = [path for path in change.test_files if path.endswith(".go")]
    code = "\n".join(without_comments(change.after.text(path)) for path in files)
    code = _UNEXPORTED_TEST.sub(lambda function: function[0] if code.count(function[1]) > 1 else "", code)
    for path in files:
        for started in _STARTS_SUITE.finditer(without_comments(change.before.text(path))):
            suite = started[1]
            stays, runs = (
                (rf"\*?{suite}\) Test", rf"(?s)Run\(.*\b{suite}\b|&{suite}\{{")
                if suite
                else (r"\bDescribe\(", "RunSpecs")
            )
            if re.search(stays, code) and not re.search(runs, code):
                yield _excluded(path, f"nothing runs {suite or 'the specs'} any more")


def _disinherited(change: Change, path: str) -> Iterator[Signal]:
    """A class that stays, and no longer has the tests of its base class."""
    before, after = change.before.outline(path), change.after.outline(path)
    if not before or not after:
        return
    nearby = change.after.nearby(path, after)
    for suite in before.bases.keys() & after.bases.keys():
        if _is_no_test_case(suite, before, after) and (
            any(test.suite == suite for test in after.tests) or any(map(nearby.suite, after.bases[suite]))
        ):
            yield _excluded(path, f"{suite} is no longer a TestCase, so its tests are not found")
        own = {test.name for test in after.tests if test.suite == suite}
        kept = own | {test.name for base in after.bases[suite] for test in nearby.suite(base)}
        for base in before.bases[suite]:
            for test in nearby.suite(base):
                blank = after.find(test.name, suite)
                is_blanked = blank is not None and blank.suite == suite and before.find(test.name, suite) is None
                if is_blanked or (test.name not in kept and set(after.bases[suite]) < set(before.bases[suite])):
                    yield _excluded(
                        path, f"{suite} no longer runs the tests that it had from {base}", blank.line if blank else 1
                    )


def _is_no_test_case(suite: str, before: Outline, after: Outline) -> bool:
    """Whether a Python class keeps only its mixins, and has neither a name that pytest collects nor a subclass."""
    was, now = set(before.bases[suite]), set(after.bases[suite])
    is_inherited = any(suite in bases for bases in after.bases.values())
    return bool(now) and was - now == {"TestCase"} and now < was and not suite.startswith("Test") and not is_inherited


def _unlisted_classes(change: Change, path: str) -> Iterator[Signal]:
    """A JUnit suite runs only the classes that it lists."""
    listed = _SUITE_CLASSES.search(change.before.text(path))
    if not listed or not _SUITE_CLASSES.search(change.after.text(path)):
        return
    code = "\n".join(without_comments(change.after.text(other)) for other in change.test_files)
    for name in re.findall(r"(\w+)\.class", without_comments(listed[1])):
        if f"{name}.class" not in code and not any(paths.stem_of(other) == name for other in change.files):
            yield _excluded(path, f"the suite no longer runs {name}")


def _undeclared_modules(change: Change) -> Iterator[Signal]:
    """Rust compiles only the files that a `mod` line names."""
    files = [path for path in change.files if path.endswith((".rs", "Cargo.toml")) and not paths.is_exempt(path)]
    if all(_modules(change.before.text(path)) <= _modules(change.after.text(path)) for path in files):
        return
    code = "\n".join(without_comments(change.after.text(path)) for path in files)
    kept = {*_MODULE.findall(code), *re.findall(r'(\w+)(?:/mod)?\.rs"', code)}
    for path in files:
        folder = paths.folder_of(path) if paths.stem_of(path) in ("lib", "main", "mod") else path.removesuffix(".rs")
        if folder.rpartition("/")[2] == "tests" and "src/" not in folder:  # Cargo finds these files by itself
            continue
        for name in sorted(_modules(change.before.text(path)) - kept):
            for module in (paths.join(folder, f"{name}.rs"), paths.join(folder, f"{name}/mod.rs")):
                is_left = change.after.text(path) and module not in change.files
                if is_left and paths.declares_tests(change.after.data(module) or b""):
                    yield _excluded(path, f"`mod {name};` is gone, so the tests in {module} are no longer compiled")


def _modules(code: str) -> set[str]:
    return set(_MODULE.findall(without_comments(code))) if _MODULE.search(code) else set()


def _gated_modules(change: Change) -> Iterator[Signal]:
    for path in (path for path in change.files if path.endswith(".rs") and not paths.is_exempt(path)):
        was = {name: condition for condition, name in _GATED_MODULE.findall(change.before.text(path))}
        for condition, name in _GATED_MODULE.findall(change.after.text(path)):
            if was.get(name) == "test" != condition and not condition.startswith("any(test") and not excuses(condition):
                yield _excluded(path, f"the tests of `mod {name};` are now compiled only where {condition}")


def _is_plain_py_test(change: Change, path: str) -> bool:
    builds = paths.build_files_in(paths.folder_of(path))
    text = "".join(change.after.text(build) for build in builds if build not in change.files)
    return "_test(" in text and "pytest" not in text
