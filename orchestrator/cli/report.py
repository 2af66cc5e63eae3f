"""`testset report`."""

import click

from orchestrator.app import report as app
from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.cli import options


@click.command(cls=options.PassesToBazel)
@options.patterns_argument
@click.option("--requirements", is_flag=True, help="Show which requirements hold. This needs Bazel.")
@options.output_option("html", "a self-contained HTML page")
@options.json_option
@options.output_option("markdown", "Markdown")
@options.output_option("csv", "the table of --requirements as CSV")
@options.variant_option
@options.bazel_options
@options.publishes
def report(project: Project, patterns: tuple[str, ...], requirements: bool) -> Publication:
    """Report on the stored history, or on requirements. No test is run, and nothing blocks.

    \b
    Examples:
      testset report --html report.html
      testset report --requirements --csv requirements.csv
    """
    if "csv" in project.options.outputs and not requirements:
        raise click.UsageError("--csv writes the table of requirements; add --requirements.")
    return app.report(project, patterns, requirements)
