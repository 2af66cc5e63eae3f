"""Replays real reruns, in the order in which they were made, through the gate and through burn-in.

They are those of Lam et al., from TestingResearchIllinois/rerunning-no-tests, which has no licence to copy them here.
"""

import csv
import io
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle
from statistics import mean

from benchmarks.figures import SAMPLE_DATA, Figure
from benchmarks.simulation import MAIN_BRANCH, PASS, SimulatedBase, SimulatedBazel, failure_of_cases
from orchestrator.history.memory import MemoryStore
from orchestrator.model.errors import ExitCode
from orchestrator.model.policy import Effort, Policy
from orchestrator.model.records import State, TestRecord
from orchestrator.model.results import ATTEMPTS_LIMIT
from orchestrator.model.settings import Settings

_ARCHIVE = SAMPLE_DATA / "rerunning-no-tests/isolation-per-test-results.zip"
_TEST, _FAILURE = "//suite:test", failure_of_cases("a")
_COMMITS_OF_HISTORY = 50

Series = Sequence[bool]
"""Whether each run of one test on one machine passed."""


def measure() -> Iterator[Figure]:
    if not _ARCHIVE.is_file():
        source = f"azure-data/isolation/{_ARCHIVE.name} of TestingResearchIllinois/rerunning-no-tests"
        print(f"  skipped: the reruns are absent. Put {source} in {_ARCHIVE.parent}")
        return
    tests = [machines for machines in _read() if 0 < _failure_rate(machines) < 1]
    yield Figure("flaky tests", len(tests))
    yield from _reds("10 attempts", tests, lambda _: _ten_attempts)
    yield from _reds("the gate with no history", tests, lambda _: partial(_gate, MemoryStore()), 0.005)
    yield from _reds("the gate with history", tests, lambda other: partial(_gate, _history_from(other)), 0.005)
    yield from _promotions(tests)


def _read() -> Iterator[list[Series]]:
    """For each test, a series for each machine."""
    with zipfile.ZipFile(_ARCHIVE) as archive:
        for name in sorted(name for name in archive.namelist() if name.endswith(".csv")):
            machines: defaultdict[str, dict[int, bool]] = defaultdict(dict)
            for _, result, _, number, machine, *_ in csv.reader(io.StringIO(archive.read(name).decode())):
                machines[machine][int(number)] = result == "pass"
            yield [[runs[number] for number in sorted(runs)] for runs in machines.values()]


def _failure_rate(machines: Sequence[Series]) -> float:
    return sum(series.count(False) for series in machines) / sum(map(len, machines))


def _reds(
    name: str,
    tests: list[list[Series]],
    judge_after: Callable[[Series], Callable[[Series], ExitCode]],
    goal: float | None = None,
) -> Iterator[Figure]:
    """Each failure starts a command, which takes the runs that followed it. `judge_after` gets another machine's."""
    codes = []
    for machines in tests:
        codes.append(of_test := list[ExitCode]())
        for index, series in enumerate(machines):
            if starts := [at for at, passed in enumerate(series) if not passed]:
                judge = judge_after(machines[index - 1])
                of_test += [judge([*series[at:], *series[:at]]) for at in starts]
    pooled = [code for of_test in codes for code in of_test]
    red, unsure = len(pooled) - pooled.count(ExitCode.OK), pooled.count(ExitCode.INCONCLUSIVE)
    by_test = mean(1 - of_test.count(ExitCode.OK) / len(of_test) for of_test in codes)
    yield Figure(f"{name}, % of a test's failures that end red", 100 * by_test, goal and 100 * goal)
    detail = f"{red:,} of {len(pooled):,}, {unsure:,} of them with exit 3"
    yield Figure(f"{name}, % of all failures", 100 * red / len(pooled), goal and 100 * goal, detail=detail)


def _ten_attempts(runs: Series) -> ExitCode:
    return ExitCode.OK if any(runs[:ATTEMPTS_LIMIT]) else ExitCode.BLOCKED


def _gate(store: MemoryStore, runs: Series) -> ExitCode:
    """The change affects the test, and is innocent: both sides draw on the same runs."""
    change = _replaying(runs)
    change.versions[_TEST] = _COMMITS_OF_HISTORY + 1
    base = SimulatedBazel(change.execute, {_TEST: _COMMITS_OF_HISTORY})
    return change.gate([_TEST], store, SimulatedBase(base), {}).exit_code


def _history_from(runs: Series) -> MemoryStore:
    store, bazel = MemoryStore(), _replaying(runs)
    for commit in range(1, _COMMITS_OF_HISTORY + 1):
        bazel.versions[_TEST] = commit
        bazel.gate([_TEST], store, SimulatedBase(SimulatedBazel(bazel.execute, {_TEST: commit - 1})), {}, MAIN_BRANCH)
    return store


def _promotions(tests: list[list[Series]]) -> Iterator[Figure]:
    hypotheses = Settings().hypotheses
    limit = round(1 - hypotheses.p1, 9)
    unfit = [machines for machines in tests if _failure_rate(machines) >= limit]
    samples = {
        "over all machines": unfit,
        "over all machines, with 20 runs on each": [[*_spread(machines, 20)] for machines in unfit],
        "on the machine that burns them in": [
            bad for machines in tests if (bad := [series for series in machines if _failure_rate([series]) >= limit])
        ],
    }
    for name, sample in samples.items():
        shares = [100 * mean(map(_is_promoted, machines)) for machines in sample]
        detail = f"{len(shares)} tests, {sum(map(len, sample))} series; the worst test {max(shares):.1f}"
        name = f"% promoted of the tests that fail {limit:.0%} or more {name}"
        yield Figure(name, float(mean(shares)), at_most=100 * hypotheses.alpha, detail=detail)


def _spread(machines: list[Series], runs_on_each: int) -> Iterator[Series]:
    """Series as long as the real ones, that move on to the next machine after so many runs."""
    for index, series in enumerate(machines):
        in_turn = [*machines[index:], *machines[:index]]
        yield [passed for other in in_turn for passed in other[:runs_on_each]][: len(series)]


def _is_promoted(runs: Series) -> bool:
    store = MemoryStore({_TEST: TestRecord(State.BURNING_IN)})
    verdict = _replaying(runs).command([_TEST], store, Policy(effort=Effort.CONVERGE, max_reruns=len(runs) - 1))
    return verdict.tests[_TEST].record.state is State.STABLE


def _replaying(runs: Series) -> SimulatedBazel:
    remaining = cycle(runs)
    return SimulatedBazel(lambda label: PASS if next(remaining) else _FAILURE)
