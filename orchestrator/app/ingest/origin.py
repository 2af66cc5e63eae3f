"""Which commit a saved stream tested, as far as git and the times of files can say."""

import hashlib
import re
import time
from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path

from orchestrator import git
from orchestrator.bazel.invocation import Invocation
from orchestrator.bazel.saved_stream import SavedStream
from orchestrator.engine.session import Origin
from orchestrator.git.head_times import HeadTimes
from orchestrator.git.tree_state import TreeState
from orchestrator.model.labels import Label
from orchestrator.system.files import changed_ms

# A file's clock ticks more coarsely than Bazel's.
_CLOCK_SLACK_MS = 50


class StreamOrigins:
    def __init__(self, root: Path, own_files: Collection[Path], given_commit: str | None) -> None:
        """`own_files` are the streams and what we write: no test reads them."""
        self._root = root
        self._own_files = [path.resolve() for path in own_files]
        self._head = git.head_commit(root)
        self._resolved, self._checkout = cache(self._in_full), cache(self._state_of_checkout)
        self._given_commit = self._resolved(given_commit.strip()) if given_commit else None

    def commit_of(self, invocation: Invocation) -> str | None:
        return self._named_commit(invocation) or (None if self.staleness(invocation) else self._head)

    def staleness(self, invocation: Invocation) -> str:
        """Why the stream cannot be of HEAD, where the user has not said that another commit is meant."""
        began = invocation.started_ms
        if self._given_commit or not self._head or not began or self._named_commit(invocation) == self._head:
            return ""
        times = self._head_times
        earlier_head = times.head_at(began) if self._ran_here(invocation) else None
        if earlier_head:
            return "" if earlier_head == self._head else f"it began before HEAD ({self._head[:12]}) was checked out"
        return f"it began before HEAD ({self._head[:12]}) was committed" if began < times.committed_ms else ""

    def commit_difference(self, invocation: Invocation) -> str:
        commit = self.commit_of(invocation)
        if commit is None or self._head is None:
            return "the commit, which is unknown outside a git checkout"
        return "" if commit == self._head else f"the commit ({commit[:12]} in the stream, {self._head[:12]} here)"

    def checkout_change(self, stream: SavedStream) -> str:
        """How the tracked files may differ from those that the stream tested."""
        if not self._ran_here(stream.invocation):
            return "the checkout (the stream is from another folder)"
        if stream.invocation.started_ms > (stream.written_ms or time.time() * 1000) + _CLOCK_SLACK_MS:
            return "the clock (the stream began after it was written, so file times show nothing)"
        return self._file_change(stream.invocation, [*self._uncommitted, *self._tracked])

    def origin_of(self, stream: SavedStream, tests: Iterable[Label]) -> Origin:
        """What can be said of the stream's inputs without Bazel."""
        invocation = stream.invocation
        # A named commit vouches for a later checkout of it. That HEAD is the one is only a guess, so it is checked.
        is_named = self._named_commit(invocation) is not None
        if self.commit_difference(invocation) or (
            self._file_change(invocation, self._uncommitted) if is_named else self.checkout_change(stream)
        ):
            return self.foreign_origin(stream, tests)
        inputs = self._checkout(f"{invocation.flags.digest} {invocation.bazel_version}")
        return Origin(self._head, self._branch, dict.fromkeys(tests, inputs))

    def foreign_origin(self, stream: SavedStream, tests: Iterable[Label]) -> Origin:
        """Inputs that no run in this workspace shares. Streams that name one commit and have the same flags do."""
        invocation = stream.invocation
        commit, named = self.commit_of(invocation), self._named_commit(invocation)
        known = named if named and named != "unknown" else stream.result.identity
        inputs = hashlib.sha256(repr((known, invocation.flags.digest, invocation.bazel_version)).encode()).hexdigest()
        branch = self._branch if commit and commit == self._head else None
        return Origin(commit, branch, dict.fromkeys(tests, inputs[:12]))

    def _ran_here(self, invocation: Invocation) -> bool:
        """Our root may be above Bazel's, or below it."""
        if not invocation.workspace_folder:
            return True
        theirs, ours = Path(invocation.workspace_folder), self._root.resolve()
        return theirs.is_relative_to(ours) or ours.is_relative_to(theirs)

    def _named_commit(self, invocation: Invocation) -> str | None:
        own = invocation.commit
        if self._given_commit or own is None:
            return self._given_commit
        return self._resolved(own) if re.fullmatch("[0-9a-fA-F]{7,}", own) else own

    def _in_full(self, commit: str) -> str:
        """If this repository has it."""
        return (self._head and git.find_commit(self._root, commit)) or commit

    def _state_of_checkout(self, setting: str) -> str:
        return TreeState(self._root, setting, self._own_files).digest()

    @cached_property
    def _branch(self) -> str | None:
        return git.current_branch(self._root)

    @staticmethod
    def _file_change(invocation: Invocation, times: Iterable[tuple[str, float]]) -> str:
        changed = (path for path, when in times if when > invocation.started_ms)
        return next((f"the files ({path} changed after the stream began)" for path in changed), "")

    @cached_property
    def _head_times(self) -> HeadTimes:
        return HeadTimes(self._root)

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
        return [entry for entry in (git.ask(self._root, *git_listing) or "").split("\0") if entry]

    def _change_times(self, names: Iterable[str], deleted_too: bool) -> Iterator[tuple[str, float]]:
        top = git.top_level(self._root) or self._root
        own = tuple(f"{path}/" for path in self._own_files)
        for name in names:
            if name.endswith("MODULE.bazel.lock") or f"{top}/{name}/".startswith(own):
                continue
            path = top / name
            # A deletion leaves its time on the folder.
            places = (path, *path.parents) if deleted_too else (path,)
            yield name, next(filter(None, map(changed_ms, places)), 0)
