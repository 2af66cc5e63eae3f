"""The files that a change touches."""

import os
import re
import shutil
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from functools import partial
from pathlib import Path

from orchestrator.git import Repository
from orchestrator.model.errors import UsageError
from orchestrator.system.scratch import scratch_folder
from orchestrator.system.workspace import Workspace

_REGULAR_FILE_MODE = "100"


class Edit(Enum):
    IN_PLACE = "the content or mode of a regular file"
    OTHER = "a file that came or went, a link or a submodule; or it is not known"
    IGNORED = "a file that git ignores, and that was written after the base"


@dataclass(frozen=True)
class Ignored:
    """Git cannot say what an ignored file held at the base, so one that is younger than the base may have changed."""

    tops: frozenset[Path]
    """The ignored files and folders."""
    since: int
    own_files: Collection[Path]

    def covers(self, path: Path) -> bool:
        return not self.tops.isdisjoint((path, *path.parents))

    def young(self, paths: Iterable[Path]) -> dict[Path, Edit]:
        return _without(self.own_files, {path: Edit.IGNORED for path in paths if self._is_young(path)})

    def _is_young(self, path: Path) -> bool:
        with suppress(OSError, ValueError):
            # No tool can set this time back, as many do with the time of modification.
            return int(max(path.stat().st_ctime, path.lstat().st_ctime)) > self.since
        return False


@dataclass(frozen=True)
class ChangedFiles:
    files: Mapping[Path, Edit]
    repository: Repository | None
    base: str | None = None
    """The commit that it starts from, where that is known."""
    unplaced: Sequence[Path] = ()
    """Named files of which neither the disk nor git can say that they ever were, or never were."""
    ignored: Ignored | None = None


def change_since(ref: str, root: Path, own_files: Collection[Path]) -> ChangedFiles:
    """From the merge base of `ref` and HEAD to the working tree."""
    repository = Repository.around(root)
    if repository is None:
        raise UsageError(
            f"--diff-base needs git and a repository, and {root} is in none that git can read",
            "Check `git status` there, or name the files with --changed-files.",
        )
    base = repository.merge_base(repository.commit_named(ref, "--diff-base"), "HEAD", f"--diff-base {ref}")
    files = _tracked_changes(repository, base)
    for name in repository.entries("ls-files", "-z", "--others", "--exclude-standard"):
        if not _is_by_product(path := repository.top / name):
            files[path] = Edit.OTHER
    ignored = _without(own_files, {path: Edit.IGNORED for path in repository.ignored() if not _is_by_product(path)})
    since = repository.commit_time(base)
    doubtful = Ignored(frozenset(ignored), since, own_files) if ignored else None
    return ChangedFiles(_without(own_files, files), repository, base, ignored=doubtful)


def change_of(lists: Iterable[str], workspace: Workspace, own_files: Collection[Path]) -> ChangedFiles:
    """From lists of names, divided by commas or line ends."""
    repository = Repository.around(workspace.bazel_root)
    folders = [workspace.here, workspace.bazel_root, *([repository.top] if repository else [])]
    files: list[Path] = []
    missing: dict[str, list[Path]] = {}
    for line in (line for listed in lists for line in re.split(r"[\r\n]+", listed.removeprefix("\ufeff"))):
        for name in filter(str.strip, [line] if _existing(line, folders) else line.split(",")):
            spellings = [name, _unquoted(name.strip()), name.strip().replace("\\", "/")]
            if found := next(filter(None, (_existing(spelling, folders) for spelling in spellings)), None):
                files.append(found)
            else:
                # A name is from where the user stands, but lists that git made are from its top.
                missing[name] = [_place(folder, spelling) for spelling in spellings[1:] for folder in folders]
    deleted, unplaced = _deleted(missing, folders, repository)
    return ChangedFiles(
        _without(own_files, dict.fromkeys([*files, *deleted], Edit.OTHER)), repository, unplaced=unplaced
    )


def _deleted(
    missing: Mapping[str, list[Path]], folders: list[Path], repository: Repository | None
) -> tuple[list[Path], list[Path]]:
    """The files that the names may have been, and those of them that are in no folder that is there."""
    places = {place for meanings in missing.values() for place in meanings}
    known = repository.ever_held(places) if repository and places else set()
    deleted, unplaced = [*known], []
    for name, meanings in missing.items():
        if known.intersection(meanings):
            continue
        is_list = len(words := name.split()) > 1 and any(_existing(word, folders) for word in words)
        if is_list or (repository and all(map(repository.has_whole_history_of, meanings))):
            hint = "Divide the names with commas or line ends." if words[1:] else "Check it, or use --diff-base."
            raise UsageError(f"--changed-files: {name.strip()!r} does not exist, and git has no record of it", hint)
        deleted += meanings
        if words[1:] or not any(place.parent.is_dir() for place in meanings):
            unplaced.append(meanings[0])
    return deleted, unplaced


def _existing(name: str, folders: list[Path]) -> Path | None:
    return next((_place(folder, name) for folder in folders if name and os.path.lexists(folder / name)), None)


def _place(folder: Path, name: str) -> Path:
    path = Path(os.path.normpath(folder / name))
    return Path(os.path.realpath(path.parent), path.name)


def _unquoted(name: str) -> str:
    """Git prints an unusual name in quotes, with escapes."""
    with suppress(UnicodeError):
        if re.fullmatch(r'".*"', name):
            return os.fsdecode(os.fsencode(name[1:-1]).decode("unicode_escape").encode("latin-1"))
    return name


def _tracked_changes(repository: Repository, base: str) -> dict[Path, Edit]:
    with scratch_folder() as scratch:
        # `git diff` refreshes the index, so it gets a copy.
        index = Path(scratch, "index")
        with suppress(FileNotFoundError):
            shutil.copy2(repository.git_path("index"), index)
        settings = ("diff.autoRefreshIndex=true", "core.splitIndex=false", "core.ignoreStat=false")
        in_copy = partial(
            repository.entries,
            *(word for setting in settings for word in ("-c", setting)),
            environment={"GIT_INDEX_FILE": str(index)},
        )
        for flag, names in _unwatched_files(repository).items():
            in_copy("update-index", flag, "-z", "--stdin", feed="".join(f"{name}\0" for name in names))
        entries = in_copy("diff", "--raw", "-z", "--no-renames", "--no-color", "--ignore-submodules=none", base, "--")
    files = {}
    for summary, name in zip(entries[::2], entries[1::2], strict=True):
        modes = summary.removeprefix(":").split()[:2]
        in_place = all(mode.startswith(_REGULAR_FILE_MODE) for mode in modes)
        files[repository.top / name] = Edit.IN_PLACE if in_place else Edit.OTHER
    return files


def _unwatched_files(repository: Repository) -> dict[str, list[str]]:
    """Those that git was told not to look at, under the flag that undoes it. Bazel reads them all the same."""
    unwatched: dict[str, list[str]] = {}
    for mark, name in ((entry[0], entry[2:]) for entry in repository.entries("ls-files", "-z", "-v")):
        # What a sparse checkout leaves out is not deleted.
        if mark in "Ss" and (not repository.sparse_patterns or os.path.lexists(repository.top / name)):
            unwatched.setdefault("--no-skip-worktree", []).append(name)
        if mark.islower():
            unwatched.setdefault("--no-assume-unchanged", []).append(name)
    return unwatched


def _is_by_product(untracked: Path) -> bool:
    """Whether Bazel made the file, or it is where our own output is going."""
    if untracked.name == "MODULE.bazel.lock" or (untracked.name.startswith("bazel-") and untracked.is_symlink()):
        return True
    with suppress(OSError, ValueError):
        return any(os.path.samestat(untracked.stat(), os.fstat(out.fileno())) for out in (sys.stdout, sys.stderr))
    return False


def _without(own_files: Collection[Path], files: Mapping[Path, Edit]) -> dict[Path, Edit]:
    ours = tuple(f"{path.resolve()}/" for path in own_files)
    return {path: files[path] for path in sorted(files) if not f"{path}/".startswith(ours)}
