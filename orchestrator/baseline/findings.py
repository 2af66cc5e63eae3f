"""What one check found. The verdict and every view come from here."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from orchestrator.baseline.comparison import Comparison, Suspect
from orchestrator.baseline.format import build_as_json
from orchestrator.baseline.results import FAILED, Results, is_label, now
from orchestrator.baseline.signs import SharedError, gist
from orchestrator.model.cases import Case
from orchestrator.model.errors import ExitCode
from orchestrator.model.text import counted
from orchestrator.model.verdicts import Verdict
from orchestrator.report.model import command_line

_ITEMS_SHOWN = 20


class Flag(StrEnum):
    POSSIBLY_INTENTIONAL = "possibly_intentional"
    RESTRUCTURED = "restructured"
    BUILD_REGRESSION = "build_regression"
    WARNINGS_INCREASED = "warnings_increased"
    BASELINE_CAPTURED = "baseline_captured"


@dataclass
class Findings:
    present: Results
    comparison: Comparison = field(default_factory=Comparison)
    baseline_date: str = ""
    flags: list[Flag] = field(default_factory=list)
    shared_error: SharedError | None = None
    escalated: bool = False
    flakes_block: bool = False
    accepted: bool = False
    baseline_updated: bool = False
    interrupted: bool = False
    troubles: list[str] = field(default_factory=list)
    """Beyond those of the results."""
    notes: list[str] = field(default_factory=list)
    timestamp: str = field(default_factory=now)
    key = "baseline"

    def blocks(self, suspect: Suspect) -> bool:
        return not self.accepted and not suspect.muted and (self.flakes_block or not suspect.cleared)

    @property
    def blockers(self) -> list[str]:
        blocking = [suspect for suspect in self.comparison.suspects if self.blocks(suspect)]
        flakes = sum(suspect.cleared for suspect in blocking)
        found = {
            f"{counted(len(blocking) - flakes, 'regression')} against the baseline": len(blocking) - flakes,
            f"{counted(flakes, 'flaky case')}, and treat_flaky_as_regression is set": flakes,
            "the build has regressed": Flag.BUILD_REGRESSION in self.flags and not self.accepted,
        }
        return [blocker for blocker, applies in found.items() if applies]

    @property
    def gaps(self) -> list[str]:
        return [*self.troubles, *self.present.gaps]

    @property
    def verdict(self) -> Verdict:
        if self.blockers:
            return Verdict.FAIL
        if self.gaps or self.interrupted:
            return Verdict.INCONCLUSIVE
        return Verdict.NO_TESTS if self.present.ran_nothing else Verdict.PASS

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.INTERRUPTED if self.interrupted else self.verdict.exit_code

    @property
    def summary(self) -> str:
        found = self.comparison
        counts = {
            counted(len(found.regressions), "regression"): found.regressions,
            f"{len(found.flaky):,} flaky": found.flaky,
            f"{len(found.new):,} new ({len(found.new_failures):,} failing)": found.new,
            f"{len(found.still_failing):,} still failing": found.still_failing,
            f"{len(found.fixed):,} fixed": found.fixed,
            f"{len(found.missing):,} missing": found.missing,
            "a build regression": Flag.BUILD_REGRESSION in self.flags,
            "the results are incomplete": self.gaps,
            "stored as the baseline": Flag.BASELINE_CAPTURED in self.flags,
        }
        changes = [text for text, applies in counts.items() if applies]
        quiet = "no test ran" if self.present.ran_nothing else "no change from the baseline"
        return f"{counted(len(self.present.cases), 'case')}: {', '.join(changes) or quiet}"

    def as_json(self) -> dict[str, Any]:
        found, build = self.comparison, self.present.build
        return {
            "verdict": self.verdict,
            "summary": self.summary,
            "timestamp": self.timestamp,
            "baseline_date": self.baseline_date or None,
            "total_tests": len(self.present.cases),
            "flags": self.flags,
            "regressions": [
                self._suspect(item) | {"confirmed": item.confirmed, "retries": item.failed_retries}
                for item in found.regressions
            ],
            "flaky": [
                self._suspect(item) | {"retries_needed": item.failed_retries + 1, "recommendation": advice(item)}
                for item in found.flaky
            ],
            "new": [_item(case) | {"status": case.status} for case in found.new],
            "new_failures": list(map(_item, found.new_failures)),
            "still_failing": list(map(_item, found.still_failing)),
            "fixed": [{"name": case.name, "file": case.file} for case in found.fixed],
            "missing": [{"name": case.name, "file": case.file} for case in found.missing],
            "shared_error": self.shared_error and self.shared_error.error,
            "escalated": self.escalated,
            "accepted": self.accepted,
            "baseline_updated": self.baseline_updated,
            "build": build and build_as_json(build),
            "troubles": self.gaps,
            "notes": self.notes,
        }

    def listed(self) -> dict[str, list[tuple[Case, str]]]:
        """Under each heading, the cases, each with a remark."""
        found = self.comparison
        return {
            "Regression": [(item.case, f"{standing(item)}\n{gist(item.error)}") for item in found.regressions],
            "Flaky": [(item.case, f"{_retries_needed(item)}\n{advice(item)}") for item in found.flaky],
            "New failure": [(case, f"\n{gist(case.error)}") for case in found.new_failures],
            "Still failing": [(case, "") for case in found.still_failing],
            "Fixed": [(case, "") for case in found.fixed],
            "Missing": [(case, "") for case in found.missing],
        }

    def as_lines(self) -> Sequence[str]:
        return [*self.details(), f"Against the baseline, {self.summary}"]

    def details(self) -> list[str]:
        lines = []
        for heading, items in self.listed().items():
            for case, remark in items[:_ITEMS_SHOWN]:
                first, *rest = remark.split("\n")
                lines.append(f"{heading.upper()} {title(case)}  {first}".rstrip())
                lines += [f"    | {line}" for line in rest if line]
            if hidden := len(items[_ITEMS_SHOWN:]):
                lines.append(f"... and {hidden:,} more; --json lists them all")
        if Flag.BUILD_REGRESSION in self.flags and self.present.build:
            lines += ["BUILD REGRESSION", *(f"    | {line}" for line in self.present.build.summary.splitlines())]
        return [*lines, *(f"Note: {note}" for note in self.notes)]

    def _suspect(self, suspect: Suspect) -> dict[str, Any]:
        case = suspect.case
        return {"name": case.name, "file": case.file, "error": suspect.error, "blocking": self.blocks(suspect)}


def title(case: Case) -> str:
    name = " ".join(case.name.splitlines())
    return name if case.file in ("", case.name) else f"{name} ({' '.join(case.file.splitlines())})"


def standing(regression: Suspect) -> str:
    parts = ["confirmed" if regression.confirmed else "unconfirmed"]
    if retries := regression.failed_retries:
        parts.append(f"it failed {counted(retries, 'retry', 'retries')} too")
    if regression.passed_alone:
        parts.append("it passes when run alone, so look for state that other cases leave behind")
    if regression.muted:
        parts.append("muted, so it does not block")
    return "; ".join(parts)


def advice(flake: Suspect) -> str:
    cause = "Look for races, timeouts and state outside the test."
    if not is_label(flake.case.file):
        return cause
    return f"{cause} To measure it: {command_line('run', flake.case.file, '--effort', 'max')}"


def _retries_needed(flake: Suspect) -> str:
    return f"passed after {counted(flake.failed_retries + 1, 'retry', 'retries')}"


def _item(case: Case) -> dict[str, Any]:
    return {"name": case.name, "file": case.file, **({"error": case.error} if case.status is FAILED else {})}
