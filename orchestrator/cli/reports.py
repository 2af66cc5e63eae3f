"""Sends a report to every place that the user asked for."""

import importlib
from pathlib import Path

from orchestrator.cli import options
from orchestrator.cli.project import Project
from orchestrator.model.errors import CommandError, ExitCode
from orchestrator.report import console
from orchestrator.report.model import Report

report_options = options.stacked(
    options.json_option,
    options.output_option("junit", "JUnit XML"),
    options.output_option("markdown", "Markdown"),
    options.output_option("html", "a self-contained HTML page"),
)


def publish(project: Project, report: Report, **report_files: Path | None) -> ExitCode:
    """Write the files of `report_options`, show the report, and give the exit code."""
    code = report.judgement.exit_code
    for option, destination in report_files.items():
        if destination:
            # `--NAME` is rendered by `NAME_view`, which is imported only when it is asked for.
            view = importlib.import_module(f"orchestrator.report.{option.removesuffix('_file')}_view")
            try:
                project.write(destination, view.render(report))
            except CommandError as error:
                project.errors.line(("Error: ", "red"), error.problem)
                code = code or error.exit_code
    console.show(report, project.out)
    return code
