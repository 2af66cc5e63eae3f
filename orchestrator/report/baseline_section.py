"""What a comparison with the baseline found."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from orchestrator.cases.common import gist
from orchestrator.model.build import Build, now
from orchestrator.model.cases import FAILED, Case, CaseKey
from orchestrator.model.labels import is_label
from orchestrator.model.text import counted
from orchestrator.model.verdicts import CaseVerdict, Judgement, Verdict
from orchestrator.report.wording import command_line

_ITEMS_SHOWN = 20


class Flag(StrEnum):
    POSSIBLY_INTENTIONAL = "possibly_intentional"
    RESTRUCTURED = "restructured"
    BUILD_REGRESSION = "build_regression"
    WARNINGS_INCREASED = "warnings_increased"
    BASELINE_CAPTURED = "baseline_captured"


@dataclass
class BaselineSection:
    judgement: Judgement = field(default_factory=Judgement)
    cases: Sequence[Case] = ()
    """All that there are now."""
    build: Build | None = None
    new: Sequence[Case] = ()
    still_failing: Sequence[Case] = ()
    fixed: Sequence[Case] = ()
    missing: Sequence[Case] = ()
    known_failures: Collection[CaseKey] = ()
    baseline_date: str = ""
    flags: list[Flag] = field(default_factory=list)
    shared_error: str | None = None
    escalated: bool = False
    accepted: bool = False
    baseline_updated: bool = False
    notes: list[str] = field(default_factory=list)
    timestamp: str = field(default_factory=now)
    key = "baseline"

    @property
    def regressions(self) -> list[CaseVerdict]:
        return [each for each in self.judgement.cases if not each.is_flaky]

    @property
    def muted_regressions(self) -> list[CaseVerdict]:
        return [each for each in self.regressions if each.muted]

    @property
    def unmuted_regressions(self) -> list[CaseVerdict]:
        """Those that block, unless they were accepted."""
        return [each for each in self.regressions if not each.muted]

    @property
    def flaky(self) -> list[CaseVerdict]:
        return [each for each in self.judgement.cases if each.is_flaky]

    @property
    def new_failures(self) -> list[Case]:
        return [case for case in self.new if case.status is FAILED]

    @property
    def passes_with_new_failures(self) -> bool:
        return self.judgement.verdict is Verdict.PASS and bool(self.new_failures) and not self.accepted

    @property
    def broken_build(self) -> str:
        """Its errors, where it has regressed."""
        return (self.build.summary or "the build failed") if self.build and Flag.BUILD_REGRESSION in self.flags else ""

    @property
    def summary(self) -> str:
        counts = {
            counted(len(self.unmuted_regressions), "regression"): self.unmuted_regressions,
            counted(len(self.muted_regressions), "muted regression"): self.muted_regressions,
            f"{len(self.flaky):,} flaky": self.flaky,
            f"{len(self.new):,} new ({len(self.new_failures):,} failing)": self.new,
            f"{len(self.still_failing):,} still failing": self.still_failing,
            f"{len(self.fixed):,} fixed": self.fixed,
            f"{len(self.missing):,} missing": self.missing,
            "a build regression": Flag.BUILD_REGRESSION in self.flags,
            "the results are incomplete": self.judgement.inconclusive,
            "stored as the baseline": Flag.BASELINE_CAPTURED in self.flags,
        }
        changes = [text for text, applies in counts.items() if applies]
        quiet = "no change from the baseline" if self.judgement.nothing_to_test else "no test ran"
        return f"{counted(len(self.cases), 'case')}: {', '.join(changes) or quiet}"

    def as_json(self) -> dict[str, Any]:
        return {
            "verdict": self.judgement.verdict,
            "summary": self.summary,
            "timestamp": self.timestamp,
            "baseline_date": self.baseline_date or None,
            "total_tests": len(self.cases),
            "flags": self.flags,
            "regressions": [
                _verdict_item(item) | {"confirmed": item.is_confirmed, "retries": item.failed_retries}
                for item in self.regressions
            ],
            "flaky": [
                _verdict_item(item) | {"retries_needed": item.failed_retries + 1, "recommendation": advice(item)}
                for item in self.flaky
            ],
            "new": [_item(case) | {"status": case.status} for case in self.new],
            "new_failures": list(map(_item, self.new_failures)),
            "still_failing": list(map(_item, self.still_failing)),
            "fixed": [{"name": case.name, "file": case.file} for case in self.fixed],
            "missing": [{"name": case.name, "file": case.file} for case in self.missing],
            "shared_error": self.shared_error,
            "escalated": self.escalated,
            "accepted": self.accepted,
            "baseline_updated": self.baseline_updated,
            "build": self.build and self.build.as_json(),
            "troubles": self.judgement.inconclusive,
            "notes": self.notes,
        }

    def listed(self) -> dict[str, list[tuple[Case, str]]]:
        """Under each heading, the cases, each with a remark."""
        return {
            "Regression": list(map(_with_remark, self.unmuted_regressions)),
            "Muted regression": list(map(_with_remark, self.muted_regressions)),
            "Flaky": [(item.case, f"{retries_needed(item)}\n{advice(item)}") for item in self.flaky],
            "New failure": [(case, f"\n{gist(case.error)}") for case in self.new_failures],
            "Still failing": [(case, "") for case in self.still_failing],
            "Fixed": [(case, "") for case in self.fixed],
            "Missing": [(case, "") for case in self.missing],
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
        if self.broken_build:
            lines += ["BUILD REGRESSION", *(f"    | {line}" for line in self.broken_build.splitlines())]
        return [*lines, *(f"Note: {note}" for note in self.notes)]


def _verdict_item(item: CaseVerdict) -> dict[str, Any]:
    return {"name": item.case.name, "file": item.case.file, "error": item.error, "blocking": item.blocking}


def _with_remark(regression: CaseVerdict) -> tuple[Case, str]:
    return regression.case, f"{certainty(regression)}\n{gist(regression.error)}"


def title(case: Case) -> str:
    name = " ".join(case.name.splitlines())
    return name if case.file in ("", case.name) else f"{name} ({' '.join(case.file.splitlines())})"


def certainty(regression: CaseVerdict) -> str:
    parts = ["confirmed" if regression.is_confirmed else "unconfirmed"]
    if retries := regression.failed_retries:
        parts.append(f"it failed {counted(retries, 'retry', 'retries')} too")
    if regression.passed_alone:
        parts.append("it passes when run alone, so look for state that other cases leave behind")
    if regression.muted:
        parts.append("muted, so it does not block")
    return "; ".join(filter(None, [*parts, regression.why]))


def advice(flake: CaseVerdict) -> str:
    cause = "Look for races, timeouts and state outside the test."
    if not is_label(flake.case.file):
        return cause
    return f"{cause} To measure it: {command_line('run', flake.case.file, '--effort', 'max')}"


def retries_needed(flake: CaseVerdict) -> str:
    return f"passed after {counted(flake.failed_retries + 1, 'retry', 'retries')}"


def _item(case: Case) -> dict[str, Any]:
    return {"name": case.name, "file": case.file, **({"error": case.error} if case.status is FAILED else {})}
