"""`testset history`."""

import sys
from pathlib import Path

import click

from orchestrator.app import history as app
from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.cli import options

# Not TESTSET_VARIANT: a job that sets it must not make a backup of one variant by accident.
_only_variant = click.option("--variant", "only", metavar="NAME", help="Only this variant. Default: every variant.")


@click.group()
def history() -> None:
    """Export, import, move, merge, rename or prune the history.

    \b
    Example:
      testset history export backup.json
    """


@history.command()
@click.argument("destination", type=options.UserPath(written=True), default="-", metavar="[FILE]")
@_only_variant
@options.publishes
def export(project: Project, destination: Path, only: str | None) -> Publication:
    """Write the whole history to FILE (default: standard output), in the status file's format.

    \b
    Example:
      testset history export backup.json
    """
    return app.export(project, destination, only)


@history.command("import")
@click.argument("source", type=options.UserPath(), metavar="FILE")
@options.json_option
@options.publishes
def import_(project: Project, source: Path) -> Publication:
    """Add an export or a status file (- is standard input) to the history. Runs already there are kept, once.

    \b
    Example:
      TESTSET_HISTORY_URL=postgresql://ci@db/tests testset history import .tests/status
    """
    return app.import_(project, source)


@history.command()
@click.argument("url", required=False)
@options.publishes
def move(project: Project, url: str | None) -> Publication:
    """Copy the history to a database, and keep it there from now on. The old store is left as it is.

    URL defaults to TESTSET_HISTORY_URL, else to a SQLite file in .tests/.

    \b
    Examples:
      testset history move
      testset history move postgresql://ci@db/tests
    """
    from orchestrator.app import moving  # SQLAlchemy is slow to import

    return moving.move(project, url)


@history.command()
@click.argument("base", type=options.UserPath())
@click.argument("ours", type=options.UserPath(written=True))
@click.argument("theirs", type=options.UserPath())
@click.argument("path", type=options.UserPath(), required=False)
@options.publishes
def merge(project: Project, base: Path, ours: Path, theirs: Path, path: Path | None) -> Publication:
    """Merge two status files that came from BASE, into OURS. This is git's merge driver.

    PATH is where the file belongs. Its workspace's settings decide the states.

    \b
    Example:
      git config merge.testset.driver 'testset history merge %O %A %B %P'
      echo '.tests/status merge=testset' >> .gitattributes
    """
    return app.merge(project, base, ours, theirs, path)


@history.command()
@click.argument("old")
@click.argument("new")
@_only_variant
@options.json_option
@options.publishes
def rename(project: Project, old: str, new: str, only: str | None) -> Publication:
    """Move the state and history of a test, or of every test below a folder, to its new label.

    \b
    Examples:
      testset history rename //server:login_test //auth:login_test
      testset history rename //server/... //backend/server/...
    """
    return app.rename(project, old, new, only)


@history.command(cls=options.PassesToBazel)
@options.patterns_argument
@click.option("--dry-run", is_flag=True, help="List the tests, and drop nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first, even on a terminal.")
@_only_variant
@options.json_option
@options.bazel_options
@options.publishes
def prune(project: Project, patterns: tuple[str, ...], dry_run: bool, yes: bool, only: str | None) -> Publication:
    """List the stored tests that this checkout no longer has (within the patterns, default //...), then drop them.

    \b
    Example:
      testset history prune --dry-run
    """
    asks = not yes and sys.stdin.isatty()
    return app.prune(
        project, patterns, only, lambda question: not dry_run and (not asks or click.confirm(question, err=True))
    )
