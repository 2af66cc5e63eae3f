"""Fuzzes the readers with atheris, each in a process of its own."""

import importlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from devtools import programs
from devtools.environment import PYTHON, ROOT

# Not among the locked requirements: it has wheels for few platforms, and nothing else needs it.
_ATHERIS = "atheris==3.0.0"
_HOME = programs.TOOLS / _ATHERIS.replace("==", "-")
_HANG_SECONDS = 60


def fuzz(readers: Sequence[str], seconds: int) -> Iterator[tuple[str, bool, str]]:
    """For each reader, whether it held, and the end of the fuzzer's log."""
    if not (_HOME / "atheris").exists():
        subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", f"--target={_HOME}", _ATHERIS], check=True)
    running = {}
    for reader in readers:
        with (_HOME / f"{reader}.log").open("wb") as log:
            command = [str(PYTHON), "-m", "devtools.fuzz", reader, str(seconds)]
            running[reader] = subprocess.Popen(command, cwd=ROOT, stdout=log, stderr=log)
    for reader, process in running.items():
        held = process.wait() == 0
        lines = (_HOME / f"{reader}.log").read_text(errors="replace").splitlines()
        yield reader, held, "\n".join(lines[-1 if held else -30 :])


def _fuzz_here(reader: str, seconds: str) -> None:
    sys.path.append(str(_HOME))
    atheris = importlib.import_module("atheris")
    with atheris.instrument_imports(include=["orchestrator"]):
        from devtools.fuzz_targets import TARGETS

    target, corpus = TARGETS[reader], _HOME / f"{reader}-corpus"
    corpus.mkdir(exist_ok=True)
    for index, seed in enumerate(target.seeds()):
        (corpus / f"seed-{index}").write_bytes(seed)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "input")

        def try_input(data: bytes) -> None:
            path.write_bytes(data)
            target.read(path)

        limits = [f"-max_total_time={seconds}", f"-timeout={_HANG_SECONDS}", f"-artifact_prefix={_HOME}/{reader}-"]
        atheris.Setup([reader, str(corpus), *limits], try_input)
        atheris.Fuzz()


if __name__ == "__main__":
    _fuzz_here(*sys.argv[1:])
