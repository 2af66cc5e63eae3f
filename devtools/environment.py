"""The virtual environment. This runs before there is one, so it uses only the standard library."""

import fcntl
import hashlib
import os
import subprocess
import sys
import venv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin/python"
_LOCKED_REQUIREMENTS = ROOT / "requirements/dev.txt"


def enter_environment() -> None:
    """Bring .venv up to date with the lock file, and carry on inside it."""
    stamp = VENV / "installed"
    wanted = hashlib.sha256(_LOCKED_REQUIREMENTS.read_bytes() + bytes(ROOT)).hexdigest()
    with exclusively(VENV / "install.lock"):
        if not (PYTHON.exists() and stamp.exists() and stamp.read_text() == wanted):
            _install()
            stamp.write_text(wanted)
    if Path(sys.prefix).resolve() != VENV.resolve():
        os.execv(PYTHON, [str(PYTHON), *sys.argv])


@contextmanager
def exclusively(lock: Path) -> Iterator[None]:
    """Keep two processes from installing the same thing at once."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    with lock.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _install() -> None:
    print(f"Installing the locked dependencies into {VENV}", file=sys.stderr)
    if not (PYTHON.exists() and (VENV / "bin/pip").exists()):
        venv.create(VENV, with_pip=True, symlinks=True)
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--no-deps"]
    for arguments in (["--require-hashes", "-r", str(_LOCKED_REQUIREMENTS)], ["--no-build-isolation", "-e", str(ROOT)]):
        done = subprocess.run([*pip, *arguments], capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{done.stdout}{done.stderr}\npip failed. Check the network, or delete .venv and try again.")
