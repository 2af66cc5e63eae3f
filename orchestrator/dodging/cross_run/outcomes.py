"""What some runs of one target show of each of its cases."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from orchestrator.cases.common import gist
from orchestrator.model.cases import FAILED, PASSED, UNNAMED, Case, stored_name
from orchestrator.model.results import Execution, Failure, Outcome

WHOLE = ""
"""The name of the case that is the whole target."""
# What a compiler would have refused: the test asks for something that the code no longer has.
_MISSING_INTERFACE = re.compile(
    r"\b(ImportError|ModuleNotFoundError|NoSuchMethodError|NoClassDefFoundError|ClassNotFoundException)\b"
    r"|\bAttributeError: (?!'NoneType')|\bTypeError: .*(\(\) (got an unexpected|takes|missing \d)|is not a function)"
    r"|: (command )?not found$|Cannot find module",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Outcomes:
    runs: Sequence[Execution] = ()
    obstacle: str = ""
    """With no runs: what keeps the target from building or running."""

    @property
    def build_error(self) -> str:
        first, *rest = self.obstacle.splitlines()
        return (
            next((line for line in rest if "error" in line.lower()), first).removeprefix("it does not build: ").strip()
        )

    @cached_property
    def failing(self) -> dict[str, str]:
        """The cases that failed in every run, each with its error."""
        each = self._failures
        return {name: error for name, error in each[0].items() if all(name in run for run in each)} if each else {}

    @cached_property
    def cases(self) -> set[str]:
        """Those that it names, whatever became of them."""
        return {stored_name(case.name) for case in self._cases if not case.is_target and case.name != UNNAMED}

    @property
    def names_every_case(self) -> bool:
        reports = [run.cases for run in self.runs if run.cases]
        return bool(reports) and not any(each.has_unnamed_passes or each.crash or each.doubt for each in reports)

    def fails(self, case: str) -> bool:
        return any(run and (case == WHOLE or case in run or WHOLE in run) for run in self._failures)

    def passes(self, case: str) -> bool:
        """In every run. A case does not pass whose failure is kept from the target's result."""
        if case == WHOLE or not self.runs:
            return bool(self.runs) and not any(self._failures)
        is_named = case in self._passed or (
            case not in self.cases and not self.names_every_case and not self.fails(case)
        )
        return is_named and not any(case in run for run in self._failures)

    def lacks_an_interface(self, case: str) -> bool:
        return _MISSING_INTERFACE.search(self.failing[case]) is not None

    def lacks_a_name(self, case: str) -> bool:
        return self.lacks_an_interface(case) or "NameError" in self.failing[case]

    def error_of(self, case: str) -> str:
        failure = self.runs[0].failure or Failure()
        return gist(self.failing[case] if case != WHOLE else failure.error or self.failing[case])

    @cached_property
    def _cases(self) -> list[Case]:
        return [case for run in self.runs if run.cases for case in run.cases.cases]

    @cached_property
    def _passed(self) -> set[str]:
        others = {stored_name(case.name) for case in self._cases if case.status is not PASSED}
        return {stored_name(case.name) for case in self._cases} - others

    @cached_property
    def _failures(self) -> list[dict[str, str]]:
        return [_failures_of(run) for run in self.runs]


def _failures_of(run: Execution) -> dict[str, str]:
    """Bazel's result outranks the cases."""
    if run.outcome is Outcome.PASSED:
        return {}
    failed = [case for case in (run.cases.cases if run.cases else ()) if case.status is FAILED]
    found = {WHOLE if case.ends_the_run else stored_name(case.name): case.error for case in failed}
    return found or {WHOLE: (run.failure or Failure()).evidence}
