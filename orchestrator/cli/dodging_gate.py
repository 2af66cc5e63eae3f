"""Judges a change for test dodging and records the outcome: for `dodging diff`, and first of all in `run --dodging`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import click

from orchestrator import git
from orchestrator.cli.project import Project
from orchestrator.dodging.changes import changes_around
from orchestrator.dodging.findings import Findings, conclude
from orchestrator.dodging.incidents import load_incidents
from orchestrator.dodging.journal import open_journal
from orchestrator.dodging.review import Records, review
from orchestrator.dodging.signals import Confidence, serious, tally
from orchestrator.dodging.views import console, data
from orchestrator.model import labels
from orchestrator.model.errors import CommandError
from orchestrator.model.labels import Label
from orchestrator.model.records import TestRecord
from orchestrator.model.verdicts import Judgement
from orchestrator.report.model import Report
from orchestrator.system.workspace import BAZEL_ROOT_MARKERS, CONFIG_NAME


@dataclass(frozen=True)
class _Section:
    findings: Findings
    key: str = "dodging"

    def as_json(self) -> Mapping[str, Any]:
        return data.of_findings(self.findings)

    def as_lines(self) -> Sequence[str]:
        advice = dict.fromkeys(found.recommendation for found in serious(self.findings.plain_signals))
        return [f"{console.headline(self.findings)}. No tests were run.", *advice]


def halt_on_dodging(project: Project, base: str) -> Report | None:
    """A report that blocks, if the change since `base` is a violation."""
    record = not click.get_current_context().params.get("no_record")
    findings = judge_diff(project, base, record=record)
    if not findings.has_violations:
        if findings.needs_review or findings.unparsed:
            console.show_findings(findings, project.errors)
        return None
    blockers = [f"Test dodging ({found.type}): {console.one_line(found)}" for found in serious(findings.plain_signals)]
    commit = git.head_commit(project.workspace.root)
    return Report(
        Judgement(blockers=blockers),
        project.settings,
        variant=project.variant,
        commit=commit,
        sections=[_Section(findings)],
        halted_on_dodging=True,
    )


def judge_diff(
    project: Project,
    revisions: str | None,
    *,
    record: bool,
    staged: bool = False,
    description: str = "",
    fail_on: Confidence = Confidence.HIGH,
) -> Findings:
    root = records_root(project)
    known = load_incidents(root)
    with changes_around(root) as changes:
        span, workspace = changes.span(revisions, staged), changes.repository.relative(root)
        reviewed = review(changes, span, description, history_of(project), workspace)
        findings = conclude(reviewed.detection, known, fail_on, reviewed.change, workspace)
    if record and findings.signals:
        with open_journal(root) as journal:
            signals = findings.plain_signals
            journal.log(
                "detection",
                command="diff",
                base=span.base,
                head=span.head,
                hasViolations=findings.has_violations,
                summary=tally(signals),
                signals=signals,
            )
            if findings.has_violations or reviewed.has_commits:
                findings.incidents = journal.report(signals, span.base, is_current=span.head is None)
    return findings


def records_root(project: Project) -> Path:
    """Where `.tests/` is: in the workspace, or without one at the top of the repository."""
    root = project.workspace.root
    is_workspace = any((root / marker).is_file() for marker in (*BAZEL_ROOT_MARKERS, CONFIG_NAME))
    return root if is_workspace else git.top_level(root) or root


def history_of(project: Project) -> Records:
    """The history is only evidence here, so a store that cannot be read costs a warning and not the verdict."""

    @cache
    def stored() -> Collection[Label]:
        try:
            return project.store.labels()
        except CommandError as error:
            project.warn(f"The tests' history is left out: {error.problem}")
            return ()

    def read(packages: Collection[str]) -> Mapping[Label, TestRecord]:
        wanted = [label for label in stored() if labels.package_of(label) in packages]
        return project.store.read(wanted) if wanted else {}

    return read
