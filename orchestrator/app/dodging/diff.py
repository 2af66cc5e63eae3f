"""Judges a change, or the files as they stand, and records the outcome."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from orchestrator import git
from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.app.request import Proving
from orchestrator.dodging import scan as scanning
from orchestrator.dodging.changes import Changes, Span, changes_around
from orchestrator.dodging.findings import Findings, conclude
from orchestrator.dodging.incidents import load_incidents
from orchestrator.dodging.journal import open_journal
from orchestrator.dodging.review import AskBazel, Records, review
from orchestrator.dodging.signals import Confidence, serious, tally
from orchestrator.dodging.views import console, data, markdown
from orchestrator.model import labels
from orchestrator.model.errors import CommandError, ExitCode
from orchestrator.model.labels import Label
from orchestrator.model.records import TestRecord
from orchestrator.model.verdicts import Judgement
from orchestrator.report.model import Report
from orchestrator.system.workspace import BAZEL_ROOT_MARKERS, CONFIG_NAME


@dataclass(frozen=True)
class DodgingSection:
    findings: Findings
    halted: bool = False
    key: str = "dodging"

    def as_json(self) -> Mapping[str, Any]:
        return data.of_findings(self.findings)

    def as_lines(self) -> Sequence[str]:
        findings = self.findings
        advice = dict.fromkeys(map(console.advice, serious(findings.plain_signals)))
        if self.halted:
            return [f"{console.headline(findings)}. No tests were run.", *advice]
        listed = [found for found in findings.plain_signals if found.proved and found.confidence is Confidence.LOW]
        to_review = [*([] if findings.has_violations else serious(findings.plain_signals)), *listed]
        lines = [*map(console.one_line, to_review), *advice, *findings.unproved]
        return [console.headline(findings), *lines] if lines or findings.needs_review or findings.unparsed else []

    @property
    def blockers(self) -> list[str]:
        signals = serious(self.findings.plain_signals) if self.findings.has_violations else ()
        return [f"Test dodging ({found.type}): {console.one_line(found)}" for found in signals]


def halt_on_dodging(project: Project, base: str, record: bool) -> Report | None:
    """A report that blocks, if the change since `base` is a violation."""
    findings = judge_diff(project, base, record=record)
    if not findings.has_violations:
        if findings.needs_review or findings.unparsed:
            console.show_findings(findings, project.errors)
        return None
    section = DodgingSection(findings, halted=True)
    commit = git.head_commit(project.workspace.root)
    return Report(
        Judgement(blockers=section.blockers),
        project.settings,
        variant=project.variant,
        commit=commit,
        sections=[section],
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
    proving: Proving | None = None,
    asks_bazel: bool = True,
) -> Findings:
    """With `proving`, the cross-run is made too."""
    root = records_root(project)
    known = load_incidents(root, project.trusted)
    with changes_around(root) as changes:
        span, workspace = changes.span(revisions, staged), changes.repository.relative(root)
        ask_bazel = _bazel_for(project, changes, span, proving) if asks_bazel else None
        reviewed = review(changes, span, description, history_of(project), workspace, ask_bazel)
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


def _bazel_for(project: Project, changes: Changes, span: Span, proving: Proving | None) -> AskBazel | None:
    if not (project.bazel if proving else project.bazel_if_any):
        return None
    from orchestrator.app.dodging.with_bazel import WithBazel

    return partial(WithBazel, project, changes, span, proving=proving)


def scan(project: Project, places: Sequence[Path], fail_on: Confidence, record: bool) -> Publication:
    root = records_root(project)
    known = load_incidents(root)
    detection = scanning.scan(
        git.top_level(root) or root, [Path(os.path.normpath(place)) for place in places] or [root]
    )
    findings = conclude(detection, known, fail_on)
    if record and (signals := findings.plain_signals):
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
    return of_findings(findings)


def of_findings(findings: Findings) -> Publication:
    formats = {
        "json": lambda: data.encode(data.of_findings(findings)),
        "markdown": lambda: markdown.of_findings(findings),
        "sarif": lambda: data.encode(data.sarif(findings)),
        "patch": lambda: findings.patch.encode(errors="surrogateescape"),
    }
    code = ExitCode.BLOCKED if findings.has_violations else ExitCode.INCONCLUSIVE if findings.trouble else ExitCode.OK
    return Publication(partial(console.show_findings, findings), formats, code)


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
