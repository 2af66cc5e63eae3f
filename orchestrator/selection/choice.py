"""A selection: what a change affects, and what of that is to be run."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from orchestrator.model.labels import Label
from orchestrator.model.text import counted
from orchestrator.report.model import Section
from orchestrator.selection.impact import Impact

_NAMES_SHOWN = 20


class Omission(StrEnum):
    """The option that left an affected test out."""

    STATE = "--state"
    PERCENTAGE = "--max-test-percentage"
    TIME_BUDGET = "--time-budget"


@dataclass(frozen=True)
class _Listing:
    """A list that stands at the top of a run's JSON, where `select` has it too."""

    key: str
    labels: Sequence[Label]

    def as_json(self) -> Any:
        return self.labels

    def as_lines(self) -> Sequence[str]:
        return ()


@dataclass(frozen=True)
class Selection:
    key = "selection"

    changed_files: Sequence[str]
    base: str | None
    total: int
    """How many tests there were to choose from."""
    affected: Mapping[Label, Impact] = field(default_factory=dict)
    selected: Sequence[Label] = ()
    """In rank order, then the tests that only come along."""
    scores: Mapping[Label, float] = field(default_factory=dict)
    needed_by: Mapping[Label, Label] = field(default_factory=dict)
    """The tests that come along as dependencies, and for which test."""
    left_out: Mapping[Label, Omission] = field(default_factory=dict)
    disabled: Sequence[Label] = ()
    """They would be affected, but do not count."""
    build_targets: Sequence[Label] = ()
    load_errors: Sequence[str] = ()

    def as_json(self) -> Mapping[str, Any]:
        paths = {test: impact.path for test, impact in self.affected.items()}
        return {
            "base": self.base,
            "changed_files": self.changed_files,
            "total": self.total,
            "affected": sorted(self.affected),
            "selected": self.selected,
            "left_out": self.left_out,
            "build_targets": self.build_targets,
            "load_errors": self.load_errors,
            "tests": {
                test: {"path": paths.get(test, []), "reason": self._reason(test), "score": self.scores.get(test)}
                for test in sorted({*self.affected, *self.selected})
            },
        }

    def as_lines(self) -> Sequence[str]:
        change = f"The change ({counted(len(self.changed_files), 'file')})"
        if not self.affected:
            lines = [f"{change} affects no test{' that Bazel could load' if self.load_errors else ''}."]
        else:
            lines = [f"{change} affects {counted(len(self.affected), 'test')}; {len(self.selected):,} selected."]
        if self.build_targets:
            lines.append(f"It affects {counted(len(self.build_targets), 'other target')}.")
        if self.disabled:
            lines.append(f"Affected, but disabled: {_some(self.disabled)}")
        return [*lines, *self._doubts()]

    def sections(self) -> Sequence[Section]:
        return [_Listing("affected", sorted(self.affected)), _Listing("selected", self.selected), self]

    def omissions(self) -> dict[Omission, list[Label]]:
        by_option: defaultdict[Omission, list[Label]] = defaultdict(list)
        for test, option in self.left_out.items():
            by_option[option].append(test)
        return by_option

    def _reason(self, test: Label) -> str:
        if impact := self.affected.get(test):
            return _explanation(impact)
        return f"{self.needed_by[test]} depends on it"

    def _doubts(self) -> Iterator[str]:
        by_reason: defaultdict[str, list[Label]] = defaultdict(list)
        for test, impact in sorted(self.affected.items()):
            if impact.in_doubt:
                by_reason[_explanation(impact)].append(test)
        for reason, tests in by_reason.items():
            yield f"In doubt, so counted as affected: {_some(tests)} ({reason})"


def _explanation(impact: Impact) -> str:
    return f"{impact.file}: {impact.reason}"


def _some(tests: Sequence[Label]) -> str:
    rest = len(tests) - _NAMES_SHOWN
    return " ".join(tests[:_NAMES_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")
