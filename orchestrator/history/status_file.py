"""History in one JSON file, fit to be kept in git."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import filelock

from orchestrator.history.status_format import Section, StatusDocument
from orchestrator.history.store import Change
from orchestrator.model.errors import InfrastructureError
from orchestrator.model.labels import Label
from orchestrator.model.records import TestRecord
from orchestrator.system.files import read_utf8, write_atomically

_SIZE_LIMIT = 4 << 30
_LOCK_TIMEOUT_SECONDS = 600


class StatusFile:
    def __init__(self, path: Path, variant: str = "") -> None:
        self._path = path
        self._variant = variant

    def require(self) -> None:
        pass

    def labels(self) -> Collection[Label]:
        return set(self._load().sections.get(self._variant, Section()).tests)

    def read(self, labels: Iterable[Label] | None = None) -> Mapping[Label, TestRecord]:
        document = self._load()
        stored = document.sections.get(self._variant, Section()).tests
        wanted = stored if labels is None else filter(stored.__contains__, labels)
        return {label: document.get(self._variant, label) for label in wanted}

    def update(self, labels: Iterable[Label], change: Change) -> Mapping[Label, TestRecord]:
        with self._locked():
            document = self._load()
            stored = document.sections.get(self._variant, Section()).tests
            records: dict[Label, TestRecord] = {}
            changed = False
            for label in labels:
                before = document.get(self._variant, label) if label in stored else TestRecord()
                records[label] = change(label, before)
                if records[label] is not before:
                    document.put(self._variant, label, records[label])
                    changed = True
            if changed:
                write_atomically(self._path, document.chunks())
        return records

    def _load(self) -> StatusDocument:
        return StatusDocument(read_utf8(self._path, _SIZE_LIMIT) if self._path.exists() else b"{}", self._path)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        lock = filelock.FileLock(f"{self._path.resolve()}.lock", timeout=_LOCK_TIMEOUT_SECONDS)
        try:
            lock.acquire()
        except OSError as error:
            cause = error.strerror or "another process has held the lock for ten minutes"
            hint = "Check the folder's free space and permissions, or pass --no-record."
            raise InfrastructureError(f"{self._path}: cannot be locked: {cause}", hint) from error
        try:
            yield
        finally:
            lock.release()
