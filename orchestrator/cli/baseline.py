"""`testset baseline` and `testset check`."""

import gc
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from orchestrator.baseline import markdown
from orchestrator.baseline.check import Check, GivenRetries, Retrier, capture
from orchestrator.baseline.files import BaselineFiles
from orchestrator.baseline.findings import Findings
from orchestrator.baseline.results import FAILED, PASSED, SKIPPED, Results, joined
from orchestrator.baseline.sources import Reader
from orchestrator.cli import options
from orchestrator.cli.project import Project
from orchestrator.cli.reports import report_options, with_workspace_facts
from orchestrator.model.errors import CommandError, ExitCode, UsageError
from orchestrator.model.policy import Effort
from orchestrator.model.text import counted
from orchestrator.model.verdicts import Judgement, Verdict
from orchestrator.report import console, json_view
from orchestrator.report.model import Report
from orchestrator.stats.confirmation import UNPROVEN_STREAK
from orchestrator.system.git import ask_git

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
        present = _read(project, patterns, sources)
    else:
        from orchestrator.cli.baseline_live import LiveRun

        present = LiveRun.of_everything(project, project.patterns(patterns), record=not no_record).present
    findings = capture(files, present)
    counts = Counter(case.status for case in findings.present.cases)
    totals = {"passing": counts[PASSED], "failing": counts[FAILED], "skipped": counts[SKIPPED]}
    if json_file:
        project.write(json_file, json_view.encode({**_as_json(findings), **totals}))
    if not findings.baseline_updated:
        _show(project, findings)
        return findings.exit_code
    for note in findings.notes:
        project.out.line(("Note: ", "bold"), note)
    if present.cases:
        detail = ", ".join(f"{count:,} {word}" for word, count in totals.items())
        project.out.line(f"Stored {counted(counts.total(), 'case')} ({detail}) in {files.shown(files.tests)}")
    if build := present.build:
        project.out.line(
            f"Stored a build that {'succeeds' if build.succeeded else 'fails'} in {files.shown(files.build)}"
        )
    return findings.exit_code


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
    report = Report(Judgement(), project.settings, variant=project.variant)
    retrier: Retrier
    may_store = True
    if sources:
        present, muted = _read(project, patterns, sources), set[str]()
        retries = [_reader(project).read(path) for path in retry_sources]
        retrier = GivenRetries(retries, to_confirm=UNPROVEN_STREAK - 1 if effort else 1)
    else:
        from orchestrator.cli.baseline_live import LiveRun
        from orchestrator.cli.baseline_retries import BazelRetrier

        live = LiveRun.of_everything(project, project.patterns(patterns), record=not no_record)
        present, muted, report = live.present, live.muted, live.report
        retrier = BazelRetrier(live, converge=bool(effort))
        # A few tests in place of a damaged baseline would satisfy the next --require-baseline.
        may_store = live.is_whole or accept or not (require_baseline and old.unreadable)
    findings = Check(
        files,
        project.settings,
        retrier,
        description=lambda: f"{description}\n{commit_message(project)}",
        accept=accept,
        may_store=may_store,
        keeps_current=files.current.resolve() not in map(Path.resolve, sources),
        muted=muted,
    ).run(old, present)
    return _publish(project, findings, report, report_files)


def baseline_files(project: Project) -> BaselineFiles:
    return BaselineFiles(project.workspace.root, project.settings.verification, project.variant)


def commit_message(project: Project) -> str:
    return ask_git(project.workspace.root, "log", "-1", "--format=%B") or ""


def _reader(project: Project) -> Reader:
    return Reader(project.workspace.root, project.settings.inconclusive_exit_codes)


def _read(project: Project, patterns: Sequence[str], sources: Sequence[Path]) -> Results:
    if patterns or project.option("target_pattern_file") or project.option("bazel_words"):
        raise UsageError(
            "--from reads results, so it takes no patterns and no flags for Bazel", "Give one or the other."
        )
    return joined([_reader(project).read(path) for path in dict.fromkeys(sources)])


def _publish(project: Project, findings: Findings, report: Report, files: dict[str, Path | None]) -> ExitCode:
    code = findings.exit_code
    for option, destination in files.items():
        if destination:
            try:
                project.write(destination, _rendered(option.removesuffix("_file"), project, findings, report))
            except CommandError as error:
                project.errors.line(("Error: ", "red"), error.problem)
                code = code or error.exit_code
    _show(project, findings)
    return code


def _rendered(kind: str, project: Project, findings: Findings, report: Report) -> bytes:
    if kind == "json":
        return json_view.encode(_as_json(findings))
    if kind == "markdown":
        return markdown.render(findings)
    if kind == "html":
        from orchestrator.report import html_view

        judged = replace(report, judgement=_judgement(findings, report.judgement), sections=[findings])
        return html_view.render(with_workspace_facts(project, judged))
    from orchestrator.baseline import xml_views

    return xml_views.render_junit(findings) if kind == "junit" else xml_views.render_detection(findings)


def _as_json(findings: Findings) -> dict[str, object]:
    return {"verdict": findings.verdict, "exit_code": findings.exit_code, **findings.as_json()}


def _judgement(findings: Findings, of_targets: Judgement) -> Judgement:
    """The targets' results, under the check's own verdict."""
    ran = findings.verdict is not Verdict.NO_TESTS
    return Judgement(
        tests={label: replace(test, blocking=False) for label, test in of_targets.tests.items() if ran},
        blockers=findings.blockers,
        troubles=findings.gaps,
        notes=findings.notes,
        invocations=of_targets.invocations,
        interrupted=findings.interrupted,
        nothing_to_test=ran,
    )


def _show(project: Project, findings: Findings) -> None:
    for gap in findings.gaps[:_GAPS_SHOWN]:
        project.out.line(("NO VERDICT ", "yellow"), gap)
    for line in findings.details():
        project.out.line(line)
    colour = {Verdict.PASS: "green", Verdict.FAIL: "red"}.get(findings.verdict, "yellow")
    project.out.line((console.headline(_judgement(findings, Judgement())), colour), ": ", findings.summary)
