"""The contents of `.test_set_config`."""

from typing import Annotated

from msgspec import Meta, Struct

Probability = Annotated[float, Meta(gt=0, lt=1)]
Count = Annotated[int, Meta(ge=0)]
FilePath = Annotated[str, Meta(pattern=r"^[^\x00]+$")]


class Hypotheses(Struct, frozen=True):
    """The two pass rates that the SPRT tells apart, and the risks of getting that wrong."""

    p0: float
    """The pass rate of a stable test."""
    p1: float
    """The pass rate of a flaky test."""
    alpha: float
    """The risk of calling a flaky test stable."""
    beta: float
    """The risk of calling a stable test flaky."""


class Verification(Struct, frozen=True):
    enabled: bool = False
    regression_check: bool = True
    flaky_test_retries: Count = 1
    treat_flaky_as_regression: bool = False
    baseline_tests: FilePath = ".tests/baseline-tests.json"
    baseline_build: FilePath = ".tests/baseline-build.json"
    auto_update_baseline: bool = False


class Settings(Struct, frozen=True):
    status_file: FilePath = ".tests/status"
    history_url: str | None = None
    max_reruns: Count = 100
    min_reliability: Probability = 0.99
    statistical_significance: Probability = 0.95
    p0: Probability | None = None
    p1: Probability | None = None
    alpha: Probability | None = None
    beta: Probability | None = None
    treat_flaky_as_regression: bool = False
    never_flaky: tuple[Annotated[str, Meta(min_length=1)], ...] = ()
    inconclusive_exit_codes: tuple[Annotated[int, Meta(ge=1, le=255)], ...] = ()
    # Twice Bazel's longest test timeout, so that no healthy test is taken for a stall.
    stall_timeout: Annotated[float, Meta(gt=0)] = 7200
    circuit_breaker_threshold: Annotated[int, Meta(ge=1)] = 3
    quarantine_days: Count | None = None
    verification: Verification = Verification()

    @property
    def hypotheses(self) -> Hypotheses:
        unreliability = 1 - self.min_reliability
        alpha = self.alpha or _tidy(1 - self.statistical_significance)
        return Hypotheses(
            p0=self.p0 or _tidy(1 - unreliability / 2),
            p1=self.p1 or _tidy(1 - 5 * unreliability),
            alpha=alpha,
            beta=self.beta or 2 * alpha,
        )

    @property
    def has_default_limit(self) -> bool:
        return self.max_reruns == Settings().max_reruns

    @property
    def flakes_block(self) -> bool:
        return self.treat_flaky_as_regression or self.verification.treat_flaky_as_regression


def _tidy(probability: float) -> float:
    """Drop binary rounding noise, so that 1 - 0.95 is the 0.05 that the user meant."""
    return round(probability, 15)
