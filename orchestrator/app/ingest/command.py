"""Reads the streams, and has them judged."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from orchestrator.app.follow_up import FollowUp
from orchestrator.app.ingest.judge import StreamJudge
from orchestrator.app.ingest.origin import StreamOrigins
from orchestrator.app.project import STANDARD_STREAM, Project
from orchestrator.app.publication import Publication, of_report
from orchestrator.bazel.flags import to_reproduce
from orchestrator.bazel.saved_stream import SavedStream, read_streams
from orchestrator.model.errors import UsageError
from orchestrator.model.policy import Policy
from orchestrator.report.model import Report
from orchestrator.system.files import changed_ms


def ingest(project: Project, files: Sequence[Path], commit: str | None, policy: Policy) -> Publication:
    return of_report(project, judge_streams(project, files, commit, policy))


def judge_streams(
    project: Project, files: Sequence[Path], commit: str | None, policy: Policy, follow_up: FollowUp | None = None
) -> Report:
    streams = _read(list(dict.fromkeys(files)))
    origins = StreamOrigins(project.workspace.root, [*project.own_files, *files], commit)
    judgement = StreamJudge(project, policy, origins, follow_up).judge(streams)
    commits = {origins.commit_of(stream.invocation) for stream in streams}
    tested = commits.pop() if len(commits) == 1 else None
    failed = (stream for stream in streams if stream.invocation.failed_tests or stream.result.unbuilt)
    flags = next(failed, streams[0]).invocation.command_line.to_reproduce
    if project.options.bazel_words and (policy.effort or follow_up):
        with suppress(UsageError):
            flags = to_reproduce(project.bazel.flags)
    return Report(judgement, project.settings, variant=project.variant, commit=tested, flags=flags)


def _read(files: Sequence[Path]) -> list[SavedStream]:
    """Every stream is read before any is recorded, so that a mistyped name changes nothing."""
    streams: list[SavedStream] = []
    for path in files:
        if path == STANDARD_STREAM:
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
