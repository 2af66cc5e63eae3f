"""Chooses the next round from what the session has seen so far."""

import time
from collections.abc import Mapping, Sequence

from orchestrator.engine import order, reruns
from orchestrator.engine.session import Session
from orchestrator.engine.trial import Trial
from orchestrator.model.catalog import Catalog
from orchestrator.model.labels import Label
from orchestrator.model.policy import Effort, Mode, Policy
from orchestrator.model.results import Repeat, Round, RoundResult
from orchestrator.model.text import counted

# With a limit on failures, tests start in batches: small ones stop soonest, and large ones keep Bazel busy.
_BATCH_GROWTH = 4


class Planner:
    def __init__(
        self, session: Session, catalog: Catalog, *, ranking: Sequence[Label] = (), workers: int = 1, build: bool = True
    ) -> None:
        """`ranking` overrides the order of the tests. `build` asks for one round that builds everything."""
        self._session = session
        policy = session.policy
        self._workers = workers
        self._must_build = build
        self._failed_rounds = 0
        self._batch_size = policy.max_failures or 0
        self._deadline = None if policy.time_budget is None else time.monotonic() + policy.time_budget
        self._trials = list(session.trials.values())
        # This sum grows with every command, so a burn-in that takes several does not replay its seeds.
        self._seeds_used = sum(len(trial.record.history) + trial.record.since.dropped_passes for trial in self._trials)
        if ranking:
            rank = {label: index for index, label in enumerate(ranking)}
            self._trials.sort(key=lambda trial: rank.get(trial.label, len(rank)))
        elif policy.max_failures:
            self._trials.sort(key=lambda trial: -order.failures_per_second(trial.record))
        self._prerequisites = order.prerequisites(session.trials, catalog) if policy.mode is Mode.DIAGNOSTIC else {}

    @property
    def _policy(self) -> Policy:
        return self._session.policy

    def next_round(self) -> Round | None:
        if self._failed_rounds >= reruns.LOST_ROUNDS_LIMIT:
            return None
        needs = self._needs()
        ready = self._ready_to_start(needs)
        failures_left = self._failures_left(needs)
        if failures_left is not None:
            if failures_left <= 0:
                self._skip_the_rest()
                return None
            # A failure in doubt may be the last one allowed, so it is settled before more tests start.
            if in_doubt := {label: need for label, need in needs.items() if self._session.trials[label].is_failing}:
                return self._rerun(in_doubt)
        if ready:
            return self._start(ready, failures_left)
        if self._must_build:
            return Round({}, Repeat.NONE, fresh=False, build_everything=True)
        return self._rerun(needs) if needs else None

    def observe(self, plan: Round, result: RoundResult) -> None:
        self._failed_rounds = self._failed_rounds + 1 if result.infra_error else 0
        if plan.build_everything and not result.infra_error and not result.stopped_early:
            self._must_build = False
        if plan.repeat is Repeat.WIDE:
            self._seeds_used += max(plan.counts.values())
        elif plan.repeat is Repeat.UNTIL_PASS:
            for label, attempts in plan.counts.items():
                self._session.trials[label].attempts += attempts

    def _needs(self) -> Mapping[Label, reruns.Need]:
        if self._out_of_time():
            return {}
        suspects = self._session.gate.suspects
        retries = reruns.plan_retries(self._trials, suspects, self._policy) if suspects else {}
        return retries or reruns.plan_reruns(self._trials, self._policy, self._session.settings)

    def _start(self, ready: list[Trial], failures_left: int | None) -> Round:
        batch = ready
        if failures_left is not None:
            batch = ready[: self._batch_size]
            self._batch_size *= _BATCH_GROWTH
        return Round(
            counts={trial.label: 1 for trial in batch},
            repeat=Repeat.NONE,
            fresh=self._policy.effort is Effort.MAX,
            # Building the rest can wait until the likeliest failures have had their turn.
            build_everything=self._must_build and len(batch) == len(ready),
            failure_limit=None if self._policy.effort or len(batch) == failures_left else failures_left,
        )

    def _rerun(self, needs: Mapping[Label, reruns.Need]) -> Round:
        """The runs that can change the verdict go before those that only gather evidence."""
        for repeat in (Repeat.UNTIL_PASS, Repeat.NONE):
            if alike := {label: need for label, need in needs.items() if need.repeat is repeat}:
                # Narrowed rounds go first, since each may add a test to the round of whole targets.
                conditions = max((need.conditions for need in alike.values()), key=lambda each: each.test_filter)
                counts = {label: need.now for label, need in alike.items() if need.conditions == conditions}
                return Round(counts, repeat, conditions=conditions, deadline=self._deadline)
        return Round(reruns.fill_workers(needs, self._workers), Repeat.WIDE, self._seeds_used, deadline=self._deadline)

    def _ready_to_start(self, needs: Mapping[Label, reruns.Need]) -> list[Trial]:
        """The tests with no result whose prerequisites are settled. Those behind a blocking one are ruled out."""
        trials = self._session.trials
        held = set()
        for label, prerequisites in self._prerequisites.items():
            if not self._awaits_first_run(trial := trials[label]):
                continue
            for prerequisite in map(trials.__getitem__, prerequisites):
                if self._awaits_first_run(prerequisite) or not self._is_settled(prerequisite, needs):
                    held.add(label)
                elif prerequisite.blocked_by or self._session.gate.rule(prerequisite).blocking:
                    trial.blocked_by = prerequisite.blocked_by or prerequisite.label
        return [trial for trial in self._trials if self._awaits_first_run(trial) and trial.label not in held]

    def _awaits_first_run(self, trial: Trial) -> bool:
        if trial.has_result or trial.is_ruled_out or (trial.loss and self._out_of_time()):
            return False
        return reruns.runs_allowed(trial, self._policy) > 0

    @staticmethod
    def _is_settled(trial: Trial, needs: Mapping[Label, reruns.Need]) -> bool:
        """Whether no rerun is coming that could excuse a failure. One that waits on a sample has no need yet."""
        waits_on_sample = bool(needs) and not trial.is_confirmed and len(trial.runs) <= 1
        return not trial.is_failing or not (trial.label in needs or waits_on_sample)

    def _failures_left(self, needs: Mapping[Label, reruns.Need]) -> int | None:
        if not self._policy.max_failures:
            return None
        suspects = (trial for trial in self._trials if trial.saw_failure or trial.build_failure)
        blocking = sum(self._is_settled(trial, needs) and self._session.gate.rule(trial).blocking for trial in suspects)
        return self._policy.max_failures - blocking

    def _skip_the_rest(self) -> None:
        limit = counted(self._policy.max_failures or 0, "failure")
        for trial in filter(self._awaits_first_run, self._trials):
            trial.skip_reason = f"not run: the command stopped after {limit} (--max-failures)"

    def _out_of_time(self) -> bool:
        return self._deadline is not None and time.monotonic() >= self._deadline
