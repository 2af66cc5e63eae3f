"""Writes any commit into a folder, at the cost of what differs from the last one."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path

from orchestrator import git
from orchestrator.system.scratch import remove_tree

# Git sets these for its hooks and aliases. They would aim our work at the user's own files.
_UNSET = dict.fromkeys(("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"), "")
_PLAIN = ("index.sparse", "core.splitIndex", "core.fsmonitor", "submodule.recurse", "core.bare")
_WITHOUT_EXTRAS = (*(word for name in _PLAIN for word in ("-c", f"{name}=false")), "-c", f"core.hooksPath={os.devnull}")
_SUBMODULE = re.compile(r"160000 (\w+) \d\t(.+)", re.DOTALL)


def write_commit(repository: git.Repository, commit: str, tree: Path, records: Path) -> None:
    """The tree is a worktree that the repository does not know of, with its index in `records`.

    So git works in it, with the user's filters, and nothing of the user's is written to. No hook runs.
    """
    try:
        _write(repository, commit, tree, records)
    except git.Refusal:  # what an earlier commit left, such as a submodule whose clone has gone, can be in the way
        remove_tree(tree)
        remove_tree(records)
        _write(repository, commit, tree, records)


def export(repository: git.Repository, commit: str | None, files: Collection[Path], folder: Path) -> dict[Path, Path]:
    """Write files of a commit, or else of the index, into an empty folder. Gives each one's place, there or not."""
    index = {"GIT_INDEX_FILE": str(folder / "index")} if commit else {}
    ask = partial(repository.entries, *_WITHOUT_EXTRAS, "-c", "core.sparseCheckout=false", environment=index)
    if commit:
        ask("read-tree", commit)
    names = "".join(f"{name}\0" for name in {*map(repository.relative, files)}.intersection(ask("ls-files", "-z")))
    ask("checkout-index", "-z", "--stdin", f"--prefix={folder}/files/", feed=names)
    return {path: folder / "files" / repository.relative(path) for path in files}


def _write(repository: git.Repository, commit: str, tree: Path, records: Path) -> None:
    _link(repository, commit, tree, records)
    settings = [*_WITHOUT_EXTRAS, "-c", f"core.sparseCheckout={bool(repository.sparse_patterns)}"]

    def in_tree(*arguments: str) -> list[str]:
        return git.entries(
            tree, f"--git-dir={records}", f"--work-tree={tree}", *settings, *arguments, environment=_UNSET
        )

    in_tree("read-tree", "--reset", "-u", commit)
    in_tree("clean", "-dxffq")
    for entry in in_tree("ls-files", "-z", "--stage") if (tree / ".gitmodules").is_file() else ():
        if submodule := _SUBMODULE.fullmatch(entry):
            pinned, name = submodule.groups()
            _write_submodule(git.Repository(repository.top / name), pinned, tree / name, records / "submodules" / name)


def _write_submodule(original: git.Repository, pinned: str, tree: Path, records: Path) -> None:
    """From the user's own clone, so that no network is needed. One that lacks the commit leaves the folder empty."""
    if (original.top / ".git").exists() and git.find_commit(original.top, pinned):
        write_commit(original, pinned, tree, records)
    elif tree.is_dir():
        remove_tree(tree)
        tree.mkdir(exist_ok=True)


def _link(repository: git.Repository, commit: str, tree: Path, records: Path) -> None:
    shared = repository.top / repository.text("rev-parse", "--git-common-dir")
    # The copy leaves out what the user's checkout does, or those files would seem to have been deleted.
    wanted = {"commondir": os.fsencode(f"{shared}\n"), "info/sparse-checkout": repository.sparse_patterns}
    with suppress(FileNotFoundError):
        if not (tree / ".git").is_file() or any((records / name).read_bytes() != wanted[name] for name in wanted):
            remove_tree(tree)
            (records / "index").unlink()
    (records / "info").mkdir(parents=True, exist_ok=True)
    for name, content in {**wanted, "HEAD": f"{commit}\n".encode()}.items():
        (records / name).write_bytes(content)
    (records / "index.lock").unlink(missing_ok=True)  # left by a command that was killed
    tree.mkdir(parents=True, exist_ok=True)
    (tree / ".git").write_bytes(os.fsencode(f"gitdir: {records}\n"))
