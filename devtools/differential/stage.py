"""A generated workspace on disk, which goes back and forth between its base and a change."""

import shlex
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from devtools.differential.cases import Base, Case
from devtools.environment import VENV
from devtools.workspace import BazelWorkspace, Finished

# Burn-in decides after three passes, not 63.
_SETTINGS = {"p0": 0.99, "p1": 0.3}
_HISTORY = ".tests"


@dataclass(frozen=True)
class Call:
    command: str
    finished: Finished


class Stage:
    def __init__(self, workspace: BazelWorkspace, base: Base) -> None:
        """The workspace must be a new one."""
        self.workspace = workspace
        self.base = base
        self.case: Case | None = None
        self.calls: list[Call] = []
        """All that were made, for a replay to show."""
        self._environment: dict[str, str] = {}
        for step in base.steps:
            step(workspace.root)
        workspace.write(".test_set_config", _SETTINGS)
        workspace.set_states(base.states)
        if not base.commits_history:
            workspace.write(".git/info/exclude", f"/{_HISTORY}\n")
            workspace.git("init", "--quiet", "--initial-branch=main")
        self.base_commit = workspace.commit("Base")

    def keep_history(self) -> None:
        """Every change starts from the history as it is now."""
        shutil.copytree(self.workspace.root / _HISTORY, self.workspace.outside / _HISTORY)
        self.base_commit = self.workspace.commit("Record")

    def begin(self, case: Case, at_base: Callable[[], object] = lambda: None) -> None:
        """`at_base` is called last before the change is made."""
        self.case = case
        self.workspace.git("reset", "--quiet", self.base_commit)
        self._undo()
        shutil.rmtree(self.workspace.root / _HISTORY)
        shutil.copytree(self.workspace.outside / _HISTORY, self.workspace.root / _HISTORY)
        at_base()
        self._apply(case)

    @contextmanager
    def without_change(self) -> Iterator[None]:
        """The files and the environment are as at the base. HEAD stays where it is."""
        assert self.case
        self._undo()
        yield
        self._apply(self.case)

    def changed_files(self) -> str:
        """One to a line."""
        tracked = self.workspace.git("diff", "-z", "--name-only", "--no-renames", self.base_commit)
        new = self.workspace.git("ls-files", "-z", "--others", "--exclude-standard")
        return "\n".join(filter(None, f"{tracked}\0{new}".split("\0")))

    def bazel_test(self, *flags: str) -> Call:
        """With the workspace's flags and patterns."""
        patterns = ["--", *self.base.patterns] if self.base.patterns else []
        return self._call(Path(self.workspace.environment["BAZEL"]), "test", *self.base.flags, *flags, *patterns)

    def testset(self, command: str, *arguments: str) -> Call:
        return self._call(VENV / "bin/testset", command, "--json", "-", *arguments)

    def _call(self, program: Path, *arguments: str) -> Call:
        finished = self.workspace.call(program, *arguments, stdin=b"", **self._environment)
        variables = [f"{name}={value}" for name, value in self._environment.items()]
        self.calls.append(Call(shlex.join([*variables, program.name, *arguments]), finished))
        return self.calls[-1]

    def _undo(self) -> None:
        self._environment = {}
        self.workspace.git("restore", f"--source={self.base_commit}", "--staged", "--worktree", ".")
        self.workspace.git("clean", "--quiet", "--force", "-d")

    def _apply(self, case: Case) -> None:
        for edit in case.edits:
            self._environment.update(edit.environment)
            for step in edit.steps:
                step(self.workspace.root)
        if case.kept_as == "committed":
            self.workspace.commit()
        elif case.kept_as == "staged":
            self.workspace.git("add", "--all")
