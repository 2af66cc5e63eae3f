"""Takes flakes out of results: a flake that is stored as failing would let its own later regression through."""

from dataclasses import replace

from msgspec import structs

from orchestrator.baseline.results import Results
from orchestrator.engine.suspects import Suspects
from orchestrator.model.cases import FAILED, PASSED, key_of


def without_flakes(present: Results, suspects: Suspects) -> Results:
    """A case that passed in a retry has passed. A file that crashed, and then ran to its end, has that run's cases."""
    if not suspects.retries:
        return present
    crashed = {*present.crashes, *(case.file for case in present.cases if case.status is FAILED and case.ends_the_run)}
    recovered = {
        file: retry.report for file in crashed for retry in suspects.retries.get(file, ())[::-1] if retry.ran_to_the_end
    }
    cases = [case for case in present.cases if case.file not in recovered or not (case.is_target or case.fatal)]
    known = set(map(key_of, cases)) if recovered else set()
    cases += [case for file in sorted(recovered) for case in recovered[file].cases if key_of(case) not in known]
    cases = [
        structs.replace(case, status=PASSED, error="", retries=1)
        if case.status is FAILED and any(retry.passed(case) for retry in suspects.retries.get(case.file, ()))
        else case
        for case in cases
    ]
    crashes = {file: why for file, why in present.crashes.items() if file not in recovered}
    return replace(present, cases=cases, crashes=crashes)
