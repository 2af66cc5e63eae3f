"""Digests of source files, and a quick way to tell that the build graph cannot have changed."""

import hashlib
import os
import stat
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property, partial
from operator import attrgetter
from pathlib import Path

from orchestrator.bazel.graph import Digest, Node, PathEraser, Setup, digest_of
from orchestrator.bazel.memo import Memo

# A file can change again within one tick of its clock, and some file systems tick slowly.
_SETTLING_NANOSECONDS = 2_000_000_000
# A larger file of a repository is taken to be a download, which holds no path of this checkout.
_GENERATED_TEXT_LIMIT = 1 << 20
_DEFINITION_PREFIXES = ("BUILD", "WORKSPACE", ".bazel")
_DEFINITION_SUFFIXES = (".bzl", ".bazel", ".scl", "bazelrc")
_RC_FILES = ("/etc/bazel.bazelrc", "~/.bazelrc")
# Bazel's cache of repositories, whose files nobody edits.
_FETCHED_REPOSITORIES = "/cache/repos/"


class SourceDigests:
    """Reads a file again only when its size, mode or times have changed."""

    def __init__(self, root: Path, output_base: str) -> None:
        self._external = f"{output_base}/external/"
        self._eraser = PathEraser(root, output_base)
        self._memo = Memo("sources", (root, output_base), dict[str, tuple[int, Digest]])
        self._known = self._memo.read() or {}
        self._seen: dict[str, tuple[int, Digest]] = {}

    def own_digest(self, node: Node) -> Digest | None:
        """A node's definition, with a source file's content and mode. None if that cannot be read."""
        if not node.path or node.definition is None:
            return node.definition
        try:
            return node.definition + self._digest(node.path, ())
        except (OSError, ValueError):
            return None

    def digest_of_files(self, paths: Iterable[str]) -> list[Digest]:
        """One for each that is a file which can be read."""
        digests = []
        for path in paths:
            with suppress(OSError, ValueError):
                digests += [self._digest(path, ())] if Path(path).is_file() else []
        return digests

    def save(self) -> None:
        if not self._seen.items() <= self._known.items():
            self._known |= self._seen
            self._memo.write({path: entry for path, entry in self._known.items() if path.isprintable()})

    def _digest(self, path: str, enclosing: tuple[int, ...]) -> Digest:
        status = os.stat(path)  # noqa: PTH116 (there can be millions, and a Path costs more than the call)
        if stat.S_ISDIR(status.st_mode) and status.st_ino not in enclosing:
            inside = (*enclosing, status.st_ino)
            names = sorted(child.name for child in Path(path).iterdir())
            return digest_of(os.fsencode(name) + b"/" + self._digest(f"{path}/{name}", inside) for name in names)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(f"{path} is no regular file")
        stamp = _stamp(status)
        entry = self._seen.get(path) or self._known.get(path)
        if entry is None or entry[0] != stamp:
            entry = stamp, digest_of([b"x" if status.st_mode & stat.S_IXUSR else b"-", self._content(path, status)])
            if time.time_ns() - status.st_ctime_ns > _SETTLING_NANOSECONDS:
                self._seen[path] = entry
        return entry[1]

    def _content(self, path: str, status: os.stat_result) -> Digest:
        with Path(path).open("rb") as file:
            if not path.startswith(self._external) or status.st_size > _GENERATED_TEXT_LIMIT:
                return hashlib.file_digest(file, "sha256").digest()
            # Repository rules write the checkout's paths into their files.
            return hashlib.sha256(self._eraser.erase(file.read())).digest()


class Stamps:
    """The files at one moment. Each stamp is taken when it is first asked for."""

    def __init__(self, root: Path, own_files: Collection[Path]) -> None:
        self._root, self._own_files = root, own_files
        self._repositories = cache(partial(_repositories_stamp, root))

    @cached_property
    def workspace(self) -> Digest:
        """Changes when a file comes or goes, which globs see, or when one that defines targets is written."""
        return digest_of(_survey(str(self._root), {*map(str, self._own_files), *_ignored_folders(self._root)}))

    @cached_property
    def own_files(self) -> set[str]:
        """Those that exist. They are no part of the other stamp, or a command would spoil what it has just kept."""
        return {str(path) for path in self._own_files if path.is_relative_to(self._root) and path.exists()}

    def surroundings(self, setup: Setup) -> Digest:
        """The same for what is outside the workspace: rc files, files that flags name, and other repositories."""
        files = (_describe(str(Path(path).expanduser())) for path in (*_RC_FILES, *setup.rc_files, *setup.files))
        return digest_of([*files, self._repositories(setup.output_base)])


class Stamper:
    """Lets two readers who look at the same moment share one walk through the files."""

    def __init__(self, root: Path, own_files: Collection[Path]) -> None:
        self._new = partial(Stamps, root.resolve(), [path.resolve() for path in own_files])
        self._held: Stamps | None = None

    def peek(self) -> Stamps:
        """The next `take` gets these too, so Bazel must not run in between."""
        self._held = self._new()
        return self._held

    def take(self) -> Stamps:
        held, self._held = self._held, None
        return held or self._new()


def _repositories_stamp(root: Path, output_base: str) -> Digest:
    parts = []
    for entry in _entries(f"{output_base}/external"):
        # Bazel rewrites a repository's marker when it fetches it, but a link can lead to files that someone edits.
        parts.append(_describe(entry.path))
        for link in _links_in(entry) if entry.name != "bazel_tools" else ():
            target = Path(os.path.realpath(link.path))
            if target != root and _FETCHED_REPOSITORIES not in str(target):
                parts += [_describe(link.path), *_survey(str(target), _ignored_folders(target))]
    return digest_of(parts)


def _links_in(repository: os.DirEntry[str]) -> list[os.DirEntry[str]]:
    """A local repository is a link itself, or a folder of links."""
    return (
        [repository] if repository.is_symlink() else [each for each in _entries(repository.path) if each.is_symlink()]
    )


def _survey(top: str, skipped: Collection[str]) -> Iterator[bytes]:
    followed = {top}
    pending = [top]
    while pending:
        folder = pending.pop()
        names = [folder]
        for entry in _entries(folder):
            name = entry.name
            if (
                name == "MODULE.bazel.lock"
                or entry.path in skipped
                or (entry.is_symlink() and _leads_to_outputs(entry))
            ):
                continue
            if not _is_folder(entry):
                names.append(name)
                if name.startswith(_DEFINITION_PREFIXES) or name.endswith(_DEFINITION_SUFFIXES):
                    yield _describe(entry.path)
                continue
            names.append(f"{name}/")
            path = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
            if path != entry.path:
                names.append(path)
            if name != ".git" and path not in followed:
                followed.add(path)
                pending.append(path)
        yield os.fsencode("\0".join(names))


def _leads_to_outputs(link: os.DirEntry[str]) -> bool:
    return "/execroot/" in os.path.realpath(link.path) and "/execroot/" not in link.path


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return sorted(entries, key=attrgetter("name"))
    return []


def _ignored_folders(root: Path) -> set[str]:
    with suppress(OSError):
        return {str(root / line) for line in os.fsdecode((root / ".bazelignore").read_bytes()).splitlines()}
    return set()


def _describe(path: str) -> bytes:
    with suppress(OSError):
        return b"%s %d" % (os.fsencode(path), _stamp(Path(path).stat()))
    return b""


def _stamp(status: os.stat_result) -> int:
    return hash((status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino, status.st_mode))
