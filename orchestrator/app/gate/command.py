"""Finds the base, runs the tests, looks for dodging, and reports all of it together."""

import os
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator import git
from orchestrator.app.bazel_run import BazelRun, Part
from orchestrator.app.gate.comparison import BaseComparison
from orchestrator.app.gate.trusted import ProjectAtBase
from orchestrator.app.project import Project
from orchestrator.app.publication import Publication, of_report
from orchestrator.app.request import ChangeRequest, Proving
from orchestrator.blame import base_commit
from orchestrator.blame.shards import Shard
from orchestrator.engine.gate import worst_of
from orchestrator.engine.timings import duration_as_of
from orchestrator.model.errors import InfrastructureError, UsageError
from orchestrator.model.labels import Label
from orchestrator.model.policy import Mode, Policy
from orchestrator.model.records import TestRecord
from orchestrator.report import annotations
from orchestrator.report.model import BaseFacts, Report
from orchestrator.report.terminal import Terminal
from orchestrator.report.wording import short_commit
from orchestrator.selection.change import ChangedFiles, change_since
from orchestrator.system import interrupts
from orchestrator.system.files import cache_folder


@dataclass(frozen=True)
class GateRequest:
    patterns: Sequence[str]
    ref: str | None
    streams: Sequence[Path]
    affected: bool
    shard: Shard | None
    record: bool
    time_budget: float | None


def gate(present: Project, request: GateRequest) -> Publication:
    deadline = None if request.time_budget is None else time.monotonic() + request.time_budget
    root = present.workspace.bazel_root
    if (repository := git.Repository.around(root)) is None:
        raise UsageError(f"{root} is not in a git repository, or git is missing", "Use a git clone, or testset run.")
    base: str | None = base_commit.merge_base(repository, request.ref, os.environ)
    if on_trunk := base == git.head_commit(root) and not _has_uncommitted_work(present, repository, request):
        base = base_commit.parent_of_head(repository)
    if base:
        ref = request.ref or base_commit.default_ref(repository, os.environ)
        present.errors.line(
            f"Base: {short_commit(base)}, {'the parent of HEAD' if on_trunk else f'the merge base with {ref}'}"
        )
    project = ProjectAtBase(present, repository, base or "HEAD")
    change = change_since(base, root, _by_products(project, request)) if base else ChangedFiles({}, repository)
    policy = Policy(
        mode=Mode.DETECTION,  # a test that the base has broken must keep no dependent from running
        max_reruns=project.settings.max_reruns,
        time_budget=request.time_budget,
        burn_in=False,
        record=request.record,
        compares_with_base=True,
        on_trunk=on_trunk,
    )
    comparison = BaseComparison(project, repository, change, deadline)
    report = _tested(project, request, policy, change, comparison)
    if base and not report.judgement.interrupted:
        is_first = not request.shard or request.shard.number == 1
        proving = Proving(comparison.patterns or project.patterns(()), deadline) if is_first else None
        report = _with_dodging(project, report, base, request.record, proving)
    needs_bisect = any(test.attribution and test.attribution.base_fails for test in report.judgement.tests.values())
    facts = BaseFacts(base, base_commit.well_before(repository, base) if base and needs_bisect else None)
    judgement = replace(report.judgement, notes=[*report.judgement.notes, *dict.fromkeys(project.notes)])
    report = replace(report, judgement=judgement, base=facts, owners=project.owners)
    return _annotated(of_report(project, report), report, repository, root)


def _by_products(project: Project, request: GateRequest) -> list[Path]:
    return [*project.own_files, cache_folder(), *request.streams]


def _has_uncommitted_work(project: Project, repository: git.Repository, request: GateRequest) -> bool:
    """A CI job leaves files of its own about. Were they a change, a broken main would be blamed on itself, and pass."""
    files = change_since("HEAD", project.workspace.bazel_root, _by_products(project, request)).files
    if not base_commit.is_ci_job(os.environ):
        return bool(files)
    untracked = {
        repository.top / name for name in repository.entries("ls-files", "-z", "--others", "--exclude-standard")
    }
    return any(file not in untracked and file.name != "MODULE.bazel.lock" for file in files)


def _tested(
    project: ProjectAtBase, request: GateRequest, policy: Policy, change: ChangedFiles, comparison: BaseComparison
) -> Report:
    narrowing = ChangeRequest(change.base, (), None) if request.affected and change.base else None

    def run(patterns: list[str], part: Part | None) -> Report:
        live = BazelRun(project, patterns, policy, narrowing, part=part)
        with interrupts.deferred():
            live.run_rounds(follow_up=comparison)
            return live.report(live.session.conclude(interrupts.interrupted()))

    if not request.streams:
        return run(project.patterns(request.patterns), _part_for(project, request.shard) if request.shard else None)
    from orchestrator.app.ingest.command import judge_streams

    saved = judge_streams(project, request.streams, None, policy, comparison)
    if not project.patterns(request.patterns, default=()) or saved.judgement.interrupted:
        return saved
    # Patterns beside streams are a promise that all of them is tested.
    rest = run(project.patterns(request.patterns), Part(lambda tests: {*tests} - {*saved.judgement.tests}, True))
    return replace(rest, judgement=worst_of([saved.judgement, rest.judgement]))


def _part_for(project: ProjectAtBase, shard: Shard) -> Part:
    def choose(tests: Collection[Label]) -> Collection[Label]:
        # Were each job to split by the durations in a cache of its own, some tests would be in no share.
        if not project.has_common_history:
            project.notes.append(
                "The tests are split by number. To use durations, keep the history in git or on a server."
            )
            return shard.share_of(dict.fromkeys(tests))
        project.store.require("to split the tests as the other jobs do")
        committed = git.Repository(project.workspace.bazel_root).commit_time("HEAD")
        # From a clock that is ahead, the date would let in what is stored while the jobs run.
        records = project.store.read(tests) if committed <= time.time() else {}
        return shard.share_of({test: duration_as_of(records.get(test) or TestRecord(), committed) for test in tests})

    return Part(choose, builds_the_rest=shard.number == 1)


def _with_dodging(project: Project, report: Report, base: str, record: bool, proving: Proving | None) -> Report:
    from orchestrator.app.dodging.diff import DodgingSection, judge_diff

    judgement = report.judgement
    try:
        section = DodgingSection(judge_diff(project, base, record=record, proving=proving, asks_bazel=bool(proving)))
    except (InfrastructureError, UsageError) as error:
        doubt = f"The change was not checked for dodging: {error.problem}. {error.hint}"
        return replace(report, judgement=replace(judgement, inconclusive=[*judgement.inconclusive, doubt]))
    doubts = [*judgement.inconclusive, *filter(None, [section.findings.trouble])]
    judgement = replace(judgement, blockers=[*judgement.blockers, *section.blockers], inconclusive=doubts)
    return replace(report, judgement=judgement, sections=[*report.sections, section])


def _annotated(publication: Publication, report: Report, repository: git.Repository, root: Path) -> Publication:
    def show(out: Terminal) -> None:
        for command in annotations.for_github(report, repository, root):
            out.command_runner(command)
        publication.show(out)

    return replace(publication, show=show) if os.environ.get("GITHUB_ACTIONS") == "true" else publication
