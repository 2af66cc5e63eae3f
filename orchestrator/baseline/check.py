"""One check from start to end: compare, have the engine retry and judge the suspects, and keep the files."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property

from orchestrator import git
from orchestrator.baseline import trends
from orchestrator.baseline.comparison import Comparison, compare
from orchestrator.baseline.files import Baseline, BaselineFiles
from orchestrator.baseline.flakes import without_flakes
from orchestrator.baseline.health import write_health
from orchestrator.baseline.paths import aligned_with, files_of, relative_to
from orchestrator.baseline.results import Results
from orchestrator.baseline.scope import would_hold
from orchestrator.baseline.staleness import Staleness
from orchestrator.cases.screening import first_match
from orchestrator.engine.session import Session
from orchestrator.engine.suspects import Suspect, Suspects
from orchestrator.model.build import Build
from orchestrator.model.cases import FAILED, SKIPPED, Case, key_of, stored_name
from orchestrator.model.errors import CommandError
from orchestrator.model.labels import is_label
from orchestrator.model.records import TestRecord
from orchestrator.model.text import counted
from orchestrator.report.baseline_section import BaselineSection, Flag
from orchestrator.system import interrupts

_WARNINGS_GROWTH = 1.5
_TO_SETTLE = "If that is meant, `testset check --accept` makes the present the baseline."


@dataclass(frozen=True)
class Trials:
    """Where further runs come from, and what judges them."""

    session: Session
    rerun: Callable[[], None] = lambda: None
    """Has the session's planner run what it needs."""
    given: Sequence[Results] = ()
    """Retries that were made elsewhere."""
    retries_to_confirm: int | None = 1
    muted: Collection[str] = ()
    history: Callable[[Collection[str]], Mapping[str, TestRecord]] = lambda targets: {}
    """As it was before this command."""


class BaselineCheck:
    def __init__(self, files: BaselineFiles, trials: Trials, old: Baseline, present: Results) -> None:
        self._files, self._trials, self._old, self._present = files, trials, old, present
        self._session = trials.session
        self._before, self._left_out = self._split()
        self._comparison = Comparison()
        self._section = BaselineSection(notes=[*present.notes])
        self._inconclusive: list[str] = []

    def capture(self) -> BaselineSection:
        """Store the present as the baseline, failures and all."""
        self._retry(self._comparison)
        present, notes = self._present, self._section.notes
        only_a_broken_build = not present.cases and present.build is not None and not present.build.succeeded
        if present.why_incomplete or interrupts.interrupted() or (present.ran_nothing and not only_a_broken_build):
            notes.append("The baseline is as it was.")
            return self._concluded()
        self._store()
        if only_a_broken_build:
            self._present = replace(present, has_tests=False)
            notes.append("The build failed and no test ran, so only the state of the build was stored.")
        elif self._left_out and present.has_tests:
            notes.append(f"The baseline keeps {counted(len(self._left_out), 'case')} that the patterns do not cover.")
        return self._concluded()

    def run(
        self, description: Callable[[], str], accept: bool = False, may_store: bool = True, keep_current: bool = True
    ) -> BaselineSection:
        """`description` is what the change says of itself. Unless it `may_store`, the baseline stays as it is."""
        old, present, section = self._old, self._present, self._section
        if old.tests and present.has_tests and not old.unreadable:
            section.baseline_date = old.tests.timestamp
            self._compare(old.tests)
        suspects = self._retry(self._comparison)
        self._note_trends(description, accept)
        # With no baseline at all, a broken build is the known state, unless there is nothing else to know.
        if not old.unreadable and (old.tests or old.build or not present.cases):
            self._compare_builds(old.build, present.build)
        if self._left_out and present.has_tests:
            section.notes.append(
                f"Not run, and so not compared: {counted(len(self._left_out), 'case')} of the baseline."
            )
        with _noted_in(self._inconclusive):
            self._keep_baseline(accept, may_store)
            if keep_current and present.has_tests:
                self._files.store_current(self._present)
        if old.tests and present.has_tests and not old.unreadable and not section.accepted:
            self._inconclusive += [f"{doubt}. {_TO_SETTLE}" for doubt in self._doubts(old.tests)]
        suspects.accepted = section.accepted
        self._concluded()
        with _noted_in(late_errors := list[str]()):
            write_health(self._files.health, section, is_whole=not self._left_out)
        section.judgement = replace(section.judgement, inconclusive=[*section.judgement.inconclusive, *late_errors])
        return section

    def _compare(self, baseline: Results) -> None:
        comparison = self._comparison = compare(self._before, self._present)
        root = self._files.root
        is_in_our_past = cache(lambda commit: git.is_ancestor_or_unknown(root, commit))
        stale = Staleness(baseline.timestamp, files_of(baseline), self._records, is_in_our_past, self._files.passes)
        comparison.suspect(stale.passed_since, "the history has seen its target pass since the baseline")
        trials = self._session.trials
        passes = {label: trial.runs[-1] for label, trial in trials.items() if trial.runs and not trial.saw_failure}
        with _noted_in(self._inconclusive):
            stale.remember(passes, comparison.new)

    def _doubts(self, baseline: Results) -> list[str]:
        """Why a comparison that finds no regression shows nothing."""
        present, found, known_files = self._present, self._comparison, files_of(baseline)
        outside = [
            case
            for case in found.new_failures
            if not would_hold(baseline.scopes, present.scopes, case.file, case.file in known_files)
        ]
        doubts = [f"{outside[0].name} fails, and the baseline does not cover it"] if outside else []
        if Flag.RESTRUCTURED in self._section.flags and not found.new_failures:
            return doubts

        def is_removal(file: str) -> bool:
            return present.is_from_bazel if is_label(file) else git.was_deleted(self._files.root, file)

        return doubts + found.losses.doubts(self._before, files_of(present), is_removal)

    @cached_property
    def _records(self) -> Mapping[str, TestRecord]:
        failing = {case.file for case in self._present.cases if case.status is FAILED and is_label(case.file)}
        return self._trials.history(failing) if failing else {}

    def _is_muted(self, case: Case) -> bool:
        present, target, today = self._present, case.file, self._session.gate.now.date()
        record = self._records.get(target) or TestRecord()
        if target in self._trials.muted or (record.muted_on(today) and target not in present.unbuilt):
            return True
        is_in_doubt = case.ends_the_run or target in present.incomplete or target in present.never_flaky
        return not is_in_doubt and record.mute_of(stored_name(case.name), today) is not None

    def _retry(self, comparison: Comparison) -> Suspects:
        present, trials = self._present, self._trials
        records = self._records
        suspects = Suspects(
            comparison.suspects,
            comparison.known_failures,
            trials.retries_to_confirm,
            records,
            self._is_muted,
            present.unbuilt,
        )
        patterns = self._session.settings.never_flaky
        for suspect in comparison.suspects:
            suspect.never_flaky = suspect.case.file in present.never_flaky or bool(
                first_match(patterns, [suspect.error])
            )
        for file, reruns in present.reruns.items():
            for rerun in reruns:
                suspects.take(file, rerun)
        if trials.given:
            failing = {case.file for case in present.cases if case.status is FAILED}
            files = {*failing, *present.crashes, *(suspect.case.file for suspect in comparison.suspects)}
            for given in (aligned_with(present, each) for each in trials.given):
                self._section.notes += [f"A retry is incomplete: {why}" for why in given.why_incomplete]
                for file in files:
                    for retry in given.as_retries_of(file):
                        suspects.take(file, retry)
        self._session.judge_by_case(suspects)
        trials.rerun()
        self._present = without_flakes(present, suspects)
        return suspects

    def _concluded(self) -> BaselineSection:
        present, section, comparison = self._present, self._section, self._comparison
        judgement = self._session.conclude(interrupts.interrupted())
        broke_build = Flag.BUILD_REGRESSION in section.flags and not section.accepted
        section.judgement = replace(
            judgement,
            tests={} if present.ran_nothing else judgement.tests,
            blockers=[*judgement.blockers, *(["the build has regressed"] if broke_build else [])],
            inconclusive=list(dict.fromkeys([*self._inconclusive, *present.why_incomplete, *judgement.inconclusive])),
            nothing_to_test=not present.ran_nothing,
        )
        section.notes += judgement.notes
        section.cases, section.build, section.known_failures = present.cases, present.build, comparison.known_failures
        section.new, section.still_failing = comparison.new, comparison.still_failing
        section.fixed, section.missing = comparison.fixed, comparison.missing
        return section

    def _note_trends(self, description: Callable[[], str], accept: bool) -> None:
        section, comparison = self._section, self._comparison
        if shared := trends.shared_error(comparison, self._present.unbuilt):
            section.flags.append(Flag.POSSIBLY_INTENTIONAL)
            section.shared_error = shared.error
            section.escalated = not accept and not trends.speaks_of_deliberate_change(description())
            section.notes.append(
                f"This change is possibly intentional: {shared.cases:,} cases fail with the same error: {shared.error}"
            )
            if section.escalated:
                section.notes.append("Escalated: nothing says that this was meant, so it needs a person.")
            if not accept:
                section.notes.append("If it is meant, `testset check --accept` makes the present the baseline.")
        if trends.is_restructured(comparison):
            section.flags.append(Flag.RESTRUCTURED)
            section.notes.append(
                f"The suite looks restructured ({len(comparison.new):,} new cases, {len(comparison.missing):,} missing)"
                ", so the baseline is stale. `testset check --accept` stores a new one."
            )

    def _compare_builds(self, before: Build | None, now: Build | None) -> None:
        if now is None:
            return
        flags, notes = self._section.flags, self._section.notes
        known = before or Build(succeeded=True)  # a failure that the baseline does not vouch for is not a known one
        breaks_another = known.broken and not set(now.broken) <= set(known.broken)
        if (
            (known.succeeded and not now.succeeded)
            or now.errors > max(known.errors, not known.succeeded)
            or breaks_another
        ):
            flags.append(Flag.BUILD_REGRESSION)
        elif not now.succeeded:
            notes.append(f"The build fails, as it did at the baseline: errors {known.errors}, now {now.errors}.")
        if before and now.warnings > _WARNINGS_GROWTH * before.warnings:
            flags.append(Flag.WARNINGS_INCREASED)
            notes.append(f"The build's warnings rose from {before.warnings:,} to {now.warnings:,}.")

    def _keep_baseline(self, accept: bool, may_store: bool) -> None:
        old, present, section, found = self._old, self._present, self._section, self._comparison
        can_store = may_store and not (present.why_incomplete or interrupts.interrupted() or present.ran_nothing)
        is_absent = not (old.tests if present.has_tests else old.build)
        broke_build = Flag.BUILD_REGRESSION in section.flags
        is_clean = not (self._left_out or broke_build or found.suspects or found.new_failures)
        if old.unreadable and not (can_store and (accept or present.is_green)):
            self._inconclusive += [
                f"{self._files.shown(path)}: the baseline cannot be read: {why}. Restore it, or make the present the "
                "baseline with `testset check --accept`."
                for path, why in old.unreadable.items()
            ]
        elif not can_store:
            if accept or is_absent:
                section.notes.append(
                    "No baseline was stored, since these results are not a complete run of tests. "
                    "`testset baseline` stores one."
                )
        elif accept or old.unreadable or (is_absent and not broke_build):
            if old.unreadable and not accept and not present.is_from_bazel:  # the reports may be only a few of many
                self._present = replace(present, scopes=[])
            self._store()
            section.accepted = accept
            if not accept and present.has_tests and not self._present.is_green:
                self._inconclusive.append("There are failures, and no baseline showed whether they are new")
            reason = "As asked" if accept else "There was no baseline to compare with"
            section.notes.append(f"{reason}: captured the present as the baseline, in {self._stored_in}.")
        elif (
            self._session.settings.verification.auto_update_baseline
            and is_clean
            and not (old.tests and self._doubts(old.tests))
        ):
            self._update()

    def _store(self) -> None:
        self._retry_failures()
        self._section.notes += self._files.store(self._present, self._old, self._left_out)
        self._section.flags.append(Flag.BASELINE_CAPTURED)
        self._section.baseline_updated = True

    def _retry_failures(self) -> None:
        """Until each is confirmed. One that is stored may fail for ever."""
        present, judged = self._present, self._session.gate.suspects
        failing = [Suspect(case, case.error, needs_whole_run=True) for case in present.cases if case.status is FAILED]
        failures = Suspects(failing, records=self._records, unbuilt=present.unbuilt)
        self._session.judge_by_case(failures)
        self._trials.rerun()
        self._session.judge_by_case(judged or Suspects([]))
        self._present = without_flakes(present, failures)

    def _update(self) -> None:
        present, missing, section = self._present, self._comparison.missing, self._section
        kept = set(map(key_of, missing))
        cases = [case for case in present.cases if case.status is not SKIPPED or key_of(case) not in kept]
        self._files.store(replace(present, cases=cases), self._old, missing)
        section.baseline_updated = True
        section.notes.append(f"Updated {self._stored_in} (auto_update_baseline).")
        if missing:
            section.notes.append(f"It keeps {counted(len(missing), 'missing case')}, until `testset check --accept`.")

    @property
    def _stored_in(self) -> str:
        return self._files.shown(self._files.tests if self._present.has_tests else self._files.build)

    def _split(self) -> tuple[list[Case], list[Case]]:
        """The baseline's cases that were to be run, and the others."""
        old, present = self._old.tests, self._present
        if not old:
            return [], []
        if not present.has_tests:
            return [], old.cases
        before = aligned_with(present, relative_to(self._files.root, old))
        if not (outside := {file for file in files_of(before) if not present.covers(file)}):
            return before.cases, []
        inside = [case for case in before.cases if case.file not in outside]
        return inside, [case for case in before.cases if case.file in outside]


@contextmanager
def _noted_in(inconclusive: list[str]) -> Iterator[None]:
    """A file that cannot be written must not cost the user what the check found."""
    try:
        yield
    except CommandError as error:
        inconclusive.append(f"{error.problem}. {error.hint}")
