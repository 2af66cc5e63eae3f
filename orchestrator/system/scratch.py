"""Temporary folders that do not outlive us, even when we are killed."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.model.errors import InfrastructureError

# The read ends when our end of the pipe closes, however that comes about.
_JANITOR = ("/bin/sh", "-c", 'read -r _; rm -rf -- "$0"')


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder, for files that may hold the user's flags or environment."""
    try:
        with (
            tempfile.TemporaryDirectory(prefix="testset-") as folder,
            subprocess.Popen(
                [*_JANITOR, folder],
                env={"PATH": os.environ.get("PATH", "") + os.pathsep + os.defpath},
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            ),
        ):
            yield Path(folder)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InfrastructureError(f"A temporary file failed: {error}", "Check the free space in $TMPDIR.") from error
