"""The git repository around a workspace. Nothing here writes to it."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from orchestrator.model.errors import InfrastructureError
from orchestrator.system import git


@dataclass(frozen=True)
class Repository:
    top: Path

    @classmethod
    def around(cls, folder: Path) -> "Repository | None":
        top = git.top_level(folder)
        return cls(top.resolve()) if top else None

    def ask(self, *arguments: str) -> str | None:
        return git.ask_git(self.top, *arguments)

    def entries(
        self, *arguments: str, environment: Mapping[str, str] | None = None, folder: Path | None = None
    ) -> list[str]:
        """The NUL-separated output of a command that must succeed."""
        done = subprocess.run(
            ["git", "--no-optional-locks", *arguments],
            cwd=folder or self.top,
            env={**os.environ, **(environment or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if done.returncode:
            problem = done.stderr.decode(errors="replace").strip()
            raise InfrastructureError(f"git failed in {self.top}: {problem}", "Mend that, and run the command again.")
        return [entry for entry in os.fsdecode(done.stdout).split("\0") if entry]

    def git_path(self, name: str) -> Path:
        """Where git keeps one of its own files."""
        return self.top / (self.ask("rev-parse", "--git-path", name) or name)
