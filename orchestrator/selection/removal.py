"""Removes folders that hold Bazel's outputs."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path


def remove_tree(top: Path) -> None:
    """As far as it can be removed. No link is followed."""
    for folder, subfolders, _ in os.walk(top):
        for path in (Path(folder, name) for name in subfolders):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(stat.S_IRWXU)  # Bazel makes its outputs read-only
    shutil.rmtree(top, ignore_errors=True)
