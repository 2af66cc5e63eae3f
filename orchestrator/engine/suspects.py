"""Cases that fail and were not known to, and what further runs say of them. A pass counts only if that very case ran.

A run that is narrowed to the suspects is the quick way to confirm them. It cannot clear one, since a case may fail only
after other cases: that takes a run of the whole target.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from orchestrator.cases.narrowing import filter_for
from orchestrator.model.cases import FAILED, PASSED, SKIPPED, UNNAMED, Case, CaseKey, CaseReport, CaseStatus, key_of
from orchestrator.model.records import State, TestRecord
from orchestrator.stats.confirmation import Confirmation, confirm, confirming_streak


@dataclass
class Suspect:
    case: Case
    error: str
    position: int = 0
    """Among the cases that share its name and file."""
    namesakes: int = 1
    needs_whole_run: bool = False
    """A run of just this case would tell nothing more."""
    failed_retries: int = 0
    cleared: bool = False
    passed_alone: bool = False
    why: str = ""
    """What shows that it once passed, where the baseline does not."""
    never_flaky: bool = False

    @property
    def is_flake(self) -> bool:
        return self.cleared and not self.never_flaky


@dataclass
class Suspects:
    """With these, the planner reruns and the gate blocks case by case. Every other failure is let through."""

    all: Sequence[Suspect]
    known_failures: Collection[CaseKey] = frozenset()
    retries_to_confirm: int | None = None
    """None asks for as many as the test's state calls for. A test that is known to be flaky always gets those."""
    records: Mapping[str, TestRecord] = field(default_factory=dict)
    is_muted: Callable[[Case], bool] = lambda case: False
    unbuilt: Collection[str] = ()
    accepted: bool = False
    retries: defaultdict[str, list["Retry"]] = field(default_factory=lambda: defaultdict(list))
    """For each file, the further runs that could clear a case."""
    _spent: dict[str, int] = field(default_factory=dict)

    def of(self, file: str) -> Sequence[Suspect]:
        return self._by_file.get(file, ())

    def take(self, file: str, report: CaseReport) -> None:
        """A further run that was not narrowed by us."""
        self.retries[file].append(retry := Retry(report))
        for suspect in self._uncleared(file):
            status = retry.status_of(suspect, self.known_failures)
            suspect.cleared = status is PASSED
            suspect.failed_retries += status is FAILED

    def take_narrowed(self, file: str, reports: Sequence[CaseReport], asked: int) -> None:
        """Unless a suspect failed in every one, its whole target has to run.

        Only its own entry counts: a filter that the test does not understand can crash it, or pick no case.
        """
        retries = list(map(Retry, reports))
        for suspect in self._uncleared(file):
            statuses = [retry.named_status(suspect) for retry in retries]
            suspect.failed_retries += statuses.count(FAILED)
            suspect.passed_alone |= PASSED in statuses
            suspect.needs_whole_run = PASSED in statuses or statuses.count(FAILED) < asked

    def never_clear(self, file: str) -> None:
        for suspect in self.of(file):
            suspect.never_flaky = True

    def spend(self, file: str, retries: int) -> None:
        """A retry that said nothing of a suspect counts too, or they might never end."""
        self._spent[file] = self._spent.get(file, 0) + retries

    def retries_left(self, file: str, most: int) -> tuple[int, int]:
        """How many the file has had, Bazel's own included, and how many more could settle a suspect."""
        if file in self.unbuilt or not (uncleared := self._uncleared(file)):
            return 0, 0
        had = self._spent[file] = max(self._spent.get(file, 0), min(each.failed_retries for each in uncleared))
        return had, max(0, min(self._streak(file) - 1, most) - had)

    def filter_for(self, file: str, log_end: bytes) -> str:
        """Empty where the whole target has to run."""
        uncleared = self._uncleared(file)
        if any(suspect.needs_whole_run for suspect in uncleared):
            return ""
        return filter_for([suspect.case for suspect in uncleared], log_end)

    def confirmation(self, suspect: Suspect) -> Confirmation:
        file = suspect.case.file
        waiver = "it does not build" if file in self.unbuilt else ""
        waiver = "never_flaky matches its output" if suspect.never_flaky else waiver
        return confirm(1 + suspect.failed_retries, max(2, self._streak(file)), waiver)

    def _streak(self, file: str) -> int:
        record, retries = self.records.get(file) or TestRecord(), self.retries_to_confirm
        is_known_flaky = retries and record.state is State.FLAKY
        return confirming_streak(record) if retries is None or is_known_flaky else 1 + retries

    def _uncleared(self, file: str) -> list[Suspect]:
        return [suspect for suspect in self.of(file) if not (suspect.cleared or suspect.never_flaky)]

    @cached_property
    def _by_file(self) -> Mapping[str, Sequence[Suspect]]:
        by_file: defaultdict[str, list[Suspect]] = defaultdict(list)
        for suspect in self.all:
            by_file[suspect.case.file].append(suspect)
        return dict(by_file)


class Retry:
    """One further run of one file."""

    def __init__(self, report: CaseReport) -> None:
        self.report = report
        self._statuses: defaultdict[str, list[CaseStatus]] = defaultdict(list)
        for case in report.cases:
            self._statuses[case.name].append(case.status)
        self._failures = [case for case in report.cases if case.status is FAILED]
        self._broke_off = bool(report.crash) or any(case.is_target for case in self._failures)

    @property
    def ran_to_the_end(self) -> bool:
        report = self.report
        return bool(report.cases) and not report.crash and not any(case.ends_the_run for case in self._failures)

    def passed(self, case: Case) -> bool:
        return not self.report.doubt and not self._broke_off and set(self._statuses.get(case.name, ())) == {PASSED}

    def named_status(self, suspect: Suspect) -> CaseStatus | None:
        """What the case's own entry says, if there is one that is surely its own."""
        statuses = self._statuses.get(suspect.case.name, [])
        if len(statuses) == suspect.namesakes:
            return statuses[suspect.position]
        if FAILED in statuses:
            return FAILED
        if len(statuses) < suspect.namesakes:  # nothing shows which of them ran
            return None
        return SKIPPED if SKIPPED in statuses else PASSED

    def status_of(self, suspect: Suspect, known_failures: Collection[CaseKey]) -> CaseStatus:
        if self.report.doubt:
            return SKIPPED
        if self._broke_off:
            return FAILED
        if status := self.named_status(suspect):
            return status
        may_be_unnamed = self.report.is_whole and UNNAMED in self._statuses
        if not (suspect.case.is_target or suspect.case.fatal or may_be_unnamed):
            return SKIPPED
        # Only the rest of its file can speak for it, and any new failure there may be its own, or keep it from running.
        if any(key_of(case) not in known_failures for case in self._failures):
            return FAILED
        return PASSED if any(case.status is PASSED for case in self.report.cases) else SKIPPED
