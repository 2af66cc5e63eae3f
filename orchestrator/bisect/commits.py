"""Reads the range of commits out of git, and lays the recorded runs on it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from orchestrator.bisect.finding import RecordedRun
from orchestrator.bisect.graph import GOOD_END, CommitGraph
from orchestrator.git import Repository
from orchestrator.model.errors import UsageError
from orchestrator.model.records import TestRecord
from orchestrator.stats.confirmation import evidence_of
from orchestrator.stats.evidence import Evidence

# The graph keeps a bit for each pair of commits.
COMMIT_LIMIT = 20_000
_EARLIER_COMMITS_READ = 50_000
_SHORTEST_HASH = 6
_SHOWN_HASH_LENGTH = 10


@dataclass(frozen=True)
class CommitRange:
    repository: Repository
    graph: CommitGraph

    @property
    def good(self) -> str:
        return self.graph.hashes[GOOD_END]

    @property
    def bad(self) -> str:
        return self.graph.hashes[self.graph.bad_end]

    def subjects(self) -> dict[str, str]:
        lines = self.repository.text("rev-list", "--pretty=oneline", self.bad, f"^{self.good}", "--")
        return {name: subject for name, _, subject in (line.partition(" ") for line in lines.split("\n"))}

    def recorded_runs(self, record: TestRecord) -> list[RecordedRun]:
        """The runs that bear on the search. One from elsewhere is kept if a fingerprint may yet place it."""
        numbers = {name: number for number, name in enumerate(self.graph.hashes)}
        earlier = self.repository.text("rev-list", f"--max-count={_EARLIER_COMMITS_READ}", self.good, "--")
        before_good = set(earlier.split()) - {self.good}
        full = _full_hashes({run.commit for run in record.history if run.commit}, numbers.keys() | before_good)
        inputs_that_passed = {run.inputs_key for run in record.history if run.passed}
        runs = []
        for run, evidence in zip(record.history, evidence_of(record), strict=True):
            commit = full.get(run.commit or "", "")
            is_earlier = commit in before_good
            was_an_outage = evidence is Evidence.BREAKAGE and run.inputs_key in inputs_that_passed
            was_mended = is_earlier and evidence in (Evidence.BREAKAGE, Evidence.SUSPECT)
            if not was_an_outage and not was_mended:
                fingerprint = run.inputs if run.has_fingerprint else None
                runs.append(RecordedRun(run.passed, numbers.get(commit), fingerprint, is_earlier))
        return runs


def short(commit: str) -> str:
    return commit[:_SHOWN_HASH_LENGTH]


def span_between(repository: Repository, good: str, bad: str, first_parent: bool) -> CommitRange:
    """Where `good` is on another branch, the search starts from where that branch left."""
    base = repository.merge_base(good, bad, "--good and --bad")
    if base == bad:
        problem = "--good and --bad are the same commit" if good == bad else "--good is newer than --bad"
        raise UsageError(problem, "Give as --good an earlier commit, at which the test was well.")
    options = ["--parents", "--topo-order", f"--max-count={COMMIT_LIMIT + 1}"]
    if first_parent:
        options.append("--first-parent")
    listing = repository.text("rev-list", *options, bad, f"^{base}", "--")
    rows = [line.split() for line in reversed(listing.splitlines())]
    if len(rows) > COMMIT_LIMIT:
        problem = f"There are more than {COMMIT_LIMIT:,} commits between --good and --bad"
        raise UsageError(problem, "Give a later --good, or --first-parent.")
    return CommitRange(
        repository, CommitGraph(base, {name: parents[: 1 if first_parent else None] for name, *parents in rows})
    )


def _full_hashes(recorded: Collection[str], commits: Iterable[str]) -> dict[str, str]:
    """A history may hold abbreviated hashes."""
    lengths = {len(name) for name in recorded if len(name) >= _SHORTEST_HASH}
    return {commit[:length]: commit for commit in commits for length in lengths if commit[:length] in recorded}
