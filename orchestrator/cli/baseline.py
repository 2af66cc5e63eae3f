"""`testset baseline` and `testset check`."""

from pathlib import Path

import click

from orchestrator.app import check as app
from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.cli import options
from orchestrator.model.policy import Effort

_TAKE_MANY = ("--from", "--retry-from")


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
    options.patterns_argument,
    click.option(
        "--from",
        "sources",
        multiple=True,
        type=options.UserPath(),
        metavar="FILE...",
        help="Run nothing, and read these: event streams, JUnit XML, Jest or Mocha JSON, logs or baseline files.",
    ),
    options.no_record_option,
)


@click.command(cls=_TakesFiles)
@_source_options
@options.json_option
@options.variant_option
@options.bazel_options
@options.publishes
def baseline(project: Project, patterns: tuple[str, ...], sources: tuple[Path, ...], no_record: bool) -> Publication:
    """Store the present results of the tests (default //...) and the build as the known state, failures and all.

    \b
    Examples:
      testset baseline //...
      testset baseline --from reports/*.xml
    """
    return app.baseline(project, app.Source(patterns, sources, not no_record))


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
@options.report_options
@options.output_option("xml", "regression_detection XML")
@options.variant_option
@options.bazel_options
@options.publishes
def check(
    project: Project,
    patterns: tuple[str, ...],
    sources: tuple[Path, ...],
    no_record: bool,
    retry_sources: tuple[Path, ...],
    effort: str | None,
    accept: bool,
    require_baseline: bool,
    description: str,
) -> Publication:
    """Compare the tests (default //...) with the baseline, case by case, and block on what the change broke.

    \b
    Examples:
      testset check //... --require-baseline --markdown summary.md
      testset check --from junit.xml --retry-from retry.xml
    """
    source = app.Source(patterns, sources, not no_record, retry_sources)
    return app.check(project, source, bool(effort), accept, require_baseline, description)
