"""The stand-ins' Java: a toolchain, Bazel's JUnit runner and coverage merger, and JUnit as a Maven artifact."""

import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import click

from devtools import programs, registry
from devtools.programs import write_program, write_text

BUILDER = Path(__file__).with_name("java_builder.py")
DEBIAN_PACKAGES = (
    "bazel-bootstrap-source",
    "junit4",
    "libatinject-jsr330-api-java",
    "libescapevelocity-java",
    "libgoogle-auto-common-java",
    "libgoogle-auto-value-java",
    "libgoogle-gson-java",
    "libguava-java",
    "libhamcrest-java",
    "libjavapoet-java",
    "libjcommander-java",
    "libjsr305-java",
)

# The JUnit runner sets a security manager, which later versions refuse.
_JDK_VERSION = "17"
_JARS = "usr/share/java"
_RUNNER = "usr/src/bazel-bootstrap/src/java_tools/junitrunner/java/com/google/testing/junit"
_MERGER = "usr/src/bazel-bootstrap/tools/test/CoverageOutputGenerator/java/com/google/devtools/coverageoutputgenerator"
_RUNNER_LIBRARIES = ("atinject-jsr330-api", "guava", "hamcrest", "jsr305", "junit4")
_PUBLIC = 'package(default_visibility = ["//visibility:public"])\n'
# The runner's worker mode would need protobuf, and Bazel 7 never asks for it.
_NO_WORKER_MODE = """\
package com.google.testing.junit.runner;

class PersistentTestRunner {
  static boolean isPersistentTestRunner() { return false; }

  static int runPersistentTestRunner(String suite, String prefix, SuiteTestRunner runner) {
    throw new UnsupportedOperationException();
  }

  static Class<?> getTestClass(String name, ClassLoader loader, boolean resolve) {
    try {
      return name == null ? null : Class.forName(name);
    } catch (ClassNotFoundException absent) {
      return null;
    }
  }
}
"""
# Bazel's built-in module imports all of these repositories, and reads only the runner from them.
_EXTENSION = """\
def _tools_impl(ctx):
    for file in ctx.path(Label("//runner:BUILD")).dirname.readdir():
        ctx.symlink(file, file.basename)

_tools = repository_rule(_tools_impl)

def _toolchains_impl(_):
    _tools(name = "local_jdk")
    for suffix in ["", "_linux", "_windows", "_darwin_x86_64", "_darwin_arm64"]:
        _tools(name = "remote_java_tools" + suffix)

toolchains = module_extension(_toolchains_impl)
"""
_TOOLCHAINS = """\
load(":java_toolchain_alias.bzl", "java_runtime_alias", "java_toolchain_alias")

package(default_visibility = ["//visibility:public"])

java_runtime_alias(name = "current_java_runtime")
java_toolchain_alias(name = "current_java_toolchain")
java_runtime(name = "jdk", java_home = "{jdk}", version = {version})
java_toolchain(
    name = "javac",
    forcibly_disable_header_compilation = True,
    genclass = ["builder"],
    ijar = ["ijar"],
    java_runtime = ":jdk",
    javabuilder = ["builder"],
    javac_supports_multiplex_workers = False,
    javac_supports_workers = False,
    singlejar = ["singlejar"],
)
toolchain(name = "compile", toolchain = ":javac", toolchain_type = "@bazel_tools//tools/jdk:toolchain_type")
toolchain(name = "runtime", toolchain = ":jdk", toolchain_type = "@bazel_tools//tools/jdk:runtime_toolchain_type")
"""
_MAVEN_EXTENSION = """\
def _artifacts_impl(ctx):
    for file in ctx.path(Label("//artifacts:BUILD")).dirname.readdir():
        ctx.symlink(file, file.basename)

_artifacts = repository_rule(_artifacts_impl)

def _maven_impl(ctx):
    for module in ctx.modules:
        for install in module.tags.install:
            if install.artifacts != ["junit:junit:4.13.2"]:
                fail("The stand-in for Maven has only junit:junit:4.13.2")
            _artifacts(name = install.name)

_install = tag_class({"name": attr.string(default = "maven"), "artifacts": attr.string_list()})

maven = module_extension(_maven_impl, tag_classes = {"install": _install})
"""


def write_toolchain(module: Path, debian: Path, conda: Path) -> None:
    """Fill `rules_java`, from unpacked Debian packages and conda-forge's Bazel."""
    toolchains = module / "toolchains"
    write_text(toolchains / "BUILD", _TOOLCHAINS.format(jdk=_jdk(), version=_JDK_VERSION))
    shutil.copy(next(conda.glob("share/bazel/install/*/rules_java/toolchains/java_toolchain_alias.bzl")), toolchains)
    write_text(module / "java/common/BUILD", "")
    write_text(module / "java/common/native.bzl", "built_in = java_common\n")
    write_text(module / "java/common/java_common.bzl", 'load(":native.bzl", "built_in")\njava_common = built_in\n')
    write_text(module / "java/extensions.bzl", _EXTENSION)
    builder = shutil.copy(BUILDER, toolchains)
    _write_wrapper(toolchains / "builder", Path(sys.executable).resolve(), builder, _jdk() / "bin/javac")
    for tool in ("ijar", "singlejar"):
        _write_wrapper(toolchains / tool, conda / "bin" / tool)
    _build_runner(module / "runner", debian)


def write_maven(module: Path, debian: Path) -> None:
    """Fill `rules_jvm_external`."""
    write_text(module / "extensions.bzl", _MAVEN_EXTENSION)
    write_text(module / "artifacts/BUILD", f'{_PUBLIC}java_import(name = "junit_junit", jars = glob(["*.jar"]))\n')
    _copy_junit(debian, module / "artifacts")


def build_coverage_tools(repository: Path, debian: Path) -> None:
    write_text(repository / "REPO.bazel", "")
    flags = debian / _MERGER / "LcovMergerFlags.java"
    # Debian's JCommander no longer has this setting.
    flags.write_text(flags.read_text().replace(', optionPrefixes = "--"', ""))
    libraries = sorted(jar for jar in (debian / _JARS).glob("*.jar") if jar.exists())
    _compile(repository / "merger.jar", (debian / _MERGER).glob("*.java"), libraries)
    class_path = _class_path([repository / "merger.jar", *libraries])
    main = "com.google.devtools.coverageoutputgenerator.Main"
    _write_wrapper(repository / "merger.sh", _jdk() / "bin/java", "-cp", class_path, main)
    targets = (f'sh_binary(name = "{name}", srcs = ["merger.sh"])\n' for name in registry.COVERAGE_TOOLS)
    write_text(repository / "BUILD", _PUBLIC + "".join(targets))


def _build_runner(package: Path, debian: Path) -> None:
    write_text(package / "BUILD", f'{_PUBLIC}filegroup(name = "Runner", srcs = glob(["*.jar"]))\n')
    source = debian / _RUNNER
    write_text(source / "runner/PersistentTestRunner.java", _NO_WORKER_MODE)
    libraries = [debian / _JARS / f"{name}.jar" for name in _RUNNER_LIBRARIES]
    sources = (path for path in source.rglob("*.java") if "testing" not in path.relative_to(source).parts)
    _compile(package / "runner.jar", sources, libraries)
    _copy_junit(debian, package)


def _copy_junit(debian: Path, package: Path) -> None:
    for name in ("hamcrest", "junit4"):
        shutil.copy(debian / _JARS / f"{name}.jar", package)


def _jdk() -> Path:
    if javac := shutil.which("javac"):
        release = Path(javac).resolve().parents[1] / "release"
        if release.exists() and f'JAVA_VERSION="{_JDK_VERSION}.' in release.read_text():
            return release.parent
    if prefix := programs.conda_install("openjdk", _JDK_VERSION):
        return prefix / "lib/jvm"
    raise click.ClickException(f"JDK {_JDK_VERSION} could not be installed. Put its javac on the PATH.")


def _compile(jar: Path, sources: Iterable[Path], libraries: Iterable[Path]) -> None:
    with tempfile.TemporaryDirectory() as classes:
        options = ["-XDignore.symbol.file", "-d", classes, "-cp", _class_path(libraries)]
        programs.call(_jdk() / "bin/javac", *options, *sources)
        programs.call(_jdk() / "bin/jar", "cf", jar, "-C", classes, ".")


def _class_path(jars: Iterable[Path]) -> str:
    return ":".join(map(str, jars))


def _write_wrapper(path: Path, *command: str | Path) -> None:
    write_program(path, f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n'.encode())
