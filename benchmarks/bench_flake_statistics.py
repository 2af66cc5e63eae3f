"""How often chance misleads `explain`, and the burn-in after `deflake`: the real code, on simulated runs."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime

from benchmarks.figures import Figure
from benchmarks.simulated_flakes import investigate
from orchestrator.engine import lifecycle
from orchestrator.model.flakes import FlakeCause
from orchestrator.model.records import Run, State, TestRecord
from orchestrator.model.settings import Settings

_INVESTIGATIONS, _FIXES = 100, 1000
_NOW, _HYPOTHESES = datetime(2026, 1, 1, tzinfo=UTC), Settings().hypotheses


def measure() -> Iterator[Figure]:
    rng = random.Random(1)
    for rate in (0.02, 0.1, 0.3, 0.5):
        causes = [_cause_of_chance(rate, rng) for _ in range(_INVESTIGATIONS)]
        named = sum(cause not in (None, FlakeCause.UNKNOWN) for cause in causes)
        yield Figure(f"pure chance at {rate:.0%}: given a cause", named / len(causes), 0.05, detail=f"of {len(causes)}")
    for rate in (0.01, 0.02, 0.05, 0.2):
        flaky = [found_flaky(rate, rng) for _ in range(_FIXES)]
        promoted = sum(burnt_in(lifecycle.deflake(each, _NOW), rate, rng).state is State.STABLE for each in flaky)
        plain = sum(burnt_in(TestRecord(State.BURNING_IN), rate, rng).state is State.STABLE for _ in flaky)
        runs = sum(lifecycle.runs_needed(lifecycle.deflake(each, _NOW), _HYPOTHESES) for each in flaky) / _FIXES
        detail = f"against {plain / _FIXES:.3f} by a plain burn-in; a real fix takes {runs:.0f} runs"
        yield Figure(f"unfixed at {rate:.0%}: promoted after deflake", promoted / _FIXES, 0.05, detail=detail)


def _cause_of_chance(rate: float, rng: random.Random) -> FlakeCause | None:
    return investigate(lambda *_: rng.random() < rate, rng)[0].cause


def found_flaky(rate: float, rng: random.Random) -> TestRecord:
    """Straight out of a burn-in, when its history overstates its rate the most."""
    while (record := burnt_in(TestRecord(State.BURNING_IN), rate, rng)).state is not State.FLAKY:
        pass
    return record


def burnt_in(record: TestRecord, rate: float, rng: random.Random) -> TestRecord:
    while record.state is State.BURNING_IN:
        # No state can change among passes, until the last of those that are needed.
        runs: list[Run] = []
        needed = lifecycle.runs_needed(record, _HYPOTHESES)
        while len(runs) < needed and (not runs or runs[-1].passed):
            runs.append(Run(rng.random() >= rate, "c"))
        record = lifecycle.record_runs(record, runs, _HYPOTHESES, _NOW)
    return record
