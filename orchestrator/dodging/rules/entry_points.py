"""A test program's own `main`, which can drop the result or never run the tests."""

import re
from collections.abc import Iterator

from orchestrator.dodging.change import Change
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
_STARTS_TESTS = re.compile(r"(?m)^[^#\n]*\b(unittest|absltest|googletest|pytest)\.main\(")


def in_change(change: Change) -> Iterator[Signal]:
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


def _is_plain_py_test(change: Change, path: str) -> bool:
    folder, slash, name = path.rpartition("/")
    builds = [folder + slash + build for build in ("BUILD", "BUILD.bazel")]
    text = "".join(change.after.text(build) for build in builds if build not in change.files)
    return "py_test(" in text and name in text and "pytest" not in text
