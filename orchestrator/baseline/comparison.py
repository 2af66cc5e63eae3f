"""Says what each difference from the baseline is."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from orchestrator.baseline.losses import Losses
from orchestrator.baseline.matching import Occurrence, changed_pairs
from orchestrator.baseline.paths import files_of
from orchestrator.baseline.results import Results
from orchestrator.engine.suspects import Suspect
from orchestrator.model.cases import FAILED, PASSED, SKIPPED, UNNAMED, Case, CaseKey, key_of
from orchestrator.model.labels import is_label


@dataclass
class Comparison:
    suspects: list[Suspect] = field(default_factory=list)
    new: list[Case] = field(default_factory=list)
    still_failing: list[Case] = field(default_factory=list)
    fixed: list[Case] = field(default_factory=list)
    missing: list[Case] = field(default_factory=list)
    known_failures: set[CaseKey] = field(default_factory=set)
    baseline_size: int = 0
    losses: Losses = field(default_factory=lambda: Losses([], []))

    def suspect(self, has_passed: Callable[[Case, bool], bool], why: str) -> None:
        """Take failures that seem known or new for suspects, where they have passed. The flag says that one is new."""
        for cases, is_new in ((self.still_failing, False), (self.new, True)):
            found = {id(case): case for case in cases if case.status is FAILED and has_passed(case, is_new)}
            cases[:] = [case for case in cases if id(case) not in found]
            self.suspects += [Suspect(case, case.error, needs_whole_run=True, why=why) for case in found.values()]
            self.known_failures -= set(map(key_of, found.values()))

    @property
    def regressions(self) -> list[Suspect]:
        return [suspect for suspect in self.suspects if not suspect.is_flake]

    @property
    def new_failures(self) -> list[Case]:
        return [case for case in self.new if case.status is FAILED]


def compare(before: list[Case], present: Results) -> Comparison:
    """What the baseline shows to have been lost, or not to have loaded, is added to `present`."""
    return _Comparer(before, present).compare()


class _Comparer:
    def __init__(self, before: list[Case], present: Results) -> None:
        self._before, self._present = before, present
        self._found = Comparison(baseline_size=len(before))
        self._found.known_failures = {key_of(case) for case in before if case.status is FAILED}
        self._failing = [case for case in present.cases if case.status is FAILED]
        self._failing_files = {case.file for case in self._failing}
        self._crashes = dict(present.crashes)
        for case in self._failing:
            if case.fatal and key_of(case) not in self._found.known_failures:
                self._crashes.setdefault(case.file, case.error or f"{case.name} failed")
            # Bazel's stand-in XML, read alone, does not say which of the baseline's files were the target's.
            is_bare_crash = case.is_target and case.file in present.crashes and not is_label(case.file)
            if is_bare_crash and case.file not in self._passed_before and case.file not in self._failed_before:
                self._crashes.setdefault("", present.crashes[case.file])
        self._failed_targets = {case.file: case.error for case in self._failing if case.is_target}
        self._skipped: set[int] = set()
        self._accounted_for: set[str] = set()
        """Files whose crash already shows in the cases that it took with it."""

    def compare(self) -> Comparison:
        gone, come = [], []
        for old, new in changed_pairs(self._before, self._present.cases):
            # A skipped case did not run, and is as one that is not there.
            if old and old.case.status is SKIPPED:
                old = None
            if new and new.case.status is SKIPPED:
                self._skipped.add(id(old and old.case))
                new = None
            if old and new:
                self._take_pair(old, new)
            elif old:
                gone.append(old)
            elif new:
                come.append(new)
        for occurrence in gone:
            self._take_gone(occurrence)
        for occurrence in come:
            self._take_new(occurrence)
        gone_for_good = [
            case for case in self._found.missing if case.status is PASSED and id(case) not in self._skipped
        ]
        renames = Losses(gone_for_good, self._found.new)
        self._found.suspect(
            lambda case, is_new: is_new and renames.has_predecessor(case), "a case like it passed at the baseline"
        )
        self._found.losses = Losses(gone_for_good, self._found.new)
        return self._found

    def _take_pair(self, old: Occurrence, new: Occurrence) -> None:
        case = new.case
        if old.case.status is FAILED:
            (self._found.still_failing if case.status is FAILED else self._found.fixed).append(case)
        elif case.status is FAILED:
            self._suspect(new, case.error, needs_whole_run=case.is_target or case.file in self._crashes)
        elif case.retries:
            self._found.suspects.append(Suspect(case, case.error, failed_retries=case.retries - 1, cleared=True))

    def _take_gone(self, occurrence: Occurrence) -> None:
        case, present = occurrence.case, self._present
        if crash := self._crash_of(case.file):
            if case.status is FAILED:
                self._found.still_failing.append(case)
            elif not (case.is_target and case.file in self._failing_files):
                self._accounted_for.add(case.file)
                self._suspect(occurrence, crash, needs_whole_run=True)
        elif case.file in present.lost or present.inconclusive:
            return
        elif case.file in self._failed_targets:
            self._take_gone_from_silent_target(occurrence)
        elif case.is_target and case.file in self._present_files:  # it names its cases now
            if case.status is FAILED:
                (self._found.still_failing if case.file in self._failing_files else self._found.fixed).append(case)
        elif case.status is FAILED and ({case.file, ""} & self._unnamed_now or case.file in self._passing_targets):
            self._found.fixed.append(case)
        elif case.name != UNNAMED or (case.file and case.file not in self._present_files):
            self._found.missing.append(case)

    def _take_gone_from_silent_target(self, occurrence: Occurrence) -> None:
        """The target failed, and nothing says in which case."""
        file = occurrence.case.file
        self._accounted_for.add(file)
        if file in self._failed_before:
            self._present.lost[file] = "it failed, as at the baseline, but its cases are not here to be compared"
        else:
            self._suspect(occurrence, self._failed_targets[file], needs_whole_run=True)

    def _take_new(self, occurrence: Occurrence) -> None:
        case = occurrence.case
        shows_already = case.file in self._accounted_for if case.file else bool(self._accounted_for)
        if case.name == UNNAMED or (case.ends_the_run and shows_already):
            return
        breaks_old_file = case.ends_the_run and case.file and case.file in self._passed_before
        if breaks_old_file or (case.status is FAILED and self._may_have_passed_unnamed(case.file)):
            self._suspect(occurrence, case.error, needs_whole_run=True)
        else:
            self._found.new.append(case)

    def _suspect(self, occurrence: Occurrence, error: str, needs_whole_run: bool) -> None:
        self._found.suspects.append(
            Suspect(occurrence.case, error, occurrence.position, occurrence.namesakes, needs_whole_run)
        )

    def _crash_of(self, file: str) -> str:
        crashes = self._crashes
        if file in crashes:
            return crashes[file]
        if not is_label(file):
            return crashes.get("", "") if file else next(iter(crashes.values()), "")
        if self._present.build_errors and file not in self._present_files:
            if error := self._present.loading_error(file):
                crashes[file] = self._present.crashes[file] = f"its package does not load: {error}"
                self._present.unbuilt.add(file)
            else:
                crashes[file] = ""
        return crashes.get(file, "")

    def _may_have_passed_unnamed(self, file: str) -> bool:
        """Where the baseline did not name the cases that passed, a failure cannot be shown to be new."""
        if file in self._named_only_failures:
            return True
        return file in self._unnamed_before or ("" in self._unnamed_before and not is_label(file))

    @cached_property
    def _unnamed_before(self) -> set[str]:
        return {case.file for case in self._before if case.name in (UNNAMED, case.file) and case.status is PASSED}

    @cached_property
    def _named_only_failures(self) -> set[str]:
        """As rules_go does, unless it is verbose."""
        broke_off = {case.file for case in self._before if case.status is FAILED and case.ends_the_run}
        return self._failed_before - self._passed_before - broke_off

    @cached_property
    def _unnamed_now(self) -> set[str]:
        return {case.file for case in self._present.cases if case.name == UNNAMED}

    @cached_property
    def _passing_targets(self) -> set[str]:
        return {case.file for case in self._present.cases if case.status is PASSED and case.is_target}

    @cached_property
    def _passed_before(self) -> set[str]:
        return {case.file for case in self._before if case.status is PASSED}

    @cached_property
    def _failed_before(self) -> set[str]:
        return {file for _, file in self._found.known_failures}

    @cached_property
    def _present_files(self) -> set[str]:
        return files_of(self._present)
