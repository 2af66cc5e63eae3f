"""What a further run says of the suspects. A pass counts only if that very case ran."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from msgspec import structs

from orchestrator.baseline.comparison import Suspect
from orchestrator.baseline.matching import Key, key_of
from orchestrator.baseline.results import FAILED, PASSED, SKIPPED, Results, is_label, is_target
from orchestrator.model.cases import UNNAMED, Case, CaseStatus


class Retry:
    def __init__(self, results: Results, is_whole: bool = False, is_narrowed: bool = False) -> None:
        """Of results from elsewhere, it is not known whether they are whole or narrowed."""
        self.is_whole, self.is_narrowed = is_whole, is_narrowed
        self.by_file: defaultdict[str, list[Case]] = defaultdict(list)
        self._by_key: defaultdict[Key, list[CaseStatus]] = defaultdict(list)
        self._failures: defaultdict[str, set[Key]] = defaultdict(set)
        self.crashed = set(results.crashes)
        self._ended_badly = set(results.lost)
        for case in results.cases:
            if case.file not in results.cached:
                self.by_file[case.file].append(case)
                self._by_key[key_of(case)].append(case.status)
                if case.status is FAILED:
                    self._failures[case.file].add(key_of(case))
                    if is_target(case):
                        self._ended_badly.add(case.file)

    def settle(self, suspects: Iterable[Suspect], known_failures: set[Key]) -> list[Suspect]:
        """Clear the suspects that passed, and count a retry for those that failed. Returns those that did not run."""
        untried = []
        for suspect in suspects:
            if suspect.cleared:
                continue
            status = self._status_of(suspect, known_failures)
            if status is PASSED:
                suspect.cleared, suspect.cleared_alone = True, self.is_narrowed
            elif status is FAILED:
                suspect.failed_retries += 1
            else:
                untried.append(suspect)
        return untried

    def passed(self, case: Case) -> bool:
        return set(self._by_key.get(key_of(case), ())) == {PASSED} and not self._broke_off(case.file)

    def _status_of(self, suspect: Suspect, known_failures: set[Key]) -> CaseStatus:
        case, (_, position, namesakes) = suspect.case, suspect.seat
        statuses = self._by_key.get(key_of(case), [])
        if len(statuses) == namesakes:
            statuses = [statuses[position]]
        elif len(statuses) < namesakes:  # nothing shows which of them ran
            statuses = [status for status in statuses if status is FAILED]
        if FAILED in statuses:
            return FAILED
        if self._broke_off(case.file):
            # A filter that the test does not understand can do that too.
            return SKIPPED if self.is_narrowed else FAILED
        if statuses:
            return SKIPPED if SKIPPED in statuses else PASSED
        stands_for_file = is_target(case) or case.fatal
        if not stands_for_file and not (self.is_whole and (UNNAMED, case.file) in self._by_key):
            return SKIPPED
        if stands_for_file and not self._failures[case.file] <= known_failures:
            return FAILED
        return PASSED if any(other.status is PASSED for other in self.by_file[case.file]) else SKIPPED

    def _broke_off(self, file: str) -> bool:
        return file in self.crashed or file in self._ended_badly or ("" in self.crashed and not is_label(file))


def settled(present: Results, retries: Sequence[Retry]) -> Results:
    """The present as it should be stored: a flake stored as failing would excuse its own later regression."""
    for retry in retries:
        crashed = {case.file for case in present.cases if case.status is FAILED and (is_target(case) or case.fatal)}
        recovered = {file for file in {*crashed, *present.crashes} if _recovered(retry, file)}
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


def _recovered(retry: Retry, file: str) -> bool:
    cases = retry.by_file.get(file, [])
    ended_early = file in retry.crashed or any(
        case.status is FAILED and (is_target(case) or case.fatal) for case in cases
    )
    return bool(cases) and not retry.is_narrowed and not ended_early


def _not_among(known: Collection[Case], cases: list[Case]) -> list[Case]:
    keys = set(map(key_of, known)) if cases else set()
    return [case for case in cases if key_of(case) not in keys]
