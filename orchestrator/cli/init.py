"""`testset init`."""

import click

from orchestrator.app import init as app
from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.cli import options


@click.command()
@click.option(
    "--merge-driver/--no-merge-driver",
    default=None,
    help="Have git merge the status file run by run. Default: ask on a terminal, else no.",
)
@options.publishes
def init(project: Project, merge_driver: bool | None) -> Publication:
    """Write .test_set_config and the lines for .gitignore. It is safe to repeat, and overwrites nothing.

    \b
    Example:
      testset init --merge-driver
    """
    return app.init(project, merge_driver, lambda question: click.confirm(question, default=True))
