"""`testset dodging`."""

from pathlib import Path
from typing import Any

import click

from orchestrator.app.dodging import audit as auditing
from orchestrator.app.dodging import diff as judging
from orchestrator.app.dodging import incidents as tracking
from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.app.request import Proving
from orchestrator.cli import options
from orchestrator.dodging.incidents import Remedy, Status
from orchestrator.dodging.signals import Confidence

_STATUSES = [status.value for status in Status]
fail_on_option = click.option(
    "--fail-on",
    type=click.Choice([Confidence.HIGH.value, Confidence.MEDIUM.value]),
    default=Confidence.HIGH.value,
    callback=lambda _context, _option, value: Confidence(value),
    help="high (default): block on one high signal or three medium ones. medium: on one medium signal too.",
)
no_record_option = click.option("--no-record", is_flag=True, help="Write nothing under .tests/.")
_change = options.stacked(
    click.argument("revisions", required=False, metavar="[BASE[..HEAD]]"),
    click.option("--staged", is_flag=True, help="Take what is staged, not the working tree."),
)
_outputs = options.stacked(
    fail_on_option,
    no_record_option,
    options.json_option,
    options.output_option("markdown", "a pull-request comment"),
    options.output_option("sarif", "SARIF 2.1.0"),
)


@click.group()
def dodging() -> None:
    """Find changes that turn the build green by weakening the tests.

    \b
    Example:
      testset dodging diff origin/main
    """


@dodging.command(cls=options.PassesToBazel, short_help="Judge a change.")
@_change
@click.option("--prove", is_flag=True, help="Also run the old versions of edited tests on the new code.")
@click.option("--description", default="", metavar="TEXT", help="More wording to judge, such as a pull request's.")
@_outputs
@options.output_option("patch", "a patch that undoes the flagged edits")
@options.variant_option
@options.bazel_options
@options.publishes
def diff(
    project: Project,
    revisions: str | None,
    staged: bool,
    prove: bool,
    description: str,
    fail_on: Confidence,
    no_record: bool,
) -> Publication:
    """Judge a change: by default, the working tree against HEAD.

    \b
    Examples:
      testset dodging diff
      testset dodging diff origin/main --prove -- --config=ci
      testset dodging diff origin/main..HEAD --markdown comment.md
    """
    proving = Proving(project.patterns(())) if prove else None
    found = judging.judge_diff(
        project,
        revisions,
        record=not no_record,
        staged=staged,
        description=description,
        fail_on=fail_on,
        proving=proving,
    )
    return judging.of_findings(found)


@dodging.command("old-test", cls=options.PassesToBazel, short_help="Run a test's old version on the new code.")
@click.argument("test")
@_change
@options.bazel_options
@options.publishes
def old_test(project: Project, test: str, revisions: str | None, staged: bool) -> Publication:
    """Run the base's version of TEST on the changed code, in a copy of the workspace. Exit 1 if it fails.

    \b
    Example:
      testset dodging old-test //cart:cart_test origin/main
    """
    from orchestrator.app.dodging.with_bazel import run_old_test

    return run_old_test(project, test, revisions, staged)


@dodging.command(short_help="Judge the files as they stand.")
@click.argument("places", nargs=-1, type=options.UserPath(), metavar="[PATH]...")
@_outputs
@options.publishes
def scan(project: Project, places: tuple[Path, ...], fail_on: Confidence, no_record: bool) -> Publication:
    """Judge the files as they stand: by default, all of the workspace.

    \b
    Example:
      testset dodging scan server/ --sarif dodging.sarif
    """
    return judging.scan(project, places, fail_on, record=not no_record)


@dodging.command(short_help="Judge each commit of the history.")
@click.option(
    "--depth",
    type=click.IntRange(min=0),
    metavar="N",
    help="Walk N commits; 0 is all. Default: 100, or all that other flags select.",
)
@click.option("--after", metavar="COMMIT", help="Only commits that COMMIT lacks, such as the last one audited.")
@click.option("--since", metavar="DATE", help="Only what landed from this date on: 2026-01-31, or '7 days ago'.")
@click.option("--until", metavar="DATE", help="Only what landed up to this date.")
@click.option(
    "--path", "places", multiple=True, type=options.UserPath(), metavar="PATH", help="Only this file or folder."
)
@click.option("--skip-merges", is_flag=True, help="Leave merge commits out.")
@click.option(
    "--coverage",
    "--lcov",
    "reports",
    multiple=True,
    metavar="[COMMIT=]FILE",
    help="An LCOV file, for the trend. It has COMMIT's date, or else its own.",
)
@fail_on_option
@no_record_option
@options.json_option
@options.output_option("markdown", "a summary")
@options.variant_option
@options.publishes
def audit(project: Project, **selection: Any) -> Publication:
    """Judge each commit of the history, and sum up the trends.

    \b
    Example:
      testset dodging audit --since '7 days ago' --skip-merges
    """
    return auditing.audit(project, **selection)


@dodging.command(short_help="List the incidents.")
@click.option("--status", type=click.Choice(_STATUSES), help="Only incidents with this status.")
@options.json_option
@options.publishes
def incidents(project: Project, status: str | None) -> Publication:
    """List the incidents, and the share that is resolved.

    \b
    Example:
      testset dodging incidents --status open
    """
    return tracking.incidents(project, status)


@dodging.command(short_help="Say how work on an incident stands.")
@click.argument("name", metavar="ID")
@click.argument("status", type=click.Choice([status for status in _STATUSES if status != Status.RESOLVED]))
@options.publishes
def mark(project: Project, name: str, status: str) -> Publication:
    """Say how work on an incident stands. Marking a resolved one opens it again.

    \b
    Example:
      testset dodging mark INC-3fa85f6457 investigating
    """
    return tracking.mark(project, name, status)


@dodging.command(cls=options.PassesToBazel, short_help="Check a fix, and close its incident.")
@click.argument("name", metavar="ID")
@click.option(
    "--as", "outcome", required=True, type=click.Choice([each.value for each in Remedy]), help="What was done."
)
@click.option("--details", required=True, metavar="TEXT", help="What changed, or why the signal is wrong.")
@click.option(
    "--test-command", metavar="COMMAND", help="Run the affected tests with this shell command, not with Bazel."
)
@no_record_option
@options.variant_option
@options.bazel_options
@options.publishes
def resolve(
    project: Project, name: str, outcome: str, details: str, test_command: str | None, no_record: bool
) -> Publication:
    """Close an incident, once its signals are gone and the affected tests pass.

    \b
    Example:
      testset dodging resolve INC-3fa85f6457 --as tests_corrected --details "Restored the totals"
    """
    return tracking.resolve(project, name, outcome, details, test_command, no_record)
