"""The tests that a change can break: for `select`, and for `run --regression`."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from orchestrator.app.project import STANDARD_STREAM, Project
from orchestrator.app.publication import Publication
from orchestrator.app.request import ChangeRequest
from orchestrator.bazel.client import Bazel
from orchestrator.bazel.discovery import Discovery, discover
from orchestrator.bazel.invocation import COMMAND_LINE_ERROR
from orchestrator.checkout.homes import remove_unused_homes
from orchestrator.checkout.server import Places, on_own_server, own_output_base
from orchestrator.model.errors import ExitCode, UsageError
from orchestrator.model.policy import Policy
from orchestrator.model.records import State
from orchestrator.model.text import counted
from orchestrator.report import json_view
from orchestrator.report.terminal import Terminal
from orchestrator.selection.change import ChangedFiles, change_of, change_since
from orchestrator.selection.choice import Selection
from orchestrator.selection.selector import Limits, Selector
from orchestrator.system.files import cache_folder

_TESTS_NAMED = 50
_LEAVE_NO_TRACE = ("--noallow_analysis_cache_discard", "--experimental_convenience_symlinks=ignore")


def select(
    project: Project,
    patterns: Sequence[str],
    request: ChangeRequest,
    states: frozenset[State],
    seconds: float | None,
    build_targets: bool,
) -> Publication:
    change = _read_change(project, request)
    bazel, found = _discover_without_trace(project, project.patterns(patterns))
    selector = Selector(bazel, project.workspace.bazel_root, found, project.store)
    selection = selector.select(change, Limits(states, request.percentage, seconds), build_targets)

    def show(_: Terminal) -> None:
        if STANDARD_STREAM not in project.output_files:
            listing = "".join(f"{label}\n" for label in (*selection.selected, *selection.build_targets))
            project.write(STANDARD_STREAM, listing.encode(errors="surrogateescape"))
        for line in (*selection.as_lines(), *omission_notes(project, selection)):
            project.errors.line(line)
        for error in selection.load_errors:
            project.errors.line(
                ("Error: ", "red"), f"The list is incomplete, since Bazel cannot load a package:\n{error}"
            )

    code = ExitCode.NO_TESTS if selection.affected and not selection.selected else ExitCode.OK
    formats = {"json": lambda: json_view.encode(selection.as_json())}
    return Publication(show, formats, ExitCode.BLOCKED if selection.load_errors else code)


def selecting(project: Project, request: ChangeRequest, policy: Policy) -> Callable[[Discovery], Selection]:
    """For a run. The change is read at once, so that a mistake in it is found before Bazel starts."""
    change = _read_change(project, request)
    # An unproven test's past says little, so it counts only where `--state` asks for such tests.
    co_change_states = frozenset(State if request.names_states else [State.STABLE])
    limits = Limits(policy.states, request.percentage, policy.time_budget, co_change_states)
    root = project.workspace.bazel_root
    return lambda found: Selector(project.bazel, root, found, project.store).select(change, limits, True)


def omission_notes(project: Project, selection: Selection) -> Iterator[str]:
    """Names the affected tests that were left out, in a command that runs them."""
    variant = ["--variant", project.variant] if project.variant else []
    startup = [f"--startup-flag={flag}" for flag in project.bazel.startup_flags]
    # Only the names of configs are repeated: the value of another flag may be a secret.
    configs = [flag for flag in project.bazel.flags if flag.startswith("--config=")]
    flags = [*variant, *startup, *(["--", *configs] if configs else [])]
    for option, tests in selection.omissions().items():
        command = shlex.join(["testset", "run", *tests[:_TESTS_NAMED], *flags])
        note = f"Affected, but left out by {option}: {counted(len(tests), 'test')}."
        if len(tests) > _TESTS_NAMED:
            note += f" The JSON names them all; for the first {_TESTS_NAMED}, run: {command}"
        else:
            note += f" Run: {command}"
        yield note + ("  # or add --state all" if option == "--state" else "")


def _read_change(project: Project, request: ChangeRequest) -> ChangedFiles:
    remove_unused_homes(project.workspace.bazel_root)
    own_files = [*project.own_files, cache_folder()]
    if request.diff_base is None:
        return change_of(request.changed_files, project.workspace, own_files)
    return change_since(request.diff_base, project.workspace.bazel_root, own_files)


def _discover_without_trace(project: Project, patterns: list[str]) -> tuple[Bazel, Discovery]:
    """With the user's server, unless that holds an analysis for other flags, which asking it would throw away."""
    bazel = replace(project.bazel, flags=[*project.bazel.flags, *_LEAVE_NO_TRACE])
    exit_codes: set[int] = set()
    watched = replace(bazel, on_event=lambda event: exit_codes.add(event.finished.exit_code.code))
    try:
        return bazel, discover(watched, patterns, project.workspace.package)
    except UsageError:
        # This refusal comes once the build has begun. Any other that does is repeated by our own server.
        if COMMAND_LINE_ERROR not in exit_codes:
            raise
    bazel = on_own_server(bazel, own_output_base(Places.of(bazel).output_base, "head"))
    return bazel, discover(bazel, patterns, project.workspace.package)
