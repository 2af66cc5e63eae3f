"""The one model that every view renders."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Protocol

from orchestrator.model.catalog import Catalog
from orchestrator.model.labels import Label
from orchestrator.model.settings import Settings
from orchestrator.model.verdicts import Judgement, Result, TestVerdict
from orchestrator.report.baseline_section import BaselineSection
from orchestrator.report.wording import command_line

if TYPE_CHECKING:
    from orchestrator.system.codeowners import CodeOwners

_RUNS_TO_SEE_A_FLAKE = 20


class Section(Protocol):
    """What a capability adds to a report, such as a comparison with the baseline."""

    @property
    def key(self) -> str:
        """Its key in the JSON report."""

    def as_json(self) -> Any: ...

    def as_lines(self) -> Sequence[str]:
        """A few plain lines for the console and Markdown."""


@dataclass(frozen=True)
class IncidentSummary:
    """What a report shows of a dodging incident."""

    id: str
    status: str
    severity: str
    summary: str
    files: Sequence[str]
    opened: datetime
    is_open: bool


@dataclass(frozen=True)
class BaseFacts:
    commit: str | None
    """None for a first commit."""
    well_before: str | None = None
    """Where a bisection can start."""


@dataclass(frozen=True)
class Report:
    judgement: Judgement
    settings: Settings
    catalog: Catalog = field(default_factory=Catalog)
    variant: str = ""
    commit: str | None = None
    sections: Sequence[Section] = ()
    selected: tuple[int, int] | None = None
    """How many tests a selection took, and out of how many."""
    halted_on_dodging: bool = False
    created: datetime = field(default_factory=lambda: datetime.now(UTC))
    from_history: bool = False
    """No test was run: each result is that of the test's newest recorded runs."""
    catalog_error: str = ""
    """Why the catalog may lack some declarations, if it may."""
    owners: "CodeOwners | None" = None
    incidents: Sequence[IncidentSummary] = ()
    flags: Sequence[str] = ()
    """The user's flags for Bazel that a failure may depend on."""
    base: BaseFacts | None = None
    """Where failures were compared with one."""
    gone: Mapping[Label, str] = field(default_factory=dict)
    """The stored tests that the checkout no longer has, each with the command that renames it."""

    @property
    def baseline(self) -> BaselineSection | None:
        return next((section for section in self.sections if isinstance(section, BaselineSection)), None)

    @property
    def is_judged_by_case(self) -> bool:
        """As under `check`, where a test blocks only through its cases or its build."""
        return self.baseline is not None and bool(self.baseline.judgement.tests)

    @property
    def counts(self) -> dict[Result, int]:
        """How many tests ended with each result that occurs, worst first."""
        counts = Counter(test.result for test in self.judgement.tests.values())
        return {result: counts[result] for result in Result if counts[result]}

    @property
    def fresh_runs(self) -> int:
        return sum(len(test.runs) for test in self.judgement.tests.values())

    @property
    def needing_attention(self) -> list[tuple[Label, TestVerdict]]:
        """Most urgent first."""
        tests = self.judgement.tests.items()
        unwell = [item for item in tests if item[1].result not in (Result.PASSED, Result.SKIPPED)]
        return sorted(unwell, key=lambda item: item[1].urgency)

    def owners_of(self, label: Label) -> tuple[str, ...]:
        return self.owners.of_test(label) if self.owners else ()

    def next_command(self, label: Label, test: TestVerdict) -> str:
        """What to run to learn more about a test, or to put it right."""
        variant, only = self.variant, test.failure.rerun_flags if test.failure else ()
        if label in self.gone:
            return self.gone[label]
        if test.result is Result.BUILD_FAILED or (test.attribution and not test.attribution.here.runs):
            return shlex.join(["bazel", "build", label, *self.flags])
        if test.result is Result.FLAKE and not (self.base and test.blocking):
            return self.explain_command(label)
        if self.base and test.failure:
            # A flake may need the cases that run before it, so it gets no filter.
            how = [f"--runs_per_test={_RUNS_TO_SEE_A_FLAKE}"] if test.result is Result.FLAKE else only
            return shlex.join(["bazel", "test", label, *self.flags, *how, "--test_output=errors"])
        if test.result is Result.INCONCLUSIVE or (
            test.result is Result.FAILED and not only and self._may_be_a_flake(label, test)
        ):
            return command_line("run", label, "--effort", "converge", variant=variant, flags=self.flags)
        if test.result in (Result.FAILED, Result.QUARANTINED):
            return shlex.join(["bazel", "test", label, *self.flags, *only, "--test_output=errors"])
        return ""

    def explain_command(self, label: Label) -> str:
        return command_line("explain", label, variant=self.variant, flags=self.flags)

    def _may_be_a_flake(self, label: Label, test: TestVerdict) -> bool:
        if self.from_history:
            return not any(run.confirmed for run in test.runs)
        if self.is_judged_by_case:
            return any(not each.is_confirmed for each in self.judgement.cases if each.case.file == label)
        confirmed = {run.id for run in test.record.history[-1:] if run.confirmed}
        return len(test.runs) <= 1 and confirmed.isdisjoint(run.id for run in test.runs)
