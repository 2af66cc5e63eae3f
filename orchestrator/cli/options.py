"""Options that several commands share."""

import os
import re
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import click

from orchestrator.app.project import STANDARD_STREAM, Options, Project
from orchestrator.app.publication import Publication, publish
from orchestrator.model.errors import ExitCode, did_you_mean
from orchestrator.model.records import State
from orchestrator.model.times import parse_duration
from orchestrator.system.workspace import Workspace

_Function = TypeVar("_Function", bound=Callable[..., Any])


def stacked(*decorators: Callable[[Any], Any]) -> Callable[[_Function], _Function]:
    """Several option decorators as one."""

    def decorate(function: _Function) -> _Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


class PassesToBazel(click.Command):
    """A command that keeps the words after `--` for Bazel."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.meta["bazel_words"] = args[end + 1 :]
        return super().parse_args(ctx, args[:end])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- BAZEL_FLAG...]"]


class UserPath(click.ParamType):  # type: ignore[type-arg]  # generic only from click 8.4
    """A path from where the user stands, which under `bazel run` is not the current folder. `-` stays `-`."""

    name = "file"

    def __init__(self, written: bool = False) -> None:
        self._written = written

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        if value in ("-", STANDARD_STREAM):
            return STANDARD_STREAM
        path = Workspace.find().here / Path(value).expanduser()
        if self._written:
            # Found out now, not after an hour of tests.
            nearest = next(folder for folder in (path, *path.parents) if folder.exists())
            if path.is_dir() or not os.access(nearest, os.W_OK) or (nearest != path and not nearest.is_dir()):
                self.fail(f"{path} cannot be written; name a file in a folder that you can write to", param, ctx)
        return path

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[Any]:
        return click.Path().shell_complete(ctx, param, incomplete)


class States(click.ParamType):  # type: ignore[type-arg]  # generic only from click 8.4
    name = "state,..."

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> frozenset[State]:
        if isinstance(value, frozenset):
            return value
        words = [word.strip().lower().replace("-", "_") for word in value.split(",")]
        known = [*(state.value for state in State), "all"]
        for word in words:
            if word not in known:
                self.fail(f"{word!r} is not one of {', '.join(known)}. {did_you_mean(word, known)}", param, ctx)
        return frozenset(State if "all" in words else map(State, words))

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[Any]:
        earlier, comma, _ = incomplete.rpartition(",")
        choices = [f"{earlier}{comma}{word}" for word in (*State, "all")]
        return click.Choice(choices).shell_complete(ctx, param, incomplete)


class _Percentage(click.ParamType):  # type: ignore[type-arg]  # generic only from click 8.4
    name = "percent"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = str(value).strip().removesuffix("%")
        if not re.fullmatch(r"[0-9]*\.?[0-9]+", number) or float(number) > 100:
            self.fail(f"{value!r} is not a number from 0 to 100", param, ctx)
        return float(number)


class Duration(click.ParamType):  # type: ignore[type-arg]  # generic only from click 8.4
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return parse_duration(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)


def _remember(ctx: click.Context, param: click.Parameter, value: object) -> None:
    ctx.meta[str(param.name)] = value


def project_option(*names: str, **settings: Any) -> Callable[[_Function], _Function]:
    """One of the `Options` that every command shares."""
    return click.option(*names, expose_value=False, callback=_remember, **settings)


def output_option(name: str, what: str) -> Callable[[_Function], _Function]:
    def remember(ctx: click.Context, _: click.Parameter, destination: Path | None) -> None:
        if destination:
            ctx.meta.setdefault("outputs", {})[name] = destination

    help_text = f"Write {what} to FILE; - is standard output."
    return click.option(f"--{name}", type=UserPath(written=True), expose_value=False, callback=remember, help=help_text)


def publishes(function: Callable[..., Publication]) -> Callable[..., ExitCode]:
    """Gives a command its `Project`, and publishes what it returns."""

    @wraps(function)
    def command(**parameters: Any) -> ExitCode:
        given = click.get_current_context().meta
        project = Project(Options(**{each.name: given[each.name] for each in fields(Options) if each.name in given}))
        with project.cleanup:
            return publish(project, function(project, **parameters))

    return command


variant_option = project_option(
    "--variant", envvar="TESTSET_VARIANT", metavar="NAME", help="Keep separate states and history under this name."
)
bazel_options = stacked(
    project_option("--bazel", metavar="PATH", help="The Bazel to call. Default: $BAZEL, bazelisk or bazel."),
    project_option("--startup-flag", "startup_flags", multiple=True, metavar="FLAG", help="A Bazel startup flag."),
    project_option("--target-pattern-file", type=UserPath(), help="Read more patterns from FILE, one to a line."),
    project_option("--verbose", is_flag=True, help="Show Bazel's own output."),
)
json_option = output_option("json", "JSON")
state_option = click.option("--state", "states", type=States(), help="Only tests in these states, or all.")
tests_argument = click.argument("tests", nargs=-1, metavar="[TEST]...")
report_options = stacked(
    json_option,
    output_option("junit", "JUnit XML"),
    output_option("markdown", "Markdown"),
    output_option("html", "a self-contained HTML page"),
)
change_options = stacked(
    click.option("--diff-base", metavar="REF", help="The change is all since the merge base with REF."),
    click.option("--changed-files", multiple=True, metavar="A,B", help="The change is these files."),
    click.option(
        "--max-test-percentage", type=_Percentage(), help="Keep only this share of the affected tests, best first."
    ),
)
patterns_argument = click.argument("patterns", nargs=-1, metavar="[PATTERN]...")
no_record_option = click.option("--no-record", is_flag=True, help="Leave the history and the states as they are.")
rerun_options = stacked(
    click.option("--max-reruns", type=click.IntRange(min=0), metavar="N", help="Rerun no test more than N times."),
    click.option("--time-budget", type=Duration(), help="Stop rerunning after this long, such as 30m."),
    click.option("--quarantine", is_flag=True, help="Let a flaky test's short streak of failures through."),
    no_record_option,
)
