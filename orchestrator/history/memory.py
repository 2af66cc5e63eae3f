"""A store that keeps nothing beyond the command: for judging results that are not to be recorded, and for tests."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from orchestrator.history.store import Change
from orchestrator.model.labels import Label
from orchestrator.model.records import TestRecord


@dataclass
class MemoryStore:
    records: dict[Label, TestRecord] = field(default_factory=dict)

    def require(self, purpose: str) -> None:
        pass

    def labels(self) -> Collection[Label]:
        return self.records.keys()

    def read(self, labels: Iterable[Label] | None = None) -> Mapping[Label, TestRecord]:
        return {label: self.records[label] for label in labels or self.records if label in self.records}

    def update(self, labels: Iterable[Label], change: Change) -> Mapping[Label, TestRecord]:
        changed = {label: change(label, self.records.get(label) or TestRecord()) for label in labels}
        self.records.update(changed)
        return changed
