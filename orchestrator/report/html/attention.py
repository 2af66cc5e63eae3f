"""The first screen: the verdict, and what needs attention."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from orchestrator.model.labels import Label
from orchestrator.model.records import State
from orchestrator.model.results import Failure
from orchestrator.model.text import counted, listed
from orchestrator.model.verdicts import Blame, Result, TestVerdict, Verdict
from orchestrator.report import blame
from orchestrator.report.baseline_section import BaselineSection
from orchestrator.report.blame import Fault, cause_of
from orchestrator.report.failure_groups import failure_groups
from orchestrator.report.model import Report
from orchestrator.report.onset import Onset
from orchestrator.report.triage import Triage, advice
from orchestrator.report.wording import command_line

_BLOCKERS_NAMED = 2
_MEANINGS = {
    Verdict.PASS: ("good", "Pass", "Nothing blocks."),
    Verdict.INCONCLUSIVE: (
        "warn",
        "No verdict",
        "Some results are missing or in doubt, so this is neither a pass nor a failure.",
    ),
    Verdict.NO_TESTS: ("warn", "No tests", "No test ran, so nothing is proven."),
}


@dataclass(frozen=True)
class Headline:
    tone: str
    """`good`, `warn`, `bad` or `plain`."""
    word: str
    meaning: str


@dataclass(frozen=True)
class Lead:
    """Where to look for the cause of a test's failure, and whom to ask."""

    onsets: Sequence[Onset] = ()
    owners: Sequence[str] = ()


@dataclass(frozen=True)
class Item:
    kind: str
    """A result, or another word with a badge."""
    blocking: bool
    reason: str
    command: str = ""
    tests: Sequence[tuple[Label, str]] = ()
    """Each with its own reason."""
    failure: Failure | None = None
    onset: Onset | None = None
    """Where all its tests have the same one."""
    owners: Sequence[str] = ()
    section: str = ""
    """The part of the page that says more."""
    cause: Fault | None = None
    leads: Sequence[tuple[str, str]] = ()


def headline(report: Report) -> Headline:
    judgement = report.judgement
    blocking = sum(test.blocking for test in judgement.tests.values())
    if report.from_history:
        return _headline_of_history(report, blocking)
    if judgement.interrupted:
        return Headline("bad" if blocking else "warn", "Interrupted", "The runs that had finished are shown.")
    if judgement.verdict is Verdict.PASS and report.baseline and report.baseline.passes_with_new_failures:
        failing = counted(len(report.baseline.new_failures), "new test fails", "new tests fail")
        return Headline("warn", "No regression", f"But {failing}. That does not block.")
    if judgement.verdict is not Verdict.FAIL:
        return Headline(*_MEANINGS[judgement.verdict])
    # The blockers already count the cases.
    counts = {"test": 0 if report.is_judged_by_case else blocking, "build error": len(judgement.build_errors)}
    causes = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    others = [blocker.partition("\n")[0] for blocker in judgement.blockers]
    if len(others) > _BLOCKERS_NAMED:
        others = [counted(len(others), "finding")]
    if not causes:
        return Headline("bad", "Fail", f"Blocked: {'; '.join(others)}")
    return Headline("bad", "Fail", f"Blocked by {'; '.join([causes, *others])}.")


def let_through(report: Report) -> str:
    """Why the page counts more failures than its headline does, if it does."""
    baseline, judgement = report.baseline, report.judgement
    found = [test.attribution for test in judgement.tests.values() if test.attribution and not test.blocking]
    found += [each for error, each in judgement.build_attributions.items() if error not in judgement.build_errors]
    counts = {"already broken at the base": sum(each.blame is Blame.BASE for each in found)}
    if baseline and (report.is_judged_by_case or not judgement.tests):
        counts["known from the baseline"] = len(baseline.still_failing)
        counts["accepted as the baseline"] = len([*baseline.regressions, *baseline.new_failures]) * baseline.accepted
    excused = [f"{counted(count, 'failure')} {why}" for why, count in counts.items() if count]
    return listed(excused) if excused else ""


def items(report: Report, triage: Mapping[Label, Triage], leads: Mapping[Label, Lead]) -> list[Item]:
    """What blocks comes first."""
    found = [*_of_command(report), *_of_results(report, leads), *_of_gone(report), *_of_states(report, triage)]
    if unresolved := sum(incident.is_open for incident in report.incidents):
        reason = f"{counted(unresolved, 'dodging incident')} not yet resolved."
        found.append(Item("dodging", False, reason, command_line("dodging", "incidents"), section="incidents"))
    places = {cause: place for place, cause in enumerate([*Fault, None])}
    return sorted(found, key=lambda item: (places[item.cause], not item.blocking))


def _headline_of_history(report: Report, failing: int) -> Headline:
    """Never a pass: the history knows nothing of builds that failed, or of code that has changed since."""
    if failing:
        return Headline("bad", f"{counted(failing, 'test')} failing", "Going by each test's newest recorded runs.")
    if not report.fresh_runs:
        return Headline("plain", "No runs yet", "To start: testset run //...")
    word = "Only muted failures" if Result.QUARANTINED in report.counts else "No test is failing"
    return Headline("plain", word, "Going by each test's newest recorded runs. The history keeps no build failures.")


def _of_command(report: Report) -> Iterator[Item]:
    judgement = report.judgement
    if judgement.blockers and report.baseline:
        yield _of_baseline(report.baseline, "; ".join(judgement.blockers))
    else:
        command = command_line("dodging", "incidents") if report.halted_on_dodging else ""
        cause = Fault.CHANGE if report.base else None
        yield from (Item("blocked", True, blocker, command, cause=cause) for blocker in judgement.blockers)
    for reason in judgement.inconclusive:
        command = "" if report.baseline else "testset run //... --verbose  # shows Bazel's own output"
        yield Item(Result.INCONCLUSIVE, False, reason, command, cause=Fault.UNKNOWN if report.base else None)


def _of_baseline(baseline: BaselineSection, reason: str) -> Item:
    blocking = [item for item in (*baseline.regressions, *baseline.flaky) if item.blocking]
    error = baseline.shared_error or (blocking[0].error if len(blocking) == 1 else "")
    failure = Failure(
        error=error if blocking else baseline.broken_build, cases=tuple(item.case.name for item in blocking)
    )
    command = "testset check  # once it is fixed; if the change was meant, add --accept"
    return Item("blocked", True, reason, command, failure=failure, section="baseline")


def _of_results(report: Report, leads: Mapping[Label, Lead]) -> Iterator[Item]:
    groups: defaultdict[tuple[object, ...], list[tuple[Label, TestVerdict]]] = defaultdict(list)
    for alike in failure_groups(report, cause_of) if report.base else failure_groups(report):
        kind = Fault(str(alike.kind)) if report.base else None
        if alike.is_of_a_build:
            command = shlex.join(["bazel", "build", "--keep_going", *(alike.labels[:1] or ["//..."]), *report.flags])
            unbuilt = [(label, alike.build_heading) for label, _ in alike.tests]
            yield Item(Result.BUILD_FAILED, alike.blocking, alike.build_heading, command, unbuilt, cause=kind)
            continue
        for label, test in alike.tests:
            cause = (test.failure.signature or label) if test.failure else test.reason
            groups[kind, test.result, test.blocking, cause].append((label, test))
    for group in groups.values():
        label, test = group[0]
        command = report.next_command(label, test)
        if test.result is Result.DEPENDENCIES_FAILED:
            command = f"{command_line('run', label, variant=report.variant)}  # once its dependency passes"
        reasons = [(label, member.reason) for label, member in group]
        known = [leads.get(label, Lead()) for label, _ in group]
        onsets = {next(iter(lead.onsets), None) for lead in known}
        owners = sorted({owner for lead in known for owner in lead.owners})
        kind = cause_of(test.result, test.attribution) if report.base else None
        told = [lead for lead in blame.leads(report, label, test) if lead[0] != "owner"]
        onset = onsets.pop() if len(onsets) == 1 else None
        yield Item(
            test.result,
            test.blocking,
            test.reason,
            command,
            reasons,
            test.failure,
            onset,
            owners,
            cause=kind,
            leads=told,
        )


def _of_gone(report: Report) -> Iterator[Item]:
    moved: defaultdict[str, list[tuple[Label, str]]] = defaultdict(list)
    for label, command in sorted(report.gone.items()):
        moved[command].append((label, ""))
    reason = "not in this checkout. After a move, rename the history; after a deletion, testset history prune drops it."
    return (Item("gone", False, reason, command, tests) for command, tests in moved.items())


def _of_states(report: Report, triage: Mapping[Label, Triage]) -> Iterator[Item]:
    for label, test in report.judgement.tests.items():
        turned_flaky = test.record.state is State.FLAKY and test.previous_state is not State.FLAKY
        if turned_flaky and test.result is Result.PASSED:
            yield Item("flaky", False, test.reason, report.explain_command(label), [(label, "")])
    for label, found in sorted(triage.items(), key=lambda item: -(item[1].days_flaky or 0)):
        command = found.deflake_command or report.explain_command(label)
        kind = "overdue" if found.overdue or found.quarantine_ended else "maybe_fixed"
        yield Item(kind, False, advice(found), command, [(label, "")], owners=found.owners)
