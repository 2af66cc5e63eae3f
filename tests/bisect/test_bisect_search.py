import random
from dataclasses import dataclass, field

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import bench_bisect
from orchestrator import git
from orchestrator.bisect.commits import span_between
from orchestrator.bisect.finding import Absent, Ending, Halted, RecordedRun, SearchLimits, Untestable
from orchestrator.bisect.graph import GOOD_END, CommitGraph
from orchestrator.bisect.search import Search
from orchestrator.model.records import Run, State, TestRecord


def line_of(count):
    return CommitGraph("0", {str(number): [str(number - 1)] for number in range(1, count + 1)})


@dataclass
class Simulated:
    """Commits are named by their numbers."""

    failure_rate: object
    inputs: object = lambda number: None
    unbuilt: object = ()
    absent: object = ()
    ran_at: list = field(default_factory=list)
    rng: random.Random = field(default_factory=lambda: random.Random(1))

    def fingerprint(self, commit):
        if int(commit) in self.absent:
            raise Absent("absent")
        return self.inputs(int(commit))

    def run(self, commit, count):
        if int(commit) in self.unbuilt:
            raise Untestable("unbuilt")
        self.ran_at += [int(commit)] * count
        return [self.rng.random() >= self.failure_rate(int(commit)) for _ in range(count)]


def breaks_at(culprit, **details):
    return Simulated(lambda number: float(number >= culprit), **details)


def find(tester, graph=None, history=(), runs=500):
    return Search(graph or line_of(64), tester, SearchLimits(0.99, runs, 63), history).find()


def recorded(commit, passed, count, fingerprint=None):
    return [RecordedRun(passed, commit, fingerprint)] * count


@st.composite
def merging_graphs(draw):
    count = draw(st.integers(1, 14))
    parents = {n: draw(st.sets(st.integers(0, n - 1), min_size=1, max_size=3)) for n in range(1, count + 1)}
    parents[count] |= set(range(1, count)).difference(*parents.values())
    return CommitGraph("0", {str(n): [str(parent) for parent in sorted(parents[n])] for n in parents})


@settings(max_examples=40)
@given(merging_graphs(), st.data())
def test_any_commit_of_any_graph_is_found(graph, data):
    culprit = data.draw(st.integers(1, graph.bad_end))
    broken = {culprit}
    for commit, parents in enumerate(graph.parents):
        broken |= {commit} if broken.intersection(parents) else set()
    assert find(Simulated(lambda number: float(number in broken)), graph).culprit == str(culprit)


@settings(max_examples=30)
@given(merging_graphs())
def test_totals_count_each_ancestor_once(graph):
    values = 2.0 ** np.arange(graph.size)
    assert graph.totals(values).tolist() == [values[graph.contained_in(at)].sum() for at in range(graph.size)]


@settings(max_examples=40)
@given(st.integers(1, 16), st.sets(st.integers(1, 15)))
def test_commits_that_do_not_build_never_shift_the_blame(culprit, unbuilt):
    finding = find(breaks_at(culprit, unbuilt=unbuilt), line_of(16))
    if unbuilt.isdisjoint({culprit, culprit - 1}):
        assert finding.culprit == str(culprit)
    else:
        assert (finding.ending, finding.culprit) == (Ending.UNTESTABLE, None)
        assert str(culprit) in finding.remaining
    assert finding.runs < 30


@pytest.mark.parametrize("scenario", bench_bisect.SCENARIOS, ids=lambda scenario: scenario.name)
def test_the_culprit_is_found_despite_flakiness(scenario):
    tests = bench_bisect.simulated_tests(scenario, 64)[::2]
    right = sum(bench_bisect.search(test, test.history())[0] for test in tests)
    assert right >= len(tests) - 1, f"right in {right} of {len(tests)}"


def test_commits_with_one_fingerprint_are_one_commit():
    tester = breaks_at(700, inputs=lambda number: f"fp:{number >= 700}")
    finding = find(tester, line_of(1000))
    assert finding.culprit == "700"
    assert set(tester.ran_at) <= {0, 699, 700, 1000}
    assert finding.runs <= 4


def test_the_same_inputs_at_both_ends_blame_no_commit():
    finding = find(Simulated(lambda number: 0.5, inputs=lambda number: "fp:same"))
    assert (finding.ending, finding.culprit) == (Ending.SAME_INPUTS, None)


def test_history_saves_runs():
    history = recorded(39, True, 20) + recorded(41, False, 8)
    finding = find(breaks_at(40), history=history)
    assert (finding.culprit, finding.recorded_runs) == ("40", 28)
    assert finding.runs <= find(breaks_at(40)).runs / 2


def test_history_is_placed_by_fingerprint_and_dropped_where_the_inputs_were_others():
    history = recorded(None, False, 5, "fp:64") + recorded(GOOD_END, False, 9, "fp:uncommitted")
    finding = find(breaks_at(40, inputs=lambda number: f"fp:{number}"), history=history)
    assert (finding.culprit, finding.recorded_runs) == ("40", 5)


def test_failures_recorded_with_uncommitted_changes_do_not_convict_their_commit():
    history = recorded(38, True, 100) + recorded(39, False, 50)
    assert find(breaks_at(40), history=history).culprit == "40"


def test_a_breakage_outside_the_repository_blames_no_commit():
    finding = find(breaks_at(0), history=recorded(GOOD_END, True, 200) + recorded(64, False, 3))
    assert (finding.ending, finding.culprit) == (Ending.NO_CHANGE, None)


def test_a_test_that_was_always_as_flaky_blames_no_commit():
    assert [find(Simulated(lambda n: 0.3, rng=random.Random(seed)), runs=200).culprit for seed in range(5)] == [
        None
    ] * 5


def test_a_lone_suspect_is_not_blamed_for_a_coin_toss():
    findings = [find(Simulated(lambda n: 0.5, rng=random.Random(seed)), line_of(1), runs=20) for seed in range(50)]
    assert sum(finding.culprit is not None for finding in findings) <= 5


def test_a_breakage_that_has_been_mended_is_not_looked_for():
    tester = Simulated(lambda number: float(20 <= number < 60))
    assert find(tester, history=recorded(64, False, 8)).ending is Ending.DOES_NOT_FAIL
    assert tester.ran_at == [64] * 63


def test_a_test_that_never_passed_is_blamed_on_the_commit_that_added_it():
    finding = find(breaks_at(0, absent=range(30)))
    assert (finding.culprit, finding.added_the_test) == ("30", True)


def test_a_test_that_is_gone_for_a_while_may_have_broken_before():
    assert find(breaks_at(10, absent=range(20, 50))).culprit == "10"


def test_the_budget_is_kept_and_the_range_that_remains_holds_the_culprit():
    finding = find(breaks_at(40), runs=4)
    assert (finding.ending, finding.culprit, finding.runs) == (Ending.OUT_OF_RUNS, None, 4)
    assert "40" in finding.remaining and len(finding.remaining) < 64


def test_a_halt_ends_the_search_with_what_is_known():
    def rate(number):
        if number != 64:
            raise Halted("no more")
        return 1.0

    finding = find(Simulated(rate))
    assert (finding.ending, finding.detail, finding.runs) == (Ending.HALTED, "no more", 1)


def test_old_breakages_and_outages_are_no_evidence(folder):
    old, older_fix, good, bad = (folder.commit() for _ in range(4))
    history = [
        Run(False, old, confirmed=True),
        Run(True, older_fix[:7]),
        Run(False, good, confirmed=True),
        Run(True, good),
        Run(False, bad),
        Run(False, "unknown"),
    ]
    assert span_between(git.Repository(folder.root), good, bad, False).recorded_runs(
        TestRecord(State.STABLE, history)
    ) == [
        RecordedRun(True, None, is_earlier=True),
        RecordedRun(True, GOOD_END),
        RecordedRun(False, 1),
        RecordedRun(False, None),
    ]


def test_first_parent_leaves_out_merged_branches_and_a_good_end_aside_means_the_fork(folder):
    fork = folder.commit()
    folder.git("switch", "--quiet", "--create", "release")
    aside = folder.commit("Release")
    folder.git("switch", "--quiet", "--create", "topic", "main")
    topic = folder.commit("Topic")
    folder.git("switch", "--quiet", "main")
    folder.git("merge", "--quiet", "--no-ff", "--no-edit", "topic")
    merge = folder.git("rev-parse", "HEAD")
    assert span_between(git.Repository(folder.root), aside, merge, False).graph.hashes == [fork, topic, merge]
    assert span_between(git.Repository(folder.root), fork, merge, True).graph.hashes == [fork, merge]
