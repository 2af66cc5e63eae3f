"""The entry point, and the one place where an error becomes an exit code."""

import gc
import importlib
import os
import sys
import traceback
from contextlib import suppress
from typing import NoReturn

import click
from click.shell_completion import CompletionItem

from orchestrator.model.errors import CommandError, ExitCode, InfrastructureError, did_you_mean
from orchestrator.report.terminal import Terminal
from orchestrator.system import interrupts, streams

# Under `bazel run` the package is not installed, so it has no metadata to ask.
VERSION = "0.1.0"
# Commands build large graphs and histories with few cycles, which the default of 700 has walked again and again.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_COMPLETING = "_TESTSET_COMPLETE"
# For each job, its commands: where each is defined, and its summary. A command's module is imported only when it runs.
_JOBS = {
    "Every day": {
        "gate": ("gate:gate", "Run tests, and block only on what this change did."),
        "run": ("run:run", "Run tests, and block on any failure that is not a flake."),
        "status": ("status:status", "Show which tests are stable, flaky or muted."),
    },
    "Deal with flaky tests": {
        "burn-in": ("lifecycle:burn_in", "Mark new tests to be rerun until known to be stable or flaky."),
        "mute": ("lifecycle:mute", "Keep a test or a case from blocking, until a date."),
        "explain": ("explain:explain", "Find why a test flakes, and how to make it fail."),
        "deflake": ("lifecycle:deflake", "Mark a flaky test as fixed, so that reruns can prove it."),
        "unmute": ("lifecycle:unmute", "End a mute."),
    },
    "Look into a change": {
        "select": ("select:select", "List the tests that a change can break."),
        "dodging": ("dodging:dodging", "Find changes that weaken tests."),
        "bisect": ("bisect:bisect", "Find the commit that broke a test, or made it flaky."),
    },
    "Work with tests that are known to fail": {
        "baseline": ("baseline:baseline", "Store the present results as the known state."),
        "check": ("baseline:check", "Compare with the baseline, and block on regressions."),
    },
    "Keep and read the history": {
        "ingest": ("ingest:ingest", "Record and judge a bazel test that has already run."),
        "report": ("report:report", "Report on the stored history, or on requirements."),
        "history": ("history:history", "Export, import, move, merge, rename or prune the history."),
    },
    "Set up": {
        "init": ("init:init", "Write settings and .gitignore lines. The gate needs neither."),
        "completion": ("completion:completion", "Print the script for a shell's tab completion."),
    },
}
_COMMANDS = {name: command for commands in _JOBS.values() for name, command in commands.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            if ctx.resilient_parsing:
                return None
            ctx.fail(f"No such command {cmd_name!r}. {did_you_mean(cmd_name, _COMMANDS)}")
        module, _, name = _COMMANDS[cmd_name][0].partition(":")
        command: click.Command = getattr(importlib.import_module(f"orchestrator.cli.{module}"), name)
        if ctx.resilient_parsing:
            importlib.import_module("orchestrator.cli.completion").offer_test_names(command)
        return command

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        """Click's own would import every command."""
        names = [CompletionItem(name, help=summary) for name, (_, summary) in _COMMANDS.items()]
        flags = click.Command.shell_complete(self, ctx, incomplete)
        return [*(name for name in names if name.value.startswith(incomplete)), *flags]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))  # so that the summaries of all jobs line up
        for job, commands in _JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), summary) for name, (_, summary) in commands.items()])

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (BrokenPipeError, EOFError) as error:
            # Click would take these for exit 1 and for an interrupt.
            raise InfrastructureError(f"A pipe or file ended early: {error}", "Run the command again.") from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(VERSION, prog_name="testset")
def testset() -> None:
    """Tells a Bazel team which red tests are real.

    \b
    Examples:
      testset gate           # is this change to blame for a red test?
      testset gate --help    # every command has its own help and examples
    """


def main() -> NoReturn:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    streams.outlive_readers()
    interrupts.raise_on_termination()
    try:
        code = _run_command()
        sys.stdout.flush()
    except (click.Abort, KeyboardInterrupt):
        code = ExitCode.INTERRUPTED
    except Exception as error:
        code = _exit_code_of(error)
        with suppress(OSError):
            _explain(error)
    gc.freeze()  # or Python would walk every object once more on its way out
    sys.exit(code)


def _run_command() -> int:
    """Each command returns its exit code."""
    if _COMPLETING in os.environ:
        importlib.import_module("orchestrator.cli.completion")  # it has a script of its own for Bash
    return int(testset.main(prog_name="testset", standalone_mode=False) or ExitCode.OK)


def _exit_code_of(error: Exception) -> ExitCode:
    """Never Python's own 1, which would say that something blocks."""
    if isinstance(error, CommandError):
        return error.exit_code
    return ExitCode.USAGE if isinstance(error, click.ClickException) else ExitCode.INCONCLUSIVE


def _explain(error: Exception) -> None:
    if isinstance(error, click.ClickException):
        error.show()
        return
    errors = Terminal(sys.stderr)
    if isinstance(error, CommandError):
        problem, hint = error.problem, error.hint
    elif isinstance(error, OSError):
        problem, hint = str(error), "Check the paths, their permissions and the free space, then try again."
    elif isinstance(error, UnicodeEncodeError) and error.encoding == "ascii":
        problem, hint = (
            "A name is not ASCII, and this locale has no other characters",
            "Set LANG=C.UTF-8, or PYTHONUTF8=1.",
        )
    else:
        errors.line("".join(traceback.format_exception(error)).rstrip())
        problem, hint = "testset failed, and gives no verdict", "This is a bug. Please report it with the lines above."
    errors.line(("Error: ", "red"), problem)
    if hint:
        errors.line(hint)
