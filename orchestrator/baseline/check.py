"""One check from start to end: compare, retry the suspects, judge, and keep the files."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol

from orchestrator.baseline import signs
from orchestrator.baseline.comparison import Comparison, compare
from orchestrator.baseline.files import Baseline, BaselineFiles
from orchestrator.baseline.findings import Findings, Flag
from orchestrator.baseline.health import write_health
from orchestrator.baseline.matching import key_of
from orchestrator.baseline.paths import aligned_with, files_of, relative_to
from orchestrator.baseline.results import SKIPPED, Build, Results
from orchestrator.baseline.retries import Retry, settled
from orchestrator.model.cases import Case
from orchestrator.model.errors import CommandError
from orchestrator.model.settings import Settings
from orchestrator.model.text import counted
from orchestrator.model.verdicts import Verdict
from orchestrator.system import interrupts

_WARNINGS_GROWTH = 1.5


class Retrier(Protocol):
    notes: list[str]

    def retries_to_confirm(self, file: str) -> int: ...

    def retry(self, comparison: Comparison, present: Results) -> Sequence[Retry]:
        """Run the suspects again, and settle them. Returns the retries that could clear one."""


@dataclass(frozen=True)
class Check:
    files: BaselineFiles
    settings: Settings
    retrier: Retrier
    description: Callable[[], str]
    """What the change says of itself."""
    accept: bool = False
    may_store: bool = True
    """False keeps the baseline as it is, whatever is found."""
    keeps_current: bool = True
    muted: Collection[str] = ()

    def run(self, old: Baseline, present: Results) -> Findings:
        findings = Findings(present, flakes_block=self.settings.flakes_block, notes=[*present.notes])
        before, left_out = _split(self.files, old, present)
        retries = [Retry(rerun, is_whole=True) for rerun in present.reruns]
        if not old.unreadable:
            if old.tests and present.has_tests:
                findings.baseline_date = old.tests.timestamp
                retries += self._compare_tests(findings, before, retries)
            # With no baseline at all, a broken build is the known state, unless there is nothing else to know.
            if old.tests or old.build or not present.cases:
                _compare_builds(findings, old.build, present.build)
        findings.interrupted = interrupts.interrupted()
        findings.present = settled(present, retries)
        if left_out and present.has_tests:
            findings.notes.append(f"Not run, and so not compared: {counted(len(left_out), 'case')} of the baseline.")
        with _as_trouble(findings):
            self._keep_baseline(findings, old, left_out)
            if self.keeps_current and present.has_tests:
                self.files.store_current(findings.present)
        with _as_trouble(findings):
            write_health(self.files.health, findings, is_whole=not left_out)
        return findings

    def _compare_tests(self, findings: Findings, before: list[Case], reruns: Sequence[Retry]) -> Sequence[Retry]:
        present = findings.present
        comparison = findings.comparison = compare(before, present)
        for rerun in reruns:
            suspects = [suspect for suspect in comparison.suspects if suspect.case.file in rerun.by_file]
            rerun.settle(suspects, comparison.known_failures)
        retries = self.retrier.retry(comparison, present)
        findings.notes += self.retrier.notes
        for suspect in comparison.suspects:
            file = suspect.case.file
            enough = max(1, self.retrier.retries_to_confirm(file))
            suspect.confirmed = file in present.unbuilt or suspect.failed_retries >= enough
            suspect.muted = file in self.muted
        if shared := signs.shared_error(comparison, present.unbuilt):
            self._flag_as_intentional(findings, shared)
        if signs.is_restructured(comparison):
            findings.flags.append(Flag.RESTRUCTURED)
            findings.notes.append(
                f"The suite looks restructured ({len(comparison.new):,} new cases, {len(comparison.missing):,} missing)"
                ", so the baseline is stale. `testset check --accept` stores a new one."
            )
        return retries

    def _flag_as_intentional(self, findings: Findings, shared: signs.SharedError) -> None:
        findings.flags.append(Flag.POSSIBLY_INTENTIONAL)
        findings.shared_error = shared
        findings.escalated = not self.accept and not signs.speaks_of_deliberate_change(self.description())
        findings.notes.append(
            f"This change is possibly intentional: {shared.cases:,} cases fail with the same error: {shared.error}"
        )
        if findings.escalated:
            findings.notes.append("Escalated: nothing says that this was meant, so it needs a person.")
        if not self.accept:
            findings.notes.append("If it is meant, `testset check --accept` makes the present the baseline.")

    def _keep_baseline(self, findings: Findings, old: Baseline, left_out: list[Case]) -> None:
        present = findings.present
        can_store = self.may_store and not (findings.gaps or findings.interrupted or present.ran_nothing)
        is_absent = not (old.tests if present.has_tests else old.build)
        if old.unreadable and not (can_store and (self.accept or present.is_green)):
            findings.troubles += [
                f"{self.files.shown(path)}: the baseline cannot be read: {why}. Restore it, or make the present the "
                "baseline with `testset check --accept`."
                for path, why in old.unreadable.items()
            ]
        elif not can_store:
            if self.accept or is_absent:
                findings.notes.append(
                    "No baseline was stored, since these results are not a complete run of tests. "
                    "`testset baseline` stores one."
                )
        elif self.accept or old.unreadable or (is_absent and not findings.blockers):
            findings.notes += self.files.store(present, old, left_out)
            findings.accepted = self.accept
            findings.baseline_updated = True
            findings.flags.append(Flag.BASELINE_CAPTURED)
            reason = "As asked" if self.accept else "There was no baseline to compare with"
            findings.notes.append(f"{reason}: captured the present as the baseline, in {self._stored_in(present)}.")
        elif self.settings.verification.auto_update_baseline and not left_out and _is_clean(findings):
            self._update(findings, old)

    def _update(self, findings: Findings, old: Baseline) -> None:
        present, missing = findings.present, findings.comparison.missing
        kept = set(map(key_of, missing))
        cases = [case for case in present.cases if case.status is not SKIPPED or key_of(case) not in kept]
        self.files.store(replace(present, cases=cases), old, missing)
        findings.baseline_updated = True
        findings.notes.append(f"Updated {self._stored_in(present)} (auto_update_baseline).")
        if missing:
            findings.notes.append(f"It keeps {counted(len(missing), 'missing case')}, until `testset check --accept`.")

    def _stored_in(self, present: Results) -> str:
        return self.files.shown(self.files.tests if present.has_tests else self.files.build)


def capture(files: BaselineFiles, present: Results) -> Findings:
    """Store the present as the baseline, failures and all."""
    findings = Findings(settled(present, [Retry(rerun, is_whole=True) for rerun in present.reruns]))
    findings.notes += present.notes
    findings.interrupted = interrupts.interrupted()
    only_a_broken_build = not present.cases and present.build is not None and not present.build.succeeded
    if findings.gaps or findings.interrupted or (present.ran_nothing and not only_a_broken_build):
        findings.notes.append("The baseline is as it was.")
        return findings
    old = files.load()
    _, left_out = _split(files, old, present)
    findings.notes += files.store(findings.present, old, left_out)
    findings.flags.append(Flag.BASELINE_CAPTURED)
    findings.baseline_updated = True
    if only_a_broken_build:
        findings.present = replace(findings.present, has_tests=False)
        findings.notes.append("The build failed and no test ran, so only the state of the build was stored.")
    elif left_out and present.has_tests:
        findings.notes.append(f"The baseline keeps {counted(len(left_out), 'case')} that the patterns do not cover.")
    return findings


@contextmanager
def _as_trouble(findings: Findings) -> Iterator[None]:
    """A file that cannot be written must not cost the user what the check found."""
    try:
        yield
    except CommandError as error:
        findings.troubles.append(f"{error.problem}. {error.hint}")


def _split(files: BaselineFiles, old: Baseline, present: Results) -> tuple[list[Case], list[Case]]:
    """The baseline's cases that were to be run, and the others."""
    if not old.tests:
        return [], []
    if not present.has_tests:
        return [], old.tests.cases
    before = aligned_with(present, relative_to(files.root, old.tests))
    if not (outside := {file for file in files_of(before) if not present.covers(file)}):
        return before.cases, []
    inside = [case for case in before.cases if case.file not in outside]
    return inside, [case for case in before.cases if case.file in outside]


def _compare_builds(findings: Findings, before: Build | None, now: Build | None) -> None:
    if now is None:
        return
    known = before or Build(succeeded=True)  # a failure that the baseline does not vouch for is not a known one
    if known.succeeded and (not now.succeeded or now.errors > known.errors):
        findings.flags.append(Flag.BUILD_REGRESSION)
    elif not now.succeeded:
        findings.notes.append(f"The build fails, as it did at the baseline: errors {known.errors}, now {now.errors}.")
    if before and now.warnings > _WARNINGS_GROWTH * before.warnings:
        findings.flags.append(Flag.WARNINGS_INCREASED)
        findings.notes.append(f"The build's warnings rose from {before.warnings:,} to {now.warnings:,}.")


def _is_clean(findings: Findings) -> bool:
    found = findings.comparison
    return findings.verdict is Verdict.PASS and not found.suspects and not found.new_failures


class GivenRetries:
    """Retries that were made elsewhere, if any were."""

    def __init__(self, retries: Sequence[Results] = (), to_confirm: int = 1) -> None:
        self._retries, self._to_confirm = retries, to_confirm
        self.notes = [f"A retry is incomplete: {gap}" for retry in retries for gap in retry.gaps]

    def retries_to_confirm(self, file: str) -> int:
        return self._to_confirm

    def retry(self, comparison: Comparison, present: Results) -> Sequence[Retry]:
        made = [Retry(aligned_with(present, run)) for given in self._retries for run in (given, *given.reruns)]
        for retry in made:
            retry.settle(comparison.suspects, comparison.known_failures)
        return made
