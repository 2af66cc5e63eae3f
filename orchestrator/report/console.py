"""The report as lines: what needs attention, then the rest, then the verdict."""

from collections import Counter
from collections.abc import Sequence

from orchestrator.model.labels import Label
from orchestrator.model.results import Failure
from orchestrator.model.text import counted
from orchestrator.model.verdicts import Blame, Judgement, Result, TestVerdict, Verdict
from orchestrator.report.baseline_section import BaselineSection
from orchestrator.report.blame import Fault, blame_groups, leads
from orchestrator.report.failure_groups import FailureGroup, failure_groups
from orchestrator.report.model import Report
from orchestrator.report.terminal import Terminal

# Past these, more lines would only push the important ones off the screen.
_LOGS_SHOWN = 10
_CASES_SHOWN = 10
_REASONS_SHOWN = 20
_QUIET_TESTS_SHOWN = 30
_BLOCKED, _NO_VERDICT = ("BLOCKED", "red"), ("NO VERDICT", "yellow")
_VERDICT_COLOURS = {Verdict.PASS: "green", Verdict.FAIL: "red"}


def show(report: Report, out: Terminal) -> None:
    judgement = report.judgement
    if report.base:
        _show_by_blame(report, out)
    else:
        _show_problems(out, _BLOCKED, judgement.blockers)
        _show_problems(out, _NO_VERDICT, judgement.inconclusive)
        _show_groups(out, failure_groups(report), report)
        _show_quiet_tests(report, out)
    for section in report.sections:
        for line in section.as_lines():
            out.line(line)
    for note in judgement.notes:
        out.paragraph(f"Note: {note}")
    out.line((headline(judgement), _VERDICT_COLOURS.get(judgement.verdict, "yellow")), ": ", summary(report))


def show_early_failure(out: Terminal, label: Label, failure: Failure) -> None:
    out.line((f"{label} failed.", "yellow"), " While more runs tell whose fault that is, here is its output:")
    for line in failure.evidence.splitlines():
        out.line(("    | ", "dim"), line)


def show_comparison(section: BaselineSection, out: Terminal) -> None:
    for reason in section.judgement.inconclusive[:_REASONS_SHOWN]:
        out.line(("NO VERDICT ", "yellow"), reason)
    for line in section.details():
        out.line(line)
    colour = _VERDICT_COLOURS.get(section.judgement.verdict, "yellow")
    heading = headline(section.judgement)
    if section.passes_with_new_failures:
        failing = len(section.new_failures)
        heading, colour = f"NO REGRESSION, BUT {counted(failing, 'NEW TEST FAILS', 'NEW TESTS FAIL')}", "yellow"
    out.line((heading, colour), ": ", section.summary)


def headline(judgement: Judgement) -> str:
    return "INTERRUPTED" if judgement.interrupted else _heading(judgement.verdict)


def summary(report: Report) -> str:
    tests = sorted(report.judgement.tests.values(), key=lambda test: list(Result).index(test.result))
    results = ", ".join(f"{count:,} {words}" for words, count in Counter(map(_in_words, tests)).items())
    effort = counted(report.fresh_runs, "fresh run")
    if invocations := report.judgement.invocations:
        effort += f" in {counted(invocations, 'round')}"
    others = len(report.judgement.blockers) + len(report.judgement.build_errors)
    besides = f", and {counted(others, 'other finding blocks', 'other findings block')}" if others else ""
    return f"{results or 'no test ran'}{besides} ({effort})"


def _in_words(test: TestVerdict) -> str:
    is_let_through = test.attribution and test.attribution.blame is Blame.BASE and not test.blocking
    return "already broken at the base" if is_let_through else test.result.replace("_", " ")


def _show_by_blame(report: Report, out: Terminal) -> None:
    for group in blame_groups(report):
        out.line((f"{group.cause}:", "bold"), "" if group.problems or group.failures else " nothing")
        _show_problems(out, _BLOCKED if group.cause is Fault.CHANGE else _NO_VERDICT, group.problems)
        _show_groups(out, group.failures, report)


def _show_problems(out: Terminal, heading: tuple[str, str], problems: Sequence[str]) -> None:
    for problem in problems:
        _show_item(out, heading, problem)


def _show_groups(out: Terminal, groups: Sequence[FailureGroup], report: Report) -> None:
    for index, group in enumerate(groups):
        _show_group(out, group)
        if index < _LOGS_SHOWN:
            _show_details(out, group, report)


def _show_quiet_tests(report: Report, out: Terminal) -> None:
    quiet = [item for item in report.judgement.tests.items() if item[1].result in (Result.PASSED, Result.SKIPPED)]
    quiet.sort(key=lambda item: (item[1].record.state is item[1].previous_state, item[1].result is Result.PASSED))
    for label, test in quiet[:_QUIET_TESTS_SHOWN]:
        _show_test(out, label, test)
    if hidden := len(quiet[_QUIET_TESTS_SHOWN:]):
        out.line((f"... and {hidden:,} more that passed or were skipped", "dim"))


def _show_group(out: Terminal, group: FailureGroup) -> None:
    cases = group.failure.cases
    if group.is_of_a_build:
        _show_item(out, ("BUILD FAILED", "red" if group.blocking else "yellow"), group.build_heading)
        for label in group.labels if len(group.labels) > 1 else ():
            out.line(("    not built: ", "dim"), label)
        return
    if len(group.tests) > 1:
        out.line((f"{len(group.tests):,} tests failed alike (signature {group.failure.signature}):", "bold"))
    for label, test in group.tests:
        _show_test(out, label, test)
    for name in cases[:_CASES_SHOWN]:
        out.line(("    case: ", "dim"), name)
    if hidden := len(cases[_CASES_SHOWN:]):
        out.line((f"    ... and {counted(hidden, 'more failing case')}", "dim"))


def _show_details(out: Terminal, group: FailureGroup, report: Report) -> None:
    for line in group.failure.evidence.splitlines():
        out.line(("    | ", "dim"), line)
    if group.failure.log_path:
        out.line(("    log:  ", "dim"), str(group.failure.log_path))
    if command := group.tests and report.next_command(*group.tests[0]):
        out.line(("    next: ", "dim"), command)
    if report.base and group.tests:
        for name, text in leads(report, *group.tests[0]):
            out.line((f"    {name}:".ljust(9), "dim"), " ", text)


def _show_test(out: Terminal, label: Label, test: TestVerdict) -> None:
    colour = "red" if test.blocking else {Result.PASSED: "green", Result.SKIPPED: "dim"}.get(test.result, "yellow")
    _show_item(out, (_heading(test.result), colour), f"{label} [{test.record.state}]  {test.reason}")


def _show_item(out: Terminal, heading: tuple[str, str], text: str) -> None:
    first, *rest = text.splitlines() or [""]
    out.line((heading[0].ljust(7), heading[1]), " ", first)
    for line in rest:
        out.line(("    | ", "dim"), line)


def _heading(word: str) -> str:
    return word.replace("_", " ").upper()
