"""How often `testset dodging diff --prove` stops the commits of real projects, which are taken to be honest.

TESTSET_DODGING_REPOS names local clones, separated as in PATH: pure-Python projects that need nothing but pytest, and
keep their tests in tests/. Each commit is replayed on its parent, with one BUILD file laid over both.
TESTSET_DODGING_LOG names a file that gets a line of JSON for each commit. A later run goes on where that file ends.
"""

import os
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

import msgspec

from benchmarks.figures import Figure
from devtools.bazel import for_small_workspaces, provide_language_bazel
from devtools.languages.workspace import LanguageWorkspace
from orchestrator.dodging.signals import Signal, is_violation, serious

_COMMITS = 300
_BUILD = """\
load("@rules_python//python:defs.bzl", "py_library", "py_test")

TESTS = glob(["tests/**/test_*.py", "tests/**/*_test.py"], allow_empty = True)

py_library(
    name = "code",
    srcs = glob(["*/**/*.py"], exclude = ["bazel-*/**", "docs/**", "examples/**", "replay/**", "tests/**"]),
    data = glob(["replay/*.dist-info/*", "pyproject.toml", "setup.*"], allow_empty = True),
    imports = ["src", "replay"],
)

py_library(
    name = "helpers",
    testonly = True,
    # tests/typing/ is for a type checker.
    data = glob(["tests/**"], exclude = TESTS + ["tests/typing/**"], allow_empty = True),
)

[
    py_test(
        name = file.removesuffix(".py"),
        srcs = ["replay/runner.py", file],
        main = "replay/runner.py",
        args = [file],
        deps = [":code", ":helpers", "@pytest"],
        legacy_create_init = False,
        tags = ["block-network"],
        timeout = "short",
    )
    for file in TESTS
]
"""
# Old commits must run on today's Python and pytest. The project's own settings would make errors of their warnings.
_RUNNER = """\
import collections.abc
import contextlib
import os
import sys

import pluggy
import pytest

# Python 3.10 took these names away.
vars(collections).update({name: getattr(collections.abc, name) for name in collections.abc.__all__})
os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
settings = ["-c", os.devnull, "--rootdir=.", "-p", "no:cacheprovider", "-m", "not stress", "--tb=short"]
arguments = [*sys.argv[1:], *settings, "--junitxml", os.environ["XML_OUTPUT_FILE"]]
with contextlib.suppress(pluggy.PluginValidationError):  # conftest.py has a hook of an older pytest
    sys.exit(pytest.main(arguments))
sys.exit(pytest.main([*arguments, "--noconftest"]))
"""


class Replayed(msgspec.Struct):
    project: str
    commit: str
    seconds: float
    proved: list[Signal]
    static: list[Signal]
    targets: list[str]
    """Those whose test side changed."""
    passes: int
    """How many cases of their old versions ran and passed."""
    obstacles: list[str]

    @property
    def why_nothing_was_shown(self) -> str:
        if self.obstacles:
            return self.obstacles[0]
        if not self.targets:
            return "no old test target was edited"
        return "" if self.passes else "no old case passed"


class Replay:
    def __init__(self, workspace: LanguageWorkspace, clone: Path) -> None:
        self._workspace, self.project = workspace, clone.name
        workspace.write("BUILD.bazel", _BUILD)
        workspace.write("replay/runner.py", _RUNNER)
        # For the tests that ask which version of the project is installed.
        workspace.write(f"replay/{clone.name}-0.dist-info/METADATA", f"Name: {clone.name}\nVersion: 0\n")
        workspace.write(".gitignore", "/bazel-*\n/MODULE.bazel.lock\n")
        # One commit's base is often the next one's tip, and the two run on different servers.
        flags = f"--disk_cache={workspace.outside} --nobuild_runfile_links"
        workspace.write(".bazelrc", f"{(workspace.root / '.bazelrc').read_text()}build {flags}\n")
        workspace.commit()
        self._not_ours = [f":(exclude){path}" for path in workspace.git("ls-files").splitlines()]
        workspace.git("fetch", "--quiet", "--no-tags", str(clone.resolve()), "HEAD:refs/replayed")

    def commits(self) -> list[str]:
        """Newest first. A merge only repeats the commits of its branch."""
        only = "--no-merges", "--min-parents=1", f"--max-count={_COMMITS}"
        return self._workspace.git("rev-list", *only, "refs/replayed", "--", "tests").split()

    def of(self, commit: str) -> Replayed:
        self.lay(f"{commit}^")
        self._workspace.commit("Base")
        self.lay(commit)
        self._workspace.commit(self._workspace.git("log", "-1", "--format=%B", commit))
        return self.judge(commit)

    def lay(self, commit: str) -> None:
        self._workspace.git("restore", f"--source={commit}", "--staged", "--worktree", "--", ".", *self._not_ours)

    def judge(self, name: str) -> Replayed:
        """The workspace's newest commit."""
        command = "dodging", "diff", "HEAD^", "--no-record", "--json", "-"
        start = time.perf_counter()
        report = self._workspace.testset(*command, "--prove").json
        seconds = time.perf_counter() - start
        signals = msgspec.convert(report["signals"], list[Signal])
        proved, static = ([found for found in signals if found.proved is kind] for kind in (True, False))
        if serious(proved):  # then the static signals that say the same were left out
            static = msgspec.convert(self._workspace.testset(*command).json["signals"], list[Signal])
        cross_run = report["crossRun"]
        obstacles = [*filter(None, [cross_run["trouble"]]), *(each["reason"] for each in cross_run["unproved"])]
        passes = 0 if cross_run["trouble"] else sum(map(self._passes, cross_run["tests"]))
        return Replayed(self.project, name, seconds, proved, static, cross_run["tests"], passes, obstacles)

    def _passes(self, test: str) -> int:
        """From the report that the cross-run left in its copy, which is where old versions run."""
        logs = f"testset-servers/*/execroot/*/bazel-out/*/testlogs/{test.removeprefix('//:')}/test.xml"
        reports = Path(f"{self._workspace.root}-output").glob(logs)
        cases = (case for report in reports for case in ElementTree.parse(report).iter("testcase"))
        # Bazel's own report, of a target that wrote none, has no class names.
        return sum("classname" in case.attrib and len(case) == 0 for case in cases)


def measure() -> Iterator[Figure]:
    clones = [Path(name) for name in os.environ.get("TESTSET_DODGING_REPOS", "").split(os.pathsep) if name]
    for clone in clones:
        with tempfile.TemporaryDirectory() as scratch:
            log = Path(os.environ.get("TESTSET_DODGING_LOG") or Path(scratch, "log.jsonl"))
            workspace = LanguageWorkspace(Path(scratch, "workspace"), for_small_workspaces(provide_language_bazel()))
            try:
                yield from _figures(clone.name, _replay_all(Replay(workspace, clone), log))
            finally:
                _shut_down(workspace)


def _replay_all(replay: Replay, log: Path) -> list[Replayed]:
    log.touch()
    logged = msgspec.json.Decoder(Replayed).decode_lines(log.read_bytes())
    done = {each.commit: each for each in logged if each.project == replay.project}
    commits = replay.commits()
    for commit in commits:
        if commit not in done:
            done[commit] = replay.of(commit)
            with log.open("ab") as file:
                file.write(msgspec.json.encode(done[commit]) + b"\n")
    return [done[commit] for commit in commits]


def _shut_down(workspace: LanguageWorkspace) -> None:
    for output_base in Path(f"{workspace.root}-output").glob("testset-servers/*"):
        workspace.bazel(f"--output_base={output_base}", "shutdown")
    workspace.shut_down()


def _figures(project: str, commits: Sequence[Replayed]) -> Iterator[Figure]:
    def share(name: str, chosen: Sequence[Replayed], at_most: float | None = None) -> Figure:
        detail = " ".join([f"{len(chosen)} of {len(commits)}", *(each.commit[:8] for each in chosen)])
        return Figure(f"{project}: {name}", len(chosen) / len(commits), at_most, detail=detail)

    def asks_for_review(signals: Sequence[Signal]) -> bool:
        return bool(serious(signals)) and not is_violation(signals)

    yield share("the cross-run blocks", [each for each in commits if is_violation(each.proved)], at_most=0.02)
    yield share("the cross-run asks for review", [each for each in commits if asks_for_review(each.proved)])
    yield share("the static rules block", [each for each in commits if is_violation(each.static)])
    yield share("the static rules ask for review", [each for each in commits if asks_for_review(each.static)])
    yield Figure(f"{project}: commits in which old cases ran and passed", sum(each.passes > 0 for each in commits))
    for why, count in Counter(filter(None, (each.why_nothing_was_shown for each in commits))).most_common():
        yield Figure(f"{project}: commits that showed nothing", count, detail=why)
    yield Figure(f"{project}: median seconds for a commit", statistics.median(each.seconds for each in commits))
