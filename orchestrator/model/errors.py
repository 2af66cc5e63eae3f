"""Exit codes, and the errors that end a command with one."""

import difflib
from collections.abc import Iterable
from enum import IntEnum


class ExitCode(IntEnum):
    OK = 0
    BLOCKED = 1
    USAGE = 2
    INCONCLUSIVE = 3
    NO_TESTS = 4
    INTERRUPTED = 130


class CommandError(Exception):
    """A problem to show without a traceback: what went wrong, and the next step."""

    exit_code: ExitCode

    def __init__(self, problem: str, hint: str = "") -> None:
        super().__init__(problem)
        self.problem = problem
        self.hint = hint


class UsageError(CommandError):
    """Bad usage, config or stored data. Nothing was changed."""

    exit_code = ExitCode.USAGE


class InfrastructureError(CommandError):
    """No verdict is possible: a tool failed, or results could not be read or saved."""

    exit_code = ExitCode.INCONCLUSIVE


def did_you_mean(word: str, known: Iterable[str], limit: int = 3) -> str:
    """A sentence naming the nearest known words, or nothing if none is near."""
    nearest = difflib.get_close_matches(word, list(known), n=limit)
    return f"Did you mean {' or '.join(nearest)}?" if nearest else ""
