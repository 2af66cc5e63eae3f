"""Bisecting 64 commits in simulation: how often the culprit is right, and in how many runs, beside `git bisect`."""

import random
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from benchmarks.figures import Figure
from orchestrator.bisect.finding import DEFAULT_CONFIDENCE, DEFAULT_RUNS, RecordedRun, SearchLimits
from orchestrator.bisect.graph import GOOD_END, CommitGraph
from orchestrator.bisect.search import Search
from orchestrator.model.settings import Settings
from orchestrator.stats import demotion
from orchestrator.stats.evidence import Evidence
from orchestrator.stats.sprt import Sprt

COMMITS = 64
_TRIALS = 10 * COMMITS
_RUNS_BEFORE = 100
_HYPOTHESES = Settings().hypotheses
_GRAPH = CommitGraph("0", {str(number): [str(number - 1)] for number in range(1, COMMITS + 1)})
_LIMITS = SearchLimits(DEFAULT_CONFIDENCE, DEFAULT_RUNS, Sprt.of(_HYPOTHESES).walk([]).passes_needed)


@dataclass(frozen=True)
class Scenario:
    name: str
    fails_before: float
    fails_after: float
    run_goal: int
    confirming_streak: int | None
    """The failures with which `--effort converge` confirms the breakage. None where it demotes the test instead."""


SCENARIOS = (
    Scenario("a reliable test breaks", 0.0, 1.0, 8, 3),
    Scenario("a 10% flaky test breaks", 0.1, 1.0, 12, 8),
    Scenario("a reliable test turns 30% flaky", 0.0, 0.3, 90, None),
)


@dataclass(frozen=True)
class SimulatedTest:
    """Every commit changes its inputs, so fingerprints give nothing away."""

    scenario: Scenario
    culprit: int
    rng: random.Random

    def fingerprint(self, commit: str) -> str:
        return commit

    def run(self, commit: str, count: int) -> list[bool]:
        rate = self.scenario.fails_after if int(commit) >= self.culprit else self.scenario.fails_before
        return [self.rng.random() >= rate for _ in range(count)]

    def history(self) -> list[RecordedRun]:
        """Runs up to the good end, then those of the one `testset run --effort converge` that met the trouble."""
        earlier = [RecordedRun(passed, GOOD_END) for passed in self.run("0", _RUNS_BEFORE)]
        return [*earlier, *(RecordedRun(passed, _GRAPH.bad_end) for passed in self._runs_at_bad_end())]

    def _runs_at_bad_end(self) -> list[bool]:
        if streak := self.scenario.confirming_streak:
            return self.run(str(COMMITS), streak)
        runs = self.run(str(COMMITS), 500)
        evidence = [Evidence.PASS if passed else Evidence.FAILURE for passed in runs]
        return runs[: demotion.watch(evidence, _HYPOTHESES, 0).demoted_after]


def search(test: SimulatedTest, history: Sequence[RecordedRun] = ()) -> tuple[bool, int]:
    """Whether the culprit was right, and the runs that it took."""
    finding = Search(_GRAPH, test, _LIMITS, history).find()
    return finding.culprit == str(test.culprit), finding.runs


def git_bisect(test: SimulatedTest, repeats: int = 1) -> tuple[bool, int]:
    """What `git bisect run` does on a line of commits, with a script that fails at the first of `repeats` to fail."""
    good, bad, runs = 0, COMMITS, 0
    while bad - good > 1:
        middle = (good + bad) // 2
        results = test.run(str(middle), repeats)
        runs += repeats if all(results) else results.index(False) + 1
        good, bad = (middle, bad) if all(results) else (good, middle)
    return bad == test.culprit, runs


def simulated_tests(scenario: Scenario, trials: int) -> list[SimulatedTest]:
    return [SimulatedTest(scenario, trial % COMMITS + 1, random.Random(trial)) for trial in range(trials)]


def measure(trials: int = _TRIALS) -> Iterator[Figure]:
    for scenario in SCENARIOS:
        tests = simulated_tests(scenario, trials)
        right, runs = _means([search(test, test.history()) for test in tests])
        yield Figure(f"{scenario.name}: right", right, at_least=0.98, detail=f"{trials:,} searches")
        yield Figure(f"{scenario.name}: runs", runs, at_most=scenario.run_goal)
        others = {
            "with no history": [search(test) for test in tests],
            "git bisect": [git_bisect(test) for test in tests],
            "git bisect, up to 15 runs a step": [git_bisect(test, 15) for test in tests],
        }
        for name, outcomes in others.items():
            right, runs = _means(outcomes)
            yield Figure(f"{scenario.name}, {name}: right", right, detail=f"in {runs:.1f} runs")


def _means(outcomes: Sequence[tuple[bool, int]]) -> tuple[float, float]:
    return statistics.fmean(right for right, _ in outcomes), statistics.fmean(runs for _, runs in outcomes)
