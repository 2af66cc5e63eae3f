"""Runs the test where the most is to be learned, until one commit is to blame. It does no I/O of its own."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from orchestrator.bisect.belief import Belief, RunCounts
from orchestrator.bisect.finding import (
    Absent,
    Ending,
    Finding,
    Halted,
    RecordedRun,
    SearchLimits,
    Step,
    Tester,
    Untestable,
)
from orchestrator.bisect.graph import GOOD_END, CommitGraph, Mask, Vector

# Where one run tells little, several share a call to Bazel: enough to learn this share of what is unknown.
_SHARE_PER_BATCH = 0.1
_LARGEST_BATCH = 16
# A run may tell nothing at all, and the batch is then the largest.
_LEAST_GAIN = 1e-9
# A commit that is already built is chosen over one that would tell slightly more.
_BUILT_BONUS = 1.05


class Search:
    def __init__(
        self,
        graph: CommitGraph,
        tester: Tester,
        limits: SearchLimits,
        history: Sequence[RecordedRun] = (),
        on_step: Callable[[Step], None] = lambda step: None,
    ) -> None:
        self._graph = graph
        self._tester = tester
        self._limits = limits
        self._history = history
        self._on_step = on_step
        self._suspects = graph.is_suspect.copy()
        self._fingerprints: dict[int, str | None] = {}
        """Of the commits that have been looked at."""
        self._first_with: dict[str, int] = {}
        self._skipped: dict[int, str] = {}
        self._before_the_test: set[int] = set()
        self._outcomes: Counter[tuple[int, bool]] = Counter()
        """Fresh runs, by the commit that stands for their inputs and by whether they passed."""
        self._steps: list[Step] = []
        self._fresh = RunCounts(graph)
        self._place_history()

    def find(self) -> Finding:
        try:
            while not (ending := self._advance()):
                pass
        except Halted as halt:
            return self._finding(Ending.HALTED, str(halt))
        except KeyboardInterrupt:
            return self._finding(Ending.INTERRUPTED)
        return self._finding(ending)

    def _advance(self) -> Ending | None:
        """Look at one commit, or run one batch, unless the search is over."""
        bad_end, confidence = self._graph.bad_end, self._limits.confidence
        self._look_at(bad_end)
        if bad_end in self._skipped:
            return Ending.UNTESTABLE
        if not self._seen(bad_end, passed=False):
            passes = self._seen(bad_end, passed=True)
            wanted = self._limits.passes_at_bad_end - passes
            batch = max(passes // 2, 1)  # the longer it passes, the fewer calls to Bazel it is worth
            return self._try(bad_end, min(batch, wanted)) if wanted > 0 else Ending.DOES_NOT_FAIL
        self._look_at(GOOD_END)
        if not self._suspects.any():
            return Ending.SAME_INPUTS
        belief = self._belief
        likeliest = int(belief.chances.argmax())
        if belief.chance_of_none >= confidence:
            return Ending.NO_CHANGE
        if belief.chances[likeliest] >= confidence:
            witness = self._missing_witness(likeliest)
            return Ending.FOUND if witness is None else self._try(witness, 1)
        if self._skipped and belief.chances[self._inseparable_from(likeliest)].sum() >= confidence:
            return Ending.UNTESTABLE
        gains = belief.gains()
        commit = int((gains * self._appeal() - self._is_skipped()).argmax())
        return self._try(commit, int(_SHARE_PER_BATCH * belief.entropy / max(gains[commit], _LEAST_GAIN)))

    def _missing_witness(self, culprit: int) -> int | None:
        """No commit is blamed until it has been seen to fail, and its parents to pass, in this very search."""
        wanted = [(culprit, False), *((parent, True) for parent in self._graph.parents[culprit])]
        return next((at for at, passed in wanted if at not in self._skipped and not self._seen(at, passed)), None)

    def _try(self, commit: int, count: int) -> Ending | None:
        if commit not in self._fingerprints:
            self._look_at(commit)  # which may make the run needless
            return None
        if (affordable := self._limits.runs - self._outcomes.total()) <= 0:
            return Ending.OUT_OF_RUNS
        try:
            runs = self._tester.run(self._graph.hashes[commit], max(1, min(count, affordable, _LARGEST_BATCH)))
        except Untestable as reason:
            self._skip(commit, reason)
            return None
        self._outcomes.update((self._stand_in(commit), passed) for passed in runs)
        self._fresh.add(commit, runs.count(True), runs.count(False))
        self._reconsider()
        self._report(commit, runs)
        return None

    def _look_at(self, commit: int) -> None:
        if commit in self._fingerprints:
            return
        self._fingerprints[commit] = None
        try:
            fingerprint = self._fingerprints[commit] = self._tester.fingerprint(self._graph.hashes[commit])
        except Untestable as reason:
            self._skip(commit, reason)
            return
        if fingerprint:
            twin = self._first_with.setdefault(fingerprint, commit)
            # The same inputs fail equally often, so the culprit is in both commits or in neither.
            self._suspects &= self._graph.contained_in(commit) == self._graph.contained_in(twin)
            if twin in self._skipped:
                self._skipped[commit] = self._skipped[twin]
            self._place_history()

    def _skip(self, commit: int, reason: Untestable) -> None:
        self._skipped[commit] = str(reason)
        contained = self._graph.contained_in(commit)
        # A test that was there at the good end, and is gone for a while, may be broken all the same.
        was_there = commit != GOOD_END and contained[GOOD_END] and GOOD_END not in self._before_the_test
        if isinstance(reason, Absent) and not was_there and (self._suspects & ~contained).any():
            self._before_the_test.add(commit)
            self._suspects &= ~contained
        self._reconsider()

    def _place_history(self) -> None:
        placed = Counter((self._place_of(run), run.passed) for run in self._history)
        self._recorded, self._recorded_runs = RunCounts(self._graph), 0
        for (commit, passed), count in placed.items():
            if commit is not None:
                self._recorded.add(commit, count * passed, count * (not passed))
                self._recorded_runs += count
        self._reconsider()

    def _place_of(self, run: RecordedRun) -> int | None:
        if run.fingerprint in self._first_with:
            return self._first_with[run.fingerprint]
        if run.is_earlier:
            return GOOD_END
        on_other_inputs = run.commit is not None and run.fingerprint and self._fingerprints.get(run.commit)
        return None if on_other_inputs else run.commit

    @cached_property
    def _belief(self) -> Belief:
        # Where the good end cannot be run, the user's word for it stands.
        return Belief(self._graph, self._suspects, self._fresh, self._recorded, GOOD_END not in self._skipped)

    def _reconsider(self) -> None:
        self.__dict__.pop("_belief", None)

    def _stand_in(self, commit: int) -> int:
        return self._first_with.get(self._fingerprints.get(commit) or "", commit)

    def _seen(self, commit: int, passed: bool) -> int:
        return self._outcomes[self._stand_in(commit), passed]

    def _is_skipped(self) -> Mask:
        skipped = np.zeros(self._graph.size, dtype=bool)
        skipped[list(self._skipped)] = True
        return skipped

    def _appeal(self) -> Vector:
        """How readily each commit gives a result. Those that do not build tend to come in stretches."""
        numbers = np.arange(self._graph.size)
        appeal = np.ones(self._graph.size)
        for commit in self._skipped.keys() - self._before_the_test:
            distance = np.abs(numbers - commit)
            appeal = np.minimum(appeal, distance / (distance + 1))
        appeal[[commit for commit, _ in self._outcomes]] = _BUILT_BONUS
        appeal[list(self._skipped)] = 0
        return appeal

    def _inseparable_from(self, commit: int) -> Mask:
        """The commits that no run could tell from this one, since every testable commit has both or neither."""
        testable = ~self._is_skipped()
        witnesses = self._graph.containing(commit) & testable
        # Only a skipped commit can hide behind another; a testable one is its own first witness.
        rivals = [*self._skipped, int(witnesses.argmax())]
        alike = np.zeros(self._graph.size, dtype=bool)
        alike[[at for at in rivals if np.array_equal(self._graph.containing(at) & testable, witnesses)]] = True
        return alike

    def _remaining(self) -> dict[str, float]:
        chances = self._belief.chances
        ranked = np.argsort(-chances, kind="stable")[: np.count_nonzero(chances)]
        enough = int(np.searchsorted(chances[ranked].cumsum(), self._limits.confidence * chances.sum())) + 1
        return {self._graph.hashes[commit]: float(chances[commit]) for commit in sorted(ranked[:enough])}

    def _report(self, commit: int, runs: Sequence[bool]) -> None:
        belief = self._belief
        step = Step(
            commit=self._graph.hashes[commit],
            passes=runs.count(True),
            failures=runs.count(False),
            suspects_left=len(self._remaining()),
            confidence=float(belief.chances.max()),
            runs_left=min(belief.runs_to_go(), max(0, self._limits.runs - self._outcomes.total())),
        )
        self._steps.append(step)
        self._on_step(step)

    def _finding(self, ending: Ending, detail: str = "") -> Finding:
        hashes, belief = self._graph.hashes, self._belief
        parents = self._graph.parents[int(belief.chances.argmax())]
        return Finding(
            ending=ending,
            remaining=self._remaining(),
            steps=self._steps,
            skipped={hashes[commit]: reason for commit, reason in sorted(self._skipped.items())},
            recorded_runs=self._recorded_runs,
            failure_rates=belief.rates(),
            added_the_test=ending is Ending.FOUND and self._before_the_test.issuperset(parents),
            detail=detail,
        )
