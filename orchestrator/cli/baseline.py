"""`testset baseline` and `testset check`."""

import gc
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from orchestrator import git
from orchestrator.baseline.check import Check, Trials
from orchestrator.baseline.files import BaselineFiles
from orchestrator.baseline.results import Results, joined
from orchestrator.baseline.sources import Reader
from orchestrator.cli import options
from orchestrator.cli.project import Project
from orchestrator.cli.reports import report_options, with_workspace_facts
from orchestrator.engine.session import Session
from orchestrator.history.memory import MemoryStore
from orchestrator.model.cases import FAILED, PASSED, SKIPPED
from orchestrator.model.errors import CommandError, ExitCode, UsageError
from orchestrator.model.policy import Effort, Policy
from orchestrator.model.text import counted
from orchestrator.model.verdicts import Verdict
from orchestrator.report import baseline_markdown as markdown
from orchestrator.report import console, json_view
from orchestrator.report.baseline_section import BaselineSection
from orchestrator.report.model import Report
from orchestrator.system import interrupts

_TAKE_MANY = ("--from", "--retry-from")
_GAPS_SHOWN = 20


class _TakesFiles(options.PassesToBazel):
    """Lets `--from` take several files, as a shell's wildcard gives them."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        words: list[str] = []
        taking = ""
        for word in args[:end]:
            if word.startswith("-") and word != "-":
                option = word.partition("=")[0]
                taking = option if option in _TAKE_MANY else ""
            elif taking and words[-1] != taking:
                words.append(taking)
            words.append(word)
        return super().parse_args(ctx, [*words, *args[end:]])


_source_options = options.stacked(
    click.argument("patterns", nargs=-1, metavar="[PATTERN]..."),
    click.option(
        "--from",
        "sources",
        multiple=True,
        type=options.UserPath(),
        metavar="FILE...",
        help="Run nothing, and read these: event streams, JUnit XML, Jest or Mocha JSON, logs or baseline files.",
    ),
    click.option("--no-record", is_flag=True, help="Leave the history and the states as they are."),
)


@click.command(cls=_TakesFiles)
@_source_options
@options.json_option
@options.variant_option
@options.bazel_options
def baseline(patterns: tuple[str, ...], sources: tuple[Path, ...], no_record: bool, json_file: Path | None) -> ExitCode:
    """Store the present results of the tests (default //...) and the build as the known state, failures and all.

    \b
    Examples:
      testset baseline //...
      testset baseline --from reports/*.xml
    """
    project = Project()
    files = baseline_files(project)
    if sources:
        findings = Check(
            files, Trials(offline_session(project)), files.load(), _read(project, patterns, sources)
        ).capture()
    else:
        from orchestrator.cli.baseline_live import LiveRun

        live = LiveRun.of_everything(project, project.patterns(patterns), record=not no_record)
        with interrupts.deferred():
            present = live.first_results()
            findings = Check(files, live.trials(None), files.load(), present).capture()
    counts = Counter(case.status for case in findings.cases)
    totals = {"passing": counts[PASSED], "failing": counts[FAILED], "skipped": counts[SKIPPED]}
    if json_file:
        project.write(json_file, json_view.encode({**_as_json(findings), **totals}))
    if not findings.baseline_updated:
        _show(project, findings)
        return findings.judgement.exit_code
    for note in findings.notes:
        project.out.line(("Note: ", "bold"), note)
    if findings.cases:
        detail = ", ".join(f"{count:,} {word}" for word, count in totals.items())
        project.out.line(f"Stored {counted(counts.total(), 'case')} ({detail}) in {files.shown(files.tests)}")
    if build := findings.build:
        project.out.line(
            f"Stored a build that {'succeeds' if build.succeeded else 'fails'} in {files.shown(files.build)}"
        )
    return findings.judgement.exit_code


@click.command(cls=_TakesFiles)
@_source_options
@click.option(
    "--retry-from",
    "retry_sources",
    multiple=True,
    type=options.UserPath(),
    metavar="FILE...",
    help="With --from, the results of running the failures again.",
)
@click.option(
    "--effort",
    type=click.Choice([Effort.CONVERGE.value]),
    help="Retry until a flake would have passed with 99% probability, not flaky_test_retries times.",
)
@click.option("--accept", is_flag=True, help="Make the present the baseline, regressions and all.")
@click.option("--require-baseline", is_flag=True, help="With no baseline, exit with 2 and do not capture one.")
@click.option("--description", default="", metavar="TEXT", help="What the change is for, beside the commit message.")
@report_options
@options.output_option("xml", "regression_detection XML")
@options.variant_option
@options.bazel_options
def check(
    patterns: tuple[str, ...],
    sources: tuple[Path, ...],
    no_record: bool,
    retry_sources: tuple[Path, ...],
    effort: str | None,
    accept: bool,
    require_baseline: bool,
    description: str,
    **report_files: Path | None,
) -> ExitCode:
    """Compare the tests (default //...) with the baseline, case by case, and block on what the change broke.

    \b
    Examples:
      testset check //... --require-baseline --markdown summary.md
      testset check --from junit.xml --retry-from retry.xml
    """
    project = Project()
    files = baseline_files(project)
    if retry_sources and not sources:
        raise UsageError("--retry-from needs --from", "With patterns, check retries the suspects itself.")
    if sources:
        gc.disable()  # cases make no cycles, and the collector would only walk them again and again
    old = files.load()
    if require_baseline and not old.tests and files.tests not in old.unreadable:
        raise UsageError(f"{files.tests}: there is no baseline", "Store one with `testset baseline`.")

    def described() -> str:
        return f"{description}\n{commit_message(project)}"

    if sources:
        given = [_reader(project).read(path) for path in retry_sources]
        trials = Trials(
            offline_session(project),
            given=given,
            retries_to_confirm=None if effort else 1,
            history=lambda targets: project.store.read(targets),
        )
        keep_current = files.current.resolve() not in map(Path.resolve, sources)
        findings = Check(files, trials, old, _read(project, patterns, sources)).run(
            described, accept, True, keep_current
        )
        return _publish(
            project, findings, Report(findings.judgement, project.settings, variant=project.variant), report_files
        )
    from orchestrator.cli.baseline_live import LiveRun

    live = LiveRun.of_everything(project, project.patterns(patterns), record=not no_record)
    with interrupts.deferred():
        present = live.first_results()
        trials = live.trials(None if effort else project.settings.verification.flaky_test_retries)
        # A few tests in place of a damaged baseline would satisfy the next --require-baseline.
        may_store = live.is_whole or accept or not (require_baseline and old.unreadable)
        findings = Check(files, trials, old, present).run(described, accept, may_store)
    return _publish(project, findings, live.report(findings.judgement), report_files)


def offline_session(project: Project) -> Session:
    """For results that are only judged."""
    return Session(MemoryStore(), project.settings, Policy(record=False))


def baseline_files(project: Project) -> BaselineFiles:
    return BaselineFiles(project.workspace.root, project.settings.verification, project.variant)


def commit_message(project: Project) -> str:
    return git.ask(project.workspace.root, "log", "-1", "--format=%B") or ""


def _reader(project: Project) -> Reader:
    return Reader(project.workspace.root, project.settings)


def _read(project: Project, patterns: Sequence[str], sources: Sequence[Path]) -> Results:
    if patterns or project.option("target_pattern_file") or project.option("bazel_words"):
        raise UsageError(
            "--from reads results, so it takes no patterns and no flags for Bazel", "Give one or the other."
        )
    return joined([_reader(project).read(path) for path in dict.fromkeys(sources)])


def _publish(project: Project, findings: BaselineSection, report: Report, files: dict[str, Path | None]) -> ExitCode:
    code = findings.judgement.exit_code
    for option, destination in files.items():
        if destination:
            try:
                project.write(destination, _rendered(option.removesuffix("_file"), project, findings, report))
            except CommandError as error:
                project.errors.line(("Error: ", "red"), error.problem)
                code = code or error.exit_code
    _show(project, findings)
    return code


def _rendered(kind: str, project: Project, findings: BaselineSection, report: Report) -> bytes:
    if kind == "json":
        return json_view.encode(_as_json(findings))
    if kind == "markdown":
        return markdown.render(findings)
    if kind == "html":
        from orchestrator.report import html_view

        judged = replace(report, judgement=replace(report.judgement, notes=findings.notes), sections=[findings])
        return html_view.render(with_workspace_facts(project, judged))
    from orchestrator.report import baseline_xml as xml_views

    return xml_views.render_junit(findings) if kind == "junit" else xml_views.render_detection(findings)


def _as_json(findings: BaselineSection) -> dict[str, object]:
    return {"verdict": findings.judgement.verdict, "exit_code": findings.judgement.exit_code, **findings.as_json()}


def _show(project: Project, findings: BaselineSection) -> None:
    for gap in findings.judgement.troubles[:_GAPS_SHOWN]:
        project.out.line(("NO VERDICT ", "yellow"), gap)
    for line in findings.details():
        project.out.line(line)
    colour = {Verdict.PASS: "green", Verdict.FAIL: "red"}.get(findings.judgement.verdict, "yellow")
    headline = console.headline(findings.judgement)
    if findings.judgement.verdict is Verdict.PASS and (failing := len(findings.new_failures)) and not findings.accepted:
        headline, colour = f"NO REGRESSION, BUT {counted(failing, 'NEW TEST FAILS', 'NEW TESTS FAIL')}", "yellow"
    project.out.line((headline, colour), ": ", findings.summary)
