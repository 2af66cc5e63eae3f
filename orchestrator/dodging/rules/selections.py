"""Lists of what to run, in the settings of a test runner or a CMake project, that come to hold less."""

import re
from collections.abc import Iterator, Sequence

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal

_SETTINGS = re.compile(
    r"(^|/)(pytest\.ini|tox\.ini|setup\.cfg|pyproject\.toml|package\.json|\.mocharc\.\w+|\w+\.config\.\w+)$"
)
_SELECTION = re.compile(
    r"""\b(testpaths|testMatch|testDir|roots|spec|specPattern)["']?\s*[=:]\s*"""
    r"""(\[[^\]]{0,4000}\]|.*(?:\n[ \t]+[\w./]+$)*)""",
    re.MULTILINE,
)
_ENTRY = re.compile(r"""[^\s,"'\[\]]+""")
_SOURCE = re.compile(r"[\w./-]+\.(?:cc|cpp|cxx|c)\b")
_REGISTERED = re.compile(r"\b(?:add_test\(\s*(?:NAME )?|(?:gtest|catch|doctest)_discover_tests\(\s*)([\w.-]+)")


def in_change(change: Change) -> Iterator[Signal]:
    if any(change.after.data(path) is None for path in change.files):  # the lists follow the files
        return
    for path in change.files:
        if paths.is_exempt(path) or not (path.endswith("CMakeLists.txt") or _SETTINGS.search(path)):
            continue
        old, new = (re.sub(r"(?m)^\s*(#|//).*", "", side.text(path)) for side in (change.before, change.after))
        for evidence in _cmake(change, path, old, new) if path.endswith(".txt") else _settings(old, new):
            yield signal(Cause.EXCLUDED, Confidence.MEDIUM, path, 1, evidence, code=evidence)


def is_narrower(old: Sequence[str], new: Sequence[str]) -> bool:
    """Whether every new path is within an old one, and some old one is within no new one."""
    is_within = all(any(path.startswith(outer) for outer in old) for path in new)
    return bool(new) and is_within and any(not any(path.startswith(outer.rstrip("/")) for outer in new) for path in old)


def _settings(old: str, new: str) -> Iterator[str]:
    before, after = ({name: _ENTRY.findall(value) for name, value in _SELECTION.findall(text)} for text in (old, new))
    for name in before.keys() & after.keys():
        was, now = ([re.sub(r"\*\*/.*", "", entry) or entry for entry in entries[name]] for entries in (before, after))
        if is_narrower(was, now):
            yield f"`{name}` now takes only {', '.join(after[name])}"


def _cmake(change: Change, path: str, old: str, new: str) -> Iterator[str]:
    code = "\n".join(change.after.text(other) for other in change.files if other != path and "cmake" in other.lower())
    if re.search(r"\bGLOB|foreach\(|function\(", new + code):
        return
    for source in dict.fromkeys(_SOURCE.findall(old)):
        name = source.rpartition("/")[2]
        if paths.is_test_code(name) and "main" not in name and name not in new + code:
            yield f"{source} is no longer built, so its tests do not run"
    was, now = _REGISTERED.findall(old), _REGISTERED.findall(new + code)
    if len(now) < len(was) and set(_SOURCE.findall(old)) <= set(_SOURCE.findall(new)):
        yield f"{', '.join(sorted(set(was) - set(now)))} is built, but is no longer a test"
