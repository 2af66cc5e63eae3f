"""The report as Markdown, for a pull-request comment or a job summary."""

from collections.abc import Iterator, Sequence

from orchestrator.model.labels import Label
from orchestrator.model.verdicts import TestVerdict
from orchestrator.report.blame import Fault, blame_groups, leads
from orchestrator.report.cases import CaseSummary, cases_of_command
from orchestrator.report.console import headline, summary
from orchestrator.report.failure_groups import FailureGroup, failure_groups
from orchestrator.report.markdown import bullets, code, document, fenced, prose, within
from orchestrator.report.model import Report

# GitHub refuses a comment of over 65,536 characters. Each part has its own share, in bytes, so none crowds out another.
_PROBLEMS_SIZE, _FAILURES_SIZE, _SECTIONS_SIZE, _STATES_SIZE, _NOTES_SIZE = 10_000, 35_000, 10_000, 4_000, 3_000
_LOGS_SHOWN, _TESTS_IN_A_GROUP, _CASES_SHOWN = 5, 10, 10
_COMMAND_LENGTH = 2000


def render(report: Report) -> bytes:
    judgement = report.judgement
    named = ("Commit", report.commit), ("Base", report.base and report.base.commit), ("Variant", report.variant)
    facts = [f"{name} {code(value)}" for name, value in named if value]
    sections = (fenced("\n".join(lines)) for section in report.sections if (lines := section.as_lines()))
    blocks = [
        f"## {headline(judgement)}: {summary(report)}",
        ". ".join(facts),
        *(_by_blame(report) if report.base else _by_urgency(report)),
        *within(_SECTIONS_SIZE, sections, "section"),
        *within(_STATES_SIZE, _state_changes(report), "change of state", "changes of state"),
        *within(_NOTES_SIZE, (f"**Note:** {prose(note)}" for note in judgement.notes), "note"),
    ]
    return document(blocks)


def _by_urgency(report: Report) -> Iterator[str]:
    yield from within(_PROBLEMS_SIZE, _problems(report), "problem")
    yield from within(_FAILURES_SIZE, _failures(failure_groups(report), report), "failure")


def _by_blame(report: Report) -> Iterator[str]:
    for group in blame_groups(report):
        yield f"### {group.cause}"
        blocks = [*map(fenced, group.problems), *_failures(group.failures, report)] or ["Nothing."]
        yield from within((_PROBLEMS_SIZE + _FAILURES_SIZE) // len(Fault), blocks, "failure")


def _problems(report: Report) -> Iterator[str]:
    judgement = report.judgement
    kinds = {
        "Blocked": judgement.blockers,
        "No verdict": judgement.inconclusive,
    }
    for heading, messages in kinds.items():
        for message in messages:
            yield f"**{heading}**\n\n{fenced(message)}"


def _failures(groups: Sequence[FailureGroup], report: Report) -> Iterator[str]:
    for index, group in enumerate(groups):
        yield "\n\n".join(filter(None, _group(group, report, in_detail=index < _LOGS_SHOWN)))


def _group(group: FailureGroup, report: Report, in_detail: bool) -> Iterator[str]:
    if group.is_of_a_build:
        yield f"**Build failed**\n\n{fenced(group.build_heading)}"
        yield bullets(list(map(code, group.labels)), _TESTS_IN_A_GROUP) if len(group.labels) > 1 else ""
        return
    failure, (label, first) = group.failure, group.tests[0]
    if len(group.tests) > 1:
        level = "####" if report.base else "###"
        yield f"{level} {len(group.tests):,} tests failed alike (signature {code(failure.signature or '')})"
    yield bullets([_test_line(*item, report) for item in group.tests], _TESTS_IN_A_GROUP)
    if cases := [case for case in cases_of_command(first, report.created.date()) if case.failures]:
        yield "Failing cases:"
        yield bullets(list(map(_case_line, cases)), _CASES_SHOWN)
    if not in_detail:
        return
    if evidence := failure.evidence or first.reason.partition("\n")[2]:
        yield f"<details><summary>Output</summary>\n\n{fenced(evidence)}\n\n</details>"
    if command := report.next_command(label, first):
        yield f"Next: {code(command, _COMMAND_LENGTH)}"
    for name, text in leads(report, label, first):
        yield f"{name.capitalize()}: {code(text, _COMMAND_LENGTH)}" if name != "owner" else ""


def _test_line(label: Label, test: TestVerdict, report: Report) -> str:
    marks = [test.result.replace("_", " ")]
    marks += ["needs a person"] if test.escalated else ["blocking"] if test.blocking else []
    reason = prose(test.reason.partition("\n")[0])
    owners = f", owned by {code(' '.join(names))}" if (names := report.owners_of(label)) else ""
    return f"**{', '.join(marks)}** {code(label)} ({test.record.state.replace('_', ' ')}{owners}): {reason}"


def _case_line(case: CaseSummary) -> str:
    error = f": {code(case.usual_error)}" if case.usual_error else ""
    return f"{code(case.name)} {case.tally}{', muted' if case.muted else ''}{error}"


def _state_changes(report: Report) -> Iterator[str]:
    for label, test in report.judgement.tests.items():
        if test.record.state is not test.previous_state:
            yield f"{code(label)} went from `{test.previous_state}` to `{test.record.state}`."
