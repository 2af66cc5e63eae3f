"""`testset ingest`."""

from pathlib import Path

import click

from orchestrator.app.ingest import command as app
from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.cli import options
from orchestrator.model.policy import Effort, Policy


@click.command(cls=options.PassesToBazel)
@click.argument("files", nargs=-1, required=True, type=options.UserPath(), metavar="FILE...")
@click.option("--commit", metavar="SHA", help="The commit that was tested. Default: the stream's own, else HEAD.")
@click.option(
    "--effort",
    type=click.Choice([Effort.CONVERGE.value]),
    help="Rerun the failures, with the flags after --, to tell flakes from breakages.",
)
@options.rerun_options
@click.option("--no-burn-in", is_flag=True, expose_value=False, help="Has no effect: ingest never reruns for burn-in.")
@options.report_options
@options.variant_option
@options.bazel_options
@options.publishes
def ingest(
    project: Project,
    files: tuple[Path, ...],
    commit: str | None,
    effort: str | None,
    max_reruns: int | None,
    time_budget: float | None,
    quarantine: bool,
    no_record: bool,
) -> Publication:
    """Record and judge the build event stream of any bazel test. The exit code is the job's.

    FILE is binary or JSON, gzipped or not; - is standard input.

    \b
    Example:
      rm -f bep.bin
      bazel test //... --config=ci --keep_going --build_event_binary_file=bep.bin || true
      testset ingest bep.bin --effort converge -- --config=ci
    """
    policy = Policy(
        effort=Effort(effort) if effort else None,
        max_reruns=project.settings.max_reruns if max_reruns is None else max_reruns,
        has_default_limit=max_reruns is None and project.settings.has_default_limit,
        time_budget=time_budget,
        burn_in=False,
        quarantine=quarantine,
        record=not no_record,
    )
    return app.ingest(project, files, commit, policy)
