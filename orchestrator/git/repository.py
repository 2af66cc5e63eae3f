"""The git repository around a workspace. Nothing here writes to it."""

import os
import re
import shlex
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from orchestrator.git import command, queries
from orchestrator.git.objects import Objects
from orchestrator.model.errors import UsageError, did_you_mean

_PATHS_PER_CALL = 500
_FILE_SIZE_LIMIT = 4 << 30
_FULL_HASH = re.compile(r"[0-9a-f]{40,64}")
# A remote cannot be asked for HEAD~3, or for a hash that is cut short.
_REF_NAME = re.compile(r"(?!HEAD|[0-9a-f]{7,}$)\w[\w./-]*")


@dataclass(frozen=True)
class Repository:
    top: Path

    @classmethod
    def around(cls, folder: Path) -> "Repository | None":
        top = queries.top_level(folder)
        return cls(top.resolve()) if top else None

    def ask(self, *arguments: str) -> str | None:
        return command.ask(self.top, *arguments)

    def entries(self, *arguments: str, environment: Mapping[str, str] | None = None, feed: str = "") -> list[str]:
        return command.entries(self.top, *arguments, environment=environment, feed=feed)

    def text(self, *arguments: str) -> str:
        """What a command prints that must succeed."""
        if (answer := self.ask(*arguments)) is None:
            raise command.Refusal(f"git {arguments[0]} failed in {self.top}", "Check the repository with git fsck.")
        return answer

    @cached_property
    def is_shallow(self) -> bool:
        return self.ask("rev-parse", "--is-shallow-repository") == "true"

    def commit_named(self, revision: str, flag: str) -> str:
        """`flag` is where the user named it."""
        if commit := queries.find_commit(self.top, revision):
            return commit
        known = (self.ask("for-each-ref", "--format=%(refname:short)") or "").splitlines()
        clone = "shallow clone" if self.is_shallow else "repository"
        hint = f"{did_you_mean(revision, known)} To get it, run: {self._fetch(*self._where_to_fetch(revision))}"
        raise UsageError(f"{flag}: git knows no commit called {revision} in this {clone}", hint.strip())

    def merge_base(self, one: str, other: str, subject: str) -> str:
        """Where two commits parted. Without that, nobody can say what a change is. `subject` names them to the user."""
        if base := queries.common_ancestor(self.top, one, other):
            return base
        if self.is_shallow:
            problem = f"{subject}: this shallow clone lacks the commit where the two sides parted"
            raise UsageError(problem, f"To get it, run: {self.command_to_deepen}")
        raise UsageError(f"{subject}: the two sides have no history in common", "See: git log --graph --all")

    @property
    def command_to_deepen(self) -> str:
        return self._fetch(self._where_to_fetch("")[0])

    def content_at(self, commit: str, path: Path) -> bytes | None:
        """None where it has no such file."""
        with Objects(self.top) as objects:
            found = objects.get(f"{commit}:{self.relative(path)}", b"blob", _FILE_SIZE_LIMIT)
        return found and found[1]

    def commit_time(self, commit: str) -> int:
        return int(self.entries("log", "-1", "--no-show-signature", "--format=%ct", commit, "--")[0])

    def _fetch(self, *source: str) -> str:
        return shlex.join(filter(None, ["git", "fetch", "--unshallow" if self.is_shallow else "", *source]))

    def _where_to_fetch(self, ref: str) -> tuple[str, str]:
        """A remote, and the refspec that brings `ref` from it, if there is one."""
        remotes = (self.ask("remote") or "").split()
        remote, _, rest = ref.partition("/")
        if remote not in remotes:
            remote = remotes[0] if remotes else "origin"
        elif branch := re.split(r"[~^]", rest)[0]:
            return remote, f"+refs/heads/{branch}:refs/remotes/{remote}/{branch}"
        if _FULL_HASH.fullmatch(ref):
            return remote, ref
        return remote, f"{ref}:{ref}" if _REF_NAME.fullmatch(ref) else ""

    def relative(self, folder: Path) -> str:
        """From the top. Empty for the top itself, and for a folder outside."""
        return "/".join(folder.relative_to(self.top).parts) if folder.is_relative_to(self.top) else ""

    def is_tracked(self, file: Path) -> bool:
        """A link counts as the file that it leads to."""
        name = self.relative(file.resolve())
        return bool(name and self.entries("ls-files", "-z", "--", f":(literal){name}"))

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
        return not self.is_shallow and bool(queries.head_commit(self.top))

    def _with_folders(self, names: Iterable[str]) -> set[Path]:
        found: set[str] = set()
        for name in names:
            while name and name not in found:
                found.add(name)
                name = name.rpartition("/")[0]
        return {self.top / name for name in found}
