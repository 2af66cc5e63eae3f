"""The three groups with which a gate's report opens, and the leads on what the base has broken."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from orchestrator.model.labels import Label
from orchestrator.model.verdicts import Attribution, Blame, Result, TestVerdict
from orchestrator.report.failure_groups import FailureGroup, failure_groups
from orchestrator.report.insights import insight_of
from orchestrator.report.model import Report
from orchestrator.report.wording import command_line, short_commit


class Fault(StrEnum):
    CHANGE = "Caused by this change"
    BASE = "Already broken or flaky at the base"
    UNKNOWN = "No verdict"


@dataclass(frozen=True)
class BlameGroup:
    cause: Fault
    problems: Sequence[str]
    """Those that belong to no target."""
    failures: Sequence[FailureGroup]


def blame_groups(report: Report) -> list[BlameGroup]:
    judgement, groups = report.judgement, failure_groups(report, apart=cause_of)
    problems = {Fault.CHANGE: judgement.blockers, Fault.BASE: (), Fault.UNKNOWN: judgement.inconclusive}
    return [BlameGroup(cause, problems[cause], [each for each in groups if each.kind is cause]) for cause in Fault]


def cause_of(result: Result, found: Attribution | None) -> Fault:
    blame = found.blame if found else None
    if blame is Blame.CHANGE:
        return Fault.CHANGE
    is_known = blame is Blame.BASE or (found and found.base_fails and result is not Result.INCONCLUSIVE)
    return Fault.BASE if is_known or result in (Result.FLAKE, Result.QUARANTINED) else Fault.UNKNOWN


def leads(report: Report, label: Label, test: TestVerdict) -> Iterator[tuple[str, str]]:
    """Whom to ask, since when it has been so, and how to find the commit."""
    found, base = test.attribution, report.base
    if not base or not base.commit or (found and found.blame is Blame.CHANGE):
        return
    if owners := report.owners_of(label):
        yield "owner", " ".join(owners)
    is_broken = bool(found and found.base_fails)
    onsets = insight_of(report, label, test).onsets
    onset = next((each for each in onsets if each.kind == ("fail" if is_broken else "flake")), None)
    if onset and onset.bad != report.commit:
        after = f"; it was good at {short_commit(onset.good)}" if onset.good and not onset.passed_at_bad else ""
        yield "since", short_commit(onset.bad) + after
    elif is_broken:
        yield "since", f"{short_commit(base.commit)} or earlier"
    failed_at = {run.commit for run in test.record.history if run.confirmed}
    good = (onset and onset.good) or (None if base.well_before in failed_at else base.well_before)
    if good and found and is_broken and found.blame is not Blame.OUTSIDE and found.here.runs:
        words = "bisect", label, "--good", short_commit(good), "--bad", short_commit(base.commit)
        yield "find", command_line(*words, variant=report.variant, flags=report.flags)
