"""Finds the Bazel to call, and the environment to call it in."""

import os
import shutil
from pathlib import Path

from orchestrator.model.errors import UsageError

# `bazel run` sets these for us. Bazel would take TEST_TMPDIR as a reason to start a second server.
_SET_BY_BAZEL_RUN = (
    "BUILD_EXECROOT",
    "BUILD_ID",
    "BUILD_WORKING_DIRECTORY",
    "BUILD_WORKSPACE_DIRECTORY",
    "GTEST_",
    "GUNIT_",
    "JAVA_RUNFILES",
    "PYTHON_RUNFILES",
    "RUNFILES_",
    "RUN_UNDER_RUNFILES",
    "TEST_",
    "TESTSET_FIXED_VARIABLES",
    "XML_OUTPUT_FILE",
)


def find_bazel(chosen: str | None, here: Path) -> Path:
    """`--bazel`, else `$BAZEL`, else `bazelisk` or `bazel` on the PATH."""
    named = chosen or os.environ.get("BAZEL")
    for name in [named] if named else ["bazelisk", "bazel"]:
        if found := shutil.which(str(here / Path(name).expanduser()) if os.sep in name else name):
            return Path(found).absolute()
    problem = f"{named} is not a program that can be run" if named else "neither bazelisk nor bazel is on the PATH"
    raise UsageError(f"Bazel was not found: {problem}", "Install it, or name it with --bazel PATH or $BAZEL.")


def bazel_environment() -> dict[str, str]:
    """The user's own environment, as nearly as it can be recovered, so that Bazel's caches still hold."""
    if "BUILD_WORKSPACE_DIRECTORY" not in os.environ:
        return dict(os.environ)
    under_test_rule = "TEST_SRCDIR" in os.environ
    dropped = tuple(prefix for prefix in _SET_BY_BAZEL_RUN if under_test_rule or prefix != "TEST_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    if under_test_rule:
        environment["PATH"] = environment.get("PATH", os.defpath).removeprefix(".:")
    if "BAZELISK_SKIP_WRAPPER" in environment:
        _undo_bazelisk(environment)
    return environment


def _undo_bazelisk(environment: dict[str, str]) -> None:
    """Bazelisk started the `bazel run` that started us. Called again, it must do just what it did then."""
    # It sets BAZEL_REAL only where it went through tools/bazel. That stays, for we may call tools/bazel ourselves.
    if "BAZEL_REAL" in environment:
        del environment["BAZELISK_SKIP_WRAPPER"]
    # It put the folder of what it ran first on the PATH, and will again. Another PATH can mean a whole new build.
    first, _, rest = environment.get("PATH", "").partition(os.pathsep)
    named = environment.get("BAZEL") or "bazelisk"
    if shutil.which("bazel", path=first) and (found := shutil.which(named)) and Path(found).parent != Path(first):
        environment["PATH"] = rest
