"""`status`."""

from collections.abc import Sequence
from datetime import UTC, datetime

from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.model.records import State, TestRecord
from orchestrator.report import json_view, status_view
from orchestrator.report.gone import gone_tests
from orchestrator.report.summary import TestSummary
from orchestrator.report.terminal import Terminal
from orchestrator.report.triage import triage_of


def status(project: Project, tests: Sequence[str], states: frozenset[State] | None) -> Publication:
    names = project.patterns(tests, default=())
    if names and all(name.startswith("-") for name in names):
        names = ["//...", *names]
    labels = project.resolve_tests(names, include_unstored=False) if names else None
    stored = project.store.read(labels)
    records = ((label, stored.get(label) or TestRecord()) for label in sorted(stored if labels is None else labels))
    shown = {label: record for label, record in records if states is None or record.state in states}
    gone = gone_tests(project.workspace.bazel_root, shown)
    summaries = {
        label: TestSummary.of(record, project.settings, gone.get(label, "")) for label, record in shown.items()
    }
    owners, now = project.owners, datetime.now(UTC)
    triage = {
        label: triage_of(label, summary.record, project.settings, now, owners, project.variant)
        for label, summary in summaries.items()
    }

    def show(out: Terminal) -> None:
        if summaries:
            status_view.show(summaries, out, triage)
            for label, summary in summaries.items() if names else ():
                status_view.show_cases(label, summary, triage[label], out)
        else:
            out.line("No test is in those states." if stored else "No history yet. To start: testset run //...")

    return Publication(show, {"json": lambda: json_view.encode(status_view.as_json(summaries, triage))})
