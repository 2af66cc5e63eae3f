"""How likely each commit is to be the culprit, and what one more run would teach.

A hypothesis is a culprit and two failure rates: that of the commits that contain the culprit, and
that of the others. The rates are not known beforehand, so they are weighed together with the culprit.
"""

import math
from dataclasses import dataclass

import numpy as np

from orchestrator.bisect.graph import CommitGraph, Mask, Vector

# Neither is 0 or 1, so that no single run can rule out the truth.
_RELIABLE, _BROKEN = 0.0003, 0.9997
# These are equally likely beforehand, so they lie closer where flaky tests are commoner.
_FLAKY = (0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.65, 0.85)
# The prior: most tests were reliable, and most of those that get worse break outright.
_WAS_RELIABLE = 0.7
_BREAKS_OUTRIGHT = 0.75
# With less, one failure and one pass would convict a lone suspect for a test that was always flaky.
_NO_CULPRIT = 0.3
# Telling closer rates apart would take thousands of runs.
_LEAST_ODDS_RATIO = 2.5
# The chance that recorded runs mislead: they had uncommitted changes, or the world outside Bazel has moved on.
_HISTORY_MISLEADS = 0.02
# Where the two rates are alike a run tells nothing, and the guess of the runs to go would have no end.
_LEAST_BITS_PER_RUN = 1e-3


@dataclass(frozen=True)
class _Rates:
    """Pairs of failure rates, and the prior of each pair."""

    before: Vector
    after: Vector
    prior: Vector


def _worsening_rates() -> _Rates:
    rows = []
    for before in (_RELIABLE, *_FLAKY):
        share = _WAS_RELIABLE if before == _RELIABLE else (1 - _WAS_RELIABLE) / len(_FLAKY)
        worse = [rate for rate in _FLAKY if rate / (1 - rate) >= _LEAST_ODDS_RATIO * before / (1 - before)]
        rows.append((before, _BROKEN, share * (_BREAKS_OUTRIGHT if worse else 1)))
        rows += [(before, after, share * (1 - _BREAKS_OUTRIGHT) / len(worse)) for after in worse]
    return _Rates(*np.array(rows).T)


def _steady_rates() -> _Rates:
    rates = np.array([*_FLAKY, _BROKEN])
    return _Rates(rates, rates, np.where(rates == _BROKEN, 0.5, 0.5 / len(_FLAKY)))


_WORSENING, _STEADY = _worsening_rates(), _steady_rates()


class RunCounts:
    """Runs, counted as each possible culprit divides them."""

    def __init__(self, graph: CommitGraph) -> None:
        self._graph = graph
        self._all = np.zeros(2)
        self._after = np.zeros((graph.size, 2))

    def add(self, commit: int, passes: int, failures: int) -> None:
        self._all += (passes, failures)
        self._after[self._graph.contained_in(commit)] += (passes, failures)

    def log_likelihoods(self) -> Vector:
        """Of each culprit with each pair of worsening rates, and then of each steady rate, in one row."""
        before = (self._all - self._after) @ _log_chances(_WORSENING.before)
        after = self._after @ _log_chances(_WORSENING.after)
        return np.concatenate([(before + after).ravel(), self._all @ _log_chances(_STEADY.before)])


class Belief:
    def __init__(
        self, graph: CommitGraph, suspects: Mask, fresh: RunCounts, recorded: RunCounts, may_be_none: bool
    ) -> None:
        """`suspects` are the commits not yet ruled out. `may_be_none` allows that the good end is no better."""
        self._graph = graph
        none = _NO_CULPRIT if may_be_none or not suspects.any() else 0.0
        per_commit = suspects * (1 - none) / max(suspects.sum(), 1)
        prior = np.concatenate([np.outer(per_commit, _WORSENING.prior).ravel(), none * _STEADY.prior])
        informed = _updated(prior, recorded.log_likelihoods())
        weights = _updated((1 - _HISTORY_MISLEADS) * informed + _HISTORY_MISLEADS * prior, fresh.log_likelihoods())
        self._worsening = weights[: -len(_STEADY.prior)].reshape(graph.size, -1)
        self._steady = weights[-len(_STEADY.prior) :]
        self.chances: Vector = self._worsening.sum(axis=1)
        """That each commit is the culprit."""
        self.chance_of_none = float(self._steady.sum())

    @property
    def entropy(self) -> float:
        """The bits that are still to be learned."""
        return float(_surprise(np.append(self.chances, self.chance_of_none)).sum())

    def rates(self) -> tuple[float, float]:
        """The expected failure rates at the good end and at the bad end."""
        steady, pairs = self._steady @ _STEADY.before, self._worsening.sum(axis=0)
        return float(steady + pairs @ _WORSENING.before), float(steady + pairs @ _WORSENING.after)

    def runs_to_go(self) -> int:
        """A guess: the bits still to be learned, over what a run tells when the rates are as expected."""
        rates = np.array(self.rates())
        bits_per_run = _coin_entropy(rates.mean(keepdims=True)).sum() - _coin_entropy(rates).mean()
        return math.ceil(self.entropy / max(bits_per_run, _LEAST_BITS_PER_RUN))

    def gains(self) -> Vector:
        """For each commit, the bits that a run there is expected to tell of the culprit."""
        chances, tiny = self.chances, np.finfo(float).tiny
        fails_before, fails_after = self._worsening @ _WORSENING.before, self._worsening @ _WORSENING.after
        fails_steadily = self._steady @ _STEADY.before
        noise_before = chances * _coin_entropy(fails_before / (chances + tiny))
        noise_after = chances * _coin_entropy(fails_after / (chances + tiny))
        steady_noise = self.chance_of_none * _coin_entropy(fails_steadily / (self.chance_of_none + tiny))
        fails = fails_steadily + fails_before.sum() + self._graph.totals(fails_after - fails_before)
        noise = steady_noise + noise_before.sum() + self._graph.totals(noise_after - noise_before)
        gains: Vector = np.maximum(_coin_entropy(fails) - noise, 0)
        return gains


def _log_chances(failure_rates: Vector) -> Vector:
    return np.log([1 - failure_rates, failure_rates])


def _updated(prior: Vector, log_likelihoods: Vector) -> Vector:
    with np.errstate(divide="ignore"):
        logs = np.log(prior) + log_likelihoods
    weights = np.exp(logs - logs.max())
    posterior: Vector = weights / weights.sum()
    return posterior


def _surprise(chances: Vector) -> Vector:
    return -chances * np.log2(np.maximum(chances, np.finfo(float).tiny))


def _coin_entropy(chances: Vector) -> Vector:
    return _surprise(chances) + _surprise(1 - chances)
