"""Judges the files on disk as they stand."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from orchestrator import git
from orchestrator.dodging import paths
from orchestrator.dodging.detector import Detection, in_order, judge_files
from orchestrator.dodging.snapshots import Disk
from orchestrator.dodging.sources import Parsed, Sources
from orchestrator.model.errors import UsageError

_FILES_PER_BATCH = 250
_MAX_WORKERS = 8


def scan(top: Path, places: Sequence[Path]) -> Detection:
    files = sorted({file for place in places for file in _files_at(top, place)})
    batches = [files[at : at + _FILES_PER_BATCH] for at in range(0, len(files), _FILES_PER_BATCH)]
    workers = min(len(batches), os.cpu_count() or 1, _MAX_WORKERS)
    if workers > 1:
        from concurrent.futures import ProcessPoolExecutor

        with ProcessPoolExecutor(workers) as pool:
            parts = list(pool.map(partial(_judge, top), batches))
    else:
        parts = [_judge(top, files)]
    signals = in_order(found for part in parts for found in part.signals)
    unparsed = {path: why for part in parts for path, why in part.unparsed.items()}
    return Detection(signals, unparsed, sum(part.files for part in parts))


def _judge(top: Path, files: list[str]) -> Detection:
    return judge_files(Sources(Disk(top), Parsed()), files)


def _files_at(top: Path, place: Path) -> list[str]:
    if not place.exists():
        raise UsageError(f"{place}: no such file or folder", "Check the path.")
    name = os.path.relpath(place, top)
    if not place.is_dir():
        return [name]
    listing = git.ask(place, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if listing:
        on_disk = (file for file in listing.split("\0") if file and os.path.lexists(place / file))
        return [os.path.normpath(paths.join(name, file)) for file in on_disk]
    found = []
    for folder, subfolders, files in os.walk(place):
        subfolders[:] = [sub for sub in subfolders if sub not in (".git", ".venv", "venv", "node_modules")]
        found += [os.path.relpath(Path(folder, file), top) for file in files]
    return found
