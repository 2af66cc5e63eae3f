"""Changes and commits, as git has them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from orchestrator import git
from orchestrator.dodging.change import Change
from orchestrator.dodging.snapshots import Commit, Index, WorkingTree
from orchestrator.dodging.sources import Parsed
from orchestrator.git.objects import Objects
from orchestrator.model.errors import UsageError

# These outrank any of the user's git settings that would change what is listed.
_LISTING = ("--name-only", "-z", "--no-renames", "--no-relative", "--no-color", "--ignore-submodules")
_ENTRY = "--format=%x00%x00%H%x00%P %x00%an %x00%aI%x00%cI%x00%B "


@dataclass(frozen=True)
class LogEntry:
    commit: str
    parents: list[str]
    author: str
    date: datetime
    landed: datetime
    message: str
    files: list[str]


@dataclass(frozen=True)
class Span:
    """What a change runs from and to."""

    base: str | None
    """None before the first commit."""
    head: str | None
    """None for work that is not committed."""
    staged: bool = False


class Changes:
    def __init__(self, repository: git.Repository, objects: Objects) -> None:
        self.repository = repository
        self.top = repository.top
        self.ask = repository.text
        self._objects = objects
        self.parsed = Parsed()

    def resolve(self, revision: str) -> str:
        return self.repository.commit_named(revision, "dodging")

    def span(self, text: str | None, staged: bool = False) -> Span:
        """`BASE`, `BASE..HEAD` or nothing. What BASE gained since the two parted is not part of the change."""
        if text is None:
            return Span(git.head_commit(self.top), None, staged)
        first, dots, last = text.replace("...", "..").partition("..")
        if dots and staged:
            raise UsageError("--staged cannot go with a range of commits", f"Give only the base: {first}")
        base, head = self.resolve(first or "HEAD"), self.resolve(last or "HEAD")
        return Span(self.repository.merge_base(base, head, text), head if dots else None, staged)

    def changed_files(self, span: Span) -> list[str]:
        if span.base is None:
            listing = self.ask("ls-files", "-z")
        else:
            ends = [span.base, span.head] if span.head else ["--cached", span.base] if span.staged else [span.base]
            listing = self.ask("diff", *_LISTING, *ends, "--")
        if not span.head and not span.staged:
            listing += "\0" + self.ask("ls-files", "-z", "--others", "--exclude-standard")
        return sorted(set(listing.split("\0")) - {""})

    def change(self, span: Span, message: str, files: Sequence[str] | None = None) -> Change:
        after = self.at(span.head) if span.head else self.uncommitted(span.staged)
        files = self.changed_files(span) if files is None else files
        return Change(self.at(span.base), after, files, message, self.parsed)

    def uncommitted(self, staged: bool = False) -> WorkingTree:
        return (Index if staged else WorkingTree)(self.top, self._objects)

    def at(self, commit: str | None) -> Commit:
        return Commit(self._objects, commit)

    def landed_between(self, head: str, since: str | None, until: str | None) -> list[str]:
        """The revisions that select what reached `head`'s line of first parents between two of git's dates.

        A commit's own date says when it was made, which may be long before it was merged.
        """
        if not since and not until:
            return [head]
        now = self._moment("now")
        first, last = self._moment(since) if since else 0, self._moment(until) if until else now
        landed, boundary, tip = 0, [], f"^{head}"
        for line in reversed(self.ask("rev-list", "--first-parent", "--timestamp", head, "--").splitlines()):
            date, commit = line.split()
            # No commit lands before its parent, or in the future, whatever its date says.
            landed = max(landed, int(date)) if int(date) <= now else landed
            if landed < first and int(date) <= now:
                boundary = [f"^{commit}"]
            if landed <= last:
                tip = commit
        return [tip, *boundary]

    def _moment(self, date: str) -> int:
        return int(self.ask("rev-parse", f"--since={date}").partition("=")[2])

    def is_cut_off(self, entry: LogEntry) -> bool:
        """Whether the commit has parents that a shallow clone lacks."""
        return not entry.parents and "\nparent " in self.ask("cat-file", "commit", entry.commit).partition("\n\n")[0]

    def log(self, *selection: str) -> list[LogEntry]:
        """Newest first. A merge lists the files that differ from its first parent."""
        options = (*_LISTING, _ENTRY, "--root", "--full-diff", "--diff-merges=first-parent", "--no-show-signature")
        entries = []
        for record in self.ask("log", *options, *selection).split("\0\0")[1:]:
            if fields := record.strip("\0\n"):
                commit, parents, author, date, landed, message, *files = fields.split("\0")
                files = [name.lstrip("\n") for name in files if name.strip()]
                dates = map(datetime.fromisoformat, (date, landed))
                entries.append(
                    LogEntry(commit, parents.split(), author.strip(), next(dates), next(dates), message.strip(), files)
                )
        return entries


@contextmanager
def changes_around(folder: Path) -> Iterator[Changes]:
    if (repository := git.Repository.around(folder)) is None:
        hint = "Run it in a git checkout, with git installed; or judge the files as they stand: testset dodging scan"
        raise UsageError(f"{folder} is not in a git repository", hint)
    with Objects(repository.top) as objects:
        yield Changes(repository, objects)
