"""The interfaces to stored history."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from orchestrator.history.spool import Spool
from orchestrator.model.errors import InfrastructureError
from orchestrator.model.labels import Label
from orchestrator.model.records import TestRecord

Change = Callable[[Label, TestRecord], TestRecord]


class Store(Protocol):
    """The tests of one variant."""

    def require(self, purpose: str) -> None:
        """Raise an `InfrastructureError` if the store is out of reach, and so answers as if it were empty."""

    def labels(self) -> Collection[Label]:
        """The tests that are stored."""

    def read(self, labels: Iterable[Label] | None = None) -> Mapping[Label, TestRecord]:
        """The stored records among `labels`, or all of them.

        Out of reach, a store warns and has none of the `labels`. Asked for all, it raises `Unreachable`.
        """

    def update(self, labels: Iterable[Label], change: Change) -> Mapping[Label, TestRecord]:
        """Apply `change` to each test's latest record, all or nothing, with other writers held off.

        A test that is not stored starts as `TestRecord()`. A record that `change` gives back as it
        came is not written. Returns the records as they now stand.
        """


class Unreachable(InfrastructureError):
    """The database did not do what was asked, and may do it later."""


@runtime_checkable
class SpoolingStore(Store, Protocol):
    """A store that can be `Unreachable`, with a place for runs to wait meanwhile."""

    variant: str
    spool: Spool

    def of_variant(self, variant: str) -> Store: ...


@dataclass
class VariantHistory:
    """The tests of one variant, and what another writer stored beside them."""

    tests: dict[Label, TestRecord] = field(default_factory=dict)
    unknown_keys: dict[str, Any] = field(default_factory=dict)


Contents = dict[str, VariantHistory]
"""Everything in a store, by variant. The default variant's name is empty."""


class WholeStore(Store, Protocol):
    """A store that also gives every variant at once, for moving history about."""

    def contents(self) -> Contents: ...

    def rewrite(self, edit: Callable[[Contents], None]) -> None:
        """Let `edit` add, replace and remove what it likes, all or nothing, with other writers held off."""


def copy_of(contents: Contents) -> Contents:
    """A copy to edit. The records themselves never change, so it shares them."""
    return {name: VariantHistory(dict(section.tests), dict(section.unknown_keys)) for name, section in contents.items()}
