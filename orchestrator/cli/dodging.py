"""`testset dodging`, with its `diff` and `scan`."""

import os
from pathlib import Path

import click

from orchestrator import git
from orchestrator.cli import options
from orchestrator.cli.dodging_audit import audit
from orchestrator.cli.dodging_gate import judge_diff, records_root
from orchestrator.cli.dodging_incidents import incidents, mark, resolve
from orchestrator.cli.dodging_options import fail_on_option, no_record_option
from orchestrator.cli.project import Project
from orchestrator.dodging import scan as scanning
from orchestrator.dodging.findings import Findings, conclude
from orchestrator.dodging.incidents import load_incidents
from orchestrator.dodging.journal import open_journal
from orchestrator.dodging.signals import Confidence, tally
from orchestrator.dodging.views import console, data, markdown
from orchestrator.model.errors import ExitCode

_outputs = options.stacked(
    fail_on_option,
    no_record_option,
    options.json_option,
    options.output_option("markdown", "a pull-request comment"),
    options.output_option("sarif", "SARIF 2.1.0"),
)


@click.group(commands=[audit, incidents, mark, resolve])
def dodging() -> None:
    """Find changes that turn the build green by weakening the tests.

    \b
    Example:
      testset dodging diff origin/main
    """


@dodging.command(short_help="Judge a change.")
@click.argument("revisions", required=False, metavar="[BASE[..HEAD]]")
@click.option("--staged", is_flag=True, help="Judge what is staged, not the working tree.")
@click.option("--description", default="", metavar="TEXT", help="More wording to judge, such as a pull request's.")
@_outputs
@options.output_option("patch", "a patch that undoes the flagged edits")
@options.variant_option
def diff(
    revisions: str | None, staged: bool, description: str, fail_on: Confidence, no_record: bool, **files: Path | None
) -> ExitCode:
    """Judge a change: by default, the working tree against HEAD.

    \b
    Examples:
      testset dodging diff
      testset dodging diff origin/main..HEAD --markdown comment.md
    """
    project = Project()
    findings = judge_diff(
        project, revisions, record=not no_record, staged=staged, description=description, fail_on=fail_on
    )
    return _publish(project, findings, files)


@dodging.command(short_help="Judge the files as they stand.")
@click.argument("places", nargs=-1, type=options.UserPath(), metavar="[PATH]...")
@_outputs
def scan(places: tuple[Path, ...], fail_on: Confidence, no_record: bool, **files: Path | None) -> ExitCode:
    """Judge the files as they stand: by default, all of the workspace.

    \b
    Example:
      testset dodging scan server/ --sarif dodging.sarif
    """
    project = Project()
    root = records_root(project)
    known = load_incidents(root)
    detection = scanning.scan(
        git.top_level(root) or root, [Path(os.path.normpath(place)) for place in places] or [root]
    )
    findings = conclude(detection, known, fail_on)
    if not no_record and (signals := findings.plain_signals):
        with open_journal(root) as journal:
            journal.log(
                "detection",
                command="scan",
                hasViolations=findings.has_violations,
                summary=tally(signals),
                signals=signals,
            )
            if findings.has_violations:
                findings.incidents = journal.report(signals, git.head_commit(root), from_scan=True)
    return _publish(project, findings, files)


def _publish(project: Project, findings: Findings, files: dict[str, Path | None]) -> ExitCode:
    views = {
        "json_file": lambda: data.encode(data.of_findings(findings)),
        "markdown_file": lambda: markdown.of_findings(findings),
        "sarif_file": lambda: data.encode(data.sarif(findings)),
        "patch_file": lambda: findings.patch.encode(errors="surrogateescape"),
    }
    for name, destination in files.items():
        if destination:
            project.write(destination, views[name]())
    console.show_findings(findings, project.out)
    return ExitCode.BLOCKED if findings.has_violations else ExitCode.OK
