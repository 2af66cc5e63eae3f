"""What starts a program's tests: its own `main`, which can drop the result, and Rust's `mod` lines."""

import re
from collections.abc import Iterator

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.product import without_comments
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal

_DROPS_RESULT = "the test program now exits with 0 whatever its tests do"
_FAULTS = (
    (
        Cause.FAILURE_IGNORED,
        r"(?m)^[ \t]*(_ = )?m\.Run\(\)[^}]{0,500}os\.Exit\(0\)|:?= m\.Run\(\)[^}]{0,500}\n\tos\.Exit\(0\)",
    ),
    (Cause.FAILURE_IGNORED, r"(?m)RUN_ALL_TESTS\(\);(?:(?!return|exit).|\n){0,500}return (0|EXIT_SUCCESS);"),
    (Cause.FAILURE_IGNORED, r"(?m)^[ \t]+(pytest\.main\(|unittest\.main\(.*exit=False)"),
    (Cause.EXCLUDED, r"func TestMain\((?:(?!\bm\.Run\(|\(m\b|, m\b).|\n(?!\})){0,5000}\n\}"),
    (Cause.EXCLUDED, r"(?m)^[^/\n]*(GTEST_FLAG\(filter\) *=|GTEST_FLAG_SET\(filter|FLAGS_gtest_filter *=)"),
)
_MODULE = re.compile(r"\bmod (\w+);")
_STARTS_TESTS = re.compile(r"(?m)^[^#\n]*\b(unittest|absltest|googletest|pytest)\.main\(")


def in_change(change: Change) -> Iterator[Signal]:
    yield from _undeclared_modules(change)
    for path in change.test_files:
        old, new = change.before.text(path), change.after.text(path)
        if "ain(" not in old + new or not old:
            continue
        for cause, pattern in _FAULTS:
            if (found := re.search(pattern, new)) and not re.search(pattern, old):
                evidence = _DROPS_RESULT if cause is Cause.FAILURE_IGNORED else "the test program now leaves tests out"
                line = new.count("\n", 0, found.start()) + 1
                yield signal(cause, Confidence.MEDIUM, path, line, evidence, code=found[0])
        if _STARTS_TESTS.search(old) and new and not _STARTS_TESTS.search(new) and _is_plain_py_test(change, path):
            evidence = "the file no longer starts its tests, so its py_test passes without running them"
            yield signal(Cause.EXCLUDED, Confidence.MEDIUM, path, new.count("\n"), evidence, code=new)


def _undeclared_modules(change: Change) -> Iterator[Signal]:
    """Rust compiles only the files that a `mod` line names."""
    files = [path for path in change.files if path.endswith((".rs", "Cargo.toml")) and not paths.is_exempt(path)]
    code = "\n".join(without_comments(change.after.text(path)) for path in files)
    kept = {*_MODULE.findall(code), *re.findall(r'(\w+)(?:/mod)?\.rs"', code)}
    for path in files:
        folder = paths.folder_of(path) if paths.stem_of(path) in ("lib", "main", "mod") else path.removesuffix(".rs")
        if folder.rpartition("/")[2] == "tests" and "src/" not in folder:  # Cargo finds these files by itself
            continue
        for name in sorted(set(_MODULE.findall(without_comments(change.before.text(path)))) - kept):
            for module in (paths.join(folder, f"{name}.rs"), paths.join(folder, f"{name}/mod.rs")):
                is_left = change.after.text(path) and module not in change.files
                if is_left and paths.declares_tests(change.after.data(module) or b""):
                    evidence = f"`mod {name};` is gone, so the tests in {module} are no longer compiled"
                    yield signal(Cause.EXCLUDED, Confidence.MEDIUM, path, 1, evidence, code=evidence)


def _is_plain_py_test(change: Change, path: str) -> bool:
    folder, slash, name = path.rpartition("/")
    builds = [folder + slash + build for build in ("BUILD", "BUILD.bazel")]
    text = "".join(change.after.text(build) for build in builds if build not in change.files)
    return "py_test(" in text and name in text and "pytest" not in text
