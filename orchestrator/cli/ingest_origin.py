"""Which code a saved stream tested, and whether that is the code in this workspace."""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path

from orchestrator.bazel.invocation import Invocation
from orchestrator.bazel.saved_stream import SavedStream
from orchestrator.engine.session import Origin
from orchestrator.model.labels import Label
from orchestrator.system import git
from orchestrator.system.checkout import Checkout


class Whereabouts:
    def __init__(self, root: Path, own_files: Collection[Path], given_commit: str | None) -> None:
        """`own_files` are the streams and what we write: no test reads them."""
        self._root = root
        self._own_files = [path.resolve() for path in own_files]
        self._head = git.head_commit(root)
        self._given_commit = self._resolved(given_commit.strip()) if given_commit else None

    def commit_of(self, invocation: Invocation) -> str | None:
        return self._named_commit(invocation) or self._head

    def code_difference(self, invocation: Invocation) -> str | None:
        """How the workspace differs from what the stream tested, or may."""
        commit = self.commit_of(invocation)
        if commit is None or self._head is None:
            return "the commit, which is unknown outside a git checkout"
        if commit != self._head:
            return f"the commit ({commit[:12]} in the stream, {self._head[:12]} here)"
        # A named commit vouches for a later checkout of it. That HEAD is the one is only a guess, so it is checked.
        is_named = self._named_commit(invocation) is not None
        for path, changed_ms in self._uncommitted if is_named else (*self._uncommitted, *self._tracked):
            if changed_ms > invocation.started_ms:
                advice = "" if is_named else "; if this is only a later checkout of the same commit, pass --commit"
                return f"the files ({path} changed after the stream began{advice})"
        return None

    def origin_of(self, stream: SavedStream, tests: Iterable[Label]) -> Origin:
        """What can be said of the stream's inputs without Bazel."""
        flags = stream.invocation.flags.digest
        if self.code_difference(stream.invocation):
            return self.foreign_origin(stream, tests)
        checkout = Checkout(self._root, f"{flags} {stream.invocation.bazel_version}", self._own_files)
        return Origin(checkout.commit, checkout.branch, checkout.identify(tests))

    def foreign_origin(self, stream: SavedStream, tests: Iterable[Label]) -> Origin:
        """Inputs that other streams of the same commit and flags share, and that no run in this workspace does."""
        invocation = stream.invocation
        commit = self.commit_of(invocation)
        known = commit if commit and commit != "unknown" else stream.result.identity
        inputs = hashlib.sha256(repr((known, invocation.flags.digest, invocation.bazel_version)).encode()).hexdigest()
        branch = git.current_branch(self._root) if commit and commit == self._head else None
        return Origin(commit, branch, dict.fromkeys(tests, inputs[:12]))

    def _named_commit(self, invocation: Invocation) -> str | None:
        own = invocation.commit
        if self._given_commit or own is None:
            return self._given_commit
        return self._resolved(own) if re.fullmatch("[0-9a-fA-F]{7,}", own) else own

    def _resolved(self, commit: str) -> str:
        """In full, if this repository has it."""
        asked = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{commit}^{{commit}}")
        return (self._head and git.ask_git(self._root, *asked)) or commit

    @cached_property
    def _uncommitted(self) -> list[tuple[str, float]]:
        entries = self._listed("status", "--porcelain", "-z", "--no-renames", "--untracked-files=no")
        return list(self._change_times((entry[3:] for entry in entries), deleted_too=True))

    @cached_property
    def _tracked(self) -> list[tuple[str, float]]:
        """Only the newest of the tracked files."""
        times = self._change_times(self._listed("ls-files", "-z", "--full-name"), deleted_too=False)
        return sorted(times, key=lambda item: item[1])[-1:]

    def _listed(self, *git_listing: str) -> list[str]:
        return [entry for entry in (git.ask_git(self._root, *git_listing) or "").split("\0") if entry]

    def _change_times(self, names: Iterable[str], deleted_too: bool) -> Iterator[tuple[str, float]]:
        top = git.top_level(self._root) or self._root
        own = tuple(f"{path}/" for path in self._own_files)
        for name in names:
            if name.endswith("MODULE.bazel.lock") or f"{top}/{name}/".startswith(own):
                continue
            path = top / name
            # A deletion leaves its time on the folder.
            for place in (path, *path.parents) if deleted_too else (path,):
                try:
                    yield name, place.lstat().st_mtime * 1000
                    break
                except OSError:
                    continue
