"""What one command was asked to do."""

from dataclasses import dataclass
from enum import StrEnum

from orchestrator.model.records import State


class Mode(StrEnum):
    DIAGNOSTIC = "diagnostic"
    DETECTION = "detection"


class Effort(StrEnum):
    CONVERGE = "converge"
    MAX = "max"


@dataclass(frozen=True)
class Policy:
    mode: Mode = Mode.DIAGNOSTIC
    effort: Effort | None = None
    states: frozenset[State] = frozenset(State)
    max_reruns: int = 100
    has_default_limit: bool = False
    """The user has not chosen `max_reruns`."""
    max_failures: int | None = None
    time_budget: float | None = None
    """Seconds."""
    burn_in: bool = True
    quarantine: bool = False
    record: bool = True
    skip_unchanged: bool = False
    compares_with_base: bool = False
    on_trunk: bool = False
    """What the base has broken blocks too."""
