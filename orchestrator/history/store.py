"""The one interface to stored history."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Protocol

from orchestrator.model.labels import Label
from orchestrator.model.records import TestRecord

Change = Callable[[Label, TestRecord], TestRecord]


class Store(Protocol):
    """The tests of one variant."""

    def require(self) -> None:
        """Raise an `InfrastructureError` if the store is out of reach, and so answers as if it were empty."""

    def labels(self) -> Collection[Label]:
        """The tests that are stored."""

    def read(self, labels: Iterable[Label] | None = None) -> Mapping[Label, TestRecord]:
        """The stored records among `labels`, or all of them."""

    def update(self, labels: Iterable[Label], change: Change) -> Mapping[Label, TestRecord]:
        """Apply `change` to each test's latest record, all or nothing, with other writers held off.

        A test that is not stored starts as `TestRecord()`. A record that `change` gives back as it
        came is not written. Returns the records as they now stand.
        """
