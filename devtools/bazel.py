"""Provides a working Bazel."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from devtools import programs, registry
from devtools.environment import ROOT, exclusively
from devtools.languages.stand_ins import provide_stand_ins
from orchestrator.bazel.locate import find_bazel
from orchestrator.model.errors import UsageError

CURRENT = (ROOT / ".bazelversion").read_text().strip()
OLDEST = "7.7.1"
_OFFLINE_RC = "offline/bazelrc"
_RELEASES = "https://github.com/bazelbuild/bazel/releases/download"


def provide_bazel(version: str | None = None) -> Path:
    """A launcher for that version. With none, the user's own Bazel if there is one."""
    if version is None:
        try:
            own = find_bazel(None, Path.cwd())
        except UsageError:
            return provide_bazel(CURRENT)
        if own.is_relative_to(programs.TOOLS) or registry.central_registry_is_reachable():
            return own
        return _write_launcher(programs.home_for("bazel", str(own)), [str(own)], [])
    return _write_launcher(programs.TOOLS / f"bazel-{version}", *_install(version))


def provide_language_bazel() -> Path:
    """The oldest Bazel, with rules for C++, Python, Java and shell: the registry's if it answers, else stand-ins."""
    plain = provide_bazel(OLDEST)
    if registry.central_registry_is_reachable():
        return plain
    rc = provide_stand_ins(OLDEST)
    offline = programs.TOOLS / f"bazel-{OLDEST}" / _OFFLINE_RC
    program, startup_flags = _install(OLDEST)
    return _write_script(rc.parent, program, [*startup_flags, f"--bazelrc={offline}", f"--bazelrc={rc}"])


def for_small_workspaces(bazel: Path) -> Path:
    """The same Bazel without Java's optimising compiler, which costs the tests more processor time than it saves."""
    home = programs.home_for("small-bazel", str(bazel))
    return _write_script(home, [str(bazel)], ["--host_jvm_args=-XX:TieredStopAtLevel=1"])


def download_release(version: str, destination: Path, releases: str = _RELEASES) -> Path:
    if destination.exists():
        return destination
    url = f"{releases}/{version}/bazel-{version}-{programs.host('x86_64')}"
    checksum = programs.fetch(f"{url}.sha256").decode(errors="replace").partition(" ")[0].strip()
    return programs.download_program(url, checksum, destination)


def environment_with(bazel: Path) -> dict[str, str]:
    """An environment in which both `bazel` and `testset` mean ours."""
    path = os.pathsep.join([str(bazel.parent), str(ROOT / ".venv/bin"), os.environ.get("PATH", os.defpath)])
    return {**os.environ, "BAZEL": str(bazel), "PATH": path}


def _install(version: str) -> tuple[list[str], list[str]]:
    """The program, and the startup flags that it needs."""
    if prefix := programs.conda_install("bazel", version):
        # Conda's own `bazel` script splits arguments at spaces, and only the install base that it unpacked works.
        java, root = f"JAVA_HOME={prefix}/lib/jvm", f"--output_user_root={prefix}/share/bazel"
        return ["env", java, f"{prefix}/bin/bazel-real"], [root]
    return [str(download_release(version, programs.TOOLS / f"bazel-{version}/release"))], []


def _write_launcher(home: Path, program: list[str], startup_flags: list[str]) -> Path:
    with exclusively(home / "launcher.lock"):
        if not registry.central_registry_is_reachable():
            rc = home / _OFFLINE_RC
            if not rc.exists():
                registry.write_offline_setup(rc, *_inspect([*program, *startup_flags]))
            startup_flags = [*startup_flags, f"--bazelrc={rc}"]
        return _write_script(home, program, startup_flags)


def _write_script(home: Path, program: list[str], startup_flags: list[str]) -> Path:
    # Bazel takes --version only when it stands alone.
    version = f'[ "$*" != --version ] || exec {shlex.join(program)} --version'
    script = f'#!/bin/sh\n{version}\nexec {shlex.join([*program, *startup_flags])} "$@"\n'
    return programs.write_program(home / "bin/bazel", script.encode())


def _inspect(command: list[str]) -> tuple[Path, str]:
    """That Bazel's install base and version."""
    with tempfile.TemporaryDirectory() as workspace:
        Path(workspace, "MODULE.bazel").touch()
        asked = [*command, "--batch", f"--output_base={workspace}/out", "info", "install_base", "release"]
        lines = subprocess.run(asked, cwd=workspace, check=True, capture_output=True, text=True).stdout.splitlines()
    answers = dict(line.split(": ", 1) for line in lines)
    return Path(answers["install_base"]), answers["release"].removeprefix("release ")
