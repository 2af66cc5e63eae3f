"""The one place that starts git. It tells git's "no" from its refusal to answer."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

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


def ask(folder: Path, *arguments: str) -> str | None:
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
    raise _refusal(folder, done)


def entries(folder: Path, *arguments: str, environment: Mapping[str, str] | None = None, feed: str = "") -> list[str]:
    """The NUL-separated output of a command that must succeed."""
    done = _call(folder, *arguments, environment=environment, feed=feed)
    if done.returncode:
        raise _refusal(folder, done)
    return [entry for entry in os.fsdecode(done.stdout).split("\0") if entry]


def start(
    folder: Path, *arguments: str, environment: Mapping[str, str] | None = None, **streams: Any
) -> subprocess.Popen[bytes]:
    """It leaves the index alone. A variable that is given as empty is taken away."""
    variables = {**os.environ, "LANGUAGE": "en", **(environment or {})}  # its errors are read
    return subprocess.Popen(
        ["git", "--no-optional-locks", *arguments],
        cwd=folder,
        env={name: value for name, value in variables.items() if value or name not in (environment or ())},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        **streams,
    )


def _call(
    folder: Path, *arguments: str, environment: Mapping[str, str] | None = None, feed: str = ""
) -> subprocess.CompletedProcess[bytes]:
    with start(folder, *arguments, environment=environment, stderr=subprocess.PIPE) as git:
        out, errors = git.communicate(os.fsencode(feed))
    return subprocess.CompletedProcess(git.args, git.returncode, out, errors)


def _refusal(folder: Path, done: subprocess.CompletedProcess[bytes]) -> Refusal:
    cause = done.stderr.decode(errors="replace").strip() or f"it ended with status {done.returncode}"
    return Refusal(f"git failed in {folder}: {cause}", "Mend that, and run the command again.")


def _nearest_dot_git(folder: Path) -> Path | None:
    folder = folder.resolve()
    return next((above / ".git" for above in (folder, *folder.parents) if os.path.lexists(above / ".git")), None)


def _require_no_damaged_repository(folder: Path) -> None:
    """Git passes over a .git that it cannot read, and then says that there is none."""
    found = _nearest_dot_git(folder)
    is_meant = found and (not os.access(found, os.R_OK | os.X_OK) or (found / "objects").is_dir())
    if is_meant and _call(folder, "rev-parse", "--resolve-git-dir", str(found)).returncode:
        raise Refusal(f"{found} is damaged, or cannot be read", "Check its permissions and its HEAD, or clone again.")
