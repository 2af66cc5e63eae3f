"""A scratch Bazel workspace in git, for the tests and the benchmarks."""

import json
import os
import secrets
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from devtools.environment import PYTHON, ROOT, VENV
from orchestrator.blame.base_commit import MARKS_OF_CI

_MODULE = f"""\
module(name = "scratch")
bazel_dep(name = "platforms", version = "0.0.7")
bazel_dep(name = "rules_test_set", version = "0.1.0")
local_path_override(module_name = "rules_test_set", path = {json.dumps(str(ROOT))})
"""
_LOADS = """\
load("@rules_test_set//rules:defs.bzl", "test_set", "test_set_test")
load("//:script_test.bzl", "script_test")
"""
_GIT_IDENTITY = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "test"), ("EMAIL", "test@example.com"))
}
# Bazel's sandbox has a /tmp of its own, which would hide a checkout there, and our Python with it.
_SHOW_CHECKOUT = f"build --sandbox_add_mount_pair='{ROOT}'\n" if ROOT.is_relative_to("/tmp") else ""
# The gate asks the CI system for its base, and must not find the one that runs these tests.
_OF_CI = (*MARKS_OF_CI, "GITHUB_", "RUNNER_")
_NOT_INHERITED = ("TESTSET_", "BUILD_", "COLUMNS", "LINES", "NO_COLOR", *_OF_CI)
OWN_PYTHON_FLAG = "--@rules_test_set//rules:python=//tools:python"
"""Has Bazel start the orchestrator with this environment's Python, which saves an install."""


def wait_until(condition: Callable[[], object], seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    @property
    def json(self) -> Any:
        assert self.stdout.startswith("{"), f"exit {self.code}, and no JSON:\n{self.output}"
        return json.loads(self.stdout)


class Folder:
    """A folder in which to run the real command line."""

    def __init__(self, root: Path) -> None:
        self.root = root
        root.mkdir(parents=True, exist_ok=True)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        self.environment = {
            **inherited,
            **_GIT_IDENTITY,
            "GIT_CONFIG_GLOBAL": os.devnull,
            "BAZEL": "no-bazel-here",
            "XDG_CACHE_HOME": str(root.with_name(f"{root.name}-cache")),
        }

    def write(self, name: str, content: str | bytes | Mapping[str, Any]) -> Path:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(content) if isinstance(content, Mapping) else content
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    def call(self, *command: str | Path, cwd: str = "", stdin: bytes = b"", **environment: str) -> Finished:
        env = {**self.environment, **environment}
        done = subprocess.run(command, cwd=self.root / cwd, env=env, input=stdin, capture_output=True)
        return Finished(done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))

    def testset(self, *arguments: str | Path, cwd: str = "", stdin: bytes = b"", **environment: str) -> Finished:
        finished = self.call(VENV / "bin/testset", *arguments, cwd=cwd, stdin=stdin, **environment)
        assert "Traceback (most recent call last):\n  File" not in finished.stderr, finished.stderr
        return finished

    @contextmanager
    def in_background(self, *arguments: str) -> Iterator[Callable[[int | None], Finished]]:
        """Start `testset`. The value sends it a signal, if given one, and waits for it."""
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
            command = [str(VENV / "bin/testset"), *arguments]
            process = subprocess.Popen(command, cwd=self.root, env=self.environment, stdout=out, stderr=errors)

            def finish(signal: int | None) -> Finished:
                if signal:
                    process.send_signal(signal)
                code = process.wait()
                out.seek(0)
                errors.seek(0)
                return Finished(code, out.read(), errors.read())

            try:
                yield finish
            finally:
                process.terminate()
                process.wait()

    def git(self, *arguments: str) -> str:
        finished = self.call("git", *arguments)
        assert finished.code == 0, finished.output
        return finished.stdout.strip()

    def commit(self, message: str = "Change") -> str:
        if not (self.root / ".git").exists():
            self.git("init", "--quiet", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def set_states(self, states: Mapping[str, str]) -> None:
        """Write a status file in which these labels have these states and no history."""
        self.write(".tests/status", {"tests": {f"@@{k}": {"state": v, "history": []} for k, v in states.items()}})

    def stored(self, label: str) -> Any:
        return json.loads((self.root / ".tests/status").read_text())["tests"][f"@@{label}"]


class BazelWorkspace(Folder):
    """Making another at the same path empties it and keeps its warm Bazel server."""

    def __init__(self, root: Path, bazel: Path) -> None:
        super().__init__(root)
        self.environment["BAZEL"] = str(bazel)
        self.outside = root.with_name(f"{root.name}-outside")
        """State that Bazel cannot see. Tests tagged `no-sandbox` may write to it."""
        shutil.rmtree(self.outside, ignore_errors=True)
        self.outside.mkdir()
        for path in root.iterdir():
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
        # The salt keeps the cached results of this path's earlier tenant from answering.
        rule = (ROOT / "examples/script_test.bzl").read_text()
        self.write("script_test.bzl", rule.replace("set -e", f"set -e # {secrets.token_hex(8)}"))
        self.write("MODULE.bazel", _MODULE)
        self.write("BUILD.bazel", "")
        self.write(".bazelrc", f"startup --output_base={root}-output --max_idle_secs=600\n{_SHOW_CHECKOUT}")
        self.write(".gitignore", "/bazel-*\n")
        self.write("tools/BUILD.bazel", 'exports_files(["python"])\n')
        self.write("tools/python", f'#!/bin/sh\nexec "{PYTHON}" "$@"\n').chmod(0o755)

    def package(self, name: str = "", extra: str = "", **tests: str | Mapping[str, Any]) -> None:
        """Write a BUILD file with a `script_test` for each keyword: its script, or all its attributes."""
        rules = []
        for test, spec in tests.items():
            attributes = {"name": test, **({"script": spec} if isinstance(spec, str) else spec)}
            rules.append(f"script_test({', '.join(f'{key} = {value!r}' for key, value in attributes.items())})\n")
        self.write(f"{name or '.'}/BUILD.bazel", f"{_LOADS}{''.join(rules)}{extra}\n")

    def counting(self, name: str, passes_if: str) -> dict[str, Any]:
        """A test that numbers its executions, from 1, in `$n`, and passes if a shell condition holds."""
        counter = self.outside / name
        counter.mkdir(exist_ok=True)
        script = f'n=1; until mkdir "{counter}/$n" 2>/dev/null; do n=$((n + 1)); done; {passes_if}'
        return {"script": script, "tags": ["no-sandbox"]}

    def executions(self, name: str) -> int:
        return len(list((self.outside / name).iterdir()))

    def bazel(self, *arguments: str, cwd: str = "") -> Finished:
        return self.call(self.environment["BAZEL"], *arguments, cwd=cwd)

    def run(self, *arguments: str, cwd: str = "") -> Finished:
        """`testset run`, with the JSON report on standard output."""
        return self.testset("run", "--json", "-", *arguments, cwd=cwd)

    def shut_down(self) -> None:
        self.call(self.environment["BAZEL"], f"--output_base={self.root}-output", "clean", "--expunge")
