"""Where tests stand, as a table and as JSON."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from orchestrator.model.labels import Label
from orchestrator.model.records import State
from orchestrator.model.text import counted
from orchestrator.report.standing import TestStanding
from orchestrator.report.terminal import Terminal, cells
from orchestrator.report.upkeep import Upkeep
from orchestrator.stats.evidence import Evidence

_STATE_COLOURS = {State.STABLE: "green", State.FLAKY: "red", State.BURNING_IN: "yellow", State.NEW: ""}
_MARKS = {
    Evidence.PASS: (".", "green", "passed"),
    Evidence.FAILURE: ("x", "red", "flaked"),
    Evidence.SUSPECT: ("?", "yellow", "failed, unconfirmed"),
    Evidence.BREAKAGE: ("#", "magenta", "broken"),
}
_HEADINGS = ("TEST", "STATE", "RUNS", "PASSES", "PASS RATE", "INTERVAL", "NEEDS", "HISTORY")
_DROPPED_WHEN_NARROW = ("PASSES", "INTERVAL", "NEEDS", "RUNS", "PASS RATE")
# Labels get lines of their own rather than cost more columns than this.
_DROPPED_FOR_LABELS = 2
_GAP, _INDENT = 2, "  "

_Cell = Sequence[tuple[str, str]]
_Row = Mapping[str, _Cell]


def as_json(standings: Mapping[Label, TestStanding], upkeep: Mapping[Label, Upkeep]) -> dict[str, Any]:
    return {"tests": {label: _test_json(test, upkeep[label]) for label, test in standings.items()}}


def show(standings: Mapping[Label, TestStanding], out: Terminal, upkeep: Mapping[Label, Upkeep]) -> None:
    """In a pipe each test is one line. In a narrow window, columns give way before any label is cut."""
    heading: _Row = {name: [(name, "bold")] for name in _HEADINGS}
    rows = [_row(label, standing) for label, standing in standings.items()]
    widths = _fitted({name: max(_width(row[name]) for row in (heading, *rows)) for name in _HEADINGS}, out.width)
    notes = [list(_notes(test, upkeep[label])) for label, test in standings.items()]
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
            out.paragraph(remark, _INDENT * 2, "yellow")
    if out.is_interactive:
        _show_footer(standings, out)


def _test_json(standing: TestStanding, upkeep: Upkeep) -> dict[str, Any]:
    record = standing.record
    return {
        "state": record.state,
        "runs": standing.runs,
        "passes": standing.passes,
        "pass_rate": standing.pass_rate,
        "interval": standing.interval,
        "runs_needed": standing.runs_needed,
        "suspect": standing.suspect,
        "since": record.since.time,
        "reason": record.since.reason,
        "mute": record.mute,
        "last_updated": record.last_updated,
        "owners": upkeep.owners,
        "days_flaky": upkeep.days_flaky,
        "overdue": upkeep.overdue,
        "quarantine_ended": upkeep.quarantine_ended,
        "deflake_reason": upkeep.deflake_reason or None,
    }


def _row(label: Label, standing: TestStanding) -> _Row:
    state, (low, high) = standing.record.state, standing.interval
    texts = {
        "TEST": label,
        "RUNS": str(standing.runs),
        "PASSES": str(standing.passes),
        "PASS RATE": "-" if standing.pass_rate is None else f"{standing.pass_rate:.1%}",
        "INTERVAL": f"{low:.1%} to {high:.1%}" if standing.runs else "-",
        "NEEDS": str(standing.runs_needed or "-"),
    }
    strip = [(_MARKS[kind][0] * len(list(runs)), _MARKS[kind][1]) for kind, runs in groupby(standing.recent)]
    plain = {name: [(text, "")] for name, text in texts.items()}
    return {**plain, "STATE": [(state, _STATE_COLOURS[state])], "HISTORY": strip}


def _notes(standing: TestStanding, upkeep: Upkeep) -> Iterator[str]:
    record = standing.record
    if standing.suspect:
        yield "suspect: it failed on inputs that never passed"
    if record.mute and record.muted_on(datetime.now(UTC).date()):
        yield f"muted until {record.mute.until}: {' '.join(record.mute.reason.split())}"
    if upkeep.overdue:
        yield f"overdue: flaky for {upkeep.days_flaky} days"
    if upkeep.quarantine_ended:
        yield "--quarantine no longer covers it"
    if upkeep.owners and record.state is State.FLAKY:
        yield f"owned by {' '.join(upkeep.owners)}"
    if upkeep.deflake_reason:
        yield f"{upkeep.deflake_reason}; if it is fixed: {upkeep.deflake_command}"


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


def _show_footer(standings: Mapping[Label, TestStanding], out: Terminal) -> None:
    states = Counter(standing.record.state for standing in standings.values())
    counts = ", ".join(f"{states[state]:,} {state}" for state in State if states[state])
    drawn = {kind for standing in standings.values() for kind in standing.recent}
    out.line()
    out.paragraph(f"{counted(len(standings), 'test')}: {counts}")
    if legend := [f"{mark} {meaning}" for kind, (mark, _, meaning) in _MARKS.items() if kind in drawn]:
        out.paragraph(f"History, newest last:  {'   '.join(legend)}", colour="dim")
