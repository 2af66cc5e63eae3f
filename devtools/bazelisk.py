"""Provides Bazelisk, from the npm package of its makers."""

import base64
import hashlib
import shutil
import tarfile
from pathlib import Path

import click

from devtools import programs

_VERSION = "1.28.1"
_SHA512 = "K21x83NXOtd0yb2qzjMES3UV4xEWZ1q1vnXFhADA1u7IoiMVQkJAVQRK3oZ5txpnrGafY15HS+YYr2nmsEP4Tg=="


def provide_bazelisk() -> Path:
    return programs.install_once(programs.TOOLS / f"bazelisk-{_VERSION}", _install) / "bazelisk"


def _install(home: Path) -> None:
    npm: list[str | Path] = ["npm"]
    if not shutil.which("npm") and (prefix := programs.conda_install("nodejs", "22")):
        npm = [prefix / "bin/node", prefix / "bin/npm"]
    programs.call(*npm, "pack", f"@bazel/bazelisk@{_VERSION}", cwd=home)
    package = home / f"bazel-bazelisk-{_VERSION}.tgz"
    if base64.b64encode(hashlib.sha512(package.read_bytes()).digest()).decode() != _SHA512:
        raise click.ClickException(f"{package} does not have the checksum {_SHA512}. Nothing was installed.")
    with tarfile.open(package) as archive:
        program = archive.extractfile(f"package/bazelisk-{programs.host('amd64').replace('-', '_')}")
        assert program
        programs.write_program(home / "bazelisk", program.read())
    package.unlink()
