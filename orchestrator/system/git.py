"""Asks git, without touching the index."""

import os
import subprocess
from pathlib import Path


def ask_git(folder: Path, *arguments: str) -> str | None:
    """What git prints, less the final newline; None if git fails, is missing, or this is no repository."""
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *arguments], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError:
        return None
    return os.fsdecode(done.stdout).removesuffix("\n") if done.returncode == 0 else None


def head_commit(folder: Path) -> str | None:
    return ask_git(folder, "rev-parse", "--verify", "--quiet", "HEAD")


def current_branch(folder: Path) -> str | None:
    return ask_git(folder, "symbolic-ref", "--quiet", "--short", "HEAD")


def top_level(folder: Path) -> Path | None:
    found = ask_git(folder, "rev-parse", "--show-toplevel")
    return Path(found) if found else None
