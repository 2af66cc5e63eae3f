"""What the gate decided, for each test and for the command."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from orchestrator.model.cases import Case
from orchestrator.model.errors import ExitCode
from orchestrator.model.flakes import RunCount
from orchestrator.model.labels import Label
from orchestrator.model.records import Run, State, TestRecord
from orchestrator.model.results import Failure


class Result(StrEnum):
    """Worst first."""

    BUILD_FAILED = "build_failed"
    FAILED = "failed"
    INCONCLUSIVE = "inconclusive"
    QUARANTINED = "quarantined"
    DEPENDENCIES_FAILED = "dependencies_failed"
    FLAKE = "flake"
    PASSED = "passed"
    SKIPPED = "skipped"


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    NO_TESTS = "no_tests"

    @property
    def exit_code(self) -> ExitCode:
        return {
            Verdict.PASS: ExitCode.OK,
            Verdict.FAIL: ExitCode.BLOCKED,
            Verdict.INCONCLUSIVE: ExitCode.INCONCLUSIVE,
            Verdict.NO_TESTS: ExitCode.NO_TESTS,
        }[self]


class Blame(StrEnum):
    CHANGE = "change"
    BASE = "base"
    OUTSIDE = "outside"


@dataclass(frozen=True)
class Attribution:
    """What a comparison with the base made of a failure."""

    result: Result
    blame: Blame | None
    remark: str = ""
    here: RunCount = field(default=RunCount())
    at_base: RunCount = field(default=RunCount())
    base_fails: bool = False

    @property
    def evidence(self) -> str:
        here = f"{self.here} failed here" if self.here.runs else ""
        at_base = f", {self.at_base.failures} of {self.at_base.runs} at the base" if self.at_base.runs else ""
        return here + at_base


@dataclass(frozen=True)
class TestVerdict:
    result: Result
    blocking: bool
    reason: str
    record: TestRecord
    """The test as it stands after this command."""
    previous_state: State
    runs: Sequence[Run] = ()
    """This command's fresh runs."""
    cached: bool = False
    failure: Failure | None = None
    escalated: bool = False
    attribution: Attribution | None = None

    @property
    def passes(self) -> int:
        return sum(run.passed for run in self.runs)

    @property
    def urgency(self) -> tuple[bool, int]:
        """Sorts what most needs attention first."""
        return not self.blocking, list(Result).index(self.result)


@dataclass(frozen=True)
class CaseVerdict:
    """On a case that was not known to fail, and did."""

    case: Case
    error: str
    is_flaky: bool
    """A retry passed. Otherwise it is a regression."""
    blocking: bool
    is_confirmed: bool
    failed_retries: int
    passed_alone: bool
    muted: bool
    why: str


@dataclass(frozen=True)
class Judgement:
    tests: Mapping[Label, TestVerdict] = field(default_factory=dict)
    build_errors: Sequence[str] = ()
    blockers: Sequence[str] = ()
    """Whatever else blocks, such as a regression against the baseline."""
    inconclusive: Sequence[str] = ()
    """Why the command as a whole may have missed something."""
    notes: Sequence[str] = ()
    invocations: int = 0
    interrupted: bool = False
    nothing_to_test: bool = False
    """The absence of tests is itself the answer, as for a change that can break none."""
    cases: Sequence[CaseVerdict] = ()
    """Where the command judges case by case."""
    build_attributions: Mapping[str, Attribution] = field(default_factory=dict)
    """For each build error that belongs to no test, where there is a base. Not all of them block."""

    @property
    def verdict(self) -> Verdict:
        results = {test.result for test in self.tests.values()}
        if self.build_errors or self.blockers or any(test.blocking for test in self.tests.values()):
            return Verdict.FAIL
        if self.inconclusive or self.interrupted or Result.INCONCLUSIVE in results:
            return Verdict.INCONCLUSIVE
        if results <= {Result.SKIPPED} and not self.nothing_to_test:
            return Verdict.NO_TESTS
        return Verdict.PASS

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.INTERRUPTED if self.interrupted else self.verdict.exit_code
