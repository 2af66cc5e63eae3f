"""Has Bazel run again the cases that `check` suspects of having regressed.

A run that is narrowed to the suspects is the quick way to confirm a regression. It cannot clear one, since a case
may fail only after other cases: that takes a run of the whole target.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from orchestrator.baseline.comparison import Comparison, Suspect
from orchestrator.baseline.matching import Key
from orchestrator.baseline.narrowing import filter_for
from orchestrator.baseline.results import Results
from orchestrator.baseline.retries import Retry, weigh_narrowed
from orchestrator.baseline.targets import Collector
from orchestrator.bazel.runner import BazelRunner
from orchestrator.cli.baseline_live import LiveRun
from orchestrator.engine.session import Origin, Session
from orchestrator.model.errors import CommandError
from orchestrator.model.labels import Label
from orchestrator.model.results import ATTEMPTS_LIMIT, Repeat, Round, RoundResult
from orchestrator.model.text import counted
from orchestrator.stats.confirmation import confirming_streak
from orchestrator.system import interrupts

# Each filter takes an invocation of its own. Past this many, one wide round is quicker.
_FILTERS_LIMIT = 8

_Counts = Mapping[Label, int]


class BazelRetrier:
    def __init__(self, live: LiveRun, converge: bool) -> None:
        self.notes: list[str] = []
        self._live, self._converge = live, converge
        self._settings = live.project.settings
        self._tests = live.report.judgement.tests
        self._session = Session(live.project.store, self._settings, live.policy)
        self._suspects: defaultdict[Label, list[Suspect]] = defaultdict(list)
        self._known_failures: set[Key] = set()
        self._whole_retries: list[Retry] = []
        self._code_has_changed = False

    def retries_to_confirm(self, file: str) -> int:
        if self._converge and file in self._tests:
            return confirming_streak(self._tests[file].record) - 1
        return self._settings.verification.flaky_test_retries

    def retry(self, comparison: Comparison, present: Results) -> Sequence[Retry]:
        self._known_failures = comparison.known_failures
        for suspect in comparison.regressions:
            if (file := suspect.case.file) in self._tests and file not in present.unbuilt:
                self._suspects[file].append(suspect)
        with interrupts.deferred():
            try:
                try:
                    self._retry_until_settled()
                finally:
                    self._session.checkpoint()
            except CommandError as error:
                self._note(f"The retries did not end well: {error.problem}. {error.hint}")
        return self._whole_retries

    @property
    def _may_go_on(self) -> bool:
        return not self._code_has_changed and not interrupts.interrupted()

    def _uncleared(self, label: Label) -> list[Suspect]:
        return [suspect for suspect in self._suspects[label] if not suspect.cleared]

    def _retry_until_settled(self) -> None:
        # Bazel's own retries count, and so does a retry that was lost, or this might never end.
        spent = {label: min(each.failed_retries for each in suspects) for label, suspects in self._suspects.items()}
        while self._may_go_on and (counts := self._next_counts(spent)):
            narrowed = self._run_narrowed(counts)
            whole = {label: runs for label, runs in counts.items() if label not in narrowed or not self._filter(label)}
            if whole and self._may_go_on:
                self._run_whole(whole)
            for label, runs in counts.items():
                spent[label] += runs

    def _next_counts(self, spent: _Counts) -> _Counts:
        counts = {}
        for label, retries in spent.items():
            left = min(self.retries_to_confirm(label), self._settings.max_reruns) - retries
            if left > 0 and self._uncleared(label):
                # Most flakes pass at the first retry, so the streak of failures is doubled, not finished at once.
                counts[label] = min(1 + retries, left, ATTEMPTS_LIMIT)
        return counts

    def _filter(self, label: Label) -> str:
        """Empty where the whole target has to run."""
        suspects = self._uncleared(label)
        if any(suspect.needs_whole_run for suspect in suspects):
            return ""
        return filter_for([suspect.case for suspect in suspects], self._live.log_ends.get(label, b""))

    def _run_narrowed(self, counts: _Counts) -> set[Label]:
        """Returns the targets that it ran."""
        by_filter: defaultdict[str, dict[Label, int]] = defaultdict(dict)
        for label, runs in counts.items():
            if test_filter := self._filter(label):
                by_filter[test_filter][label] = runs
        if len(by_filter) > _FILTERS_LIMIT:
            return set()
        for test_filter, group in by_filter.items():
            if self._may_go_on and (result := self._run(group, test_filter)):
                retries = [Retry(results) for results in self._run_by_run(result)]
                for label, runs in group.items():
                    for suspect in self._uncleared(label):
                        weigh_narrowed(suspect, retries, runs)
        return {label for group in by_filter.values() for label in group}

    def _run_whole(self, counts: _Counts) -> None:
        if result := self._run(counts):
            self._record(result)
            for results in self._run_by_run(result):
                retry = Retry(results, is_whole=True)
                retry.settle((each for label in counts for each in self._suspects[label]), self._known_failures)
                self._whole_retries.append(retry)

    def _run(self, counts: _Counts, test_filter: str = "") -> RoundResult | None:
        """None where the code is no longer that which failed."""
        project = self._live.project
        cases = counted(sum(len(self._uncleared(label)) for label in counts), "case")
        bazel, how = project.bazel, f"in {counted(len(counts), 'whole target')}"
        if test_filter:
            flag = f"--test_filter={test_filter}"
            bazel, how = replace(bazel, flags=[*bazel.flags, flag]), f"with {flag}"
        project.errors.line(f"Retrying {cases}, {how}")
        result = BazelRunner(bazel, keep_passing_outputs=True).run(Round(counts, Repeat.UNTIL_PASS), lambda *_: None)
        if self._live.code_has_changed():
            self._code_has_changed = True
            self._note("The code changed during the check, so the retries excuse nothing.")
            return None
        if result.trouble:
            self._note(f"A retry gave no verdict: {result.trouble}")
        return result

    def _run_by_run(self, result: RoundResult) -> Iterator[Results]:
        """The first run of each target, then the second, and so on."""
        for index in range(max(map(len, result.executions.values()), default=0)):
            nth = {label: [runs[index]] for label, runs in result.executions.items() if index < len(runs)}
            collector = Collector(self._settings.inconclusive_exit_codes)
            collector.observe(replace(result, executions=nth))
            yield collector.results()

    def _record(self, result: RoundResult) -> None:
        """A run of a whole target is evidence like any other, on the inputs of the failure that it follows."""
        failures = {
            label: test.runs[-1] for label in result.executions if (test := self._tests.get(label)) and test.runs
        }
        inputs = {label: run.inputs for label, run in failures.items() if run.inputs}
        branch = next((run.branch for run in failures.values()), None)
        self._session.absorb(result, Origin(self._live.report.commit, branch, inputs))

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)
