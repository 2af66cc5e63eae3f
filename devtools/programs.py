"""Installs programs that pip cannot, in the user's cache, where every checkout shares them."""

import hashlib
import os
import platform
import shutil
import socket
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Callable, Iterable
from pathlib import Path

import click

from devtools.environment import exclusively

_BUILDIFIER_RELEASE = "https://github.com/bazelbuild/buildtools/releases/download/v8.2.1"
_BUILDIFIER_CHECKSUMS = {
    "darwin-amd64": "9f8cffceb82f4e6722a32a021cbc9a5344b386b77b9f79ee095c61d087aaea06",
    "darwin-arm64": "cfab310ae22379e69a3b1810b433c4cd2fc2c8f4a324586dfe4cc199943b8d5a",
    "linux-amd64": "6ceb7b0ab7cf66fceccc56a027d21d9cc557a7f34af37d2101edb56b92fcfa1a",
    "linux-arm64": "3baa1cf7eb41d51f462fdd1fff3a6a4d81d757275d05b2dd5f48671284e9a1a5",
}
_DOWNLOAD_TIMEOUT_SECONDS = 60

TOOLS = Path(os.environ.get("TESTSET_DEV_TOOLS") or Path.home() / ".cache/rules_test_set_dev")


def home_for(name: str, *recipe: str) -> Path:
    """A folder for each recipe, since another checkout may be running on what another recipe installed."""
    return TOOLS / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"


def install_once(home: Path, install: Callable[[Path], None]) -> Path:
    """Have `install` fill the folder, unless it has. Other processes wait, and a broken-off install starts over."""
    done = home / "installed"
    with exclusively(home.with_name(f"{home.name}.lock")):
        if not done.exists():
            shutil.rmtree(home, ignore_errors=True)
            home.mkdir()
            install(home)
            done.touch()
    return home


def conda_install(package: str, version: str) -> Path | None:
    """The prefix that holds this conda-forge package, or None if nothing here can install it."""
    prefix = TOOLS / f"{package}-{version}" / "conda"
    done = prefix.with_name("installed")
    with exclusively(prefix.with_name("conda.lock")):
        if not done.exists():
            if not conda_create(prefix, package, version):
                return None
            done.touch()
    return prefix


def conda_create(prefix: Path, package: str, version: str) -> bool:
    """Install a conda-forge package afresh at `prefix`, and say whether that worked."""
    installer = shutil.which("micromamba") or shutil.which("conda")
    if installer is None:
        return False
    print(f"Installing {package} {version} into {prefix}", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)
    options = ["--quiet", "--yes", "--prefix", str(prefix), "--override-channels", "--channel", "conda-forge"]
    return not subprocess.run([installer, "create", *options, f"{package}={version}"], stdout=2).returncode


def unpack_debian_packages(packages: Iterable[str], destination: Path) -> None:
    """Their files, without their dependencies. It needs no root, as apt is given a state folder of its own."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "partial").mkdir()
        apt = ["apt-get", "-qq", f"-oDir::State::Lists={scratch}", f"-oDir::Cache={scratch}"]
        call(*apt, "update")
        call(*apt, "download", *packages, cwd=scratch)
        for package in scratch.glob("*.deb"):
            call("dpkg", "--extract", package, destination)


def call(program: str | Path, *arguments: str | Path, cwd: Path | None = None) -> None:
    """Run one step of an install. Its output is shown only if it fails."""
    if not shutil.which(program):
        raise click.ClickException(f"{program} is needed to install the tools of the tests. Put it on the PATH.")
    done = subprocess.run([program, *arguments], cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise click.ClickException(f"{program} failed while installing the tools:\n{done.stdout}{done.stderr}")


def fetch(url: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=_DOWNLOAD_TIMEOUT_SECONDS) as response:
            content: bytes = response.read()
    except OSError as error:
        raise click.ClickException(f"{url} could not be downloaded: {error}. Check the network.") from error
    return content


def download_program(url: str, sha256: str, destination: Path) -> Path:
    """Download an executable, and keep it only if its checksum is right."""
    content = fetch(url)
    if (actual := hashlib.sha256(content).hexdigest()) != sha256:
        raise click.ClickException(f"{url} has the checksum {actual}, not {sha256}. Nothing was installed.")
    return write_program(destination, content)


def write_program(path: Path, content: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    draft.write_bytes(content)
    draft.chmod(0o755)
    return draft.replace(path)


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def host(x86_name: str) -> str:
    """The host as release files name it, such as `linux-arm64`."""
    return f"{platform.system().lower()}-{'arm64' if platform.machine() in ('arm64', 'aarch64') else x86_name}"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def actionlint() -> Path | None:
    """None if nothing here can install it."""
    prefix = conda_install("actionlint", "1.7.12")
    return prefix / "bin/actionlint" if prefix else None


def buildifier() -> Path:
    if prefix := conda_install("buildifier", "8.5.1"):
        return prefix / "bin/buildifier"
    path, name = TOOLS / "buildifier-8.2.1/buildifier", host("amd64")
    if path.exists():
        return path
    return download_program(f"{_BUILDIFIER_RELEASE}/buildifier-{name}", _BUILDIFIER_CHECKSUMS[name], path)
