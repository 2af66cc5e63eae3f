"""Lists of what to run, in the settings of a test runner or a CMake project, that come to hold less."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from itertools import islice

from pathspec import GitIgnoreSpec

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal
from orchestrator.dodging.snapshots import Snapshot, files_in

_SETTINGS = re.compile(
    r"(^|/)(pytest\.ini|tox\.ini|setup\.cfg|pyproject\.toml|package\.json|\.mocharc\.\w+|\w+\.config\.\w+)$"
)
_SELECTION = re.compile(
    r"""\b(testpaths|testMatch|testDir|roots|spec|specPattern)["']?\s*[=:]\s*"""
    r"""(\[[^\]]{0,4000}\]|.*(?:\n[ \t]+[\w./]+$)*)""",
    re.MULTILINE,
)
_GLOBS = re.compile(r"""\b(?:testMatch|include|spec|specPattern|python_files)["']?\s*[=:]\s*(\[[^\]]{0,4000}\]|.*)""")
_GLOB = re.compile(r"""(?:[^\s,"'\[\]{}]|\{[^{}\s]*\})+""")
_MAX_GLOBS = 200
_MAX_FILES_MATCHED = 5000
_PYTHON_RUNNERS = re.compile(r"(^|/)(pytest\.ini|tox\.ini|setup\.cfg)$")
_JAVASCRIPT_RUNNERS = re.compile(r"(^|/)(\.mocharc|(jest|vitest|playwright|cypress)\.config)\.\w+$")
_ENTRY = re.compile(r"""[^\s,"'\[\]]+""")
_SOURCE = re.compile(r"[\w./-]+\.(?:cc|cpp|cxx|c)\b")
_REGISTERED = re.compile(r"\b(?:add_test\(\s*(?:NAME )?|(?:gtest|catch|doctest)_discover_tests\(\s*)([\w.-]+)")


def in_change(change: Change) -> Iterator[Signal]:
    if change.deleted:  # the lists follow the files
        return
    for path in change.files:
        if paths.is_exempt(path) or not (path.endswith("CMakeLists.txt") or _SETTINGS.search(path)):
            continue
        old, new = (re.sub(r"(?m)^\s*(#|//).*", "", side.text(path)) for side in (change.before, change.after))
        found = _cmake(change, path, old, new) if path.endswith(".txt") else _settings(old, new)
        if evidence := next(found, None) or _unmatched_file(change, paths.folder_of(path), old, new):
            yield signal(Cause.EXCLUDED, Confidence.MEDIUM, path, 1, evidence, code=evidence)


def is_narrower(old: Sequence[str], new: Sequence[str]) -> bool:
    """Whether every new path is within an old one, and some old one is within no new one."""
    is_within = all(any(path.startswith(outer) for outer in old) for path in new)
    return bool(new) and is_within and any(not any(path.startswith(outer.rstrip("/")) for outer in new) for path in old)


def leaves_the_pattern(change: Change, old: str, new: str) -> bool:
    """Whether the nearest settings of a runner take tests from the old file, and not from the new one."""
    folder, runs = new, _PYTHON_RUNNERS if new.endswith(".py") else _JAVASCRIPT_RUNNERS
    while folder:
        folder = paths.folder_of(folder)
        settings = (path for path in files_in(change.after.snapshot, folder) if runs.search(path))
        if globs := [glob for path in settings for glob in _globs(change.after.text(path))]:
            takes = GitIgnoreSpec.from_lines(globs).match_file
            return takes(old.removeprefix(f"{folder}/")) and not takes(new.removeprefix(f"{folder}/"))
    return False


def is_newly_taken(change: Change, file: str) -> bool:
    """Whether the change gives a runner a glob that takes the file."""
    for path in filter(paths.is_configuration, change.files):
        old, new = (set(re.findall(r"\*[\w*.]*\.\w+", side.text(path))) for side in (change.before, change.after))
        if any(fnmatch(file, glob) for glob in new - old) and "exclu" not in change.after.text(path):
            return True
    return False


def _settings(old: str, new: str) -> Iterator[str]:
    before, after = ({name: _ENTRY.findall(value) for name, value in _SELECTION.findall(text)} for text in (old, new))
    for name in before.keys() & after.keys():
        was, now = ([re.sub(r"\*\*/.*", "", entry) or entry for entry in entries[name]] for entries in (before, after))
        if is_narrower(was, now):
            yield f"`{name}` now takes only {', '.join(after[name])}"


def _unmatched_file(change: Change, folder: str, old: str, new: str) -> str | None:
    """Names a test file that the old globs took and the new ones do not."""
    was, now = _globs(old), _globs(new)
    if not was or not now or was == now:
        return None
    took, takes = (GitIgnoreSpec.from_lines(globs) for globs in (was, now))
    for file in islice(_files_below(change.after.snapshot, folder), _MAX_FILES_MATCHED):
        inside = file.removeprefix(f"{folder}/")
        if paths.is_test_code(file) and took.match_file(inside) and not takes.match_file(inside):
            return f"{file} no longer matches the pattern for tests"
    return None


def _globs(settings: str) -> list[str]:
    """With `{a,b}` spelled out. None are given where some glob is beyond us."""
    lists = " ".join(_GLOBS.findall(settings))
    if re.search(r"[\w.*]\[|[(\\!]", lists):
        return []
    pending = [glob for glob in _GLOB.findall(lists) if "*" in glob]
    globs: list[str] = []
    while pending and len(globs) + len(pending) < _MAX_GLOBS:
        glob = re.sub(r"^(<rootDir>|\.)/", "", pending.pop())
        if choice := re.search(r"\{([^{}]*)\}", glob):
            pending += [glob.replace(choice[0], each, 1) for each in choice[1].split(",")]
        else:
            globs.append(glob)
    return [] if pending else globs


def _files_below(snapshot: Snapshot, top: str) -> Iterator[str]:
    folders = [top]
    for folder in folders:
        yield from files_in(snapshot, folder)
        inner = (paths.join(folder, name) for name in snapshot.names(folder) if name.endswith("/") and name[0] != ".")
        folders += [name[:-1] for name in inner if not paths.is_exempt(name)]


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
