"""The report as lines: what needs attention, then the rest, then the verdict."""

from orchestrator.model.labels import Label
from orchestrator.model.text import counted
from orchestrator.model.verdicts import Result, TestVerdict, Verdict
from orchestrator.report.model import Report, next_command
from orchestrator.report.terminal import Terminal

# Past these, more lines would only push the important ones off the screen.
_LOGS_SHOWN = 10
_QUIET_TESTS_SHOWN = 30
_VERDICT_COLOURS = {Verdict.PASS: "green", Verdict.FAIL: "red"}


def show(report: Report, out: Terminal) -> None:
    judgement = report.judgement
    for error in judgement.build_errors:
        _show_item(out, ("BUILD FAILED", "red"), error)
    for blocker in judgement.blockers:
        _show_item(out, ("BLOCKED", "red"), blocker)
    for trouble in judgement.troubles:
        _show_item(out, ("NO VERDICT", "yellow"), trouble)
    for index, (label, test) in enumerate(report.needing_attention):
        _show_test(out, label, test, in_detail=index < _LOGS_SHOWN)
    _show_quiet_tests(report, out)
    for section in report.sections:
        for line in section.as_lines():
            out.line(line)
    for note in judgement.notes:
        out.line(("Note: ", "bold"), note)
    verdict = "INTERRUPTED" if judgement.interrupted else _heading(judgement.verdict)
    out.line((verdict, _VERDICT_COLOURS.get(judgement.verdict, "yellow")), ": ", summary(report))


def summary(report: Report) -> str:
    results = ", ".join(f"{count:,} {result.replace('_', ' ')}" for result, count in report.counts.items())
    effort = counted(report.fresh_runs, "fresh run")
    if invocations := report.judgement.invocations:
        effort += f" in {counted(invocations, 'round')}"
    return f"{results or 'no test ran'} ({effort})"


def _show_quiet_tests(report: Report, out: Terminal) -> None:
    quiet = [item for item in report.judgement.tests.items() if item[1].result in (Result.PASSED, Result.SKIPPED)]
    quiet.sort(key=lambda item: (item[1].record.state is item[1].previous_state, item[1].result is Result.PASSED))
    for label, test in quiet[:_QUIET_TESTS_SHOWN]:
        _show_test(out, label, test, in_detail=False)
    if hidden := len(quiet[_QUIET_TESTS_SHOWN:]):
        out.line((f"... and {hidden:,} more that passed or were skipped", "dim"))


def _show_test(out: Terminal, label: Label, test: TestVerdict, in_detail: bool) -> None:
    colour = "red" if test.blocking else {Result.PASSED: "green", Result.SKIPPED: "dim"}.get(test.result, "yellow")
    _show_item(out, (_heading(test.result), colour), f"{label} [{test.record.state}]  {test.reason}")
    if not in_detail:
        return
    if failure := test.failure:
        for line in failure.log_tail.splitlines():
            out.line(("    | ", "dim"), line)
        if failure.log_path:
            out.line(("    log:  ", "dim"), str(failure.log_path))
    if command := next_command(label, test):
        out.line(("    next: ", "dim"), command)


def _show_item(out: Terminal, heading: tuple[str, str], text: str) -> None:
    first, *rest = text.splitlines() or [""]
    out.line((heading[0].ljust(7), heading[1]), " ", first)
    for line in rest:
        out.line(("    | ", "dim"), line)


def _heading(word: str) -> str:
    return word.replace("_", " ").upper()
