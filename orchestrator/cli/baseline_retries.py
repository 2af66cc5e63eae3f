"""Has Bazel run again the cases that `check` suspects of having regressed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from orchestrator.baseline.comparison import Comparison, Suspect
from orchestrator.baseline.narrowing import filter_for
from orchestrator.baseline.results import Results
from orchestrator.baseline.retries import Retry
from orchestrator.baseline.targets import Collector
from orchestrator.bazel.runner import BazelRunner
from orchestrator.cli.baseline_live import LiveRun
from orchestrator.engine.session import Origin, Session
from orchestrator.model.errors import CommandError
from orchestrator.model.labels import Label
from orchestrator.model.results import Round, RoundResult
from orchestrator.model.text import counted
from orchestrator.stats.confirmation import confirming_streak
from orchestrator.system import interrupts

# Each filter takes an invocation of its own. Past this many, one wide round is quicker.
_FILTERS_LIMIT = 8


class BazelRetrier:
    def __init__(self, live: LiveRun, converge: bool) -> None:
        self._live, self._converge = live, converge
        self._settings = live.project.settings
        self._tests = live.report.judgement.tests
        self._session = Session(live.project.store, self._settings, live.policy)
        self._made: list[Retry] = []
        self._whole_only: set[Label] = set()
        """Targets whose filter did not reach the suspects."""
        self.notes: list[str] = []

    def retries_to_confirm(self, file: str) -> int:
        if self._converge and file in self._tests:
            return confirming_streak(self._tests[file].record) - 1
        return self._settings.verification.flaky_test_retries

    def retry(self, comparison: Comparison, present: Results) -> Sequence[Retry]:
        suspects: defaultdict[Label, list[Suspect]] = defaultdict(list)
        for suspect in comparison.regressions:
            if (file := suspect.case.file) in self._tests and file not in present.unbuilt:
                suspects[file].append(suspect)
        with interrupts.deferred():
            try:
                self._retry_until_settled(suspects, comparison)
                self._session.checkpoint()
            except CommandError as error:
                self.notes.append(f"The retries did not end well: {error.problem}. {error.hint}")
        return self._made

    def _retry_until_settled(self, suspects: Mapping[Label, list[Suspect]], comparison: Comparison) -> None:
        # Bazel's own retries count, and so does a retry that was lost, or this might never end.
        spent = {label: min(suspect.failed_retries for suspect in group) for label, group in suspects.items()}
        while not interrupts.interrupted():
            open_ = {label: [each for each in group if not each.cleared] for label, group in suspects.items()}
            left = {
                label: min(self.retries_to_confirm(label), self._settings.max_reruns) - spent[label]
                for label, group in open_.items()
                if group
            }
            # Most flakes pass at the first retry, so a long streak is doubled, not run at once.
            counts = {label: min(max(spent[label], 1), count) for label, count in left.items() if count > 0}
            if not counts:
                return
            untried = self._run_narrowed({label: open_[label] for label in counts}, counts, comparison)
            if untried and not interrupts.interrupted():
                self._run(untried, counts, comparison)
            for label, count in counts.items():
                spent[label] += count

    def _run_narrowed(
        self, suspects: Mapping[Label, list[Suspect]], counts: Mapping[Label, int], comparison: Comparison
    ) -> dict[Label, list[Suspect]]:
        """Returns the suspects that need a run of their whole target."""
        by_filter: defaultdict[str, dict[Label, list[Suspect]]] = defaultdict(dict)
        for label, group in suspects.items():
            whole = label in self._whole_only or any(suspect.needs_whole_run for suspect in group)
            cases, log = [suspect.case for suspect in group], self._live.log_ends.get(label, b"")
            by_filter["" if whole else filter_for(cases, log)][label] = group
        untried = by_filter.pop("", {})
        if len(by_filter) > _FILTERS_LIMIT:
            return dict(suspects)
        for test_filter, group_of_targets in by_filter.items():
            if not interrupts.interrupted():
                missed = self._run(group_of_targets, counts, comparison, test_filter)
                self._whole_only.update(missed)
                untried |= missed
        return untried

    def _run(
        self,
        suspects: Mapping[Label, list[Suspect]],
        counts: Mapping[Label, int],
        comparison: Comparison,
        test_filter: str = "",
    ) -> dict[Label, list[Suspect]]:
        """Returns the suspects that did not run."""
        project = self._live.project
        narrowed = f", with --test_filter={test_filter}" if test_filter else ""
        project.errors.line(f"Retrying {counted(sum(map(len, suspects.values())), 'case')}{narrowed}")
        bazel = project.bazel
        if test_filter:
            bazel = replace(bazel, flags=[*bazel.flags, f"--test_filter={test_filter}"])
        plan = Round({label: counts[label] for label in suspects})
        result = BazelRunner(bazel, keep_passing_outputs=True).run(plan, lambda *_: None)
        if self._live.code_has_changed():
            self._note("The code changed during the check, so the retries excuse nothing.")
            return {}
        if result.trouble:
            self._note(f"A retry gave no verdict: {result.trouble}")
        if not test_filter:
            self._record(result)
        untried = {id(suspect) for group in suspects.values() for suspect in group}
        for index in range(max(map(len, result.executions.values()), default=0)):
            nth = {label: runs[index : index + 1] for label, runs in result.executions.items() if runs[index:]}
            collector = Collector(self._settings.inconclusive_exit_codes)
            collector.observe(replace(result, executions=nth))
            retry = Retry(collector.results(), is_whole=not test_filter, is_narrowed=bool(test_filter))
            self._made.append(retry)
            waiting = [suspect for label in nth for suspect in suspects.get(label, ())]
            untried -= set(map(id, waiting)) - set(map(id, retry.settle(waiting, comparison.known_failures)))
        missed = {label: [each for each in group if id(each) in untried] for label, group in suspects.items()}
        return {label: group for label, group in missed.items() if group}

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
