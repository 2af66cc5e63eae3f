"""`testset dodging incidents`, `mark` and `resolve`."""

import subprocess
import sys
from contextlib import nullcontext
from datetime import UTC, datetime
from pathlib import Path

import click

from orchestrator import git
from orchestrator.cli import options
from orchestrator.cli.dodging_gate import records_root
from orchestrator.cli.dodging_options import no_record_option
from orchestrator.cli.project import Project
from orchestrator.dodging.changes import changes_around
from orchestrator.dodging.incidents import Incident, Outcome, Resolution, Status, load_incidents
from orchestrator.dodging.journal import find_incident, open_journal
from orchestrator.dodging.review import remaining
from orchestrator.dodging.views import console, data
from orchestrator.model.errors import ExitCode, InfrastructureError, UsageError
from orchestrator.model.policy import Policy
from orchestrator.model.verdicts import Result, Verdict
from orchestrator.system.workspace import BAZEL_ROOT_MARKERS

_STATUSES = [status.value for status in Status]


@click.command(short_help="List the incidents.")
@click.option("--status", type=click.Choice(_STATUSES), help="Only incidents with this status.")
@options.json_option
def incidents(status: str | None, json_file: Path | None) -> ExitCode:
    """List the incidents, and the share that is resolved.

    \b
    Example:
      testset dodging incidents --status open
    """
    project = Project()
    known = load_incidents(records_root(project))
    shown = [incident for incident in known if status in (None, incident.status)]
    if json_file:
        project.write(json_file, data.encode(data.of_incidents(shown, known)))
    console.show_incidents(shown, known, project.out)
    return ExitCode.OK


@click.command(short_help="Say how work on an incident stands.")
@click.argument("name", metavar="ID")
@click.argument("status", type=click.Choice([status for status in _STATUSES if status != Status.RESOLVED]))
def mark(name: str, status: str) -> ExitCode:
    """Say how work on an incident stands. Marking a resolved one opens it again.

    \b
    Example:
      testset dodging mark INC-3fa85f6457 investigating
    """
    project = Project()
    root = records_root(project)
    find_incident(load_incidents(root), name)
    with open_journal(root) as journal:
        incident = find_incident(journal.incidents, name)
        incident.resolution = None
        journal.move(incident, Status(status))
    project.out.line(f"{incident.id} is {status}.")
    return ExitCode.OK


@click.command(cls=options.PassesToBazel, short_help="Check a fix, and close its incident.")
@click.argument("name", metavar="ID")
@click.option(
    "--as", "outcome", required=True, type=click.Choice([each.value for each in Outcome]), help="What was done."
)
@click.option("--details", required=True, metavar="TEXT", help="What changed, or why the signal is wrong.")
@click.option(
    "--test-command", metavar="COMMAND", help="Run the affected tests with this shell command, not with Bazel."
)
@no_record_option
@options.variant_option
@options.bazel_options
def resolve(name: str, outcome: str, details: str, test_command: str | None, no_record: bool) -> ExitCode:
    """Close an incident, once its signals are gone and the affected tests pass.

    \b
    Example:
      testset dodging resolve INC-3fa85f6457 --as tests_corrected --details "Restored the totals"
    """
    project = Project()
    root = records_root(project)
    incident = find_incident(load_incidents(root), name)
    if not details.strip():
        raise UsageError("--details is empty", "Say what changed, or why the signal is wrong.")
    if incident.status is Status.RESOLVED:
        raise UsageError(
            f"{incident.id} is already resolved", f"To open it again: testset dodging mark {incident.id} open"
        )
    obstacles: list[str] = []
    failures = None
    if outcome != Outcome.FALSE_POSITIVE:
        top = git.top_level(root)
        with changes_around(root) if top else nullcontext() as changes:
            left = remaining(incident, top or root, changes, changes.repository.relative(root) if changes else "")
        obstacles = [f"Still flagged: {console.one_line(found)}" for found in left]
        if not obstacles:
            failures = _run_command(test_command, root) if test_command else _run_bazel(project, incident, top or root)
            obstacles = failures or []
    if not no_record:
        with open_journal(root) as journal:
            incident = find_incident(journal.incidents, name)
            if obstacles:
                journal.refuse(incident, obstacles)
            else:
                text = details.encode(errors="replace").decode()
                journal.resolve(incident, Resolution(Outcome(outcome), text, datetime.now(UTC), failures is not None))
    for line in (*obstacles, *(f"Escalated: {why}" for why in incident.escalations if obstacles)):
        project.out.line(line)
    verdict = "is not resolved" if obstacles else f"{'can be' if no_record else 'is'} resolved as {outcome}"
    project.out.line((f"{incident.id} {verdict}.", "red" if obstacles else "green"))
    return ExitCode.BLOCKED if obstacles else ExitCode.OK


def _run_command(command: str, root: Path) -> list[str]:
    code = subprocess.run(command, shell=True, cwd=root, stdout=sys.stderr).returncode
    return [f"The tests fail: `{command}` exited with {code}"] if code else []


def _run_bazel(project: Project, incident: Incident, top: Path) -> list[str] | None:
    """Why the affected tests do not pass. None where there is no Bazel workspace to run them in."""
    from orchestrator.cli.bazel_run import run_with_bazel

    root = project.workspace.bazel_root
    if not any((root / marker).is_file() for marker in BAZEL_ROOT_MARKERS):
        project.warn("No tests were run, as this is no Bazel workspace. Pass --test-command to have them checked.")
        return None
    targets = _affected_targets(project, incident, top)
    if not targets:
        raise UsageError(
            f"No Bazel test uses {', '.join(incident.files)}", "Say how to run the tests with --test-command."
        )
    judgement = run_with_bazel(project, targets, Policy(record=False)).judgement
    if judgement.verdict in (Verdict.INCONCLUSIVE, Verdict.NO_TESTS):
        if judgement.interrupted:
            raise KeyboardInterrupt
        raise InfrastructureError(
            f"The affected tests gave no verdict. {' '.join(judgement.troubles)}", "Run the command again."
        )
    # A muted failure does not block a merge, but it is no pass.
    unwell = {
        label: test for label, test in judgement.tests.items() if test.result not in (Result.PASSED, Result.SKIPPED)
    }
    return [*(f"{label} does not pass: {test.result}" for label, test in unwell.items()), *judgement.build_errors]


def _affected_targets(project: Project, incident: Incident, top: Path) -> list[str]:
    """The targets that signals name, and the tests built from their files. A setting affects every test."""
    root, parts = project.workspace.bazel_root, []
    for found in incident.signals:
        named = [test for test in found.tests if test.startswith("//")]
        file = top / found.location.file
        package = next((up for up in file.parents if (up / "BUILD").is_file() or (up / "BUILD.bazel").is_file()), None)
        if named:
            parts += [f'"{label}"' for label in named]
        elif found.tests and package and package.is_relative_to(root) and file.suffix != ".bzl":
            parts.append(f'rdeps(//..., "//{"/".join(package.relative_to(root).parts)}:{file.relative_to(package)}")')
        elif found.type != "language_smell" or len(incident.signals) == 1:
            return ["//..."]
    return project.bazel.query(f"tests({' + '.join(dict.fromkeys(parts))})").stdout.decode().split()
