"""`baseline`, `check`, and a `run` that is also compared with the baseline."""

import gc
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from orchestrator import git
from orchestrator.app.project import Project
from orchestrator.app.publication import Formats, Publication, of_report
from orchestrator.app.request import ChangeRequest
from orchestrator.baseline.check import BaselineCheck, Trials
from orchestrator.baseline.files import BaselineFiles
from orchestrator.baseline.results import Results, joined
from orchestrator.baseline.sources import ResultsReader
from orchestrator.engine.session import Session
from orchestrator.history.memory import MemoryStore
from orchestrator.model.cases import FAILED, PASSED, SKIPPED
from orchestrator.model.errors import UsageError
from orchestrator.model.policy import Policy
from orchestrator.model.records import State
from orchestrator.model.text import counted
from orchestrator.model.verdicts import Verdict
from orchestrator.report import baseline_markdown, console, json_view
from orchestrator.report.baseline_section import BaselineSection
from orchestrator.report.model import Report
from orchestrator.report.terminal import Terminal
from orchestrator.system import interrupts


@dataclass(frozen=True)
class Source:
    """Where the present results come from: Bazel, unless there are `files`."""

    patterns: Sequence[str]
    files: Sequence[Path]
    record: bool
    retry_files: Sequence[Path] = ()


def baseline(project: Project, source: Source) -> Publication:
    files = _files(project)
    section, _ = _with_present(
        project, source, None, lambda trials, present: BaselineCheck(files, trials, files.load(), present).capture()
    )
    counts = Counter(case.status for case in section.cases)
    totals = {"passing": counts[PASSED], "failing": counts[FAILED], "skipped": counts[SKIPPED]}

    def show_stored(out: Terminal) -> None:
        for note in section.notes:
            out.line(("Note: ", "bold"), note)
        if section.cases:
            detail = ", ".join(f"{count:,} {word}" for word, count in totals.items())
            out.line(f"Stored {counted(counts.total(), 'case')} ({detail}) in {files.shown(files.tests)}")
        if build := section.build:
            out.line(f"Stored a build that {'succeeds' if build.succeeded else 'fails'} in {files.shown(files.build)}")

    show = show_stored if section.baseline_updated else partial(console.show_comparison, section)
    return Publication(show, {"json": lambda: _as_json(section, **totals)}, section.judgement.exit_code)


def check(
    project: Project, source: Source, converge: bool, accept: bool, require_baseline: bool, description: str
) -> Publication:
    files = _files(project)
    if source.retry_files and not source.files:
        raise UsageError("--retry-from needs --from", "With patterns, check retries the suspects itself.")
    if source.files:
        gc.disable()  # cases make no cycles, and the collector would only walk them again and again
    old = files.load()
    if require_baseline and not old.tests and files.tests not in old.unreadable:
        raise UsageError(f"{files.tests}: there is no baseline", "Store one with `testset baseline`.")

    def compare(trials: Trials, present: Results) -> BaselineSection:
        # A few tests in place of a damaged baseline would satisfy the next --require-baseline.
        may_store = present.is_of_every_test or accept or not (require_baseline and old.unreadable)
        keep_current = files.current.resolve() not in map(Path.resolve, source.files)
        check = BaselineCheck(files, trials, old, present)
        return check.run(lambda: f"{description}\n{_commit_message(project)}", accept, may_store, keep_current)

    retries = 1 if source.files else project.settings.verification.flaky_test_retries
    section, report = _with_present(project, source, None if converge else retries, compare)

    def as_xml(kind: str) -> bytes:
        from orchestrator.report import baseline_xml

        return baseline_xml.render_junit(section) if kind == "junit" else baseline_xml.render_detection(section)

    page = replace(report, judgement=replace(report.judgement, notes=()), sections=[section])
    formats: Formats = {
        "json": partial(_as_json, section),
        "markdown": partial(baseline_markdown.render, section),
        "html": of_report(project, page).formats["html"],
        **{kind: partial(as_xml, kind) for kind in ("junit", "xml")},
    }
    return Publication(partial(console.show_comparison, section), formats, section.judgement.exit_code)


def run_and_compare(project: Project, patterns: list[str], policy: Policy, change: ChangeRequest | None) -> Report:
    """The comparison can add to what blocks, and never takes from it. It makes no runs of its own."""
    from orchestrator.app.live_run import LiveRun

    files = _files(project)
    leaves_tests_out = policy.states != frozenset(State) or policy.max_failures or policy.skip_unchanged
    is_selection = bool(leaves_tests_out) or change is not None
    live = LiveRun(project, patterns, policy, change, is_selection)
    with interrupts.deferred():
        present = live.first_results()
        report = live.report(live.session.conclude(interrupts.interrupted()))
    judgement, old = report.judgement, files.load()
    present = replace(present, inconclusive=list(judgement.inconclusive))
    passed = judgement.verdict is Verdict.PASS
    only_updates = old.tests is not None and not old.unreadable and not is_selection
    # Nobody asked for a baseline, so a red or partial run must not become one.
    may_store = passed and present.is_green and ((present.is_of_every_test and not is_selection) or only_updates)
    check = BaselineCheck(
        files, Trials(_offline_session(project), muted=live.muted(), history=live.history), old, present
    )
    section = check.run(lambda: _commit_message(project), may_store=may_store)
    # A run that did not pass has already said what it lacks.
    inconclusive = section.judgement.inconclusive if passed else judgement.inconclusive
    judgement = replace(
        judgement, blockers=[*judgement.blockers, *section.judgement.blockers], inconclusive=inconclusive
    )
    return replace(report, judgement=judgement, sections=[*report.sections, section])


def _with_present(
    project: Project, source: Source, retries: int | None, judge: Callable[[Trials, Results], BaselineSection]
) -> tuple[BaselineSection, Report]:
    """Has the present results judged. `retries` confirm a regression; None is as many as a flake would need."""
    if not source.files:
        from orchestrator.app.live_run import LiveRun  # protobuf is slow to load

        live = LiveRun.of_everything(project, project.patterns(source.patterns), source.record)
        with interrupts.deferred():
            present = live.first_results()
            section = judge(live.trials(retries), present)
        return section, live.report(section.judgement)
    if source.patterns or project.options.target_pattern_file or project.options.bazel_words:
        raise UsageError(
            "--from reads results, so it takes no patterns and no flags for Bazel", "Give one or the other."
        )
    read = ResultsReader(project.workspace.root, project.settings).read
    present, given = joined(list(map(read, dict.fromkeys(source.files)))), list(map(read, source.retry_files))
    trials = Trials(
        _offline_session(project),
        given=given,
        retries_to_confirm=retries,
        history=lambda tests: project.store.read(tests),
    )
    section = judge(trials, present)
    return section, Report(section.judgement, project.settings, variant=project.variant)


def _as_json(section: BaselineSection, **more: int) -> bytes:
    judgement = section.judgement
    return json_view.encode(
        {"verdict": judgement.verdict, "exit_code": judgement.exit_code, **section.as_json(), **more}
    )


def _offline_session(project: Project) -> Session:
    """For results that are only judged."""
    return Session(MemoryStore(), project.settings, Policy(record=False))


def _files(project: Project) -> BaselineFiles:
    return BaselineFiles(project.workspace.root, project.settings.verification, project.variant)


def _commit_message(project: Project) -> str:
    return git.ask(project.workspace.root, "log", "-1", "--format=%B") or ""
