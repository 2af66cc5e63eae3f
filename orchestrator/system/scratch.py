"""Temporary folders that do not outlive us, even when we are killed."""

import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator.model.errors import InfrastructureError

# The read fails when our end of the pipe closes with nothing said, however that comes about.
_JANITOR = 'read -r _ || { [ -f "$1" ] && kill -INT "$(cat "$1")"; }; rm -rf -- "$0"'


def remove_tree(top: Path) -> None:
    """As far as it can be removed. No link is followed."""
    try:
        shutil.rmtree(top)
    except OSError:
        for folder, subfolders, _ in os.walk(top):
            for path in (Path(folder, name) for name in subfolders):
                with suppress(OSError):
                    if not path.is_symlink():
                        path.chmod(stat.S_IRWXU)  # Bazel and tests make folders read-only
        shutil.rmtree(top, ignore_errors=True)


def _janitor_for(folder: Path, pid_file: Path | None) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", _JANITOR, folder, pid_file or ""],
        env={"PATH": os.environ.get("PATH", "") + os.pathsep + os.defpath},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


@contextmanager
def scratch_folder(pid_file: Path | None = None) -> Iterator[Path]:
    """A private folder, for files that may hold the user's flags or environment.

    If we die in it, the process of `pid_file` is interrupted too.
    """
    try:
        with tempfile.TemporaryDirectory(prefix="testset-") as folder, _janitor_for(Path(folder), pid_file) as janitor:
            try:
                yield Path(folder)
            finally:
                janitor.communicate(b"done\n")
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InfrastructureError(f"A temporary file failed: {error}", "Check the free space in $TMPDIR.") from error
