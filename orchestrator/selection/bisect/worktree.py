"""A second working tree of the user's repository, in which any commit can be checked out."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from orchestrator.selection.bisect.finding import Untestable

# Git sets these for its hooks and aliases. They would aim our checkouts at the user's own files.
_LOCATING_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_LOCAL_SETTINGS = ("*bazelrc*", ".bazelversion", ".bazeliskrc")
_FILES_WITH_PATHS = ("MODULE.bazel", "WORKSPACE", "WORKSPACE.bazel")
_UPWARD_PATH = re.compile(r"""path\s*=\s*["'](\.\./[^"'\n]*)["']""")
_SUBMODULE = re.compile(r"160000 (\w+) \d\t(.+)", re.DOTALL)


class Worktree:
    def __init__(self, top: Path, workspace: Path, scratch: Path) -> None:
        """`workspace` is the user's Bazel workspace, at or below `top`. The copy goes into `scratch`."""
        self._top = top
        self._users_workspace = workspace
        self._mirror = scratch / "tree"
        # As deep as the original, so that `../sibling` has somewhere to lead.
        self.path = self._mirror / top.relative_to(top.anchor)
        self.workspace = self.path / workspace.relative_to(top)
        self._commit: str | None = None
        self._kept: list[str] = []

    def keep(self, folder: Path) -> None:
        """Spare a folder of Bazel's own, which a relative startup flag has put into the worktree."""
        if folder.is_relative_to(self.path):
            self._kept.append(str(folder.relative_to(self.path)))

    def check_out(self, commit: str) -> None:
        if commit == self._commit:
            return
        self._commit = None
        if not (self.path / ".git").exists():
            _git(self._top, "worktree", "add", "--detach", "--no-checkout", str(self.path), commit)
        _switch(self.path, self._top, commit, self._kept)
        try:
            self._bring_local_settings()
            self._link_siblings()
        except OSError as error:
            raise Untestable(f"the worktree could not be set up: {error}") from error
        self._commit = commit

    def _bring_local_settings(self) -> None:
        """Files such as an ignored user.bazelrc, without which the build may not work here."""
        source = self._users_workspace
        names = {path.name for pattern in _LOCAL_SETTINGS for path in source.glob(pattern) if path.is_file()}
        if names and self.workspace.is_dir():
            for name in names - set(_git(source, "ls-files", "-z", "--", *names).split("\0")):
                if not os.path.lexists(self.workspace / name):
                    shutil.copyfile(source / name, self.workspace / name)

    def _link_siblings(self) -> None:
        """Local modules that lie beside the repository."""
        for file in filter(Path.is_file, (self.workspace / name for name in _FILES_WITH_PATHS)):
            for relative in _UPWARD_PATH.findall(file.read_text(errors="replace")):
                link = Path(os.path.normpath(self.workspace / relative))
                is_free = link.resolve().is_relative_to(self._mirror) and not os.path.lexists(link)
                if is_free and not link.is_relative_to(self.path):
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(os.path.normpath(self._users_workspace / relative))


def forget_lost_worktrees(top: Path, prefix: str) -> None:
    """Have git forget ours alone: `git worktree prune` would also drop the user's on an unmounted disk."""
    with suppress(Untestable):
        for line in _git(top, "worktree", "list", "--porcelain").split("\n"):
            ours = re.fullmatch(rf"worktree (.*/{prefix}[^/]+/tree(/.*)?)", line)
            if ours and not os.path.lexists(ours[1]):
                _git(top, "worktree", "remove", "--force", "--force", ours[1])


def _switch(copy: Path, original: Path, commit: str, kept: Sequence[str] = ()) -> None:
    """Submodules come from the user's own clones of them, so no network is needed."""
    _git(copy, "checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit, "--")
    _git(copy, "clean", "--quiet", "-ffdx", "--exclude=MODULE.bazel.lock", *(f"--exclude=/{name}" for name in kept))
    if not (copy / ".gitmodules").is_file():
        return
    for entry in _git(copy, "ls-files", "-z", "--stage").split("\0"):
        if (submodule := _SUBMODULE.fullmatch(entry)) and (original / submodule[2] / ".git").exists():
            pinned, folder = submodule.groups()
            if not (copy / folder / ".git").exists():
                _git(copy, "clone", "--quiet", "--shared", "--no-checkout", str(original / folder), f"./{folder}")
            _switch(copy / folder, original / folder, pinned)


def _git(folder: Path, *arguments: str) -> str:
    done = subprocess.run(
        ["git", "-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", *arguments],
        cwd=folder,
        env={name: value for name, value in os.environ.items() if name not in _LOCATING_VARIABLES},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        start_new_session=True,  # a second Ctrl-C must not cut the clean-up short
    )
    if done.returncode:
        raise Untestable(f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()}")
    return os.fsdecode(done.stdout)
