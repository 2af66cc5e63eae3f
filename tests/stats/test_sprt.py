import random
from itertools import count
from statistics import fmean

import pytest

from orchestrator.model.settings import Hypotheses, Settings
from orchestrator.stats import demotion
from orchestrator.stats.confirmation import streak_for
from orchestrator.stats.evidence import Evidence
from orchestrator.stats.exact import demotion_chance, exit_chances
from orchestrator.stats.interval import pass_rate_interval
from orchestrator.stats.sprt import Decision, Sprt

DEFAULT = Settings().hypotheses
SPRT = Sprt.of(DEFAULT)
P, F, SUSPECT, BREAKAGE = Evidence.PASS, Evidence.FAILURE, Evidence.SUSPECT, Evidence.BREAKAGE
# True pass rate, share that ends stable, mean runs.
CHARACTERISTICS = [
    (1, 1.0, 63),
    (0.999, 0.997, 66.0),
    (0.995, 0.956, 77.1),
    (0.99, 0.841, 86.8),
    (0.98, 0.504, 85.7),
    (0.95, 0.052, 41.5),
    (0.9, 0.001, 18.3),
    (0.7, 0.0, 5.0),
]


def runs_of(rng, pass_rate):
    return (P if rng.random() < pass_rate else F for _ in count())


def test_the_defaults_give_the_documented_hypotheses():
    assert Hypotheses(p0=0.995, p1=0.95, alpha=0.05, beta=0.1) == DEFAULT


@pytest.mark.parametrize(("failures", "passes"), [(0, 63), (1, 113), (2, 162)])
def test_passes_to_acceptance(failures, passes):
    standing = SPRT.walk(([P] * 55 + [F]) * failures + [P] * 200)
    assert (standing.decision, standing.runs) == (Decision.ACCEPT, passes + failures)


@pytest.mark.parametrize(("pass_rate", "ends_stable", "mean_runs"), CHARACTERISTICS)
def test_exact_characteristics(pass_rate, ends_stable, mean_runs):
    exits = list(exit_chances(SPRT, SPRT.lower, SPRT.upper, pass_rate))
    assert sum(accepted for accepted, _ in exits) == pytest.approx(ends_stable, abs=0.001)
    assert sum(runs * sum(ends) for runs, ends in enumerate(exits, 1)) == pytest.approx(mean_runs, abs=0.06)


@pytest.mark.parametrize(("pass_rate", "ends_stable", "mean_runs"), CHARACTERISTICS)
def test_simulated_characteristics(pass_rate, ends_stable, mean_runs):
    rng = random.Random(1)
    standings = [SPRT.walk(runs_of(rng, pass_rate)) for _ in range(2000)]
    assert fmean(each.decision is Decision.ACCEPT for each in standings) == pytest.approx(ends_stable, abs=0.03)
    assert fmean(each.runs for each in standings) == pytest.approx(mean_runs, rel=0.06)


def test_the_first_bound_crossed_decides():
    assert SPRT.walk([P] * 63 + [F] * 10).decision is Decision.ACCEPT
    assert SPRT.walk([P, F] + [P] * 500).decision is Decision.REJECT


def test_a_suspect_failure_delays_acceptance_but_never_rejects():
    assert SPRT.walk([SUSPECT] * 7).decision is Decision.CONTINUE
    assert SPRT.walk([SUSPECT] + [P] * 200).runs == 1 + 113


def test_a_breakage_counts_for_nothing():
    assert SPRT.walk([BREAKAGE] * 8 + [P] * 200).runs == 8 + 63
    assert demotion.watch([BREAKAGE] * 30 + [SUSPECT] * 30, DEFAULT) == demotion.Watch(None, 0)


@pytest.mark.parametrize("settings", [Settings(), Settings(min_reliability=0.9), Settings(min_reliability=0.997)])
def test_the_demotion_bound_is_the_tightest_that_spares_healthy_tests(settings):
    hypotheses = settings.hypotheses
    demotion.demotion_bound.cache_clear()
    sprt, bound = Sprt.of(hypotheses), demotion.demotion_bound(hypotheses)
    assert (
        demotion_chance(sprt, bound, hypotheses.p0, 500)
        <= 0.06
        < demotion_chance(sprt, bound + 0.5, hypotheses.p0, 500)
    )


def test_walds_own_bound_would_demote_most_healthy_tests():
    assert demotion_chance(SPRT, SPRT.lower, DEFAULT.p0, 500) == pytest.approx(0.92, abs=0.005)
    demotion.demotion_bound.cache_clear()
    assert demotion.demotion_bound(DEFAULT) == -5


def demotion_times(pass_rate, trials):
    rng = random.Random(2)
    histories = ([P if rng.random() < pass_rate else F for _ in range(500)] for _ in range(trials))
    return [demotion.watch(history, DEFAULT).demoted_after for history in histories]


def test_simulated_demotion_agrees_with_the_exact_chance():
    exact = demotion_chance(SPRT, demotion.demotion_bound(DEFAULT), DEFAULT.p0, 500)
    assert fmean(runs is not None for runs in demotion_times(DEFAULT.p0, 2000)) == pytest.approx(exact, abs=0.015)


@pytest.mark.parametrize(("pass_rate", "runs"), [(0.9, 31), (0.7, 10)])
def test_a_decayed_test_is_caught_soon(pass_rate, runs):
    assert fmean(demotion_times(pass_rate, 500)) == pytest.approx(runs, rel=0.1)


def test_a_bad_stretch_that_has_cleared_is_past():
    history = [F, P, F, P, F] + [P] * 200
    assert demotion.watch(history, DEFAULT).demoted_after == 5
    assert demotion.watch(history, DEFAULT, first_new_run=204).demoted_after is None


def test_one_flake_takes_fifty_passes_to_clear():
    assert demotion.watch([P] * 300 + [F], DEFAULT) == demotion.Watch(None, 50)


@pytest.mark.parametrize(("failure_rate", "streak"), [(0.5, 8), (0.8, 22), (0.9, 45)])
def test_a_streak_outlasts_99_percent_of_flakes(failure_rate, streak):
    assert streak_for(failure_rate) == streak


@pytest.mark.parametrize(
    ("passes", "runs", "interval"), [(5, 10, (0.1871, 0.8129)), (0, 10, (0, 0.3085)), (63, 63, (0.9431, 1))]
)
def test_the_interval_is_clopper_pearson(passes, runs, interval):
    assert pass_rate_interval(passes, runs, 0.95) == pytest.approx(interval, abs=1e-4)


def test_a_walk_says_where_it_stands_and_how_many_passes_are_missing():
    def standing(evidence):
        state = SPRT.walk(evidence)
        return state.decision, state.runs, round(state.log_ratio, 2), state.passes_needed

    assert standing([]) == (Decision.CONTINUE, 0, 0, 63)
    assert standing([P] * 62) == (Decision.CONTINUE, 62, 2.87, 1)
    assert standing([P] * 70) == (Decision.ACCEPT, 63, 2.92, 0)
    assert standing([F, P]) == (Decision.REJECT, 1, -2.3, 0)
    assert standing([SUSPECT, SUSPECT, P]) == (Decision.CONTINUE, 3, -4.56, 161)


def test_a_bad_stretch_that_is_still_open_counts_from_its_start():
    assert demotion.watch([F, F, F, P, P], DEFAULT, first_new_run=5) == demotion.Watch(3, 0)
    assert demotion.watch([F, BREAKAGE, SUSPECT], DEFAULT) == demotion.Watch(None, 50)
    assert demotion.watch([F] + [P] * 50, DEFAULT) == demotion.Watch(None, 0)


def test_a_test_that_always_fails_is_demoted_at_its_third_run():
    assert [demotion_chance(SPRT, -5, 0, runs) for runs in (1, 2, 3, 4)] == [0, 0, 1, 1]


def test_the_chance_of_demotion_counts_every_path_once():
    assert demotion_chance(SPRT, -2, 0.5, 3) == pytest.approx(1 - 0.5**3)  # any failure
    assert demotion_chance(SPRT, -4, 0.5, 3) == pytest.approx(0.5)  # any two
