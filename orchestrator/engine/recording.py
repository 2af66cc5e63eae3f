"""Saves what a command saw: once, however often it is offered, and later if the database is down."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from orchestrator.engine import lifecycle
from orchestrator.history.spool import Contribution, Spool
from orchestrator.history.store import SpoolingStore, Store, Unreachable
from orchestrator.model.history import holds_any
from orchestrator.model.labels import Label
from orchestrator.model.records import TestRecord
from orchestrator.model.settings import Hypotheses

Contributions = Mapping[Label, Contribution]


class Recorder:
    """One command's way into a store."""

    def __init__(self, store: Store, hypotheses: Hypotheses) -> None:
        self.checkpointed: set[Label] = set()
        """The tests whose first runs this command has saved, and has yet to decide on."""
        self.note: str | None = None
        """Says where the runs are, while they wait in the spool."""
        self._store = store
        self._spooling = store if isinstance(store, SpoolingStore) else None
        self._hypotheses = hypotheses
        self._spool_name = Spool.new_name()

    def catch_up(self) -> None:
        """Send what earlier commands left in the spool, if the database will have it."""
        with suppress(Unreachable):
            send_spool(self._store, self._hypotheses)

    def checkpoint(self, tests: Contributions) -> None:
        """Save the runs, and decide nothing."""
        now, first_saved = datetime.now(UTC), set()

        def add(label: Label, record: TestRecord) -> TestRecord:
            if not holds_any(record.history, tests[label].runs):
                first_saved.add(label)
            return lifecycle.add_runs(record, lifecycle.not_outlived(tests[label].runs, record), now)

        try:
            self._store.update(tests, add)
        except Unreachable as outage:
            self._spool(tests, outage)
            first_saved = set(tests)
        self.checkpointed |= first_saved

    def conclude(self, tests: Contributions) -> Mapping[Label, TestRecord]:
        """Save the runs and decide the states. Returns the records as stored, or none if the runs were spooled."""
        try:
            # Older runs go first. Our own file is left out, since all of its runs are in `tests`.
            send_spool(self._store, self._hypotheses, leaving=self._spool_name)
            saved = _record(self._store, tests, self._hypotheses)
        except Unreachable as outage:
            self._spool(tests, outage)
            return {}
        if self._spooling:
            self._spooling.spool.discard(self._spool_name)
        self.checkpointed.clear()
        self.note = None
        return saved

    def _spool(self, tests: Contributions, outage: Unreachable) -> None:
        if self._spooling is None:
            raise outage
        self.note = self._spooling.spool.keep(self._spool_name, self._spooling.variant, tests)


def send_spool(store: Store, hypotheses: Hypotheses, leaving: str = "") -> None:
    """Record the runs that have been waiting for the database."""
    if isinstance(store, SpoolingStore):
        store.spool.send(lambda variant, tests: _record(store.of_variant(variant), tests, hypotheses), leaving)


def _record(store: Store, tests: Contributions, hypotheses: Hypotheses) -> Mapping[Label, TestRecord]:
    now = datetime.now(UTC)

    def change(label: Label, stored: TestRecord) -> TestRecord:
        test = tests[label]
        runs = lifecycle.not_outlived(test.runs, stored)
        if test.runs and not runs:
            return stored
        record = lifecycle.record_runs(stored, runs, hypotheses, now)
        moves_breaker = test.failed or (test.failed is False and record.breaker)
        if not moves_breaker or (not test.checkpointed and holds_any(stored.history, test.runs)):
            return record
        return lifecycle.count_failed_command(record, test.signature if test.failed else None)

    return store.update(tests, change)
