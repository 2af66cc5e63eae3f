"""The entry point, and the one place where an error becomes an exit code."""

import importlib
import os
import sys
from typing import NoReturn

import click

from orchestrator.model.errors import CommandError, ExitCode, did_you_mean
from orchestrator.report.terminal import Terminal
from orchestrator.system import interrupts

# Name: where it is defined, and its summary. A command's module is imported only when it runs.
_COMMANDS = {
    "run": ("run:run", "Run tests, and judge which failures are real."),
    "ingest": ("ingest:ingest", "Record and judge the event stream of any bazel test."),
    "burn-in": ("lifecycle:burn_in", "Start burning in new tests, or list those that are burning in."),
    "deflake": ("lifecycle:deflake", "Clear a fixed flaky test's history, and burn it in again."),
    "status": ("status:status", "Show the state and pass rate of tests."),
    "mute": ("mute:mute", "Keep a test's failures from blocking, until a date."),
    "unmute": ("mute:unmute", "End a mute."),
    "select": ("select:select", "List the tests that a change can break."),
    "bisect": ("bisect:bisect", "Find the commit that broke a test, or made it flaky."),
    "baseline": ("baseline:baseline", "Store the present results as the known state."),
    "check": ("baseline:check", "Compare with the baseline, and block on regressions."),
    "dodging": ("dodging:dodging", "Find changes that weaken tests."),
    "report": ("report:report", "Report on the stored history, or on requirements."),
    "history": ("history:history", "Export, import, merge, rename or prune the history."),
    "init": ("init:init", "Set up a workspace."),
}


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
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # Click would exit with 1, which means that something blocks.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return ExitCode.INCONCLUSIVE


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="rules_test_set")
def testset() -> None:
    """Tells a Bazel team which red tests are real.

    \b
    Example:
      testset run //... --effort converge
    """


def main() -> NoReturn:
    """Each command returns its exit code."""
    interrupts.raise_on_termination()
    try:
        code = testset.main(prog_name="testset", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        code = ExitCode.USAGE
    except (click.Abort, KeyboardInterrupt):
        code = ExitCode.INTERRUPTED
    except CommandError as error:
        errors = Terminal(sys.stderr)
        errors.line(("Error: ", "red"), error.problem)
        if error.hint:
            errors.line(error.hint)
        code = error.exit_code
    sys.exit(int(code or ExitCode.OK))
