"""A stand-in for the Bazel Central Registry, for machines that cannot reach it.

Bazel's built-in module names dependencies that a pure-Starlark workspace never loads, so they are
listed as empty modules. `devtools.languages` puts working language rules in their place.
"""

import json
import re
import shlex
import shutil
import urllib.request
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from devtools.programs import write_text

_CENTRAL_REGISTRY = "https://bcr.bazel.build/bazel_registry.json"
_PROBE_TIMEOUT_SECONDS = 5
_PLATFORMS_VERSIONS = ("0.0.7", "1.0.0")
_HOST_PLATFORM = 'host = use_extension("//host:extension.bzl", "host_platform")\nuse_repo(host, "host_platform")\n'
# @bazel_tools//tools/test loads this symbol, for a coverage script that plain tests never run.
_SH_BINARY = "def sh_binary(name, srcs, **kwargs):\n    native.filegroup(name = name, srcs = srcs)\n"
COVERAGE_TOOLS = ("coverage_report_generator", "lcov_merger")


@cache
def central_registry_is_reachable() -> bool:
    try:
        urllib.request.urlopen(_CENTRAL_REGISTRY, timeout=_PROBE_TIMEOUT_SECONDS).close()
    except OSError:
        return False
    return True


def write_offline_setup(rc: Path, install_base: Path, version: str) -> None:
    """Write a registry for this Bazel, and beside it the rc file that uses it."""
    home = rc.parent
    shutil.rmtree(home, ignore_errors=True)
    write_text(home / "registry/bazel_registry.json", "{}")
    built_in = (install_base / "embedded_tools/MODULE.bazel").read_text()
    modules = set(re.findall(r'bazel_dep\(name = "([^"]+)", version = "([^"]+)"', built_in))
    for name, module_version in modules | {("platforms", each) for each in _PLATFORMS_VERSIONS}:
        _write_module(home / "registry", name, module_version, install_base)
    # Otherwise `bazel query deps(...)` on any test would download the coverage tools.
    write_text(home / "coverage/REPO.bazel", "")
    targets = (f'filegroup(name = "{name}", visibility = ["//visibility:public"])\n' for name in COVERAGE_TOOLS)
    write_text(home / "coverage/BUILD", "".join(targets))
    flags = [
        f"--registry={(home / 'registry').as_uri()}",
        "--lockfile_mode=off",
        coverage_tools_flag(version, home / "coverage"),
        *(["--noenable_workspace"] if version.startswith("7.") else []),
    ]
    write_rc(rc, flags)


def coverage_tools_flag(version: str, folder: Path) -> str:
    """Has this version of Bazel take its coverage tools from a folder."""
    parts = ["bazel_tools", "remote_coverage_tools_extension", "remote_coverage_tools"]
    return f"--override_repository={('~' if version.startswith('7.') else '+').join(parts)}={folder}"


def write_rc(rc: Path, flags: Iterable[str]) -> None:
    write_text(rc, "".join(f"common {shlex.quote(flag)}\n" for flag in flags))


def _write_module(registry: Path, name: str, version: str, install_base: Path) -> None:
    source = registry / "sources" / name / version
    module = f'module(name = "{name}", version = "{version}", compatibility_level = 1)\n'
    if name == "platforms":
        shutil.copytree(install_base / "platforms", source)
        module += _HOST_PLATFORM
    else:
        write_text(source / "BUILD", "")
    if name == "rules_shell":
        write_text(source / "shell/BUILD", "")
        write_text(source / "shell/sh_binary.bzl", _SH_BINARY)
    entry = registry / "modules" / name / version
    write_text(source / "MODULE.bazel", module)
    write_text(entry / "MODULE.bazel", module)
    write_text(entry / "source.json", json.dumps({"type": "local_path", "path": str(source)}))
