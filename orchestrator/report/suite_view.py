"""The stored history in brief, for the terminal and as JSON and Markdown."""

from collections.abc import Iterator
from dataclasses import asdict

from orchestrator.model.text import counted
from orchestrator.report import json_view
from orchestrator.report.markdown import escaped
from orchestrator.report.model import Report
from orchestrator.report.suite import Suite
from orchestrator.report.tables import Table
from orchestrator.report.terminal import Terminal
from orchestrator.report.triage import advice
from orchestrator.report.wording import duration, percent

_ROWS_SHOWN = 10


def show(suite: Suite, report: Report, out: Terminal) -> None:
    for line in _sentences(suite, report):
        out.line(line)
    for title, table in _tables(suite, report):
        out.line()
        out.line((title, "bold"))
        for line in table.as_lines():
            out.line("  ", line)


def as_markdown(suite: Suite, report: Report) -> bytes:
    sentences = "".join(f"- {escaped(line)}\n" for line in _sentences(suite, report))
    tables = "".join(f"\n### {title}\n\n{table.as_markdown()}" for title, table in _tables(suite, report))
    return f"## Test history\n\n{sentences}{tables}".encode()


def as_json(suite: Suite, report: Report) -> bytes:
    return json_view.encode(
        {
            "variant": report.variant or None,
            "states": {state.value: count for state, count in suite.states.items()},
            "green_by_luck": suite.green_by_luck,
            "runs_saved": {saving.source: saving.runs for saving in suite.savings},
            "flakiest": [
                {"test": flaker.label, "flake_rate": flaker.flake_rate, **asdict(flaker.cost)}
                for flaker in suite.flakiest
            ],
            "flakiest_cases": suite.flakiest_cases,
            "upkeep": suite.triage,
            "tests": {
                label: {
                    "state": test.record.state,
                    "result": test.result,
                    "reason": test.reason,
                    "gone": label in report.gone,
                }
                for label, test in report.judgement.tests.items()
            },
        }
    )


def _sentences(suite: Suite, report: Report) -> Iterator[str]:
    if not report.judgement.tests:
        yield "No history yet. To start: testset run //..."
        return
    states = ", ".join(f"{count:,} {state.replace('_', ' ')}" for state, count in suite.states.items() if count)
    yield f"{counted(len(report.judgement.tests), 'test')}: {states}"
    yield "Newest results: " + ", ".join(f"{count:,} {result}" for result, count in report.counts.items())
    yield f"Chance that no test flakes in one run of everything: {percent(suite.green_by_luck)}"
    for saving in suite.savings:
        if saving.runs is not None:
            yield f"Runs saved by the {saving.source.upper()}: {saving.runs:,} ({saving.how})"


def _tables(suite: Suite, report: Report) -> Iterator[tuple[str, Table]]:
    unwell = [(label, test.result, test.reason) for label, test in report.needing_attention]
    flakiest = [
        (
            f.label,
            percent(f.flake_rate),
            f.cost.red_builds,
            duration(f.cost.milliseconds) if f.cost.milliseconds else "-",
        )
        for f in suite.flakiest
    ]
    cases = [
        (c.test, c.case + " (muted)" * c.muted, percent(c.flake_rate), c.red_builds, " ".join(c.owners) or "-")
        for c in suite.flakiest_cases
    ]
    triage = [
        (label, " ".join(found.owners) or "-", advice(found), found.deflake_command or found.explain_command)
        for label, found in suite.triage.items()
    ]
    for title, table in (
        ("Failures in their newest runs", Table(("Test", "Result", "Why"), unwell)),
        ("Gone from this checkout", Table(("Test", "If it moved"), sorted(report.gone.items()))),
        ("Flakiest", Table(("Test", "Flake rate", "Red builds", "Time lost"), flakiest)),
        ("Flakiest cases", Table(("Test", "Case", "Flake rate", "Red builds", "Owner"), cases)),
        ("Flaky tests to look after", Table(("Test", "Owner", "Why", "Next"), triage)),
    ):
        if table.rows:
            part = f" (the first {_ROWS_SHOWN} of {len(table.rows):,})" if len(table.rows) > _ROWS_SHOWN else ""
            yield title + part, Table(table.headings, table.rows[:_ROWS_SHOWN])
