"""How many more runs each test needs. Few, wide rounds save Bazel's overhead; narrow ones save runs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from orchestrator.engine import lifecycle
from orchestrator.engine.suspects import Suspects
from orchestrator.engine.trial import Trial
from orchestrator.model.labels import Label
from orchestrator.model.policy import Effort, Policy
from orchestrator.model.records import State
from orchestrator.model.results import ATTEMPTS_LIMIT, PLAIN, Conditions, Repeat
from orchestrator.model.settings import Settings
from orchestrator.stats.evidence import Evidence, weigh
from orchestrator.stats.sprt import Sprt, SprtState

LOST_ROUNDS_LIMIT = 3
SHARED_CAUSE_TESTS = 20
_SHARED_CAUSE_SAMPLE = 3
# Ruling out a rate of 1% takes 359 passes.
_RERUNS_TO_PROVE_A_FIX = 400
# Each filter takes a round of its own. Past this many, one round of whole targets is quicker.
_FILTERS_LIMIT = 8
# A flaky test is usually found out early, so an SPRT's rounds end at 8, 24, 72... runs, or where it could decide.
_FIRST_STRIDE, _STRIDE_GROWTH = 8, 3
# After this many runs with no failure in any test, one more round would cost more than the runs that it could save.
_SOUND_SUITE_RUNS = 150


@dataclass(frozen=True)
class Need:
    """Further runs for one test: how many are worth making now, and how many could be of any use."""

    now: int = 0
    at_most: int = 0
    repeat: Repeat = Repeat.WIDE
    conditions: Conditions = PLAIN


def plan_reruns(trials: Iterable[Trial], policy: Policy, settings: Settings) -> dict[Label, Need]:
    """The needs of the tests that have a result and still need something."""
    trials = [trial for trial in trials if trial.has_result and not trial.is_ruled_out]
    waiting = _spare_known_failures(trials, settings) if policy.effort else set()
    runs_made = sum(len(trial.runs) for trial in trials)
    looks_sound = runs_made >= _SOUND_SUITE_RUNS and not any(trial.saw_failure for trial in trials)
    needs = {}
    for trial in trials:
        if trial.label not in waiting and (allowed := runs_allowed(trial, policy)):
            need = _need(trial, policy, settings)
            if looks_sound and len(trial.runs) >= _FIRST_STRIDE:
                need = replace(need, now=need.at_most)
            if need.now:
                needs[trial.label] = Need(min(need.now, allowed), min(need.at_most, allowed), need.repeat)
    return needs


def plan_retries(trials: Iterable[Trial], suspects: Suspects, policy: Policy) -> dict[Label, Need]:
    """The needs of the tests with a suspect that is not settled, where the command judges case by case."""
    needs = {}
    for trial in trials:
        had, left = suspects.retries_left(trial.label, policy.max_reruns)
        if left and (failure := trial.first_failure) and not trial.held_back and not trial.build_failure:
            conditions = Conditions(suspects.filter_for(trial.label, failure.cases.log_end if failure.cases else b""))
            # A known failure keeps attempts from ending at a flake's first pass, so they are doubled.
            needs[trial.label] = Need(min(1 + had, left, ATTEMPTS_LIMIT), left, Repeat.UNTIL_PASS, conditions)
    if len({need.conditions for need in needs.values()} - {PLAIN}) > _FILTERS_LIMIT:
        return {label: replace(need, conditions=PLAIN) for label, need in needs.items()}
    return needs


def runs_allowed(trial: Trial, policy: Policy) -> int:
    if trial.held_back or trial.lost_rounds >= LOST_ROUNDS_LIMIT:
        return 0
    # A cached result stands in for the first run.
    first_run = 0 if trial.cached and not policy.max_reruns else 1
    proves_a_fix = trial.record.old_flake and trial.record.state is State.BURNING_IN and not trial.is_failing
    limit = _RERUNS_TO_PROVE_A_FIX if proves_a_fix and policy.has_default_limit else policy.max_reruns
    return max(0, first_run + limit - trial.runs_spent)


def fill_workers(needs: Mapping[Label, Need], workers: int) -> dict[Label, int]:
    """Run counts for a wide round. Workers that would stand idle take runs that a later round would make."""
    spare_each = max(0, workers - sum(need.now for need in needs.values())) // len(needs)
    return {label: min(need.now + spare_each, need.at_most) for label, need in needs.items()}


def own_sprt_state(trial: Trial, settings: Settings) -> SprtState:
    """The SPRT over this command's runs alone."""
    return Sprt.of(settings.hypotheses).walk(weigh(trial.runs, trial.confirming_streak))


def _need(trial: Trial, policy: Policy, settings: Settings) -> Need:
    if trial.never_flaky:
        return Need()
    if trial.is_failing:
        passed_on_other_inputs = trial.passes and not trial.passed_with_other_seeds
        missing = trial.confirmation.runs_needed if policy.effort and not passed_on_other_inputs else 0
        return Need(min(missing, ATTEMPTS_LIMIT), missing, Repeat.UNTIL_PASS)
    if trial.loss:
        return Need(1, 1, Repeat.NONE)
    done, missing = len(trial.runs), _passes_to_decide(trial, policy, settings)
    return Need(min(missing, max(_FIRST_STRIDE, _STRIDE_GROWTH * done) - done), missing)


def _passes_to_decide(trial: Trial, policy: Policy, settings: Settings) -> int:
    """The passes in a row that would settle every question that the effort asks about this test."""
    if not policy.effort:
        return 0
    burning_in = trial.record.state is State.BURNING_IN
    needed = 0
    flake = trial.record.old_flake
    is_unfixed = bool(flake and flake.retest and flake.awaits_retest)
    if policy.burn_in and not is_unfixed if burning_in else trial.saw_failure and trial.record.state is State.STABLE:
        record = trial.applied_to(trial.record, settings.hypotheses, datetime.now(UTC))
        needed = lifecycle.runs_needed(record, settings.hypotheses)
    if policy.effort is Effort.MAX and not burning_in:
        needed = max(needed, own_sprt_state(trial, settings).passes_needed)
    return needed


def already_decided(trial: Trial, inputs: str, settings: Settings) -> bool:
    """Whether the stored runs on these very inputs settle the SPRT, and the newest of them passed."""
    runs = [run for run in trial.record.history if run.has_fingerprint and run.inputs == inputs]
    if trial.record.state is State.BURNING_IN or not runs or not runs[-1].passed:
        return False
    if settings.flakes_block and not all(run.passed for run in runs):
        return False  # skipping it would hide a flake that blocks
    evidence = weigh(runs, trial.confirming_streak)
    return Evidence.PASS in evidence and not Sprt.of(settings.hypotheses).walk(evidence).passes_needed


def _spare_known_failures(trials: list[Trial], settings: Settings) -> set[Label]:
    """Cut short the failures that reruns would teach nothing about. Returns those that wait on a sample."""
    groups: defaultdict[tuple[int, str], list[Trial]] = defaultdict(list)
    for trial in trials:
        if trial.signature is None:
            continue
        groups[trial.first_failing_round, trial.signature].append(trial)
        breaker = trial.record.breaker
        if breaker and breaker.signature == trial.signature and breaker.commands >= settings.circuit_breaker_threshold:
            trial.waiver = "the circuit breaker has tripped, so this failure is not rerun"
    waiting: set[Label] = set()
    for group in groups.values():
        if len(group) < SHARED_CAUSE_TESTS:
            continue
        group.sort(key=lambda trial: (trial.confirming_streak, trial.label))
        sample, rest = group[:_SHARED_CAUSE_SAMPLE], group[_SHARED_CAUSE_SAMPLE:]
        if all(trial.is_confirmed for trial in sample):
            for trial in rest:
                trial.waiver = f"a shared cause: {len(group)} tests failed alike, and {sample[0].label} is confirmed"
        elif all(map(_may_yet_be_confirmed, sample)):
            waiting.update(trial.label for trial in rest if not trial.passes)
    return waiting


def _may_yet_be_confirmed(trial: Trial) -> bool:
    has_ended = trial.passes or trial.is_ruled_out or trial.held_back or trial.lost_rounds or trial.never_flaky
    return not (has_ended or trial.changed_inputs or trial.failing_cases.are_scattered)
