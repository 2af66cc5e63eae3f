"""History in one JSON file, fit to be kept in git."""

import glob
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from orchestrator import git
from orchestrator.history import status_format
from orchestrator.history.locking import locked
from orchestrator.history.store import Change, Contents, VariantHistory, copy_of
from orchestrator.model.labels import Label
from orchestrator.model.records import TestRecord
from orchestrator.system.files import as_utf8, read_utf8, write_atomically

_COMPARED_AT_ONCE = 1 << 20


class StatusFile:
    def __init__(self, path: Path, variant: str = "") -> None:
        self._path = path
        self._variant = variant
        self._text = b""
        self._parsed: Contents = {}

    def require(self, purpose: str) -> None:
        pass

    def labels(self) -> Collection[Label]:
        return set(self.read())

    def read(self, labels: Iterable[Label] | None = None) -> Mapping[Label, TestRecord]:
        stored = self._load().get(self._variant, VariantHistory()).tests
        return dict(stored) if labels is None else {label: stored[label] for label in labels if label in stored}

    def update(self, labels: Iterable[Label], change: Change) -> Mapping[Label, TestRecord]:
        records: dict[Label, TestRecord] = {}

        def edit(contents: Contents) -> None:
            stored = contents.setdefault(self._variant, VariantHistory()).tests
            for label in dict.fromkeys(labels):
                before = stored.get(label) or TestRecord()
                records[label] = change(label, before)
                if records[label] is not before:
                    stored[label] = records[label]

        self.rewrite(edit)
        return records

    def contents(self) -> Contents:
        return copy_of(self._load())

    def rewrite(self, edit: Callable[[Contents], None]) -> None:
        with locked(self._path):
            self._remove_drafts()
            before = self._load()
            edit(after := copy_of(before))
            if any(
                _differ(before.get(name, VariantHistory()), after.get(name, VariantHistory()))
                for name in before | after
            ):
                write_atomically(self._path, status_format.render(after))

    def _load(self) -> Contents:
        if not self._path.exists():
            return self._left_out
        if not self._is_as_last_read():
            text = read_utf8(self._path, status_format.SIZE_LIMIT)
            self._parsed, self._text = status_format.parse(text, self._path), text
        return self._parsed

    @cached_property
    def _left_out(self) -> Contents:
        """The history that a sparse checkout keeps off the disk. A file that was started afresh would replace it."""
        content = git.content_if_left_out(self._path)
        return {} if content is None else status_format.parse(as_utf8(content), self._path)

    def _is_as_last_read(self) -> bool:
        """Goes by content: two writes can share a size, a timestamp and even an inode."""
        with suppress(OSError), self._path.open("rb") as file:
            offset = 0
            while self._text and (piece := file.read(_COMPARED_AT_ONCE)):
                if not self._text.startswith(piece, offset):
                    return False
                offset += len(piece)
            return offset == len(self._text) > 0
        return False

    def _remove_drafts(self) -> None:
        """Whoever wrote one held the lock that we now hold, so was killed."""
        path = self._path.resolve()
        for draft in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.tmp"):
            with suppress(OSError):
                draft.unlink()


def _differ(before: VariantHistory, after: VariantHistory) -> bool:
    return (
        before.unknown_keys != after.unknown_keys
        or len(before.tests) != len(after.tests)
        or any(before.tests.get(label) is not record for label, record in after.tests.items())
    )
