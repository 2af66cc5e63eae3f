"""Failures that a stale baseline would let through: the history has seen their target pass since."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec

from orchestrator.model.cases import PASSED, Case
from orchestrator.model.records import Run, TestRecord
from orchestrator.model.times import parse_moment
from orchestrator.system.files import write_atomically

_Added = dict[str, dict[str, list[str]]]
"""For a target, and inputs on which it passed, the cases that it had beyond the baseline's."""


@dataclass
class Staleness:
    baseline_date: str
    baseline_files: Collection[str]
    records: Mapping[str, TestRecord]
    is_in_our_past: Callable[[str], bool]
    """Of a commit. A pass on another branch says nothing of this one."""
    memo: Path
    """The history does not name the cases that passed, so each check leaves a note of them here."""

    def passed_since(self, case: Case, is_new: bool) -> bool:
        """Where it is not known whether a new case was there at that pass, it is taken to have been."""
        history = tuple(self.records[case.file].history) if case.file in self.records else ()
        is_listed = case.file in self.baseline_files
        later = (run for run in reversed(history) if run.passed and (not is_listed or self._is_later(run)))
        if (newest := next((run for run in later if not run.commit or self.is_in_our_past(run.commit)), None)) is None:
            return False
        if not is_new:
            return True
        if is_listed and any(run.inputs_key == newest.inputs_key and not self._is_later(run) for run in history):
            return False
        return case.name in self._added.get(case.file, {}).get(newest.inputs or "", [case.name])

    def remember(self, passes: Mapping[str, Run], new: Sequence[Case]) -> None:
        """`passes` are the targets that have just passed."""
        added: _Added = {label: {run.inputs or "": []} for label, run in passes.items()}
        for case in new:
            if case.status is PASSED and case.file in passes:
                added[case.file][passes[case.file].inputs or ""].append(case.name)
        if added:
            write_atomically(self.memo, [msgspec.json.encode((self.baseline_date, self._added | added))])

    def _is_later(self, run: Run) -> bool:
        return run.time is not None and run.time > self._captured

    @cached_property
    def _captured(self) -> float:
        """A baseline with no date is as old as can be."""
        return captured.timestamp() if (captured := parse_moment(self.baseline_date)) else 0

    @cached_property
    def _added(self) -> _Added:
        with suppress(OSError, msgspec.DecodeError):
            date, added = msgspec.json.decode(self.memo.read_bytes(), type=tuple[str, _Added])
            return added if date == self.baseline_date else {}
        return {}
