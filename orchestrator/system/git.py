"""Asks git, without touching the index, and tells its "no" from its refusal to answer."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from orchestrator.model.errors import InfrastructureError

# Git dies alike for a name that it does not know and for a repository that it cannot use. Only the words differ.
_UNKNOWN_NAME = re.compile(
    r"(fatal|error): (ambiguous argument|bad revision|invalid object name|not a valid (object|commit) name"
    r"|needed a single revision|no such (branch|remote)|no upstream|HEAD does not point to a branch|log for "
    r"|your current branch .* does not have any commits|path .* (does not exist|but not in)"
    r"|short object ID .* is ambiguous|.*: expected \w+ type)",
    re.IGNORECASE,
)
_NO_REPOSITORY = "fatal: not a git repository (or any"


class Refusal(InfrastructureError):
    """There is a repository, and git cannot or will not answer for it."""


def ask_git(folder: Path, *arguments: str) -> str | None:
    """What git prints, less the final newline. Raises `Refusal`.

    None if the answer is no: there is no such commit, ref, path or setting, or this is no repository.
    """
    try:
        done = _call(folder, *arguments)
    except OSError as error:
        if folder.is_dir() and _nearest_dot_git(folder):
            raise Refusal(f"git cannot be started: {error.strerror}", "Install git, and put it on the PATH.") from error
        return None
    if done.returncode == 0:
        return os.fsdecode(done.stdout).removesuffix("\n")
    said = done.stderr.decode(errors="replace").strip()
    faults = [line for line in said.splitlines() if line.startswith(("fatal:", "error:"))]
    if any(fault.startswith(_NO_REPOSITORY) for fault in faults):
        _require_no_damaged_repository(folder)
        return None
    if all(map(_UNKNOWN_NAME.match, faults)) and done.returncode in (1, 128):
        return None
    cause = said or f"it ended with status {done.returncode}"
    raise Refusal(f"git failed in {folder}: {cause}", "Mend that, and run the command again.")


def head_commit(folder: Path) -> str | None:
    """None outside a repository, and before the first commit."""
    commit = ask_git(folder, "rev-parse", "--verify", "--quiet", "HEAD")
    if commit is None:
        current_branch(folder)  # raises if the branch is damaged, which rev-parse takes for one with no commit
    return commit


def current_branch(folder: Path) -> str | None:
    return ask_git(folder, "symbolic-ref", "--quiet", "--short", "HEAD")


def top_level(folder: Path) -> Path | None:
    found = ask_git(folder, "rev-parse", "--show-toplevel")
    return Path(found) if found else None


def is_ancestor_or_unknown(folder: Path, commit: str) -> bool:
    """False only for a commit that this repository has, and HEAD does not."""
    known = ask_git(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{commit}^{{commit}}")
    return not known or ask_git(folder, "merge-base", "--is-ancestor", known, "HEAD") is not None


def was_deleted(folder: Path, name: str) -> bool:
    """Whether git has had a file that is no longer there."""
    if not name or name.startswith(("/", "../")) or os.path.lexists(folder / name) or left_out(folder, name):
        return False
    return bool(ask_git(folder, "log", "-1", "--format=%H", "--", f":(literal){name}"))


def left_out(folder: Path, place: str = ".") -> list[str]:
    """The tracked files at or under `place` that a sparse checkout keeps off the disk. Names start from `folder`."""
    listing = ask_git(folder, "ls-files", "-z", "-t", "--", f":(literal){place}") or ""
    skipped = (entry[2:] for entry in listing.split("\0") if entry.startswith("S "))
    return [name for name in skipped if not os.path.lexists(f"{folder}/{name}")]


def left_out_content(folder: Path, name: str) -> bytes:
    return os.fsencode(ask_git(folder, "cat-file", "blob", f":0:./{name}") or "")


def content_if_left_out(file: Path) -> bytes | None:
    """What a file that is not on disk holds, if a sparse checkout is the reason. These files need no git."""
    folder = next(filter(os.path.isdir, file.parents))
    with suppress(Refusal):
        if names := left_out(folder, str(file.relative_to(folder))):
            return left_out_content(folder, names[0])
    return None


def _call(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(
        ["git", "--no-optional-locks", *arguments],
        cwd=folder,
        env={**os.environ, "LANGUAGE": "en"},  # its errors are read
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )


def _nearest_dot_git(folder: Path) -> Path | None:
    folder = folder.resolve()
    return next((above / ".git" for above in (folder, *folder.parents) if os.path.lexists(above / ".git")), None)


def _require_no_damaged_repository(folder: Path) -> None:
    """Git passes over a .git that it cannot read, and then says that there is none."""
    found = _nearest_dot_git(folder)
    is_meant = found and (not os.access(found, os.R_OK | os.X_OK) or (found / "objects").is_dir())
    if is_meant and _call(folder, "rev-parse", "--resolve-git-dir", str(found)).returncode:
        raise Refusal(f"{found} is damaged, or cannot be read", "Check its permissions and its HEAD, or clone again.")
