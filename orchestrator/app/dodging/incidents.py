"""`dodging incidents`, `mark` and `resolve`."""

import subprocess
import sys
from contextlib import nullcontext
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from orchestrator import git
from orchestrator.app.dodging.diff import judge_diff, records_root
from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.app.request import Proving
from orchestrator.dodging.changes import changes_around
from orchestrator.dodging.incidents import Incident, Remedy, Resolution, Status, load_incidents
from orchestrator.dodging.journal import find_incident, open_journal
from orchestrator.dodging.review import remaining
from orchestrator.dodging.signals import serious
from orchestrator.dodging.views import console, data
from orchestrator.model import labels
from orchestrator.model.errors import ExitCode, InfrastructureError, UsageError
from orchestrator.model.policy import Policy
from orchestrator.model.verdicts import Result, Verdict
from orchestrator.report.terminal import Terminal
from orchestrator.system.workspace import BAZEL_ROOT_MARKERS


def incidents(project: Project, status: str | None) -> Publication:
    known = load_incidents(records_root(project))
    shown = [incident for incident in known if status in (None, incident.status)]
    formats = {"json": lambda: data.encode(data.of_incidents(shown, known))}
    return Publication(partial(console.show_incidents, shown, known), formats)


def mark(project: Project, name: str, status: str) -> Publication:
    root = records_root(project)
    find_incident(load_incidents(root), name)
    with open_journal(root) as journal:
        incident = find_incident(journal.incidents, name)
        incident.resolution = None
        journal.move(incident, Status(status))
    return Publication.of_lines([f"{incident.id} is {status}."])


def resolve(
    project: Project, name: str, outcome: str, details: str, test_command: str | None, no_record: bool
) -> Publication:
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
    if outcome != Remedy.FALSE_POSITIVE:
        top = git.top_level(root)
        with changes_around(root) if top else nullcontext() as changes:
            left = remaining(incident, top or root, changes, changes.repository.relative(root) if changes else "")
        obstacles = _still_proved(project, incident) or [f"Still flagged: {console.one_line(found)}" for found in left]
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
                journal.resolve(incident, Resolution(Remedy(outcome), text, datetime.now(UTC), failures is not None))
    verdict = "is not resolved" if obstacles else f"{'can be' if no_record else 'is'} resolved as {outcome}"

    def show(out: Terminal) -> None:
        for line in (*obstacles, *(f"Escalated: {why}" for why in incident.escalations if obstacles)):
            out.line(line)
        out.line((f"{incident.id} {verdict}.", "red" if obstacles else "green"))

    return Publication(show, exit_code=ExitCode.BLOCKED if obstacles else ExitCode.OK)


def _still_proved(project: Project, incident: Incident) -> list[str]:
    if not (targets := {target for found in incident.signals if found.proved for target in found.targets}):
        return []
    proving = Proving(sorted({f"{labels.package_of(target)}:all" for target in targets}))
    findings = judge_diff(project, incident.base, record=False, proving=proving)
    if findings.trouble:
        raise InfrastructureError(findings.trouble)
    left = (found for found in serious(findings.plain_signals) if found.proved and targets.intersection(found.targets))
    return [f"Still proved: {console.one_line(found)}" for found in left]


def _run_command(command: str, root: Path) -> list[str]:
    code = subprocess.run(command, shell=True, cwd=root, stdout=sys.stderr).returncode
    return [f"The tests fail: `{command}` exited with {code}"] if code else []


def _run_bazel(project: Project, incident: Incident, top: Path) -> list[str] | None:
    """Why the affected tests do not pass. None where there is no Bazel workspace to run them in."""
    from orchestrator.app.bazel_run import run_with_bazel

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
            f"The affected tests gave no verdict. {' '.join(judgement.inconclusive)}", "Run the command again."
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
        named = found.targets or [test for test in found.tests if test.startswith("//")]
        file = top / found.location.file
        package = next((up for up in file.parents if (up / "BUILD").is_file() or (up / "BUILD.bazel").is_file()), None)
        if named:
            parts += [f'"{label}"' for label in named]
        elif found.tests and package and package.is_relative_to(root) and file.suffix != ".bzl":
            parts.append(f'rdeps(//..., "//{"/".join(package.relative_to(root).parts)}:{file.relative_to(package)}")')
        elif found.type != "language_smell" or len(incident.signals) == 1:
            return ["//..."]
    return project.bazel.query(f"tests({' + '.join(dict.fromkeys(parts))})").stdout.decode().split()
