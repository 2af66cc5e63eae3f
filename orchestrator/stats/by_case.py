"""What a target's runs say of each case that has failed. Passes are not stored: a run names only its failures."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from orchestrator.model.history import FAILED, outcomes_of
from orchestrator.model.records import Run

KNOWN_FLAKY_FLAKES, KNOWN_FLAKY_WINDOW = 3, 100


@dataclass
class CaseHistory:
    runs: int
    """Those that show whether it passed."""
    failures: list[Run] = field(default_factory=list)
    flakes: list[Run] = field(default_factory=list)
    """The failures on inputs on which it also passed, less those of a confirmed breakage."""

    @property
    def flake_rate(self) -> float:
        return len(self.flakes) / (self.runs - len(self.failures) + len(self.flakes)) if self.flakes else 0.0


def case_histories(history: Sequence[Run]) -> dict[str, CaseHistory]:
    if FAILED not in outcomes_of(history):
        return {}
    history = tuple(history)
    whole = [run for run in history if run.speaks_for_every_case]
    # A case has passed among some runs if they outnumber those of them that name it.
    runs = Counter(group for run in whole for group in _groups_of(run))
    naming = Counter((name, group) for run in whole for name in set(run.cases) for group in _groups_of(run))
    cases: dict[str, CaseHistory] = {}
    for run in history:
        # After a breakage is confirmed, only a pass in the very same command shows a flake.
        groups = _groups_of(run)[run.confirmed :]
        for name in () if run.passed else dict.fromkeys(run.cases):
            case = cases.setdefault(name, CaseHistory(len(whole)))
            case.runs += not run.speaks_for_every_case
            case.failures.append(run)
            if any(runs[group] > naming[name, group] for group in groups):
                case.flakes.append(run)
    return cases


def known_flaky_cases(history: Sequence[Run]) -> set[str]:
    recent = case_histories(history[-KNOWN_FLAKY_WINDOW:])
    return {name for name, case in recent.items() if len(case.flakes) >= KNOWN_FLAKY_FLAKES}


def _groups_of(run: Run) -> list[tuple[str, ...]]:
    """The runs on its inputs, and those of them that its command made."""
    if (inputs := run.inputs_key) is None:
        return []
    return [(inputs,), (inputs, run.command)] if run.command else [(inputs,)]
