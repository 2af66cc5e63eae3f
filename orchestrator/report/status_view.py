"""Where tests stand, as a table and as JSON."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from orchestrator.model.labels import Label
from orchestrator.model.records import State
from orchestrator.report.standing import TestStanding
from orchestrator.report.terminal import Terminal

_STATE_COLOURS = {State.STABLE: "green", State.FLAKY: "red", State.BURNING_IN: "yellow", State.NEW: ""}
_HEADINGS = ("TEST", "STATE", "RUNS", "PASSES", "PASS RATE", "NEEDS", "NOTES")


def as_json(standings: Mapping[Label, TestStanding]) -> dict[str, Any]:
    return {"tests": {label: _test_json(standing) for label, standing in standings.items()}}


def show(standings: Mapping[Label, TestStanding], out: Terminal) -> None:
    rows = [_row(label, standing) for label, standing in standings.items()]
    widths = [max(map(len, column)) + 2 for column in zip(_HEADINGS, *rows, strict=True)]
    out.line(("".join(map(str.ljust, _HEADINGS, widths)).rstrip(), "bold"))
    for row, standing in zip(rows, standings.values(), strict=True):
        label, state, *rest = map(str.ljust, row, widths)
        out.line(label, (state, _STATE_COLOURS[standing.record.state]), "".join(rest).rstrip())


def _test_json(standing: TestStanding) -> dict[str, Any]:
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
    }


def _row(label: Label, standing: TestStanding) -> tuple[str, ...]:
    record = standing.record
    low, high = standing.interval
    rate = "-" if standing.pass_rate is None else f"{standing.pass_rate:.1%} ({low:.1%} to {high:.1%})"
    notes = ["suspect"] if standing.suspect else []
    if record.mute and record.muted_on(datetime.now(UTC).date()):
        notes.append(f"muted until {record.mute.until}")
    needs = str(standing.runs_needed or "-")
    return label, record.state, str(standing.runs), str(standing.passes), rate, needs, ", ".join(notes)
