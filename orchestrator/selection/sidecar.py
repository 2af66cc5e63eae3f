"""Bazel servers of our own, for questions that would disturb the user's checkout or analysis cache."""

import hashlib
import os
import re
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from orchestrator.bazel.client import Bazel
from orchestrator.model.errors import InfrastructureError
from orchestrator.selection.change import Change
from orchestrator.selection.removal import remove_tree
from orchestrator.selection.repository import Repository
from orchestrator.system.files import cache_folder
from orchestrator.system.workspace import BAZEL_ROOT_MARKERS

# Long enough for the next command of a script, and short enough to leave no gigabytes of memory in use.
_IDLE_SECONDS = 30
# Each checkout path leaves a copy and its external repositories behind, and CI makes new paths all the time.
_KEPT_UNUSED = timedelta(days=14)
_SUBMODULE_MODE = "160000"
_RELATIVE_PATH = re.compile(r"""["'](\.\./[^"'\n]+)["']""")
_PLAIN_CHECKOUT = ("core.sparseCheckout", "core.splitIndex", "core.fsmonitor", "submodule.recurse")


def with_own_server(bazel: Bazel, root: Path, purpose: str) -> Bazel:
    """Its analysis is ours to discard, whatever the flags say of the user's."""
    home = _home(root)
    with suppress(OSError):
        home.mkdir(parents=True, exist_ok=True)
        os.utime(home)  # marks it as in use
        _remove_unused_homes()
    own = [f"--output_base={home / purpose}", f"--max_idle_secs={_IDLE_SECONDS}"]
    flags = [*bazel.flags, "--allow_analysis_cache_discard"]
    return replace(bazel, startup_flags=[*bazel.startup_flags, *own], flags=flags)


@contextmanager
def copy_of_base(change: Change, root: Path) -> Iterator[Path]:
    """The workspace at the base. The copy is kept, so that the next one costs only the difference."""
    from filelock import FileLock  # slow to import, and most changes need no copy

    repository, home = change.repository, _home(root)
    assert repository and change.base
    # The copy repeats the whole path, which leaves room for what `../` leads to.
    tree = home / "tree" / repository.top.relative_to(repository.top.anchor)
    try:
        tree.mkdir(parents=True, exist_ok=True)
        with FileLock(home / "lock"):
            (home / "index.lock").unlink(missing_ok=True)  # left by a command that was killed
            _write_tree(repository, change.base, tree, home / "index")
            for path in _unversioned(change, repository, root):
                _borrow(path, Path(os.path.normpath(tree / os.path.relpath(path, repository.top))))
            yield tree / root.relative_to(repository.top)
    except OSError as error:
        hint = "Check its permissions and the free space, or set $XDG_CACHE_HOME."
        raise InfrastructureError(f"{home}: cannot hold a copy of the base commit: {error}", hint) from error


def _home(root: Path) -> Path:
    name = hashlib.sha256(bytes(root)).hexdigest()[:16]
    home = _homes() / name
    if home.is_relative_to(root):  # Bazel would find the copy's packages
        home = Path(tempfile.gettempdir()).resolve() / f"testset-{os.getuid()}-{name}"
    return home


def _homes() -> Path:
    return cache_folder().resolve() / "sidecars"


def _remove_unused_homes() -> None:
    for home in list(_homes().iterdir()):
        status = home.lstat()
        if stat.S_ISDIR(status.st_mode) and time.time() - status.st_mtime > _KEPT_UNUSED.total_seconds():
            remove_tree(home)


def _write_tree(repository: Repository, commit: str, tree: Path, index: Path) -> None:
    git_folder = repository.entries("rev-parse", "--absolute-git-dir")[0].removesuffix("\n")
    elsewhere = [f"--git-dir={git_folder}", f"--work-tree={tree}"]
    elsewhere += [word for setting in _PLAIN_CHECKOUT for word in ("-c", f"{setting}=false")]
    for command in (["read-tree", "--reset", "-u", commit], ["clean", "-dxffq"]):
        repository.entries(*elsewhere, *command, environment={"GIT_INDEX_FILE": str(index)}, folder=tree)


def _unversioned(change: Change, repository: Repository, root: Path) -> Iterator[Path]:
    """What a build may need that no commit holds: ignored files, unchanged submodules and neighbouring folders."""
    top = repository.top
    for name in repository.entries("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"):
        if "/execroot/" not in os.path.realpath(top / name) and not _home(root).is_relative_to(top / name):
            yield top / name
    if (top / ".gitmodules").exists():
        for entry in repository.entries("ls-files", "-z", "--stage"):
            if entry.startswith(_SUBMODULE_MODE) and (path := top / entry.partition("\t")[2]) not in change.files:
                yield path
    for marker in BAZEL_ROOT_MARKERS:
        with suppress(OSError):
            for relative in _RELATIVE_PATH.findall((root / marker).read_text(errors="replace")):
                if not (path := Path(os.path.normpath(root / relative))).is_relative_to(top):
                    yield path


def _borrow(original: Path, place: Path) -> None:
    with suppress(OSError):
        place.rmdir()  # git leaves an empty folder for a submodule
    # Below a link is the user's own checkout, which is not ours to write in.
    if os.path.lexists(place) or place.parent.resolve() != place.parent:
        return
    place.parent.mkdir(parents=True, exist_ok=True)
    if original.name == "MODULE.bazel.lock":
        shutil.copyfile(original, place)
    else:
        place.symlink_to(original)
