"""Questions about a folder that may be in no repository. Then the answer is none."""

import os
from contextlib import suppress
from pathlib import Path

from orchestrator.git.command import Refusal, ask


def head_commit(folder: Path) -> str | None:
    """None outside a repository, and before the first commit."""
    commit = ask(folder, "rev-parse", "--verify", "--quiet", "HEAD")
    if commit is None:
        current_branch(folder)  # raises if the branch is damaged, which rev-parse takes for one with no commit
    return commit


def current_branch(folder: Path) -> str | None:
    return ask(folder, "symbolic-ref", "--quiet", "--short", "HEAD")


def top_level(folder: Path) -> Path | None:
    found = ask(folder, "rev-parse", "--show-toplevel")
    return Path(found) if found else None


def find_commit(folder: Path, revision: str) -> str | None:
    """In full."""
    verify = ("rev-parse", "--verify", "--quiet", "--end-of-options")
    # It is resolved by itself first, since `:/text` would swallow a suffix.
    found = ask(folder, *verify, revision)
    return found and ask(folder, *verify, f"{found.lstrip('^')}^{{commit}}")


def common_ancestor(folder: Path, one: str, other: str) -> str | None:
    return ask(folder, "merge-base", one, other)


def is_ancestor_or_unknown(folder: Path, commit: str) -> bool:
    """False only for a commit that this repository has, and HEAD does not."""
    known = find_commit(folder, commit)
    return not known or common_ancestor(folder, known, "HEAD") == known


def was_deleted(folder: Path, name: str) -> bool:
    """Whether git has had a file that is no longer there."""
    if not name or name.startswith(("/", "../")) or os.path.lexists(folder / name) or left_out(folder, name):
        return False
    return bool(ask(folder, "log", "-1", "--format=%H", "--", f":(literal){name}"))


def left_out(folder: Path, place: str = ".") -> list[str]:
    """The tracked files at or under `place` that a sparse checkout keeps off the disk. Names start from `folder`."""
    listing = ask(folder, "ls-files", "-z", "-t", "--", f":(literal){place}") or ""
    skipped = (entry[2:] for entry in listing.split("\0") if entry.startswith("S "))
    return [name for name in skipped if not os.path.lexists(f"{folder}/{name}")]


def left_out_content(folder: Path, name: str) -> bytes:
    return os.fsencode(ask(folder, "cat-file", "blob", f":0:./{name}") or "")


def content_if_left_out(file: Path) -> bytes | None:
    """What a file that is not on disk holds, if a sparse checkout is the reason. These files need no git."""
    folder = next(filter(os.path.isdir, file.parents))
    with suppress(Refusal):
        if names := left_out(folder, str(file.relative_to(folder))):
            return left_out_content(folder, names[0])
    return None
