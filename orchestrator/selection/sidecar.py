"""Bazel servers of our own, for questions that would disturb the user's checkout or analysis cache."""

import hashlib
import os
import re
import shutil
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
from orchestrator.selection.own_server import on_own_server
from orchestrator.selection.removal import remove_tree
from orchestrator.selection.repository import Repository
from orchestrator.system.files import cache_folder
from orchestrator.system.workspace import BAZEL_ROOT_MARKERS

_SERVERS = "testset-servers"
# Each checkout path leaves a copy behind, and CI makes new paths all the time.
_KEPT_UNUSED = timedelta(days=14)
_SUBMODULE_MODE = "160000"
_RELATIVE_PATH = re.compile(r"""["'](\.\./[^"'\n]+)["']""")
_PLAIN_CHECKOUT = ("index.sparse", "core.splitIndex", "core.fsmonitor", "submodule.recurse")


def with_own_server(bazel: Bazel, users_output_base: Path, purpose: str) -> Bazel:
    """Its analysis is ours to discard, whatever the flags say of the user's.

    Its output base is inside the user's. Bazel is known to work there, and the variables that repository rules
    record stay out of our cache folder, which CI jobs share.
    """
    is_ours = users_output_base.parent.name == _SERVERS
    own = on_own_server(bazel, (users_output_base.parent if is_ours else users_output_base / _SERVERS) / purpose)
    return replace(own, flags=[*own.flags, "--allow_analysis_cache_discard"])


def remove_unused_homes(root: Path) -> None:
    """Also the output bases that earlier versions kept in them, whose logs hold the environment."""
    with suppress(OSError):
        for home in [_spare_home(root), *_homes().glob("*")]:
            if home.is_symlink() or not home.is_dir():
                continue
            times = home.stat()
            if time.time() - times.st_mtime > _KEPT_UNUSED.total_seconds():
                remove_tree(home)
            for old in filter(Path.is_dir, (home / "base", home / "head")):
                remove_tree(old)
                os.utime(home, (times.st_atime, times.st_mtime))


@contextmanager
def copy_of_base(change: Change, root: Path) -> Iterator[Path]:
    """The workspace at the base. The copy is kept, so that the next one costs only the difference."""
    from filelock import FileLock  # slow to import, and most changes need no copy

    repository, home = change.repository, _home(root)
    assert repository and change.base
    # The copy repeats the whole path, which leaves room for what `../` leads to.
    tree = home / "tree" / repository.top.relative_to(repository.top.anchor)
    try:
        home.mkdir(parents=True, exist_ok=True)
        os.utime(home)  # marks it as in use
        with FileLock(home / "lock"):
            _start_over_unless_as_sparse(home, repository.sparse_patterns)
            tree.mkdir(parents=True, exist_ok=True)
            (home / "index.lock").unlink(missing_ok=True)  # left by a command that was killed
            _write_tree(repository, change.base, tree, home / "index")
            for path in _unversioned(change, repository, root):
                _borrow(path, Path(os.path.normpath(tree / os.path.relpath(path, repository.top))))
            copy = tree / root.relative_to(repository.top)
            try:
                yield copy
            finally:
                if copy.resolve() == copy:  # Bazel records there the variables that module extensions read
                    (copy / "MODULE.bazel.lock").unlink(missing_ok=True)
    except OSError as error:
        hint = "Check its permissions and the free space, or set $XDG_CACHE_HOME."
        raise InfrastructureError(f"{home}: cannot hold a copy of the base commit: {error}", hint) from error


def _home(root: Path) -> Path:
    with suppress(OSError):
        # In the workspace, Bazel would find the copy's packages.
        if not _homes().is_relative_to(root):
            _homes().mkdir(parents=True, exist_ok=True)
            if os.access(_homes(), os.W_OK):
                return _homes() / _name_for(root)
    return _spare_home(root)


def _spare_home(root: Path) -> Path:
    return Path(tempfile.gettempdir()).resolve() / f"testset-{os.getuid()}-{_name_for(root)}"


def _name_for(root: Path) -> str:
    return hashlib.sha256(bytes(root)).hexdigest()[:16]


def _homes() -> Path:
    return cache_folder().resolve() / "sidecars"


def _start_over_unless_as_sparse(home: Path, patterns: bytes) -> None:
    """The copy leaves out what the user's checkout does, or those files would seem to have been deleted."""
    record = home / "sparse"
    if patterns != (record.read_bytes() if record.exists() else b""):
        (home / "index").unlink(missing_ok=True)
        remove_tree(home / "tree")
        record.write_bytes(patterns)


def _write_tree(repository: Repository, commit: str, tree: Path, index: Path) -> None:
    git_folder = repository.entries("rev-parse", "--absolute-git-dir")[0].removesuffix("\n")
    elsewhere = [f"--git-dir={git_folder}", f"--work-tree={tree}"]
    elsewhere += [word for setting in _PLAIN_CHECKOUT for word in ("-c", f"{setting}=false")]
    for command in (["read-tree", "--reset", "-u", commit], ["clean", "-dxffq"]):
        repository.entries(*elsewhere, *command, environment={"GIT_INDEX_FILE": str(index)}, folder=tree)


def _unversioned(change: Change, repository: Repository, root: Path) -> Iterator[Path]:
    """What a build may need that no commit holds: ignored files, unchanged submodules and neighbouring folders."""
    top = repository.top
    home = _home(root)
    for path in repository.ignored():
        if "/execroot/" not in os.path.realpath(path) and not home.is_relative_to(path):
            yield path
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
