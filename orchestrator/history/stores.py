"""Chooses the store that the settings name."""

from collections.abc import Callable
from pathlib import Path

from orchestrator.history.status_file import StatusFile
from orchestrator.history.store import Store
from orchestrator.model.settings import Settings


def open_store(settings: Settings, root: Path, variant: str, warn: Callable[[str], None]) -> Store:
    return StatusFile(root / settings.status_file, variant)
