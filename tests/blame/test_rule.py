"""Who is to blame, through the real engine on a simulated Bazel.

Runs are spelled out, and the last letter repeats: P passes, L is lost, a to e fail that case, and F, G and N fail
outside any case (N as `never_flaky` matches). A list spells out runs that fail several cases. A pair gives the plain
runs, and then those with other seeds.
"""

import time
from dataclasses import replace
from datetime import date
from itertools import chain, cycle, product, repeat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.simulation import (
    LOST,
    MAIN_BRANCH,
    PASS,
    PULL_REQUEST,
    SimulatedBase,
    SimulatedBazel,
    failure,
    failure_of_cases,
)
from orchestrator.blame.edits import Touch
from orchestrator.history.memory import MemoryStore
from orchestrator.model.records import CaseMute, Mute, State, TestRecord
from orchestrator.model.results import Execution, Failure, Outcome, Repeat, RoundResult
from orchestrator.model.settings import Settings

EDITED, NEW = Touch.EDITED, Touch.NEW
RECORDING = replace(PULL_REQUEST, record=True)
FOR_EVER = date(9999, 1, 1)
LETTERS = {
    "P": PASS,
    "L": LOST,
    "F": failure("one way"),
    "G": failure("another way"),
    "N": Execution(Outcome.FAILED, failure=Failure("race", never_flaky="DATA RACE")),
    "U": Execution(Outcome.FAILED, failure=Failure("remote", is_unscreened=True)),
    # A pass with one of the user's own seeds, where another never passed.
    "V": replace(PASS, overruled=True),
}
PASSED, FLAKE = ("passed", None, 0), ("flake", None, 0)
BREAKS_IT, MAKES_IT_FLAKY, BASE_IS_BROKEN = ("failed", "change", 1), ("flake", "change", 1), ("failed", "base", 0)
BLOCKS, NO_VERDICT, OUTSIDE = ("failed", None, 1), ("inconclusive", None, 3), ("inconclusive", "outside", 3)


class Side(SimulatedBazel):
    def __init__(self, scripts, version, duration_ms=None):
        super().__init__(self._next, dict.fromkeys(scripts, version))
        self._scripts = {label: _plain_and_seeded(script) for label, script in scripts.items()}
        self._durations = duration_ms or {}
        self.made = []

    def run(self, plan, on_result):
        assert len(self.rounds) < 100
        return super().run(plan, on_result)

    def _next(self, label):
        self.made.append(label)
        letter = next(self._scripts[label][self.rounds[-1].repeat is Repeat.WIDE])
        return replace(LETTERS.get(letter) or failure_of_cases(letter), duration_ms=self._durations.get(label))

    @property
    def asked(self):
        return [(plan.repeat.value, *plan.counts.values()) for plan in self.rounds]


def _plain_and_seeded(script):
    def endless(runs):
        return chain(runs, repeat(runs[-1])) if isinstance(runs, str | list) else runs

    return [*map(endless, script)] if isinstance(script, tuple) else [endless(script)] * 2


class Repo:
    """Its one test is `t`. The base's inputs are version 1, and a change that affects the test has version 2."""

    def __init__(self, record=None, settings=None):
        self.store = MemoryStore({"t": record} if record else {})
        self.settings = settings or Settings()

    def gate(self, change, base="P", touch=None, versions=(2, 1), policy=PULL_REQUEST, deadline=None):
        self.change = change if isinstance(change, Side) else Side({"t": change}, versions[0])
        self.base = base if isinstance(base, Side) else Side({"t": base or "P"}, versions[1])
        base_side = SimulatedBase(self.base, () if base else ["t"], self.settings)
        touched = {"t": touch} if touch else {}
        self.judgement = self.change.gate(self.change.versions, self.store, base_side, touched, policy, deadline)
        self.test = test = self.judgement.tests["t"]
        return test.result, test.attribution and test.attribution.blame, self.judgement.exit_code

    def main_job(self, runs, version=1, parent="P"):
        self.gate(runs, parent, versions=(version, version - 1), policy=MAIN_BRANCH)
        return self

    @property
    def runs(self):
        return len(self.change.made), len(self.base.made)

    @property
    def record(self):
        return self.store.records["t"]


def reliable(**parts):
    return Repo(TestRecord(State.STABLE, **parts)).main_job("P")


def known_flaky(*cases):
    repo = reliable()
    for version, case in enumerate(3 * cases, 10):
        repo.main_job(case + "P", version)
    return repo


def muting(*cases):
    return reliable(muted_cases=dict.fromkeys(cases, CaseMute("known", FOR_EVER)))


@pytest.mark.parametrize(("touch", "runs"), [(None, 1), (EDITED, 5), (NEW, 20)])
def test_a_green_test_runs_more_the_more_the_change_touches_it(touch, runs):
    repo = Repo()
    assert repo.gate("P", touch=touch) == PASSED
    assert repo.runs == (runs, 0)


@pytest.mark.parametrize(("minutes", "runs"), [(3, 4), (11, 1)])
def test_the_extra_runs_stop_at_ten_minutes(minutes, runs):
    repo = Repo()
    assert repo.gate(Side({"t": "P"}, 2, {"t": minutes * 60_000}), touch=NEW) == PASSED
    assert repo.runs == (runs, 0)


def test_a_breakage_is_the_changes():
    repo = reliable()
    assert repo.gate("a") == BREAKS_IT
    assert repo.runs == (10, 5)
    assert repo.test.reason.startswith("10 of 10 runs failed here, 0 of 5 at the base")


def test_one_failure_in_five_is_a_flake_and_the_base_is_left_alone():
    repo = reliable()
    assert repo.gate("aP") == FLAKE
    assert repo.runs == (5, 0)


@pytest.mark.parametrize(("make", "runs"), [(Repo, 8), (lambda: known_flaky("a"), 21)], ids=["no history", "history"])
def test_a_known_flake_gets_attempts_before_the_base_is_run(make, runs):
    repo = make()
    assert repo.gate((runs - 1) * "a" + "P") == FLAKE
    assert repo.runs == (runs, 0)
    assert {kind for kind, _ in repo.change.asked[1:]} == {"until pass"}
    repo.gate(runs * "a" + "P")
    assert repo.base.made
    assert repo.gate("a") == BREAKS_IT


def test_a_flaky_case_does_not_vouch_for_another():
    assert known_flaky("a").gate(cycle("aaaP")) == FLAKE
    assert known_flaky("a").gate(cycle("bbbP")) == MAKES_IT_FLAKY


def test_with_no_history_an_edited_test_is_not_taken_for_flaky():
    assert Repo().gate(cycle("aP")) == FLAKE
    assert Repo().gate(cycle("aP"), touch=EDITED) == MAKES_IT_FLAKY


def test_the_extra_runs_find_flakiness_behind_a_first_pass():
    assert reliable().gate(cycle("Pa")) == PASSED
    assert reliable().gate(cycle("Pa"), touch=EDITED) == MAKES_IT_FLAKY


def test_a_base_that_is_no_better_ends_the_comparison():
    repo = reliable()
    assert repo.gate("aaP", cycle("aP")) == FLAKE
    assert repo.runs == (5, 5)


def test_a_burst_is_cleared_by_a_clean_round_of_twenty():
    repo = reliable()
    assert repo.gate("aaaaP") == FLAKE
    assert repo.runs == (5 + 5 + 20, 5 + 20)


def test_a_clean_round_with_other_seeds_still_needs_a_plain_pass():
    repo = reliable()
    assert repo.gate("aaaaaP") == FLAKE
    assert repo.change.asked == [("none", 1), ("until pass", 4), ("wide", 5), ("until pass", 7)]


def test_a_difference_that_stays_in_doubt_is_a_flake():
    repo = reliable()
    assert repo.gate(cycle("aaP"), cycle("aPaPP")) == FLAKE
    assert repo.runs == (70, 65)


def test_with_no_pass_a_doubt_blocks_and_blames_nobody():
    assert reliable().gate("a", "Pa") == BLOCKS


def test_where_both_fail_a_late_pass_is_a_flake():
    assert reliable().gate(24 * "a" + "P", "a") == FLAKE
    assert reliable().gate(25 * "a" + "P", "a") == OUTSIDE


def test_a_base_that_fails_on_the_same_inputs_is_to_blame():
    repo = Repo()
    assert repo.gate("F", "F", versions=(1, 1)) == BASE_IS_BROKEN
    assert repo.runs == (8, 5)


def test_a_base_that_fails_on_other_inputs_may_hide_a_breakage():
    assert Repo().gate("a", "a") == NO_VERDICT


@pytest.mark.parametrize("version", [1, 2])
def test_what_last_passed_at_the_base_was_broken_from_outside(version):
    assert reliable().gate("F", "F", versions=(version, 1)) == OUTSIDE


@pytest.mark.parametrize(("change", "base"), [("G", "F"), ("b", "a"), (["ab"], "a"), ("F", "a")])
def test_a_failure_unlike_the_bases_blocks(change, base):
    assert Repo().main_job(base).gate(change, base) == BREAKS_IT


def test_a_flake_beside_the_bases_broken_case_is_not_put_down_to_the_change():
    assert Repo().gate(["ab", "a"], "a") == NO_VERDICT
    assert Repo().gate(["ab", "a"], "a", versions=(1, 1)) == BASE_IS_BROKEN
    assert Repo().gate("Fa", "a") == BREAKS_IT


def test_a_confirmed_breakage_spares_the_reruns():
    repo = reliable().main_job("a", 2)
    assert repo.gate("a", "a", versions=(2, 2)) == BASE_IS_BROKEN
    assert repo.runs == (1, 0)
    assert repo.gate("a", "a", versions=(3, 2)) == BASE_IS_BROKEN
    assert repo.runs == (1, 1)


def test_a_confirmed_failure_outside_any_case_excuses_only_the_same_inputs():
    repo = Repo().main_job("F")
    assert repo.gate("F", "F", versions=(1, 1)) == BASE_IS_BROKEN
    assert repo.gate("F", "F") == NO_VERDICT


def test_a_confirmed_breakage_that_is_over_excuses_nothing():
    assert Repo().main_job("a").gate("a", "P") == BREAKS_IT


def test_one_flake_at_the_base_does_not_show_that_it_is_still_broken():
    repo = known_flaky("a").main_job("a", 50)
    assert repo.record.history[-1].confirmed
    assert repo.gate("a", "aP", versions=(51, 50)) == BREAKS_IT


@pytest.mark.parametrize("history", ["P", "a"])
def test_a_base_that_fails_only_with_other_seeds_excuses_nothing(history):
    assert Repo().main_job(history).gate("a", ("P", "a")) == BLOCKS


def test_passes_with_other_seeds_excuse_nothing():
    repo = reliable()
    assert repo.gate(("a", "P")) == BREAKS_IT
    assert "only with other seeds" in repo.test.reason
    assert Repo().gate(("a", "P"), ("a", "P"), versions=(1, 1)) == BASE_IS_BROKEN


def test_a_pass_that_the_users_own_seeds_overrule_excuses_nothing():
    assert Repo().gate(8 * "a" + "V", "a") == NO_VERDICT


def test_flaky_cases_that_keep_both_sides_from_passing_are_a_flake():
    assert known_flaky("a", "b").gate(cycle("ab"), cycle("ab")) == FLAKE
    assert Repo().gate(cycle("ab"), cycle("ab")) == FLAKE


def test_flaky_cases_do_not_excuse_a_target_that_only_the_base_passes():
    assert known_flaky("a", "b").gate(cycle("ab")) == BREAKS_IT


@pytest.mark.parametrize("touch", [NEW, None], ids=["seen in the BUILD file", "found at the base"])
def test_a_new_test_that_never_passes_blocks(touch):
    assert Repo().gate("a", None, touch) == BREAKS_IT


@pytest.mark.parametrize(("runs", "expected"), [("PaaaP", FLAKE), ("PaaaaP", MAKES_IT_FLAKY), (("a", "P"), BREAKS_IT)])
def test_a_new_test_is_to_blame_at_four_failures(runs, expected):
    repo = Repo()
    assert repo.gate(runs, None, NEW) == expected
    assert not repo.base.made


class Unbuildable(Side):
    def run(self, plan, on_result):
        return RoundResult("base", unbuilt=dict.fromkeys(plan.counts, "no such file"))


@pytest.mark.parametrize(("make", "streak"), [(reliable, 12), (Repo, 28)])
@pytest.mark.parametrize(("side", "why"), [(Unbuildable, "does not build"), (Side, "the executor died")])
def test_without_a_base_only_a_pass_excuses(make, streak, side, why):
    repo = make()
    assert repo.gate((streak - 1) * "a" + "P", side({"t": "L"}, 1)) == FLAKE
    assert repo.gate(streak * "a" + "P", side({"t": "L"}, 1)) == BLOCKS
    assert why in repo.test.reason


def test_on_the_main_branch_a_broken_test_blocks_whoever_broke_it():
    repo = Repo().main_job("a")
    assert repo.gate("a", "a", policy=MAIN_BRANCH) == ("failed", "base", 1)
    assert Repo().gate("F", "F", policy=MAIN_BRANCH) == BLOCKS
    assert reliable().gate("F", "F", policy=MAIN_BRANCH) == OUTSIDE
    assert reliable().gate("aP", policy=MAIN_BRANCH) == FLAKE


def test_nothing_is_recorded_unless_asked():
    repo = reliable()
    before = repo.record
    assert repo.gate("a") == BREAKS_IT
    assert repo.record == before


def test_a_breakage_is_recorded_as_confirmed_without_the_bases_runs_and_demotes_nothing():
    repo = reliable().main_job("a", 2).main_job("a", 3, parent="a").main_job("P", 3)
    failures = [(run.inputs, run.confirmed) for run in repo.record.history if not run.passed]
    assert failures == 10 * [("fp:2", True)] + [("fp:3", True)]
    assert len(repo.record.history) == 13
    assert repo.record.state is State.STABLE


def test_an_outage_does_not_make_a_test_known_flaky():
    repo = Repo().main_job("P")
    assert repo.gate("a", "a", versions=(1, 1), policy=RECORDING) == OUTSIDE
    assert [run.confirmed for run in repo.record.history] == [False] + 5 * [True]
    assert repo.main_job("P").gate(cycle("aaaP")) == MAKES_IT_FLAKY


def test_a_flake_is_recorded_as_one():
    repo = reliable().main_job("aP", 2)
    assert [(run.passed, run.confirmed) for run in repo.record.history[1:3]] == [(False, False), (True, False)]


def test_when_time_runs_out_a_failure_blocks():
    repo = reliable()
    assert repo.gate("aP", deadline=time.monotonic()) == BLOCKS
    assert "time budget" in repo.test.reason
    assert repo.runs == (1, 0)
    assert repo.gate("P", touch=NEW, deadline=time.monotonic()) == PASSED
    assert repo.runs == (1, 0)


@pytest.mark.parametrize("reruns", [0, 3, 7])
def test_max_reruns_is_kept_to(reruns):
    repo = reliable()
    assert repo.gate("a", policy=replace(PULL_REQUEST, max_reruns=reruns)) == BLOCKS
    assert repo.runs[0] == 1 + reruns


def test_a_lost_run_is_made_again_and_is_neither_pass_nor_failure():
    repo = Repo()
    assert repo.gate("aLP") == FLAKE
    assert repo.gate("aL") == BLOCKS
    assert "lost" in repo.test.reason
    assert repo.gate("L") == NO_VERDICT


def test_a_pass_on_code_that_changed_meanwhile_excuses_nothing():
    class Edited(Side):
        def identify(self, labels):
            self.versions["t"] += len(self.rounds) == 2
            return super().identify(labels)

    assert Repo().gate(Edited({"t": "aP"}, 2)) == BLOCKS


def test_what_is_muted_is_not_rerun():
    for repo in (muting("a"), reliable(mute=Mute("known", FOR_EVER))):
        assert repo.gate("a") == ("quarantined", None, 0)
        assert repo.runs == (1, 0)


def test_a_muted_case_covers_no_other():
    assert muting("a").gate(["ab"], "a") == BREAKS_IT
    assert muting("a").gate("F", "a") == BREAKS_IT
    assert muting("a").gate(["ab", "a"], "a") == ("quarantined", None, 0)


def test_no_pass_excuses_what_never_flaky_matches():
    assert Repo().gate("NP") == ("flake", None, 1)
    assert reliable().gate("N") == BREAKS_IT


def test_a_flake_whose_log_could_not_be_screened_has_no_verdict():
    repo = Repo()
    assert repo.gate("UP") == NO_VERDICT and "never_flaky could not be applied" in repo.test.reason


def test_treat_flaky_as_regression_holds():
    assert Repo(settings=Settings(treat_flaky_as_regression=True)).gate("aP") == ("flake", None, 1)


def many(runs, version, **others):
    scripts = dict.fromkeys([f"other{index}" for index in range(29)], runs) | {"t": runs} | others
    return Side(scripts, version, dict.fromkeys(scripts, 50) | {"t": 10})


def test_the_cheapest_of_many_breakages_settles_the_verdict():
    repo = Repo()
    assert repo.gate(many("a", 2), many("P", 1)) == BREAKS_IT
    assert sum(repo.runs) - 30 <= 20
    assert {*repo.change.made[30:], *repo.base.made} == {"t"}
    assert all("unconfirmed" in test.reason for label, test in repo.judgement.tests.items() if label != "t")


def test_recording_settles_every_failure():
    repo = Repo()
    repo.gate(many("a", 2), many("P", 1), policy=MAIN_BRANCH)
    assert [record.history[-1].confirmed for record in repo.store.records.values()] == 30 * [True]


def test_an_outage_is_looked_into_once_and_hides_no_breakage():
    repo = Repo()
    repo.gate(many("P", 1), policy=MAIN_BRANCH)
    assert repo.gate(many("F", 2), many("F", 1)) == OUTSIDE
    assert (repo.change.made.count("other7"), repo.base.made.count("other7")) == (1, 1)
    assert repo.gate(many("F", 2), many("F", 1, other7="P")) == ("inconclusive", "outside", 1)
    assert repo.judgement.tests["other7"].attribution.blame == "change"


FAILURES = ["a", "b", "ab", "F", "G", "N"]
any_runs = st.lists(st.sampled_from(["P", "P", "L", *FAILURES]), min_size=1, max_size=6)
red_runs = st.lists(st.sampled_from([*FAILURES, "a", "b", "L"]), min_size=1, max_size=3)
# Jobs of the main branch, on the base's inputs among others: flakes, breakages and outages.
histories = st.lists(
    st.tuples(st.one_of(any_runs, st.sampled_from([[*"aP"], [*"bP"], [*"ababP"], ["a"]])), st.integers(0, 2), red_runs),
    max_size=5,
)
situations = st.fixed_dictionaries(
    {
        "touch": st.sampled_from([None, EDITED, NEW]),
        "policy": st.builds(
            replace,
            st.sampled_from([PULL_REQUEST, MAIN_BRANCH, RECORDING]),
            max_reruns=st.sampled_from([100, 100, 0, 6]),
        ),
        "deadline": st.sampled_from([None, None, None, 0.0]),
    }
)


def after(history, state):
    repo = Repo(TestRecord(state))
    for runs, version, parent in history:
        repo.main_job(cycle(runs), version, cycle(parent) if version else "P")
    return repo


@pytest.mark.parametrize(
    "make",
    [Repo, reliable, lambda: known_flaky("a", "b"), lambda: Repo().main_job("a"), lambda: Repo().main_job("F")],
    ids=["no history", "reliable", "flaky cases", "a case was broken", "the target was broken"],
)
def test_no_history_and_no_seed_lets_a_breakage_through(make):
    """Random draws seldom make the history, the change and the base fail alike, which is what could excuse it."""
    repo = make()
    for red, seeded, seeded_at_base, touch in product(["a", "ab", "F"], *2 * [["P", "a", "ab", "F"]], [None, EDITED]):
        repo.gate((cycle(red), cycle(seeded)), ("P", cycle(seeded_at_base)), touch)
        assert repo.judgement.exit_code == 1, (red, seeded, seeded_at_base, touch)


@settings(max_examples=300)
@given(histories, st.sampled_from(State), situations, red_runs, st.none() | any_runs, st.just(["P"]) | any_runs)
def test_green_at_the_base_and_red_on_the_change_never_exits_0(history, state, situation, red, seeded, seeded_at_base):
    change, base = (cycle(red), cycle(seeded or red)), ("P", cycle(seeded_at_base))
    assert after(history, state).gate(change, base, **situation)[2] in (1, 3)


@settings(max_examples=100)
@given(histories, st.sampled_from(State), situations, st.sampled_from([1, 2]))
def test_green_on_both_exits_0_without_the_base(history, state, situation, version):
    repo = after(history, state)
    assert repo.gate("P", versions=(version, 1), **situation) == PASSED
    assert not repo.base.made


@settings(max_examples=100)
@given(histories, st.sampled_from(State), st.sampled_from([None, EDITED, NEW]), st.sampled_from(FAILURES))
def test_a_plain_breakage_is_always_put_down_to_the_change(history, state, touch, failing):
    assert after(history, state).gate([failing], touch=touch) == BREAKS_IT
