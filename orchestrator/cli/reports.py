"""Sends a report to every place that the user asked for."""

from pathlib import Path

from orchestrator.cli import options
from orchestrator.cli.project import Project
from orchestrator.model.errors import CommandError, ExitCode
from orchestrator.report import console, json_view
from orchestrator.report.model import Report

report_options = options.stacked(options.json_option)


def publish(project: Project, report: Report, *, json_file: Path | None = None) -> ExitCode:
    """Write the files, show the report, and give the exit code. It takes the values of `report_options`."""
    code = report.judgement.exit_code
    for destination, render in ((json_file, json_view.render),):
        try:
            if destination:
                project.write(destination, render(report))
        except CommandError as error:
            project.errors.line(("Error: ", "red"), error.problem)
            code = code or error.exit_code
    console.show(report, project.out)
    return code
