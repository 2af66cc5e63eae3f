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
@click.option(
    "--sqlite/--no-sqlite",
    default=None,
    help="Keep the history in SQLite, not in a status file. Default: ask Bazel, and do so for over 250 tests.",
)
@options.bazel_options
@options.publishes
def init(project: Project, merge_driver: bool | None, sqlite: bool | None) -> Publication:
    """Write .test_set_config and the lines for .gitignore. It is safe to repeat, and overwrites nothing.

    \b
    Example:
      testset init --merge-driver
    """
    return app.init(project, merge_driver, sqlite, lambda question: click.confirm(question, default=True))
