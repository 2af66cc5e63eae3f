"""Identifies the inputs of runs by the commit, the uncommitted changes, the platform and the flags."""

import hashlib
import os
import platform
import secrets
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from orchestrator import git
from orchestrator.model.labels import Label

# Past this size, a file's size and time stand for its content.
_HASHED_SIZE_LIMIT = 16 << 20


class TreeState:
    """The coarse answer to "same inputs?": any change to the checkout changes the inputs of every test."""

    def __init__(
        self, root: Path, flags_digest: str, own_files: Collection[Path], warn: Callable[[str], None] | None = None
    ) -> None:
        """`own_files` are the files and folders that we write, which no test reads."""
        self._own_files = {path.resolve() for path in own_files}
        self._setting = f"{platform.system()} {platform.machine()} {flags_digest}"
        self._this_command = secrets.token_hex(6)
        self._refused_root: Path | None = None
        try:
            self.commit = git.head_commit(root)
            self.branch = git.current_branch(root)
            self._top = git.top_level(root) if self.commit else None
            # Taken once: a log that grows beside the sources must not make each round look like new code.
            self._untracked = self._describe("ls-files", "-z", "--others", "--exclude-standard")
        except git.Refusal as refusal:
            # Bazel needs no git, so tests are still run and judged.
            self.commit = self.branch = self._top = self._untracked = None
            self._refused_root = root.resolve()
            if warn:
                warn(f"These runs have no commit, since {refusal.problem}")

    def identify(self, labels: Iterable[Label]) -> Mapping[Label, str]:
        return dict.fromkeys(labels, self.digest())

    def digest(self) -> str:
        """Of the checkout as it is now."""
        if self._refused_root:
            return _digest(self._this_command, self._every_file(self._refused_root))
        changes = self._describe("status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", skip=3)
        if self._top is None or changes is None or self._untracked is None:
            return self._this_command
        return _digest(git.head_commit(self._top), changes, self._untracked, self._setting)

    def _every_file(self, root: Path) -> list[tuple[str, int, int]]:
        """With no git to say which files are sources, a change to any of them counts."""
        found = []
        for folder, subfolders, names in os.walk(root):
            subfolders[:] = [name for name in subfolders if name != ".git"]
            for path in filter(self._is_input, (Path(folder, name) for name in names)):
                with suppress(OSError):
                    status = path.lstat()
                    if not _is_our_output(status):
                        found.append((str(path), status.st_size, status.st_mtime_ns))
        return sorted(found)

    def _describe(self, *git_listing: str, skip: int = 0) -> list[tuple[str, str]] | None:
        """The name and content of each file that git lists, `skip` characters into each entry."""
        if self._top is None or (listing := git.ask(self._top, *git_listing)) is None:
            return None
        names = sorted(entry[skip:] for entry in listing.split("\0") if entry)
        return [(name, self._content(self._top / name)) for name in names if self._is_input(self._top / name)]

    def _is_input(self, path: Path) -> bool:
        bazel_wrote_it = path.name == "MODULE.bazel.lock" or (path.name.startswith("bazel-") and path.is_symlink())
        return not bazel_wrote_it and self._own_files.isdisjoint((path, *path.parents))

    def _content(self, path: Path) -> str:
        try:
            status = path.lstat()
            if path.is_symlink():
                return os.fspath(path.readlink())
            if path.is_dir():  # a submodule
                return repr((git.head_commit(path), git.ask(path, "diff-index", "--patch", "--binary", "HEAD")))
            if status.st_size > _HASHED_SIZE_LIMIT or not path.is_file():
                return f"{status.st_size} {status.st_mtime_ns}"
            return f"{status.st_mode & 0o100} {hashlib.sha256(path.read_bytes()).hexdigest()}"
        except FileNotFoundError:
            return "deleted"
        except (OSError, git.Refusal):
            return self._this_command


def _digest(*state: object) -> str:
    return hashlib.sha256(repr(state).encode()).hexdigest()[:12]


def _is_our_output(status: os.stat_result) -> bool:
    return any(os.path.samestat(status, os.fstat(descriptor)) for descriptor in (1, 2))
