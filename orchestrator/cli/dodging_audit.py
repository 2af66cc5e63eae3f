"""`testset dodging audit`."""

import os
import re
from datetime import UTC, datetime
from pathlib import Path

import click

from orchestrator.cli import options
from orchestrator.cli.dodging_gate import history_of, records_root
from orchestrator.cli.dodging_options import fail_on_option, no_record_option
from orchestrator.cli.project import Project
from orchestrator.dodging import audit as auditing
from orchestrator.dodging.changes import Changes, changes_around
from orchestrator.dodging.coverage import line_coverage
from orchestrator.dodging.findings import false_positives
from orchestrator.dodging.incidents import load_incidents
from orchestrator.dodging.journal import open_journal
from orchestrator.dodging.signals import Confidence
from orchestrator.dodging.views import console, data, markdown
from orchestrator.model.errors import ExitCode, InfrastructureError, UsageError

_UNITS = {"h": "hours", "d": "days", "w": "weeks"}
_DEFAULT_DEPTH = 100
_RELATIVE_DATE = r"(?i)(\d+[ .](second|minute|hour|day|week|month|year)s?([ .]ago)?|yesterday|today|now|midnight|noon)"


@click.command(short_help="Judge each commit of the history.")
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
def audit(
    depth: int | None,
    after: str | None,
    since: str | None,
    until: str | None,
    places: tuple[Path, ...],
    skip_merges: bool,
    reports: tuple[str, ...],
    fail_on: Confidence,
    no_record: bool,
    json_file: Path | None,
    markdown_file: Path | None,
) -> ExitCode:
    """Judge each commit of the history, and sum up the trends.

    \b
    Example:
      testset dodging audit --since '7 days ago' --skip-merges
    """
    project = Project()
    root = records_root(project)
    excused = false_positives(load_incidents(root))
    depth = (0 if after or since or until else _DEFAULT_DEPTH) if depth is None else depth
    selection = [f"--max-count={depth}"] * bool(depth) + ["--no-merges"] * skip_merges
    dates = _date("--since", since, "00:00:00"), _date("--until", until, "23:59:59")
    with changes_around(root) as changes:
        names = [_inside(changes, place) for place in places]
        coverage = [
            point
            for _, point in sorted((_coverage(project, changes, text) for text in reports), key=lambda item: item[0])
        ]
        selection += changes.landed_between(changes.resolve("HEAD"), *dates)
        selection += [f"^{changes.resolve(after)}"] if after else []
        commits = changes.log(*selection, "--", *(f":(literal){name}" for name in names if name != "."))
        cut_off = next(filter(changes.is_cut_off, commits), None)
        if names and not commits and not any(place.exists() for place in places):
            raise UsageError(f"--path {names[0]} is in no commit that was selected", "Check the path.")
        request = auditing.Request(
            commits, names, excused, fail_on, coverage, history_of(project), changes.repository.relative(root)
        )
        result = auditing.audit(changes, request)
    contents = {"json": data.encode(result), "md": markdown.of_audit(result)}
    for destination, suffix in ((json_file, "json"), (markdown_file, "md")):
        if destination:
            project.write(destination, contents[suffix])
    console.show_audit(result, project.out)
    if not no_record:
        name = f".tests/audits/audit-{result.timestamp:%Y%m%dT%H%M%S.%f}"
        for suffix, content in contents.items():
            project.write(root / f"{name}.{suffix}", content)
        with open_journal(root) as journal:
            journal.log(
                "audit", report=f"{name}.json", scannedCommits=result.scanned_commits, violations=len(result.violations)
            )
            for violation in reversed(result.violations):
                if violation.blocking:
                    journal.report(violation.signals, violation.parent, is_current=False)
        project.out.line(f"Saved as {name}.json and .md")
    if cut_off and not result.has_violations:
        problem = f"This shallow clone ends at {cut_off.commit[:12]}, so that commit and earlier ones were not judged"
        raise InfrastructureError(problem, "Run git fetch --unshallow, or select fewer commits.")
    return ExitCode.BLOCKED if result.has_violations else ExitCode.OK


def _date(flag: str, text: str | None, time_of_day: str) -> str | None:
    """Git takes any text that it cannot read for the present moment, which would audit nothing and pass."""
    if text is None:
        return None
    if short := re.fullmatch(r"(\d+)([hdw])", text):
        text = f"{short[1]} {_UNITS[short[2]]} ago"
    if re.fullmatch(_RELATIVE_DATE, text):
        return "midnight" if text == "today" and flag == "--since" else text
    try:
        moment = datetime.fromisoformat(f"{text} {time_of_day}" if len(text) <= len("2026-01-31") else text)
    except ValueError as error:
        raise UsageError(f"{flag}: {text!r} is not a date", "Write it as 2026-01-31, or as '7 days ago'.") from error
    return moment.isoformat()


def _inside(changes: Changes, place: Path) -> str:
    name = os.path.relpath(place, changes.top)
    if name.partition("/")[0] == "..":
        raise UsageError(f"--path {place} is outside the repository", f"Name something under {changes.top}.")
    return name


def _coverage(project: Project, changes: Changes, text: str) -> tuple[datetime, auditing.Point]:
    here = project.workspace.here
    revision, _, name = ("", "", text) if (here / text).exists() else text.rpartition("=")
    percent = line_coverage(here / name)
    if revision:
        moment = changes.log("--max-count=1", changes.resolve(revision), "--")[0].landed
    else:
        moment = datetime.fromtimestamp((here / name).stat().st_mtime, UTC)
    return moment, auditing.Point(str(moment.astimezone(UTC).date()), percent)
