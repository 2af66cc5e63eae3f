"""Gives a member a runfiles tree of its own, so that it finds only the files that it declares."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

# Any change to a folder moves its time on from this.
_UNTOUCHED_NS = 0


class RunfilesTree:
    def __init__(self, working_folder: Path, layout: Iterable[tuple[str, str | None]]) -> None:
        self.working_folder = working_folder
        self.root = root = working_folder.parent
        listed = {root / path: source for path, source in layout}
        # A linked folder already holds the files below it, and we must not write through it.
        entries = {path: source for path, source in listed.items() if listed.keys().isdisjoint(path.parents)}
        folders = {root, working_folder}  # a test of another repository may have no file in its working folder
        for path in entries:
            while (path := path.parent) not in folders:
                folders.add(path)
        for folder in sorted(folders):
            folder.mkdir()
        self._watched = list(folders)
        for path, source in entries.items():
            if source is None:
                path.touch()
                self._watched.append(path)
            else:
                path.symlink_to(_link_to(source))
        for path in self._watched:
            os.utime(path, ns=(_UNTOUCHED_NS, _UNTOUCHED_NS))

    @property
    def is_untouched(self) -> bool:
        """Whether it can serve another run. What one run leaves behind must not help the next."""
        try:
            return all(path.lstat().st_mtime_ns == _UNTOUCHED_NS for path in self._watched)
        except OSError:
            return False


def _link_to(source: str) -> str | Path:
    """A relative link that a rule declared is meant to resolve within the member's own tree."""
    with suppress(OSError):
        if not (target := Path(source).readlink()).is_absolute():
            return target
    return source
