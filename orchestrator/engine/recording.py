"""Saves what a command saw: once, however often it is offered, and later if the database is down."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import reduce

from orchestrator.engine import lifecycle
from orchestrator.history.memory import MemoryStore
from orchestrator.history.spool import Contribution, Spool
from orchestrator.history.store import SpoolingStore, Store, Unreachable
from orchestrator.model.errors import CommandError
from orchestrator.model.history import holds_any
from orchestrator.model.labels import Label
from orchestrator.model.records import TestRecord
from orchestrator.model.settings import Hypotheses

Contributions = Mapping[Label, Contribution]
CHECKPOINT_SECONDS = 60
"""The most that a kill -9 can cost, beyond the round in hand."""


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

    def read(self, labels: Collection[Label]) -> Mapping[Label, TestRecord]:
        return self._store.read(labels)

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
            self._spool({self._spool_name: tests}, outage)
            first_saved = set(tests)
        self.checkpointed |= first_saved

    def conclude(self, tests: Contributions) -> Mapping[Label, TestRecord]:
        """Save the runs and decide the states. Returns the records as stored, or none if the runs were spooled."""
        try:
            # Older runs go first. Our own file is left out, since all of its runs are in `tests`.
            send_spool(self._store, self._hypotheses, leaving=self._spool_name)
            saved = _record(self._store, [tests], self._hypotheses)
        except Unreachable as outage:
            self._spool({self._spool_name: tests}, outage)
            return {}
        if self._spooling:
            self._spooling.spool.discard(self._spool_name)
        self.checkpointed.clear()
        self.note = None
        return saved

    def _spool(self, files: Mapping[str, Contributions], outage: Unreachable) -> None:
        if self._spooling is None:
            raise outage
        self.note = self._spooling.spool.keep(self._spooling.variant, files)


class BatchRecorder(Recorder):
    """For many sessions in a row. Each sees the runs of those before it, and the store is written once for all."""

    def __init__(self, store: Store, hypotheses: Hypotheses) -> None:
        super().__init__(store, hypotheses)
        self._known = MemoryStore()
        self._asked: set[Label] = set()
        self._waiting: list[Contributions] = []
        self._saved_at = time.monotonic()

    def catch_up(self) -> None:
        if not self._asked:
            super().catch_up()

    def read(self, labels: Collection[Label]) -> Mapping[Label, TestRecord]:
        if new := [label for label in labels if label not in self._asked]:
            self._known.records.update(self._store.read(new))
            self._asked.update(new)
        return {label: self._known.records[label] for label in labels if label in self._known.records}

    def checkpoint(self, tests: Contributions) -> None:
        self.flush()
        super().checkpoint(tests)

    def conclude(self, tests: Contributions) -> Mapping[Label, TestRecord]:
        """Returns the records as they will be, unless another job adds to them first."""
        self._waiting.append(tests)
        self.checkpointed.clear()
        self.note = None
        if time.monotonic() - self._saved_at > CHECKPOINT_SECONDS:
            with suppress(CommandError):  # the last flush tries again, and reports it
                self.flush()
        return _record(self._known, [tests], self._hypotheses)

    def flush(self) -> None:
        """Save what has been concluded. It is decided again, on the records as they are by now."""
        if not self._waiting:
            return
        try:
            send_spool(self._store, self._hypotheses, leaving=self._spool_name)
            _record(self._store, self._waiting, self._hypotheses)
            self.note = None
        except Unreachable as outage:
            self._spool({Spool.new_name(): tests for tests in self._waiting}, outage)
        if self._spooling:
            self._spooling.spool.discard(self._spool_name)
        self._waiting, self._saved_at = [], time.monotonic()


def why_unsaved(error: CommandError) -> str:
    return f"the runs were not saved: {error.problem}. {error.hint}"


def send_spool(store: Store, hypotheses: Hypotheses, leaving: str = "") -> None:
    """Record the runs that have been waiting for the database."""
    if isinstance(store, SpoolingStore):
        store.spool.send(lambda variant, tests: _record(store.of_variant(variant), [tests], hypotheses), leaving)


def _record(store: Store, sessions: Sequence[Contributions], hypotheses: Hypotheses) -> Mapping[Label, TestRecord]:
    now = datetime.now(UTC)
    by_test: defaultdict[Label, list[Contribution]] = defaultdict(list)
    for tests in sessions:
        for label, test in tests.items():
            by_test[label].append(test)

    def add(stored: TestRecord, test: Contribution) -> TestRecord:
        runs = lifecycle.not_outlived(test.runs, stored)
        if test.runs and not runs:
            return stored
        record = lifecycle.record_runs(stored, runs, hypotheses, now)
        moves_breaker = test.failed or (test.failed is False and record.breaker)
        if not moves_breaker or (not test.checkpointed and holds_any(stored.history, test.runs)):
            return record
        return lifecycle.count_failed_command(record, test.signature if test.failed else None)

    return store.update(by_test, lambda label, stored: reduce(add, by_test[label], stored))
