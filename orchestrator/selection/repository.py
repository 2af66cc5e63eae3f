"""The git repository around a workspace. Nothing here writes to it."""

import os
import subprocess
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from orchestrator.model.errors import InfrastructureError
from orchestrator.system import git

_PATHS_PER_CALL = 500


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
        self, *arguments: str, environment: Mapping[str, str] | None = None, folder: Path | None = None, feed: str = ""
    ) -> list[str]:
        """The NUL-separated output of a command that must succeed."""
        done = subprocess.run(
            ["git", "--no-optional-locks", *arguments],
            cwd=folder or self.top,
            env={**os.environ, **(environment or {})},
            input=os.fsencode(feed),
            capture_output=True,
        )
        if done.returncode:
            problem = done.stderr.decode(errors="replace").strip()
            raise InfrastructureError(f"git failed in {self.top}: {problem}", "Mend that, and run the command again.")
        return [entry for entry in os.fsdecode(done.stdout).split("\0") if entry]

    def git_path(self, name: str) -> Path:
        """Where git keeps one of its own files."""
        return self.top / (self.ask("rev-parse", "--git-path", name) or name)

    def ignored(self) -> list[Path]:
        """The files that git ignores. A folder stands for all in it."""
        listing = self.entries("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        return [self.top / name for name in listing]

    @cached_property
    def sparse_patterns(self) -> bytes:
        """Empty unless this is a sparse checkout."""
        with suppress(OSError):
            if self.ask("config", "--type=bool", "core.sparseCheckout") == "true":
                return self.git_path("info/sparse-checkout").read_bytes() + b"\n"
        return b""

    def ever_held(self, paths: Collection[Path]) -> set[Path]:
        """Those of the files and folders that the index or any commit has."""
        wanted = {path for path in paths if path.is_relative_to(self.top)}
        unseen = wanted - self._with_folders(self.entries("ls-files", "-z"))
        # Each call stops at the newest commit that has any of them, so only a name that never was costs a whole walk.
        log = ("log", "--all", "-1", "--full-history", "--root", "-m", "--format=", "--name-only", "--no-renames", "-z")
        pending = sorted(unseen)
        while batch := pending[:_PATHS_PER_CALL]:
            names = self.entries(
                "--literal-pathspecs", *log, "--no-follow", "--no-show-signature", "--", *map(str, batch)
            )
            seen = self._with_folders(name.removeprefix("\n") for name in names).intersection(batch)
            unseen -= seen
            pending = [path for path in pending if path not in seen] if seen else pending[len(batch) :]
        return wanted - unseen

    def has_whole_history_of(self, path: Path) -> bool:
        """Not in a shallow clone or one with no commit, and not of a path outside it or in a submodule."""
        nearest = next((folder for folder in path.parents if os.path.lexists(folder / ".git")), self.top)
        return path.is_relative_to(self.top) and nearest == self.top and self._is_whole

    @cached_property
    def _is_whole(self) -> bool:
        return self.ask("rev-parse", "--is-shallow-repository") == "false" and bool(git.head_commit(self.top))

    def _with_folders(self, names: Iterable[str]) -> set[Path]:
        found: set[str] = set()
        for name in names:
            while name and name not in found:
                found.add(name)
                name = name.rpartition("/")[0]
        return {self.top / name for name in found}
