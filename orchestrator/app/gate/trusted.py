"""The settings, history and incidents that a change is judged by. What git keeps of them is read from the base."""

import tempfile
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from orchestrator import git
from orchestrator.app.project import Project
from orchestrator.history.memory import MemoryStore
from orchestrator.history.store import Change, Store
from orchestrator.history.stores import history_files, open_copy
from orchestrator.model.errors import UsageError
from orchestrator.model.labels import Label
from orchestrator.model.records import TestRecord
from orchestrator.model.settings import Settings
from orchestrator.system.config import load_settings
from orchestrator.system.scratch import scratch_folder
from orchestrator.system.workspace import CONFIG_NAME


class ProjectAtBase(Project):
    def __init__(self, present: Project, repository: git.Repository, base: str) -> None:
        super().__init__(present.options)
        self._present, self._repository, self._base = present, repository, base
        self.cleanup = present.cleanup
        self.notes: list[str] = []

    @cached_property
    def settings(self) -> Settings:
        path, own = self.workspace.root / CONFIG_NAME, self._present.settings  # a change must not break them either
        is_new = path.is_file() and self._repository.ask("ls-files", "--others", "--exclude-standard", "--", str(path))
        if (copy := self._copy_of(path) if is_new else self.trusted(path)) == path:
            return own
        try:
            return load_settings(copy, lambda warning: None)
        except UsageError:
            self.notes.append(f"The base's {CONFIG_NAME} is not valid, so the defaults apply.")
            return Settings()

    @cached_property
    def store(self) -> Store:
        store, files = super().store, history_files(self.settings, self.workspace.root)
        if not files or (copy := self.trusted(files[0])) == files[0]:
            return store
        at_base: Store = open_copy(self.settings, copy, self.variant, self.warn)
        try:
            at_base.labels()
        except UsageError:
            self.notes.append(f"The base's {copy.name} cannot be read, so every test is judged as new.")
            at_base = MemoryStore()
        return _ReadElsewhere(at_base, store)

    @property
    def has_common_history(self) -> bool:
        """Whether every job of this commit reads the same one, on whatever machine."""
        files = history_files(self.settings, self.workspace.root)
        return not files or self._repository.is_tracked(files[0])

    def trusted(self, path: Path) -> Path:
        """The file itself, unless the change has a hand in it. Then a copy of the base's, which may not exist."""
        places = {each for spelling in (path, path.resolve()) for each in (spelling, *spelling.parents)}
        return self._copy_of(path) if places & self._changed else path

    def _copy_of(self, path: Path) -> Path:
        source = path.resolve() if self._changed.isdisjoint((path, *path.parents)) else path
        is_ours = source.is_relative_to(self._repository.top)
        content = self._repository.content_at(self._base, source) if is_ours else None
        if content == (path.read_bytes() if path.is_file() else None):
            return path
        copy = Path(tempfile.mkdtemp(dir=self._scratch), path.name)
        if content is not None:
            copy.write_bytes(content)
        shown = self._repository.relative(path) or path
        self.notes.append(f"{shown} is read as the base has it, so that a change cannot loosen its own gate.")
        return copy

    @cached_property
    def _changed(self) -> set[Path]:
        listing = self._repository.entries(
            "diff-index", "-z", "--name-only", "--ignore-submodules=none", self._base, "--"
        )
        return {self._repository.top / name for name in listing}

    @cached_property
    def _scratch(self) -> Path:
        return self.cleanup.enter_context(scratch_folder())


@dataclass(frozen=True)
class _ReadElsewhere:
    read_from: Store
    written_to: Store

    def require(self, purpose: str) -> None:
        self.read_from.require(purpose)

    def labels(self) -> Collection[Label]:
        return self.read_from.labels()

    def read(self, labels: Iterable[Label] | None = None) -> Mapping[Label, TestRecord]:
        return self.read_from.read(labels)

    def update(self, labels: Iterable[Label], change: Change) -> Mapping[Label, TestRecord]:
        return self.written_to.update(labels, change)
