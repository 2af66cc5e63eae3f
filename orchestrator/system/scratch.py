"""Temporary folders that do not outlive us, even when we are killed."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.model.errors import InfrastructureError

# The read ends when our end of the pipe closes, however that comes about. Bazel makes its outputs read-only.
_JANITOR = """
read -r _
[ -f "$1" ] && kill -INT "$(cat "$1")" && sleep 3
rm -rf -- "$0" || { find "$0" -type d -exec chmod u+rwx {} +; rm -rf -- "$0"; }
"""


def janitor_for(folder: Path, pid_file: Path | None = None) -> subprocess.Popen[bytes]:
    """A context. The folder is removed when it is left, or when we die in it.

    If `pid_file` is there then, its process is first interrupted, and given a moment to end its own children.
    """
    return subprocess.Popen(
        ["/bin/sh", "-c", _JANITOR, folder, pid_file or ""],
        env={"PATH": os.environ.get("PATH", "") + os.pathsep + os.defpath},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder, for files that may hold the user's flags or environment."""
    try:
        with tempfile.TemporaryDirectory(prefix="testset-") as folder, janitor_for(Path(folder)):
            yield Path(folder)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InfrastructureError(f"A temporary file failed: {error}", "Check the free space in $TMPDIR.") from error
