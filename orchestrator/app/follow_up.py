"""How a command adds rounds of its own to those of a live run or a saved stream."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from orchestrator.bazel.flags import BuildFlags
from orchestrator.engine.driver import Driver
from orchestrator.engine.session import Session

if TYPE_CHECKING:
    from orchestrator.bazel.client import Bazel


@dataclass(frozen=True)
class FirstRound:
    """A session in which each test has had its first run, and what makes more like it."""

    session: Session
    driver: Driver
    bazel: "Bazel"
    patterns: Sequence[str]
    flags: BuildFlags


FollowUp = Callable[[FirstRound], None]
