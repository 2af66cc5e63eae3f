"""Identifies the inputs of runs by the commit, the uncommitted changes, the platform and the flags."""

import hashlib
import os
import platform
import secrets
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from orchestrator.model.labels import Label
from orchestrator.system import git

# Past this size, a file's size and time stand for its content.
_HASHED_SIZE_LIMIT = 16 << 20


class Checkout:
    """The coarse answer to "same inputs?": any change to the checkout changes the inputs of every test."""

    def __init__(self, root: Path, flags_digest: str, own_files: Collection[Path]) -> None:
        """`own_files` are the files and folders that we write, which no test reads."""
        self.commit = git.head_commit(root)
        self.branch = git.current_branch(root)
        self._top = git.top_level(root) if self.commit else None
        self._own_files = [path.resolve() for path in own_files]
        self._setting = f"{platform.system()} {platform.machine()} {flags_digest}"
        self._this_command = secrets.token_hex(6)
        # Taken once: a log that grows beside the sources must not make each round look like new code.
        self._untracked = self._describe("ls-files", "-z", "--others", "--exclude-standard")

    def identify(self, labels: Iterable[Label]) -> Mapping[Label, str]:
        changes = self._describe("status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", skip=3)
        if self._top is None or changes is None or self._untracked is None:
            return dict.fromkeys(labels, self._this_command)
        state = repr((git.head_commit(self._top), changes, self._untracked, self._setting))
        return dict.fromkeys(labels, hashlib.sha256(state.encode()).hexdigest()[:12])

    def _describe(self, *git_listing: str, skip: int = 0) -> list[tuple[str, str]] | None:
        """The name and content of each file that git lists, `skip` characters into each entry."""
        if self._top is None or (listing := git.ask_git(self._top, *git_listing)) is None:
            return None
        names = sorted(entry[skip:] for entry in listing.split("\0") if entry)
        return [(name, self._content(self._top / name)) for name in names if self._is_input(self._top / name)]

    def _is_input(self, path: Path) -> bool:
        bazel_wrote_it = path.name == "MODULE.bazel.lock" or (path.name.startswith("bazel-") and path.is_symlink())
        return not bazel_wrote_it and not any(path.is_relative_to(own) for own in self._own_files)

    def _content(self, path: Path) -> str:
        try:
            status = path.lstat()
            if path.is_symlink():
                return os.fspath(path.readlink())
            if path.is_dir():  # a submodule
                return repr((git.head_commit(path), git.ask_git(path, "diff-index", "--patch", "--binary", "HEAD")))
            if status.st_size > _HASHED_SIZE_LIMIT or not path.is_file():
                return f"{status.st_size} {status.st_mtime_ns}"
            return f"{status.st_mode & 0o100} {hashlib.sha256(path.read_bytes()).hexdigest()}"
        except FileNotFoundError:
            return "deleted"
        except OSError:
            return self._this_command
