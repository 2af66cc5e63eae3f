"""`testset ingest`."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from orchestrator.bazel.saved_stream import SavedStream, read_streams
from orchestrator.cli import options
from orchestrator.cli.ingest_judge import Judge
from orchestrator.cli.ingest_origin import Whereabouts
from orchestrator.cli.project import Project
from orchestrator.cli.reports import publish, report_options
from orchestrator.model.errors import ExitCode, UsageError
from orchestrator.model.policy import Effort, Policy
from orchestrator.report.model import Report
from orchestrator.system.files import changed_ms


@click.command(cls=options.PassesToBazel)
@click.argument("files", nargs=-1, required=True, type=options.UserPath(), metavar="FILE...")
@click.option("--commit", metavar="SHA", help="The commit that was tested. Default: the stream's own, else HEAD.")
@click.option(
    "--effort",
    type=click.Choice([Effort.CONVERGE.value]),
    help="Rerun the failures, with the flags after --, to tell flakes from breakages.",
)
@click.option("--max-reruns", type=click.IntRange(min=0), metavar="N", help="Rerun no test more than N times.")
@click.option("--time-budget", type=options.Duration(), help="Stop rerunning after this long, such as 30m.")
@click.option("--quarantine", is_flag=True, help="Let a flaky test's short streak of failures through.")
@click.option("--no-record", is_flag=True, help="Leave the history and the states as they are.")
@click.option("--no-burn-in", is_flag=True, expose_value=False, help="Always so: ingest never reruns for burn-in.")
@report_options
@options.variant_option
@options.bazel_options
def ingest(
    files: tuple[Path, ...],
    commit: str | None,
    effort: str | None,
    max_reruns: int | None,
    time_budget: float | None,
    quarantine: bool,
    no_record: bool,
    **report_files: Path | None,
) -> ExitCode:
    """Record and judge the build event stream of any bazel test. The exit code is the job's.

    FILE is binary or JSON, gzipped or not; - is standard input.

    \b
    Example:
      rm -f bep.bin
      bazel test //... --config=ci --keep_going --build_event_binary_file=bep.bin || true
      testset ingest bep.bin --effort converge -- --config=ci
    """
    project = Project()
    policy = Policy(
        effort=Effort(effort) if effort else None,
        max_reruns=project.settings.max_reruns if max_reruns is None else max_reruns,
        time_budget=time_budget,
        burn_in=False,
        quarantine=quarantine,
        record=not no_record,
    )
    streams = _read(list(dict.fromkeys(files)))
    whereabouts = Whereabouts(project.workspace.root, [*project.own_files, *files], commit)
    judgement = Judge(project, policy, whereabouts).judge(streams)
    commits = {whereabouts.commit_of(stream.invocation) for stream in streams}
    tested = commits.pop() if len(commits) == 1 else None
    return publish(project, Report(judgement, project.settings, variant=project.variant, commit=tested), **report_files)


def _read(files: Sequence[Path]) -> list[SavedStream]:
    """Every stream is read before any is recorded, so that a mistyped name changes nothing."""
    streams: list[SavedStream] = []
    for path in files:
        if path == options.STANDARD_STREAM:
            with open(sys.stdin.fileno(), "rb", closefd=False) as file:
                streams += read_streams("standard input", file)
            continue
        try:
            with path.open("rb") as file:
                written_ms = changed_ms(path) if path.is_file() else None
                streams += [replace(stream, written_ms=written_ms) for stream in read_streams(str(path), file)]
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError) as error:
            hint = "Name the file that bazel test wrote for --build_event_binary_file or --build_event_json_file."
            raise UsageError(f"{path}: {error.strerror}", hint) from error
        except OSError as error:
            streams.append(SavedStream.unreadable(str(path), f"cannot be read: {error.strerror}"))
    return streams
