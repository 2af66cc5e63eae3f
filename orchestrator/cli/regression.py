"""The options that narrow a run to the tests that a change can break."""

import re
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from orchestrator.checkout.homes import remove_unused_homes
from orchestrator.cli import options
from orchestrator.cli.project import Project
from orchestrator.model.errors import UsageError
from orchestrator.model.policy import Policy
from orchestrator.model.records import State
from orchestrator.model.text import counted
from orchestrator.system.files import cache_folder

if TYPE_CHECKING:
    from orchestrator.selection.change import Change
    from orchestrator.selection.choice import Selection
    from orchestrator.selection.selector import Limits

_TESTS_NAMED = 50


class _Percentage(click.ParamType):  # type: ignore[type-arg]  # generic only from click 8.4
    name = "percent"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = str(value).strip().removesuffix("%")
        if not re.fullmatch(r"[0-9]*\.?[0-9]+", number) or float(number) > 100:
            self.fail(f"{value!r} is not a number from 0 to 100", param, ctx)
        return float(number)


change_options = options.stacked(
    options.project_option("--diff-base", metavar="REF", help="The change is all since the merge base with REF."),
    options.project_option("--changed-files", multiple=True, metavar="A,B", help="The change is these files."),
    options.project_option(
        "--max-test-percentage", type=_Percentage(), help="Keep only this share of the affected tests, best first."
    ),
)
regression_options = options.stacked(
    options.project_option("--regression", is_flag=True, help="Run only the tests that a change can break."),
    change_options,
)


def is_regression_run(project: Project) -> bool:
    if project.option("regression"):
        _require_one_change(project)
        return True
    for name in ("diff_base", "changed_files", "max_test_percentage"):
        if project.option(name) not in (None, ()):
            raise UsageError(f"--{name.replace('_', '-')} goes with --regression", "Add that, or leave this out.")
    return False


def read_change(project: Project) -> "Change":
    from orchestrator.selection.change import change_of, change_since

    _require_one_change(project)
    remove_unused_homes(project.workspace.bazel_root)
    own_files = [*project.own_files, cache_folder()]
    if lists := project.option("changed_files"):
        return change_of(lists, project.workspace, own_files)
    return change_since(project.option("diff_base"), project.workspace.bazel_root, own_files)


def limits_of(project: Project, policy: Policy) -> "Limits":
    """For a run. An unproven test's past says little, so it counts only where `--state` asks for such tests."""
    from orchestrator.selection.selector import Limits

    named_states = click.get_current_context().params.get("states")
    co_change_states = frozenset(State if named_states else [State.STABLE])
    return Limits(policy.states, project.option("max_test_percentage"), policy.time_budget, co_change_states)


def omission_notes(project: Project, selection: "Selection") -> Iterator[str]:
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


def _require_one_change(project: Project) -> None:
    if (project.option("diff_base") is None) == (not project.option("changed_files")):
        raise UsageError(
            "Name the change in one way: with --diff-base REF or with --changed-files A,B",
            "For example: --diff-base origin/main",
        )
