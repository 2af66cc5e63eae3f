"""Replays the seeds of a failure, to see whether they alone decide it."""

from msgspec.structs import replace

from orchestrator.explain.lab import Lab
from orchestrator.explain.observing import Observation
from orchestrator.model.flakes import Condition

# In turns, so that a bad spell of the machine is not taken for a bad seed. Chance gives 8 and 8 once in 65,000 at best.
_TURNS = (2, 6)
_RUNS_OF_ONE_SEED = 8


def replay_of(run: Observation, condition: Condition) -> Condition | None:
    if condition.is_plain:
        return Condition(is_plain=True, seeds=tuple(sorted(run.seeds.items())))
    return Condition(seeds=tuple(sorted(run.seeds.items()))) if run.seeds else None


def decide_it(lab: Lab, bad: Condition, good: Condition) -> bool:
    return all(lab.always(bad, runs, fails=True) and lab.always(good, runs, fails=False) for runs in _TURNS)


def fewest(lab: Lab, bad: Condition, good: Condition) -> Condition:
    """The one seed that makes it fail whatever the others are, if there is one."""
    if len(bad.seeds) + bad.is_plain < 2:
        return bad
    for seed in sorted(set(bad.seeds) - set(good.seeds)):
        alone = replace(bad, seeds=(seed,), is_plain=False)
        if lab.always(alone, 2, fails=True) and lab.always(alone, _RUNS_OF_ONE_SEED, fails=True):
            return alone
    return bad
