"""`dodging audit`."""

import os
import re
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

from orchestrator.app.dodging.diff import history_of, records_root
from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.dodging import audit as auditing
from orchestrator.dodging.changes import Changes, changes_around
from orchestrator.dodging.coverage import line_coverage
from orchestrator.dodging.findings import false_positives
from orchestrator.dodging.incidents import load_incidents
from orchestrator.dodging.journal import open_journal
from orchestrator.dodging.signals import Confidence
from orchestrator.dodging.views import console, data, markdown
from orchestrator.model.errors import ExitCode, InfrastructureError, UsageError
from orchestrator.model.times import parse_duration
from orchestrator.report.terminal import Terminal

_DEFAULT_DEPTH = 100
_RELATIVE_DATE = r"(?i)(\d+[ .](second|minute|hour|day|week|month|year)s?([ .]ago)?|yesterday|today|now|midnight|noon)"


def audit(
    project: Project,
    *,
    depth: int | None,
    after: str | None,
    since: str | None,
    until: str | None,
    places: Sequence[Path],
    skip_merges: bool,
    reports: Sequence[str],
    fail_on: Confidence,
    no_record: bool,
) -> Publication:
    root = records_root(project)
    ruled_false = false_positives(load_incidents(root))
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
            commits, names, ruled_false, fail_on, coverage, history_of(project), changes.repository.relative(root)
        )
        result = auditing.audit(changes, request)
    formats = {"json": cache(lambda: data.encode(result)), "markdown": cache(lambda: markdown.of_audit(result))}
    name = f".tests/audits/audit-{result.timestamp:%Y%m%dT%H%M%S.%f}"
    if not no_record:
        project.write(root / f"{name}.json", formats["json"]())
        project.write(root / f"{name}.md", formats["markdown"]())
        with open_journal(root) as journal:
            journal.log(
                "audit", report=f"{name}.json", scannedCommits=result.scanned_commits, violations=len(result.violations)
            )
            for violation in reversed(result.violations):
                if violation.blocking:
                    journal.report(violation.signals, violation.parent, is_current=False)

    def show(out: Terminal) -> None:
        console.show_audit(result, out)
        if not no_record:
            out.line(f"Saved as {name}.json and .md")
        if cut_off and not result.has_violations:
            problem = (
                f"This shallow clone ends at {cut_off.commit[:12]}, so that commit and earlier ones were not judged"
            )
            raise InfrastructureError(problem, "Run git fetch --unshallow, or select fewer commits.")

    return Publication(show, formats, ExitCode.BLOCKED if result.has_violations else ExitCode.OK)


def _date(flag: str, text: str | None, time_of_day: str) -> str | None:
    """Git takes any text that it cannot read for the present moment, which would audit nothing and pass."""
    if text is None:
        return None
    if re.fullmatch(r"\d+[hdw]", text):
        return (datetime.now(UTC) - timedelta(seconds=min(parse_duration(text), time.time()))).isoformat(
            timespec="seconds"
        )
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
