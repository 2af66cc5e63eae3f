"""The one way in which a command's result goes out: to the files that were asked for, and to the terminal."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from orchestrator.app.project import Project
from orchestrator.model.errors import CommandError, ExitCode
from orchestrator.report import console, json_view
from orchestrator.report.model import IncidentSummary, Report
from orchestrator.report.terminal import Terminal

Formats = Mapping[str, Callable[[], bytes]]
"""Each is rendered only if it is asked for."""


@dataclass(frozen=True)
class Publication:
    show: Callable[[Terminal], None]
    formats: Formats = field(default_factory=dict)
    exit_code: ExitCode = ExitCode.OK

    @classmethod
    def of_lines(cls, lines: Sequence[str], json: Mapping[str, Any] | None = None) -> "Publication":
        def show(out: Terminal) -> None:
            for line in lines:
                out.line(line)

        return cls(show, {"json": lambda: json_view.encode(json or {})})


def publish(project: Project, publication: Publication) -> ExitCode:
    """A file that cannot be written costs neither the other files nor a verdict that blocks."""
    code = publication.exit_code
    for name, destination in project.options.outputs.items():
        try:
            project.write(destination, publication.formats[name]())
        except CommandError as error:
            project.errors.line(("Error: ", "red"), error.problem)
            code = code or error.exit_code
    publication.show(project.out)
    return code


def of_report(project: Project, report: Report) -> Publication:
    def render(name: str) -> bytes:
        view = importlib.import_module(f"orchestrator.report.{name}_view")  # most are slow to import
        if name == "html":
            return bytes(view.render(with_workspace_facts(project, report)))
        return bytes(view.render(replace(report, owners=project.owners) if report.needing_attention else report))

    formats = {name: partial(render, name) for name in ("json", "junit", "markdown", "html")}
    return Publication(partial(console.show, report), formats, report.judgement.exit_code)


def with_workspace_facts(project: Project, report: Report) -> Report:
    """The report, with the tests' owners and the dodging incidents."""
    return replace(report, owners=project.owners, incidents=_incidents(project))


def _incidents(project: Project) -> list[IncidentSummary]:
    from orchestrator.dodging.incidents import Status, load_incidents

    try:
        incidents = load_incidents(project.workspace.root)
    except CommandError as error:
        project.warn(f"The report leaves out the dodging incidents: {error.problem}. {error.hint}")
        return []
    return [
        IncidentSummary(
            id=incident.id,
            status="false positive" if incident.is_false_positive else incident.status,
            severity=incident.severity,
            summary=incident.title,
            files=incident.files,
            opened=incident.opened,
            is_open=incident.status is not Status.RESOLVED,
        )
        for incident in incidents
    ]
