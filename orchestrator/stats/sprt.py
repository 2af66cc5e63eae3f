"""Wald's sequential probability ratio test of "stable" against "flaky"."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

from orchestrator.model.settings import Hypotheses
from orchestrator.stats.evidence import Evidence


class Decision(Enum):
    ACCEPT = "stable"
    REJECT = "flaky"
    CONTINUE = "undecided"


@dataclass(frozen=True)
class SprtState:
    decision: Decision
    runs: int
    """How many runs it took to decide, or all of them."""
    log_ratio: float
    passes_needed: int
    """The fewest further runs that could end in acceptance."""


@dataclass(frozen=True)
class Sprt:
    pass_step: float
    failure_step: float
    upper: float
    lower: float

    @classmethod
    def of(cls, hypotheses: Hypotheses) -> "Sprt":
        p0, p1, alpha, beta = hypotheses.p0, hypotheses.p1, hypotheses.alpha, hypotheses.beta
        return cls(
            pass_step=math.log(p0 / p1),
            failure_step=math.log((1 - p0) / (1 - p1)),
            upper=math.log((1 - beta) / alpha),
            lower=math.log(beta / (1 - alpha)),
        )

    def log_ratio(self, passes: int, failures: int) -> float:
        return passes * self.pass_step + failures * self.failure_step

    def passes_to_climb(self, height: float) -> int:
        return max(0, math.ceil(height / self.pass_step))

    def walk(self, evidence: Iterable[Evidence], passes: int = 0, failures: int = 0) -> SprtState:
        """Take the runs in order, from the given counts, and stop at the first bound crossed."""
        runs = suspects = 0
        for runs, run in enumerate(evidence, 1):
            passes += run is Evidence.PASS
            failures += run is Evidence.FAILURE
            suspects += run is Evidence.SUSPECT
            if (ratio := self.log_ratio(passes, failures + suspects)) >= self.upper:
                return SprtState(Decision.ACCEPT, runs, ratio, 0)
            if (ratio := self.log_ratio(passes, failures)) <= self.lower:
                return SprtState(Decision.REJECT, runs, ratio, 0)
        ratio = self.log_ratio(passes, failures + suspects)
        return SprtState(Decision.CONTINUE, runs, ratio, max(1, self.passes_to_climb(self.upper - ratio)))
