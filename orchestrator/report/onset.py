"""The commits between which a test began to fail or to flake."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.model.records import Run

# A flaky test passes by luck, so its good end is where this many passes in a row would be this unlikely.
_LUCK = 0.05
# A few flakes in a row overstate the rate, and would put the good end too late.
_HIGHEST_FLAKE_RATE = 0.5


@dataclass(frozen=True)
class Onset:
    kind: str
    """`fail` or `flake`."""
    good: str | None
    """None where the history holds no earlier commit that was good."""
    bad: str
    passed_at_bad: bool = False
    """It also passed at the bad commit, so the cause may lie outside the commits."""


def failure_onset(history: Sequence[Run], streak: int) -> Onset | None:
    """Of the `streak` newest runs, which failed."""
    start = len(history) - streak
    if not streak or not (bad := _commit_of(history[start])):
        return None
    passes = [run for run in history[:start] if run.passed]
    return Onset("fail", _newest_other_commit(passes, bad), bad, any(run.commit == bad for run in passes))


def flake_onset(history: Sequence[Run], flakes: Sequence[int]) -> Onset | None:
    """`flakes` are indexes into the history. The likeliest rise in their rate is taken, not a stray old one."""
    if not flakes:
        return None

    def rate_after(earlier: int) -> float:
        return (len(flakes) - earlier) / (len(history) - flakes[earlier])

    def fit(earlier: int) -> float:
        start = flakes[earlier]
        return _log_likelihood(earlier, start) + _log_likelihood(len(flakes) - earlier, len(history) - start)

    rises = [earlier for earlier in range(1, len(flakes)) if earlier / flakes[earlier] < rate_after(earlier)]
    # A later start needs one more parameter, the rate before it, and so must fit clearly better.
    best = max([0, *rises], key=lambda earlier: fit(earlier) - (math.log(len(history)) if earlier else 0))
    start = flakes[best]
    if not (bad := _commit_of(history[start])):
        return None
    lucky_passes = math.ceil(math.log(_LUCK, 1 - min(rate_after(best), _HIGHEST_FLAKE_RATE)))
    passes = [run for run in history[:start] if run.passed]
    surely_good = passes[: max(0, len(passes) - lucky_passes + 1)]
    return Onset("flake", _newest_other_commit(surely_good, bad), bad)


def _log_likelihood(failures: int, runs: int) -> float:
    return sum(count * math.log(count / runs) for count in (failures, runs - failures) if count)


def _newest_other_commit(runs: Sequence[Run], commit: str) -> str | None:
    return next((found for run in reversed(runs) if (found := _commit_of(run)) and found != commit), None)


def _commit_of(run: Run) -> str | None:
    return None if run.commit == "unknown" else run.commit
