"""A scratch workspace whose tests use googletest, pytest, JUnit and the shell."""

import json
import shutil
from importlib import metadata
from pathlib import Path

from devtools import programs
from devtools.workspace import BazelWorkspace

# Releases before 1.3 refuse to run as root.
_RULES_PYTHON = 'bazel_dep(name = "rules_python", version = "1.4.1")\n'
_DEPENDENCIES = """\
bazel_dep(name = "googletest", version = "1.14.0.bcr.1")
bazel_dep(name = "rules_cc", version = "0.0.16")
bazel_dep(name = "rules_java", version = "8.5.1")
bazel_dep(name = "rules_shell", version = "0.6.1")
bazel_dep(name = "pytest")
local_path_override(module_name = "pytest", path = {pytest})
"""
_LOADS = """\
load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("@rules_cc//cc:cc_test.bzl", "cc_test")
load("@rules_java//java:defs.bzl", "java_library", "java_test")
load("@rules_python//python:defs.bzl", "py_library", "py_test")
load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("@rules_test_set//rules:defs.bzl", "ci_gate", "matrix_test_set", "parameterized_test_set")
"""
_PYTEST_PACKAGES = ("iniconfig", "packaging", "pluggy", "pygments", "pytest")
_PYTEST_LIBRARY = """\
load("@rules_python//python:defs.bzl", "py_library")

py_library(
    name = "pytest",
    srcs = glob(["site/**/*.py"]),
    data = glob(["site/**/*.pyc"], allow_empty = True),
    imports = ["site"],
    visibility = ["//visibility:public"],
)
"""


class LanguageWorkspace(BazelWorkspace):
    """For the Bazel of `provide_language_bazel`. What an earlier tenant of the path compiled is not compiled again.

    C++ tests depend on `@googletest//:gtest_main`, and Python tests on `@pytest`. A `java_test` has JUnit 4 as it is.
    """

    def __init__(self, root: Path, bazel: Path) -> None:
        super().__init__(root, bazel)
        dependencies = _DEPENDENCIES.format(pytest=json.dumps(str(_provide_pytest())))
        self.write("MODULE.bazel", (root / "MODULE.bazel").read_text() + _RULES_PYTHON + dependencies)
        # Without them, the earlier tenant's results cannot answer.
        for logs in Path(f"{root}-output").glob("execroot/*/bazel-out/*/testlogs"):
            shutil.rmtree(logs)

    def rules(self, package: str, text: str) -> None:
        """Write a BUILD file that may use the rules of the four languages, and ours."""
        self.package(package, _LOADS + text)


def _provide_pytest() -> Path:
    home = programs.home_for("pytest", *map(metadata.version, _PYTEST_PACKAGES), _RULES_PYTHON, _PYTEST_LIBRARY)
    return programs.install_once(home, _copy_pytest)


def _copy_pytest(module: Path) -> None:
    """Make a Bazel module of the locked pytest that .venv holds."""
    for name in _PYTEST_PACKAGES:
        for file in metadata.files(name) or []:
            if file.suffix in (".py", ".pyc") and Path(file.locate()).exists():
                (module / "site" / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file.locate(), module / "site" / file)  # A .pyc holds its source's time.
    programs.write_text(module / "MODULE.bazel", f'module(name = "pytest")\n{_RULES_PYTHON}')
    programs.write_text(module / "BUILD.bazel", _PYTEST_LIBRARY)
