"""Generates the Python messages from proto/."""

import subprocess
import sys
import tempfile
from pathlib import Path

from devtools.environment import ROOT

_PACKAGE = Path("orchestrator/bazel/proto")


def generated_files() -> dict[Path, str]:
    """The path and the text of each generated module."""
    sources = [str(_PACKAGE / source.name) for source in sorted((ROOT / "proto").glob("*.proto"))]
    with tempfile.TemporaryDirectory() as out:
        options = [f"--proto_path={_PACKAGE}=proto", f"--python_out={out}", f"--pyi_out={out}"]
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options, *sources], cwd=ROOT, check=True)
        return {ROOT / path.relative_to(out): path.read_text() for path in Path(out).rglob("*_pb2.py*")}
