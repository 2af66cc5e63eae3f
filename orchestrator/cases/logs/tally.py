"""The cases of one run in a log, where a case may be named twice, or only counted."""

from collections import defaultdict

from orchestrator.cases.common import is_set_up, shortened
from orchestrator.model.cases import UNNAMED, Case, CaseStatus, Reading, UnreadableCases
from orchestrator.model.text import counted

UNNAMED_LIMIT = 1_000_000
_LINES_KEPT = 200


class Tally:
    def __init__(self, reading: Reading) -> None:
        self.fatal: set[str] = set()
        """Cases that keep others from running, where the name does not show it."""
        self._reading = reading
        self._cases: dict[tuple[str, str], tuple[CaseStatus, str, int | None]] = {}
        self._output: defaultdict[str, list[str]] = defaultdict(list)
        self._failures_named = 0
        """Not the cases that failed: one may fail in several subtests, or again in its tear-down."""

    def __bool__(self) -> bool:
        return bool(self._cases)

    def note(self, name: str, status: CaseStatus, file: str = "", group: str = "", duration: int | None = None) -> None:
        """A failure outranks whatever else is said of the case."""
        self._failures_named += status is CaseStatus.FAILED
        earlier = self._cases.get((name, file))
        if earlier is None or earlier[0] is not CaseStatus.FAILED:
            self._cases[name, file] = status, group, duration

    def note_output(self, name: str, line: str) -> None:
        if len(lines := self._output[name]) < _LINES_KEPT:
            lines.append(line)

    def count(self, status: CaseStatus) -> int:
        return sum(found is status for found, _, _ in self._cases.values())

    def close(self, file: str = "", passed: int = 0, failed: int = 0) -> None:
        """Move the cases into the reading. `passed` and `failed` are what the run's last line says."""
        if failed > self._failures_named:
            self._reading.incomplete = (
                f"it counts {counted(failed, 'failure')} but names {self._failures_named or 'none'}"
            )
        unnamed = passed - self.count(CaseStatus.PASSED)
        if len(self._reading.cases) + unnamed > UNNAMED_LIMIT and unnamed > 0:
            raise UnreadableCases(f"it counts more than the limit of {UNNAMED_LIMIT:,} cases without naming them")
        for (name, own_file), (status, group, duration) in self._cases.items():
            fails = status is CaseStatus.FAILED
            error = shortened("\n".join(self._output.get(name, ()))) if fails else ""
            fatal = fails and (name in self.fatal or is_set_up(name))
            self._reading.cases.append(Case(name, status, own_file or file, duration, error, group, fatal=fatal))
        self._reading.cases += [Case(UNNAMED, CaseStatus.PASSED, file)] * unnamed
        self._cases.clear()
        self._output.clear()
        self._failures_named = 0
