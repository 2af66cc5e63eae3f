"""A stand-in for the Bazel Central Registry, for machines that cannot reach it.

Bazel's built-in module names dependencies that a pure-Starlark workspace never loads, so they are
listed as empty modules. Language rules such as `py_test` do not work with it.
"""

import json
import re
import shlex
import shutil
import urllib.request
from functools import cache
from pathlib import Path

_CENTRAL_REGISTRY = "https://bcr.bazel.build/bazel_registry.json"
_PROBE_TIMEOUT_SECONDS = 5
_PLATFORMS_VERSIONS = ("0.0.7", "1.0.0")
_HOST_PLATFORM = 'host = use_extension("//host:extension.bzl", "host_platform")\nuse_repo(host, "host_platform")\n'
# @bazel_tools//tools/test loads this symbol, for a coverage script that plain tests never run.
_SH_BINARY = "def sh_binary(name, srcs, **kwargs):\n    native.filegroup(name = name, srcs = srcs)\n"
_COVERAGE_TOOLS = ("coverage_report_generator", "lcov_merger")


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
    _write(home / "registry/bazel_registry.json", "{}")
    built_in = (install_base / "embedded_tools/MODULE.bazel").read_text()
    modules = set(re.findall(r'bazel_dep\(name = "([^"]+)", version = "([^"]+)"', built_in))
    for name, module_version in modules | {("platforms", each) for each in _PLATFORMS_VERSIONS}:
        _write_module(home / "registry", name, module_version, install_base)
    # Otherwise `bazel query deps(...)` on any test would download the coverage tools.
    _write(home / "coverage/REPO.bazel", "")
    targets = (f'filegroup(name = "{name}", visibility = ["//visibility:public"])\n' for name in _COVERAGE_TOOLS)
    _write(home / "coverage/BUILD", "".join(targets))
    is_bazel_7 = version.startswith("7.")
    coverage = ("~" if is_bazel_7 else "+").join(
        ["bazel_tools", "remote_coverage_tools_extension", "remote_coverage_tools"]
    )
    flags = [
        f"--registry={(home / 'registry').as_uri()}",
        "--lockfile_mode=off",
        f"--override_repository={coverage}={home / 'coverage'}",
        *(["--noenable_workspace"] if is_bazel_7 else []),
    ]
    _write(rc, "".join(f"common {shlex.quote(flag)}\n" for flag in flags))


def _write_module(registry: Path, name: str, version: str, install_base: Path) -> None:
    source = registry / "sources" / name / version
    module = f'module(name = "{name}", version = "{version}", compatibility_level = 1)\n'
    if name == "platforms":
        shutil.copytree(install_base / "platforms", source)
        module += _HOST_PLATFORM
    else:
        _write(source / "BUILD", "")
    if name == "rules_shell":
        _write(source / "shell/BUILD", "")
        _write(source / "shell/sh_binary.bzl", _SH_BINARY)
    entry = registry / "modules" / name / version
    _write(source / "MODULE.bazel", module)
    _write(entry / "MODULE.bazel", module)
    _write(entry / "source.json", json.dumps({"type": "local_path", "path": str(source)}))


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
