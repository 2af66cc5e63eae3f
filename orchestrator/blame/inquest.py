"""Plans the rounds that follow the first: applies the rule to failing tests, cheapest first, until one blocks."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from functools import cache, partial

from orchestrator.blame.base import BaseSide
from orchestrator.blame.edits import Touch
from orchestrator.blame.evidence import TestEvidence
from orchestrator.blame.rule import FIRST_RUNS, BlameRule, RunRequest, Steps
from orchestrator.engine.reruns import LOST_ROUNDS_LIMIT
from orchestrator.engine.session import Session
from orchestrator.engine.trial import Trial
from orchestrator.model.labels import Label
from orchestrator.model.results import Failure, Repeat, Round, RoundResult
from orchestrator.model.verdicts import Attribution, Blame, Result

# One test that blocks settles the verdict, so batches start small. They grow to spare Bazel's overhead.
_BATCH_GROWTH = 4
_EXTRA_RUNS_MS = 600_000
_Rounds = Generator[Round, None, None]


class Inquest:
    def __init__(
        self,
        session: Session,
        base: BaseSide,
        touched: Mapping[Label, Touch],
        deadline: float | None = None,
        on_failure: Callable[[Label, Failure], None] = lambda label, failure: None,
    ) -> None:
        """`on_failure` is told of each failure as its turn comes."""
        self._session, self._base, self._touched = session, base, touched
        self._deadline, self._on_failure = deadline, on_failure
        self._evidence: dict[Label, TestEvidence] = {}
        self._seeds_used = 0
        self._outages: set[str] = set()
        self._fingerprints_at_base = cache(base.fingerprints)
        self._batch: tuple[Label, ...] = ()
        self._rounds = self._plan()

    def next_round(self) -> Round | None:
        return next(self._rounds, None)

    def observe(self, plan: Round, result: RoundResult) -> None:
        if plan.repeat is Repeat.WIDE:
            self._seeds_used += max(plan.counts.values())

    def _plan(self) -> _Rounds:
        today = self._session.gate.now.date()
        for label, trial in self._session.trials.items():
            may_rerun = trial.has_result and not (trial.is_ruled_out or trial.held_back or trial.record.muted_on(today))
            if may_rerun and (trial.saw_failure or label in self._touched):
                at_base = partial(self._fingerprint_at_base, label)
                self._evidence[label] = TestEvidence(trial, self._touched.get(label), today, at_base)
                self._evidence[label].catch_up(is_plain=True)
        yield from self._settle_failures()
        if (extra := self._extra_runs()) and not self._may_stop() and not self._is_out_of_time():
            yield Round(extra, Repeat.WIDE, self._seeds_used, deadline=self._deadline)
            for label in extra:
                self._evidence[label].catch_up(is_plain=False)
            yield from self._settle_failures()

    def _extra_runs(self) -> dict[Label, int]:
        """For the tests that the change adds or edits, and that have not failed."""
        wanted = {
            label: min(
                FIRST_RUNS[seen.touch] - len(seen.here), _EXTRA_RUNS_MS // _cost(seen.trial), self._allowed(seen)
            )
            for label, seen in self._evidence.items()
            if seen.touch and not seen.failures
        }
        return {label: runs for label, runs in wanted.items() if runs > 0}

    def _settle_failures(self) -> _Rounds:
        failing = [seen for seen in self._evidence.values() if seen.failures and not seen.trial.attribution]
        failing.sort(key=lambda seen: (_cost(seen.trial), seen.trial.label))
        size = len(failing) if self._session.policy.record else 1
        while failing and not self._may_stop():
            yield from self._settle(failing[:size])
            failing, size = [seen for seen in failing if not seen.trial.attribution], size * _BATCH_GROWTH
        for seen in failing:
            is_excused = seen.has_plain_pass and seen.kept_its_inputs
            why = "unconfirmed, since something else blocks already"
            seen.trial.attribution = seen.attribution(Result.FLAKE if is_excused else Result.INCONCLUSIVE, None, why)

    def _settle(self, batch: Sequence[TestEvidence]) -> _Rounds:
        self._batch = tuple(seen.trial.label for seen in batch)
        rules = {
            label: BlameRule(self._evidence[label], partial(self._base.runs_it, label), self._outages)
            for label in self._batch
        }
        steps = {label: rule.apply() for label, rule in rules.items()}
        self._on_failure(batch[0].trial.label, batch[0].failures[0])
        requests = self._advance(steps, steps)
        while requests and not self._may_stop():
            for label in [*requests]:
                if why := self._why_cut_off(rules[label].seen, requests[label]):
                    self._conclude(label, rules[label].undecided(why))
                    del requests[label]
            served = yield from self._serve(requests)
            requests = {label: each for label, each in requests.items() if label not in served}
            requests |= self._advance(steps, served)

    def _advance(self, steps: Mapping[Label, Steps], labels: Collection[Label]) -> dict[Label, RunRequest]:
        requests = {}
        for label in labels:
            if not self._evidence[label].kept_its_inputs:
                self._conclude(
                    label, self._evidence[label].attribution(Result.FAILED, None, "the code changed meanwhile")
                )
                continue
            try:
                requests[label] = next(steps[label])
            except StopIteration as end:
                self._conclude(label, end.value)
        return requests

    def _serve(self, requests: Mapping[Label, RunRequest]) -> Generator[Round, None, list[Label]]:
        """Make one round's worth of the runs. Gives the tests that got theirs."""
        alike: defaultdict[tuple[bool, str, int], list[Label]] = defaultdict(list)
        for label, request in requests.items():
            alike[request.at_base, request.repeat.value, request.runs if request.at_base else 0].append(label)
        if not alike:
            return []
        labels = alike[min(alike)]
        request = requests[labels[0]]
        if request.at_base:
            self._run_base(labels, request)
            return labels
        counts = {label: min(requests[label].runs, self._allowed(self._evidence[label])) for label in labels}
        yield Round(counts, request.repeat, self._seeds_used, deadline=self._deadline)
        return [label for label in labels if self._evidence[label].catch_up(request.repeat is not Repeat.WIDE)]

    def _run_base(self, labels: Sequence[Label], request: RunRequest) -> None:
        seeds_used = self._seeds_used if request.repeat is Repeat.WIDE else 0
        for label, probed in self._base.run(labels, request.runs, seeds_used).items():
            self._evidence[label].take_from_base(probed, request.repeat is not Repeat.WIDE)

    def _why_cut_off(self, seen: TestEvidence, request: RunRequest) -> str:
        if self._is_out_of_time():
            return "the time budget ran out"
        if seen.trial.is_ruled_out or seen.trial.lost_rounds >= LOST_ROUNDS_LIMIT:
            return "its reruns were lost"
        return "" if request.at_base or self._allowed(seen) else "max_reruns allows no more runs"

    def _conclude(self, label: Label, attribution: Attribution) -> None:
        trial = self._session.trials[label]
        if not trial.build_failure:
            trial.attribution = attribution
        else:
            trial.attribution = Attribution(Result.BUILD_FAILED, None)
        # The history must not take these failures for flakes, however few they are.
        if attribution.base_fails or (attribution.result is Result.FAILED and attribution.blame):
            trial.waiver = "confirmed"
        if attribution.blame is Blame.OUTSIDE and trial.signature:
            self._outages.add(trial.signature)

    def _allowed(self, seen: TestEvidence) -> int:
        return max(0, 1 + self._session.policy.max_reruns - seen.trial.runs_spent)

    def _fingerprint_at_base(self, label: Label) -> str | None:
        return self._fingerprints_at_base(self._batch).get(label)

    def _may_stop(self) -> bool:
        """The history needs every failure settled, where the verdict needs one that blocks."""
        return not self._session.policy.record and self._session.is_blocked_by_attribution

    def _is_out_of_time(self) -> bool:
        return self._deadline is not None and time.monotonic() >= self._deadline


def _cost(trial: Trial) -> int:
    return max(1, next((run.duration_ms for run in (*trial.runs, *trial.cached) if run.duration_ms), 1))
