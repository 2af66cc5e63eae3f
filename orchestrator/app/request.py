"""How a command is told of a change. It stands apart so that a run without one does not import the selection."""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.model.errors import UsageError
from orchestrator.model.labels import EVERYTHING


@dataclass(frozen=True)
class ChangeRequest:
    diff_base: str | None
    changed_files: Sequence[str]
    percentage: float | None
    names_states: bool = False
    """The user gave `--state`."""

    def __post_init__(self) -> None:
        if (self.diff_base is None) == (not self.changed_files):
            raise UsageError(
                "Name the change in one way: with --diff-base REF or with --changed-files A,B",
                "For example: --diff-base origin/main",
            )


@dataclass(frozen=True)
class Proving:
    """Asks for the cross-run."""

    patterns: Sequence[str] = (EVERYTHING,)
    deadline: float | None = None
