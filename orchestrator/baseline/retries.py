"""What a further run says of the suspects. A pass counts only if that very case ran."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from msgspec import structs

from orchestrator.baseline.comparison import Suspect
from orchestrator.baseline.matching import Key, key_of
from orchestrator.baseline.results import FAILED, PASSED, SKIPPED, Results, ends_the_run, is_label, is_target
from orchestrator.model.cases import UNNAMED, Case, CaseStatus


class Retry:
    def __init__(self, results: Results, is_whole: bool = False) -> None:
        """`is_whole` says that every case of its targets ran. Of results from elsewhere, that is not known."""
        self.by_file: defaultdict[str, list[Case]] = defaultdict(list)
        self._is_whole = is_whole
        self._by_key: defaultdict[Key, list[CaseStatus]] = defaultdict(list)
        self._failures: defaultdict[str, set[Key]] = defaultdict(set)
        self._crashed = set(results.crashes)
        self._lost = set(results.lost)
        self._failed_targets: set[str] = set()
        for case in results.cases:
            if case.file not in results.cached:
                self.by_file[case.file].append(case)
                self._by_key[key_of(case)].append(case.status)
                if case.status is FAILED:
                    self._failures[case.file].add(key_of(case))
                    if is_target(case):
                        self._failed_targets.add(case.file)

    def settle(self, suspects: Iterable[Suspect], known_failures: set[Key]) -> None:
        """Clear the suspects that passed, and count a retry for those that failed."""
        for suspect in suspects:
            if not suspect.cleared:
                status = self._status_of(suspect, known_failures)
                suspect.cleared = status is PASSED
                suspect.failed_retries += status is FAILED

    def named_status(self, suspect: Suspect) -> CaseStatus | None:
        """What the case's own entry says, if there is one that is surely its own."""
        case, position, namesakes = suspect.seat
        statuses = self._by_key.get(key_of(case), [])
        if len(statuses) == namesakes:
            return statuses[position]
        if FAILED in statuses:
            return FAILED
        if len(statuses) < namesakes:  # nothing shows which of them ran
            return None
        return SKIPPED if SKIPPED in statuses else PASSED

    def passed(self, case: Case) -> bool:
        ended_well = case.file not in self._lost and not self._broke_off(case.file)
        return ended_well and set(self._by_key.get(key_of(case), ())) == {PASSED}

    def ran_to_the_end(self, file: str) -> bool:
        cases = self.by_file.get(file, [])
        return bool(cases) and file not in self._crashed and not any(map(ends_the_run, cases))

    def _status_of(self, suspect: Suspect, known_failures: set[Key]) -> CaseStatus:
        case = suspect.case
        if case.file in self._lost:
            return SKIPPED
        if self._broke_off(case.file):
            return FAILED
        if status := self.named_status(suspect):
            return status
        stands_for_file = is_target(case) or case.fatal
        may_be_unnamed = self._is_whole and (UNNAMED, case.file) in self._by_key
        if not stands_for_file and not may_be_unnamed:
            return SKIPPED
        # Only the rest of its file can speak for it, and any new failure there may be its own, or keep it from running.
        if not self._failures[case.file] <= known_failures:
            return FAILED
        return PASSED if any(other.status is PASSED for other in self.by_file[case.file]) else SKIPPED

    def _broke_off(self, file: str) -> bool:
        return file in self._crashed or file in self._failed_targets or ("" in self._crashed and not is_label(file))


def weigh_narrowed(suspect: Suspect, retries: Sequence[Retry], runs: int) -> None:
    """Take in the `runs` that were narrowed to the suspect. Unless it failed in each, its whole target has to run.

    Only its own entry counts: a filter that the test does not understand can crash it, or pick no case.
    """
    statuses = [retry.named_status(suspect) for retry in retries]
    suspect.failed_retries += statuses.count(FAILED)
    suspect.passed_alone |= PASSED in statuses
    suspect.needs_whole_run = PASSED in statuses or statuses.count(FAILED) < runs


def settled(present: Results, retries: Sequence[Retry]) -> Results:
    """The present as it should be stored: a flake stored as failing would excuse its own later regression."""
    for retry in retries:
        crashed = {*present.crashes, *(case.file for case in present.cases if ends_the_run(case))}
        recovered = set(filter(retry.ran_to_the_end, crashed))
        cases = [
            structs.replace(case, status=PASSED, error="", retries=1)
            if case.status is FAILED and retry.passed(case)
            else case
            for case in present.cases
            if case.file not in recovered or not (is_target(case) or case.fatal)
        ]
        cases += _not_among(cases, [case for file in sorted(recovered) for case in retry.by_file[file]])
        crashes = {file: why for file, why in present.crashes.items() if file not in recovered}
        present = replace(present, cases=cases, crashes=crashes)
    return present


def _not_among(known: Collection[Case], cases: list[Case]) -> list[Case]:
    keys = set(map(key_of, known)) if cases else set()
    return [case for case in cases if key_of(case) not in keys]
