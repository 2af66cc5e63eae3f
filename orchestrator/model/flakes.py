"""What is remembered of why a test flakes, and of a flake that is said to be fixed."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

from orchestrator.model.text import counted, listed

_Count = Annotated[int, Meta(ge=0, le=1 << 62)]


class FlakeCause(StrEnum):
    """The first that fits is the one named."""

    ORDER = "order"
    SEED = "seed"
    LOAD = "load"
    CONCURRENCY = "concurrency"
    TIMEOUT = "timeout"
    BROKEN = "broken"
    UNKNOWN = "unknown"


class Load(StrEnum):
    ONE_CORE = "on one core"
    BUSY = "beside busy processes"
    COPIES = "beside copies of itself"


class RunCount(Struct, frozen=True):
    failures: _Count = 0
    runs: _Count = 0

    @property
    def passes(self) -> int:
        return self.runs - self.failures

    @property
    def rate(self) -> float:
        return self.failures / (self.runs or 1)

    def __str__(self) -> str:
        return f"{self.failures:,} of {counted(self.runs, 'run')}"


class Condition(Struct, frozen=True, omit_defaults=True):
    """A way to run a test. It is stored by meaning and not as flags, so that no history can start a program."""

    load: Load | None = None
    seeds: tuple[tuple[str, int], ...] = ()
    """Those that are fixed, by name. The others differ from run to run."""
    is_plain: bool = False
    """No seed is set, as in a plain `bazel test`."""
    cases: tuple[str, ...] = ()
    """Only these are to run."""
    test_filter: str = ""
    is_for_pytest: bool = False
    """The filter goes to pytest itself, since the test's runner ignores Bazel's."""

    def __str__(self) -> str:
        victim, *others = self.cases or ("",)
        parts = [
            "" if not victim else f"with only {listed(others, 2)}" if others else "alone",
            f"with {', '.join(f'{name}={seed}' for name, seed in self.seeds)}" if self.seeds else "",
            "with no seed set" if self.is_plain else "",
            self.load or "",
        ]
        return ", ".join(filter(None, parts)) or "as usual"


class Sample(Struct, frozen=True, omit_defaults=True):
    """How often a test failed under one condition."""

    condition: Condition
    tally: RunCount

    def __str__(self) -> str:
        return f"{self.tally} {self.condition}"


class Explanation(Struct, frozen=True, omit_defaults=True):
    time: str
    cause: FlakeCause
    worst: Sample
    """Under the condition that shows the cause, or else that under which it failed most."""
    control: Sample | None = None
    """Without that condition."""
    cases: tuple[str, ...] = ()
    polluters: tuple[str, ...] = ()

    @property
    def reproduces(self) -> bool:
        return self.cause in (FlakeCause.ORDER, FlakeCause.SEED, FlakeCause.LOAD, FlakeCause.CONCURRENCY)


class Retest(Struct, frozen=True):
    """Runs of a fixed test under the condition that made it fail."""

    tally: RunCount
    inputs: str


class OldFlake(Struct, frozen=True, omit_defaults=True):
    """What `deflake` keeps of the history that it clears."""

    tally: RunCount
    cases: tuple[str, ...] = ()
    explanation: Explanation | None = None
    """One that reproduced it."""
    retest: Retest | None = None

    @property
    def awaits_retest(self) -> bool:
        return self.explanation is not None and (self.retest is None or self.retest.tally.failures > 0)
