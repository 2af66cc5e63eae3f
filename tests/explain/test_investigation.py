"""The real investigation and the real lifecycle, on simulated runs."""

import json
import random
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.simulated_flakes import CASES, investigate
from orchestrator.cases.frameworks import PYTEST, framework_of, seeds_in
from orchestrator.engine import lifecycle
from orchestrator.engine.merging import merge_records
from orchestrator.history.encoding import decode_header, encode_header, record_from_json
from orchestrator.model.cases import PASSED, Case
from orchestrator.model.flakes import Condition, Explanation, FlakeCause, Load, OldFlake, Retest, RunCount, Sample
from orchestrator.model.records import Run, State, TestRecord, Timing
from orchestrator.model.settings import Settings

NOW, HYPOTHESES = datetime(2026, 1, 1, tzinfo=UTC), Settings().hypotheses
ON_ONE_CORE = Explanation("2026", FlakeCause.LOAD, Sample(Condition(Load.ONE_CORE), RunCount(31, 50)))


@settings(max_examples=25)
@given(st.sets(st.sampled_from(CASES[1:]), min_size=1, max_size=2), st.booleans(), st.booleans(), st.integers(0, 999))
def test_just_the_cases_that_matter_are_named(needed, is_brittle, is_seeded, seed):
    found, lab = investigate(lambda before, *_: (needed <= {*before}) is not is_brittle, random.Random(seed), is_seeded)
    assert (found.cause, {*found.polluters}) == ("order", needed)
    if is_seeded or is_brittle:
        assert lab.tally(found.worst).passes == 0


@pytest.mark.parametrize(
    ("rate", "cause"),
    [
        (lambda seed, load: seed % 20 == 3, "seed"),
        (lambda seed, load: seed == 0, "seed"),
        (lambda seed, load: {Load.BUSY: 0.6, Load.COPIES: 0.3}.get(load, 0.03), "load"),
        (lambda seed, load: {Load.ONE_CORE: 0.3}.get(load, 0), "load"),
        (lambda seed, load: {Load.COPIES: 0.5}.get(load, 0.02), "concurrency"),
        (lambda seed, load: 0.3, "unknown"),
        (lambda seed, load: 0.9, "unknown"),
        (lambda seed, load: 1, "broken"),
        (lambda seed, load: 0, None),
    ],
)
def test_each_cause(rate, cause):
    rng = random.Random(5)
    found, _ = investigate(lambda _, seed, load: rng.random() < rate(seed, load), rng)
    assert (found.cause, found.polluters) == (cause, ())


def test_a_rare_pollution_is_found_through_the_case_just_before():
    found, lab = investigate(lambda before, *_: before[-1:] == [CASES[5]], random.Random(2))
    assert (found.cause, found.polluters, lab.tally(found.worst).rate > 0.25) == ("order", [CASES[5]], True)


def test_cases_that_share_a_generator_are_no_polluters():
    for seed in range(5):
        found, _ = investigate(lambda before, seed, _: hash((seed, len(before))) % 10 == 0, random.Random(seed), True)
        assert (found.cause, found.polluters) == ("seed", ())


def test_chance_rules_the_conditions_out():
    rng = random.Random(1)
    found, _ = investigate(lambda *_: rng.random() < 0.3, rng)
    assert {*found.ruled_out} == {"order", "seed", "load", "concurrency"}


def test_a_pytest_filter_leaves_out_names_that_only_look_alike():
    add, many, other = (Case(f"m.{name}", PASSED, group="m") for name in ("test_add", "test_add_many", "test_sub"))
    assert PYTEST.exact_filter([add], [many, other]) == "(test_add) and not test_add_many"
    assert framework_of("=== test session starts ===") is PYTEST
    assert seeds_in("Note: Randomizing tests' orders with a seed of 412 .") == {"GTEST_RANDOM_SEED": 412}


def deflaked(failures, runs, explanation=None):
    history = [Run(number * failures % runs >= failures, "c") for number in range(runs)]
    return lifecycle.deflake(TestRecord(State.FLAKY, history[::-1], explanation=explanation), NOW)


def after_passes(record, passes):
    return lifecycle.record_runs(record, [Run(True, "d")] * passes, HYPOTHESES, NOW)


@pytest.mark.parametrize(("failures", "runs", "needed"), [(10, 500, 359), (2, 8, 182), (30, 100, 63), (0, 0, 63)])
def test_the_burn_in_rules_out_the_old_rate(failures, runs, needed):
    record = deflaked(failures, runs)
    assert [after_passes(record, passes).state for passes in (needed - 1, needed)] == ["burning_in", "stable"]


def test_a_fix_is_not_promoted_before_it_passes_where_it_failed():
    record = after_passes(deflaked(30, 100, ON_ONE_CORE), 100)
    assert lifecycle.before_and_after(record) == "failed 31 of 50 runs on one core; not yet retested"
    retested = {}
    for failures, state in ((3, "burning_in"), (0, "stable")):
        flake = OldFlake(record.old_flake.tally, (), ON_ONE_CORE, Retest(RunCount(failures, 20), "fp:1"))
        retested[failures] = lifecycle.decide(replace(record, old_flake=flake), 0, HYPOTHESES, NOW)
        assert retested[failures].state == state
    assert lifecycle.before_and_after(retested[0]) == "failed 31 of 50 runs on one core; now 0 of 20"
    for ours, theirs in ((retested[3], after_passes(record, 1)), (after_passes(record, 1), retested[3])):
        assert merge_records(record, ours, theirs, HYPOTHESES, NOW).old_flake == retested[3].old_flake


def test_what_is_kept_of_a_flake_is_read_back_even_with_points_in_its_numbers():
    record = replace(deflaked(30, 100, ON_ONE_CORE), timings=(Timing(5, 120),))
    text = encode_header(record)
    assert decode_header(text, ()) == record == record_from_json(json.loads(text, parse_int=float), ())
