"""Language rules for machines that cannot reach the Bazel Central Registry.

Bazel 7 has the rules built in, so each `rules_*` module only hands on to them. googletest, the JUnit runner and the
coverage merger are the real ones, compiled from Debian's sources.
"""

import shutil
import sys
from functools import partial
from pathlib import Path

import click

from devtools import programs, registry
from devtools.languages import java
from devtools.programs import write_text

_PYTHON = Path(sys.executable).resolve()
_SOURCES = (Path(__file__), Path(java.__file__), java.BUILDER)
_RULES = {
    "cc": ("cc_binary", "cc_import", "cc_library", "cc_test", "cc_toolchain", "cc_toolchain_suite"),
    "java": ("java_binary", "java_import", "java_library", "java_test"),
    "python": ("py_binary", "py_library", "py_runtime", "py_test"),
    "shell": ("sh_binary", "sh_library", "sh_test"),
}
# Bazel's own C++ toolchain selects on these.
_COMPILERS = ("clang", "clang-cl", "emscripten", "gcc", "mingw-gcc", "msvc-cl")
_COMPILER = """\
config_setting(
    name = "{name}",
    flag_values = {{"@bazel_tools//tools/cpp:compiler": "{name}"}},
    visibility = ["//visibility:public"],
)
"""
_PYTHON_TOOLCHAIN = f"""\
load("@bazel_tools//tools/python:toolchain.bzl", "py_runtime_pair")

py_runtime(name = "host", interpreter_path = "{_PYTHON}", python_version = "PY3", stub_shebang = "#!{_PYTHON}")
py_runtime_pair(name = "pair", py3_runtime = ":host")
toolchain(name = "toolchain", toolchain = ":pair", toolchain_type = "@bazel_tools//tools/python:toolchain_type")
"""
_GOOGLETEST = """\
package(default_visibility = ["//visibility:public"])

cc_library(
    name = "gtest",
    srcs = ["libgtest.a"],
    hdrs = glob(["include/**"]),
    includes = ["include"],
    linkopts = ["-pthread"],
)
cc_library(name = "gtest_main", srcs = ["libgtest_main.a"], deps = [":gtest"])
"""
_MODULE_LINES = {
    # Bazel refuses to override a module that nothing depends on, and every workspace depends on rules_cc.
    "rules_cc": "".join(
        f'bazel_dep(name = "{name}")\n' for name in ("googletest", "rules_jvm_external", "rules_shell")
    ),
    "rules_java": 'register_toolchains("//toolchains:all")\n',
    "rules_python": 'register_toolchains("//:all")\n',
}


def provide_stand_ins(bazel_version: str) -> Path:
    """An rc file that puts the stand-ins in place of the modules."""
    home = programs.home_for("languages", bazel_version, str(_PYTHON), *(path.read_text() for path in _SOURCES))
    return programs.install_once(home, partial(_install, bazel_version)) / "bazelrc"


def _install(bazel_version: str, home: Path) -> None:
    conda = programs.conda_install("bazel", bazel_version)
    if conda is None:
        raise click.ClickException("Language rules need the Bazel Central Registry, or else micromamba or conda.")
    print(f"Installing language rules into {home}", file=sys.stderr)
    modules, debian = home / "modules", home / "debian"
    programs.unpack_debian_packages(["googletest", *java.DEBIAN_PACKAGES], debian)
    for language, rules in _RULES.items():
        _hand_on(modules / f"rules_{language}" / language, rules)
    write_text(modules / "rules_cc/cc/compiler/BUILD", "".join(_COMPILER.format(name=name) for name in _COMPILERS))
    write_text(modules / "rules_python/BUILD", _PYTHON_TOOLCHAIN)
    _build_googletest(debian / "usr/src/googletest/googletest", modules / "googletest")
    java.write_toolchain(modules / "rules_java", debian, conda)
    java.write_maven(modules / "rules_jvm_external", debian)
    java.build_coverage_tools(home / "coverage", debian)
    flags = [registry.coverage_tools_flag(bazel_version, home / "coverage")]
    for module in sorted(modules.iterdir()):
        write_text(module / "MODULE.bazel", f'module(name = "{module.name}")\n{_MODULE_LINES.get(module.name, "")}')
        (module / "BUILD").touch()
        flags.append(f"--override_module={module.name}={module}")
    registry.write_rc(home / "bazelrc", flags)


def _hand_on(package: Path, rules: tuple[str, ...]) -> None:
    """Offer each built-in rule in a file of its name, and all of them in defs.bzl, as the real modules do."""
    macros = {rule: f"def {rule}(**attributes):\n    native.{rule}(**attributes)\n" for rule in rules}
    write_text(package / "BUILD", "")
    write_text(package / "defs.bzl", "\n".join(macros.values()))
    for rule, macro in macros.items():
        write_text(package / f"{rule}.bzl", macro)


def _build_googletest(source: Path, module: Path) -> None:
    """Compiled once, here, so that no output base pays for it."""
    shutil.copytree(source / "include", module / "include")
    for library, file in (("gtest", "gtest-all"), ("gtest_main", "gtest_main")):
        programs.call("g++", "-fPIC", "-I.", "-Iinclude", "-c", f"src/{file}.cc", cwd=source)
        programs.call("ar", "rcsD", module / f"lib{library}.a", source / f"{file}.o")
    write_text(module / "BUILD", _GOOGLETEST)
