"""Learns from git history which files change together."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from orchestrator.git import Repository

COMMITS_READ = 2000
_HALF_LIFE_IN_COMMITS = 400
# A commit of more files than this is a reformatting or a move, and says nothing about any pair of them.
_SWEEPING_FILES = 100
# As if each file had also changed this much by itself, so that one shared commit is not taken for a rule.
_DOUBT = 0.5
_COMMITS_PER_CALL = 500


@dataclass(frozen=True)
class PastCommit:
    hash: str
    files: frozenset[str]


def recent_commits(repository: Repository, count: int = COMMITS_READ) -> list[PastCommit]:
    """Newest first. Merges and the first commit have no files."""
    return list(_log(repository, f"--max-count={count}", "--no-merges", "HEAD"))


def files_of_commits(repository: Repository, hashes: Iterable[str]) -> dict[str, frozenset[str]]:
    """By hash as it was given, whole or cut short. A merge stands for all that it brought in."""
    given = sorted({each for each in hashes if re.fullmatch(r"[0-9a-f]{7,64}", each)})
    lengths = {*map(len, given)}
    return {
        commit.hash[:length]: commit.files
        for start in range(0, len(given), _COMMITS_PER_CALL)
        for commit in _log(
            repository, "--no-walk", "--ignore-missing", "-m", "--first-parent", *given[start:][:_COMMITS_PER_CALL]
        )
        for length in lengths
    }


def _log(repository: Repository, *revisions: str) -> Iterator[PastCommit]:
    # No path starts with a slash, so that marks where a commit begins.
    options = ("--format=%x00/%H", "--name-only", "-z", "--no-renames", "--no-show-signature", "--no-color")
    listing = repository.ask("-c", "log.showRoot=false", "log", *options, *revisions, "--") or ""
    for entry in listing.split("\0/")[1:]:
        commit, _, names = entry.partition("\0")
        yield PastCommit(commit, frozenset(filter(None, names.removeprefix("\n").split("\0"))))


class Companions:
    """The files that have changed together with those of one change."""

    def __init__(self, commits: Sequence[PastCommit], changed: Collection[str]) -> None:
        """`commits` are newest first."""
        changed = frozenset(changed)
        weights: defaultdict[str, float] = defaultdict(lambda: _DOUBT)
        together: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
        for age, commit in enumerate(commits):
            if len(commit.files) > _SWEEPING_FILES or not (shared := commit.files & changed):
                continue
            weight = 0.5 ** (age / _HALF_LIFE_IN_COMMITS) / max(1, len(commit.files) - 1)
            for file in shared:
                weights[file] += weight
                for companion in commit.files:
                    together[companion][file] += weight
        self._shares = {
            companion: {file: weight / weights[file] for file, weight in by_file.items()}
            for companion, by_file in together.items()
        }

    def strength(self, files: Iterable[str]) -> float:
        """The chance that these files change too, from 0 to 1."""
        apart = 1.0
        for share in self._best_shares(files).values():
            apart *= 1 - share
        return 1 - apart

    def closest(self, files: Iterable[str]) -> str:
        """The changed file that these files, which must have some strength, most often go with."""
        shares = self._best_shares(files)
        return max(sorted(shares), key=shares.__getitem__)

    def _best_shares(self, files: Iterable[str]) -> Mapping[str, float]:
        best: dict[str, float] = {}
        for companion in files:
            for file, share in self._shares.get(companion, {}).items():
                best[file] = max(share, best.get(file, 0))
        return best
