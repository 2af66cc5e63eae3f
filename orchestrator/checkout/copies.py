"""The user's workspace at another commit. The copy and its outputs are kept, so the next costs only the difference."""

import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from orchestrator import git
from orchestrator.bazel.client import Bazel
from orchestrator.checkout.homes import free_home
from orchestrator.checkout.server import Places, on_own_server, own_output_base
from orchestrator.checkout.tree import write_commit
from orchestrator.model.errors import CommandError, InfrastructureError
from orchestrator.system.workspace import BAZEL_ROOT_MARKERS

_LOCK_FILE = "MODULE.bazel.lock"
_RELATIVE_PATH = re.compile(r"""["'](\.\./[^"'\n]+)["']""")
_LOCAL_SETTINGS = ("*bazelrc*", ".bazelversion", ".bazeliskrc")
_TMP = Path("/tmp")
_SHUTDOWN_SECONDS = 60


class Checkout:
    def __init__(self, repository: git.Repository, root: Path, users_bazel: Bazel, home: Path) -> None:
        self._repository, self._root, self._users_bazel, self._home = repository, root, users_bazel, home
        self._places = Places.of(users_bazel)
        self.workspace = self._copy_of(root)
        self.output_base = own_output_base(self._places.output_base, f"checkout-{home.name}")
        self._state: object = None

    def switch(self, commit: str, overlay: Collection[Path] = (), sources: Mapping[Path, Path] | None = None) -> None:
        """`overlay` are files of the user's checkout to lay over the commit. One that is not there is taken away.

        `sources` has other places from which to take some of them.
        """
        laid = {original: (sources or {}).get(original, original) for original in overlay}
        if (state := (commit, laid)) == self._state:
            return
        self._state = None
        write_commit(self._repository, commit, self._copy_of(self._repository.top), self._home / "git")
        for original, source in laid.items():
            if (place := self._copy_of(original)).parent.resolve() == place.parent:
                place.unlink(missing_ok=True)
                if source.is_symlink() or source.is_file():
                    place.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(source, place, follow_symlinks=False)
        for original in (*self._ignored, *self._neighbours()):
            _borrow(original, self._copy_of(original))
        self._state = state

    @property
    def has_workspace(self) -> bool:
        return any((self.workspace / marker).is_file() for marker in BAZEL_ROOT_MARKERS)

    @property
    def bazel(self) -> Bazel:
        """With the user's flags, and so with their repository, disk and remote caches."""
        users, install_base = self._users_bazel, self._places.install_base
        here = self._copy_of(users.folder)
        own = replace(on_own_server(users, self.output_base), folder=here if here.is_dir() else self.workspace)
        if install_base.is_relative_to(self._root):  # by a relative path, which would lead into the copy
            own = replace(own, startup_flags=[*own.startup_flags, f"--output_user_root={install_base.parents[1]}"])
        return own

    def sandbox_flags(self) -> list[str]:
        """Let actions in the copy see what the user's do.

        The Linux sandbox has a /tmp of its own, into which Bazel brings only the folders that hold the workspace and
        the output base. The user's are often beside Bazel's own files and local modules.
        """
        users = (self._places.install_base, self._root)
        shown = {*map(_folder_in_tmp, (*users, *map(Path.resolve, users)))}
        shown -= {_folder_in_tmp(self.workspace), _folder_in_tmp(self.output_base)}
        folders = sorted(str(folder) for folder in shown if folder and folder.is_dir())
        return [f"--sandbox_add_mount_pair={folder}".replace(":", r"\:") for folder in folders]

    def stop_server(self) -> None:
        with suppress(CommandError):
            if (self.output_base / "server").is_dir():
                replace(self.bazel, flags=(), stall_timeout=_SHUTDOWN_SECONDS).ask("shutdown")

    def _copy_of(self, path: Path) -> Path:
        """The copy repeats the whole path, which leaves room for what `../` leads to."""
        return self._home / "tree" / path.relative_to(path.anchor)

    @cached_property
    def _ignored(self) -> list[Path]:
        """A build may need them, and no commit holds them."""
        paths = self._repository.ignored()
        return [
            path for path in paths if "/execroot/" not in os.path.realpath(path) and not self._home.is_relative_to(path)
        ]

    def _neighbours(self) -> Iterator[Path]:
        """Local modules that lie beside the repository."""
        for file in filter(Path.is_file, (self.workspace / marker for marker in BAZEL_ROOT_MARKERS)):
            for relative in _RELATIVE_PATH.findall(file.read_text(errors="replace")):
                if not (path := Path(os.path.normpath(self._root / relative))).is_relative_to(self._repository.top):
                    yield path


@contextmanager
def open_checkout(repository: git.Repository, root: Path, users_bazel: Bazel) -> Iterator[Checkout]:
    """`root` is the user's Bazel workspace. Their files, index and analysis are not touched."""
    try:
        with free_home(root) as home:
            checkout = Checkout(repository, root, users_bazel, home)
            try:
                yield checkout
            finally:
                # Bazel records there the variables that module extensions read.
                if checkout.workspace.resolve() == checkout.workspace:
                    (checkout.workspace / _LOCK_FILE).unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        hint = "Check its permissions and the free space, or set $XDG_CACHE_HOME."
        raise InfrastructureError(f"The copy of another commit cannot be written: {error}", hint) from error


def local_settings(root: Path) -> list[Path]:
    """Bazel's settings that no commit holds, such as those that a CI job writes. Every commit is run with them."""
    settings = (f":(glob){pattern}" for pattern in _LOCAL_SETTINGS)
    return [
        root / name for name in git.entries(root, "ls-files", "-z", "--others", "--exclude-standard", "--", *settings)
    ]


def _borrow(original: Path, place: Path) -> None:
    # Below a link is the user's own checkout, which is not ours to write in.
    if os.path.lexists(place) or place.parent.resolve() != place.parent:
        return
    place.parent.mkdir(parents=True, exist_ok=True)
    if original.name == _LOCK_FILE:
        shutil.copyfile(original, place)
    else:
        place.symlink_to(original)


def _folder_in_tmp(place: Path) -> Path | None:
    return next((folder for folder in (place, *place.parents) if folder.parent == _TMP), None)
