"""Where tests stand, as a table and as JSON."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from orchestrator.engine.lifecycle import before_and_after
from orchestrator.model.labels import Label
from orchestrator.model.records import State
from orchestrator.model.text import counted, listed, one_line
from orchestrator.report.cases import CaseSummary
from orchestrator.report.flakes import in_one_line
from orchestrator.report.flakiness import Flakiness
from orchestrator.report.summary import TestSummary
from orchestrator.report.terminal import Terminal, cells
from orchestrator.report.triage import Triage
from orchestrator.report.wording import day, percent, short_commit
from orchestrator.stats.evidence import Evidence

_STATE_COLOURS = {State.STABLE: "green", State.FLAKY: "red", State.BURNING_IN: "yellow", State.NEW: ""}
_MARKS = {
    Evidence.PASS: (".", "green", "passed"),
    Evidence.FAILURE: ("x", "red", "flaked"),
    Evidence.SUSPECT: ("?", "yellow", "failed, unconfirmed"),
    Evidence.BREAKAGE: ("#", "magenta", "broken"),
}
_HEADINGS = ("TEST", "STATE", "RUNS", "FLAKES", "FLAKE RATE", "INTERVAL", "NEEDS", "HISTORY")
_DROPPED_WHEN_NARROW = ("FLAKES", "INTERVAL", "NEEDS", "RUNS", "FLAKE RATE")
# Labels get lines of their own rather than cost more columns than this.
_DROPPED_FOR_LABELS = 2
_CASES_SHOWN, _ERRORS_SHOWN = 25, 3
_GAP, _INDENT = 2, "  "

_Cell = Sequence[tuple[str, str]]
_Row = Mapping[str, _Cell]


def as_json(summaries: Mapping[Label, TestSummary], triage: Mapping[Label, Triage]) -> dict[str, Any]:
    return {"tests": {label: _test_json(test, triage[label]) for label, test in summaries.items()}}


def show(summaries: Mapping[Label, TestSummary], out: Terminal, triage: Mapping[Label, Triage]) -> None:
    """In a pipe each test is one line. In a narrow window, columns give way before any label is cut."""
    heading: _Row = {name: [(name, "bold")] for name in _HEADINGS}
    rows = [_row(label, summary) for label, summary in summaries.items()]
    widths = _fitted({name: max(_width(row[name]) for row in (heading, *rows)) for name in _HEADINGS}, out.width)
    notes = [list(_notes(test, triage[label])) for label, test in summaries.items()]
    for row, remarks in zip((heading, *rows), ([], *notes), strict=True):
        parts = [part for name, width in widths.items() for part in _padded(row[name], width)]
        if "TEST" not in widths:
            out.line(*row["TEST"])
            parts.insert(0, (_INDENT, ""))
        if out.width is None:
            out.line(*parts, "; ".join(remarks))
            continue
        out.line(*parts)
        for remark in remarks:
            label = row["TEST"][0][0]
            fits = cells(_INDENT * 2 + label) <= out.width
            out.paragraph(remark if fits else remark.replace(label, "TEST"), _INDENT * 2, "yellow")
    if out.is_interactive:
        _show_footer(summaries, out)


def show_cases(label: Label, summary: TestSummary, triage: Triage, out: Terminal) -> None:
    if not summary.cases:
        return
    out.line()
    out.line((f"Cases of {label}", "bold"), f", owned by {' '.join(triage.owners)}" if triage.owners else "")
    for case in summary.cases[:_CASES_SHOWN]:
        tally = case.tally + _flake_rate_of(case, summary.significance)
        out.line(_INDENT, (one_line(case.name), "yellow" if case.failures else ""), f"  {tally}")
        for name, text in _facts_of(case):
            out.line(_INDENT * 2, (f"{name}: ".ljust(7), "dim"), one_line(text))
    if hidden := len(summary.cases[_CASES_SHOWN:]):
        out.line(_INDENT, (f"... and {hidden:,} more, which --json lists", "dim"))


def _flake_rate_of(case: CaseSummary, significance: float) -> str:
    flakiness = case.flakiness
    if not flakiness.flakes:
        return ""
    share = "" if flakiness.flakes == case.failures else f", and flaked in {flakiness.flakes:,} of those"
    return f"{share} ({percent(flakiness.rate or 0)}; interval {_interval(flakiness, significance)})"


def _interval(flakiness: Flakiness, significance: float) -> str:
    return " to ".join(map(percent, flakiness.interval(significance)))


def _flakiness_json(flakiness: Flakiness, significance: float) -> dict[str, Any]:
    return {
        "flakes": flakiness.flakes,
        "flake_rate": flakiness.rate,
        "flake_interval": flakiness.interval(significance),
    }


def _facts_of(case: CaseSummary) -> Iterator[tuple[str, str]]:
    if case.mute:
        yield "muted", f"until {case.mute.until}: {case.mute.reason}"
    for name, run in (("first", case.first_failure), ("last", case.last_failure)):
        if run and (when := " at ".join(filter(None, [day(run.time), short_commit(run.commit or "")]))):
            yield name, when
    for error, failures in case.errors[:_ERRORS_SHOWN]:
        yield "error", f"{error} ({counted(failures, 'time')})"
    if log := case.log:
        yield "log", str(log)


def _case_json(case: CaseSummary, significance: float) -> dict[str, Any]:
    first, last = (run and {"time": run.time, "commit": run.commit} for run in (case.first_failure, case.last_failure))
    return case.as_json() | {
        **_flakiness_json(case.flakiness, significance),
        "failure_rate": case.failure_rate,
        "interval": case.interval(significance),
        "first_failure": first,
        "last_failure": last,
        "errors": [{"error": error, "failures": failures} for error, failures in case.errors],
        "log_path": case.log,
    }


def _test_json(summary: TestSummary, triage: Triage) -> dict[str, Any]:
    record = summary.record
    return {
        "state": record.state,
        "runs": summary.runs,
        "passes": summary.passes,
        "pass_rate": summary.pass_rate,
        "interval": summary.interval,
        **_flakiness_json(summary.flakiness, summary.significance),
        "runs_needed": summary.runs_needed,
        "suspect": summary.suspect,
        "since": record.since.time,
        "reason": record.since.reason,
        "mute": record.mute,
        "muted_cases": record.muted_cases,
        "cases": {case.name: _case_json(case, summary.significance) for case in summary.cases},
        "explanation": record.explanation,
        "old_flake": record.old_flake,
        "last_updated": record.last_updated,
        "gone": bool(summary.rename_command),
        "owners": triage.owners,
        "days_flaky": triage.days_flaky,
        "overdue": triage.overdue,
        "quarantine_ended": triage.quarantine_ended,
        "deflake_reason": triage.deflake_reason or None,
    }


def _row(label: Label, summary: TestSummary) -> _Row:
    state, flakiness = summary.record.state, summary.flakiness
    texts = {
        "TEST": label,
        "RUNS": str(summary.runs),
        "FLAKES": f"{flakiness.flakes} of {flakiness.runs}" if flakiness.runs else "-",
        "FLAKE RATE": "-" if flakiness.rate is None else percent(flakiness.rate),
        "INTERVAL": _interval(flakiness, summary.significance) if flakiness.runs else "-",
        "NEEDS": str(summary.runs_needed or "-"),
    }
    strip = [(_MARKS[kind][0] * len(list(runs)), _MARKS[kind][1]) for kind, runs in groupby(summary.recent)]
    plain = {name: [(text, "")] for name, text in texts.items()}
    return {**plain, "STATE": [(state, _STATE_COLOURS[state])], "HISTORY": strip}


def _notes(summary: TestSummary, triage: Triage) -> Iterator[str]:
    record = summary.record
    if summary.rename_command:
        yield f"gone: this checkout has no such package; if it moved: {summary.rename_command}"
        return
    if summary.suspect:
        yield "suspect: it failed on inputs that never passed"
    today = datetime.now(UTC).date()
    if record.mute and record.muted_on(today):
        yield f"muted until {record.mute.until}: {' '.join(record.mute.reason.split())}"
    if flaky := [case.name for case in summary.cases if case.history.flakes]:
        yield one_line(f"flakes in {listed(flaky)}")
    if muted := [name for name, mute in record.muted_cases.items() if today <= mute.until]:
        yield one_line(f"muted in {listed(muted)}")
    if triage.overdue:
        yield f"overdue: flaky for {triage.days_flaky} days"
    if triage.quarantine_ended:
        yield "--quarantine no longer covers it"
    if triage.owners and record.state is State.FLAKY:
        yield f"owned by {' '.join(triage.owners)}"
    if triage.deflake_reason:
        yield f"{triage.deflake_reason}; if it is fixed: {triage.deflake_command}"
    elif record.explanation and record.state is State.FLAKY:
        yield one_line(f"explained as {in_one_line(record.explanation)}")
    elif triage.explain_command:
        yield f"next: {triage.explain_command}"
    if record.state is State.BURNING_IN and (fix := before_and_after(record)):
        yield one_line(fix)


def _width(cell: _Cell) -> int:
    return sum(cells(text) for text, _ in cell)


def _padded(cell: _Cell, width: int) -> _Cell:
    return [*cell, (" " * (width - _width(cell)), "")]


def _fitted(widths: Mapping[str, int], window: int | None) -> dict[str, int]:
    """The columns to show, and the room that each takes. Without TEST, labels go on lines of their own."""
    beside = [_DROPPED_WHEN_NARROW[:count] for count in range(_DROPPED_FOR_LABELS + 1)]
    below = [("TEST", *_DROPPED_WHEN_NARROW[:count]) for count in range(len(_DROPPED_WHEN_NARROW) + 1)]
    for dropped in (*beside, *below):
        kept = {name: width + _GAP for name, width in widths.items() if name not in dropped}
        if window is None or sum(kept.values()) - _GAP + ("TEST" in dropped) * len(_INDENT) <= window:
            return kept
    return {"STATE": widths["STATE"]}


def _show_footer(summaries: Mapping[Label, TestSummary], out: Terminal) -> None:
    states = Counter(summary.record.state for summary in summaries.values())
    counts = ", ".join(f"{states[state]:,} {state}" for state in State if states[state])
    drawn = {kind for summary in summaries.values() for kind in summary.recent}
    out.line()
    out.paragraph(f"{counted(len(summaries), 'test')}: {counts}")
    if legend := [f"{mark} {meaning}" for kind, (mark, _, meaning) in _MARKS.items() if kind in drawn]:
        out.paragraph(f"History, newest last:  {'   '.join(legend)}", colour="dim")
