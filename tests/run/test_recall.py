"""What is remembered between commands spares Bazel calls, and never changes a verdict."""

import shutil

import pytest

from devtools.environment import ROOT
from devtools.programs import write_program

# A repository whose content follows a variable, so that no file shows when it is out of date.
CHOICE = """
def _choice(ctx):
    ctx.file("BUILD", "")
    ctx.file("choice.bzl", "CHOICE = %r" % ctx.getenv("CHOICE", ""))

choice = repository_rule(_choice)
"""
WINDOWS = ["@platforms//os:windows"]


@pytest.fixture
def run(workspace):
    """`testset run` through a wrapper that adds the flags in $EXTRA. The answer ends with Bazel's commands."""
    # A file that another test leaves in our checkout would count as a change to the module.
    module = workspace.outside / "module"
    for folder in ("rules", "requirements"):
        shutil.copytree(ROOT / folder, module / folder)
    for file in ("MODULE.bazel", "BUILD.bazel"):
        shutil.copy(ROOT / file, module)
    workspace.write("MODULE.bazel", (workspace.root / "MODULE.bazel").read_text().replace(str(ROOT), str(module)))
    calls = workspace.outside / "calls"
    script = f"""#!/bin/sh
        for word; do case $word in test | query | cquery) echo $word >> {calls}; break ;; esac; done
        [ $word = query ] && EXTRA=
        exec {workspace.environment["BAZEL"]} "$@" $EXTRA"""
    wrapper = write_program(workspace.outside / "bazel", script.encode())

    def call(**environment):
        calls.write_text("")
        done = workspace.testset("run", "--json", "-", "--effort", "converge", BAZEL=str(wrapper), **environment)
        results = {label.partition(":")[2]: test["result"] for label, test in done.json["tests"].items()}
        return done.code, results, calls.read_text().split()

    return call


def with_choice(workspace, build):
    workspace.write("choice.bzl", CHOICE)
    with (workspace.root / "MODULE.bazel").open("a") as module:
        module.write('use_repo_rule("//:choice.bzl", "choice")(name = "choice")\n')
    workspace.package("p", f'load("@choice//:choice.bzl", "CHOICE")\n{build}', ok="true")
    workspace.commit()


def test_one_call_does_until_a_file_that_defines_targets_changes(workspace, run):
    tests = {"ok": {"script": "grep -q good p/data", "data": ["data"]}}
    tests["windows"] = {"script": "false", "target_compatible_with": WINDOWS}
    workspace.package("p", 'test_set_test(name = "w", test = ":off", disabled = "no")', off="false", **tests)
    workspace.write("p/data", "good")
    workspace.commit()
    expected = {"ok": "passed", "off": "skipped", "windows": "skipped"}
    assert run()[:2] == (0, expected)
    assert run() == (0, expected, ["test"])
    workspace.write("p/data", "as good")
    assert run() == (0, expected, ["test"])
    workspace.package("p", off="false", **tests)
    assert run()[:2] == (1, expected | {"off": "failed"})


@pytest.mark.parametrize(
    "build",
    [
        'script_test(name = "bad", script = "false", tags = [] if CHOICE else ["manual"])',
        f'script_test(name = "bad", script = "false", target_compatible_with = [] if CHOICE else {WINDOWS})',
        'script_test(name = "bad", script = "false")\n'
        'test_set_test(name = "w", test = ":bad", disabled = "" if CHOICE else "no")',
    ],
    ids=["manual", "incompatible", "disabled"],
)
def test_a_test_that_only_a_variable_brings_in_is_run(workspace, run, build):
    with_choice(workspace, build)
    assert run()[0] == 0
    assert run()[::2] == (0, ["test"])
    assert run(CHOICE="yes")[:2] == (1, {"ok": "passed", "bad": "failed"})


def test_flags_from_a_wrapper_choose_the_tests(workspace, run):
    workspace.package(ok="true", bad={"script": "false", "tags": ["slow"]})
    workspace.commit()
    assert run(EXTRA="--test_tag_filters=-slow")[:2] == (0, {"ok": "passed"})
    assert run()[:2] == (1, {"ok": "passed", "bad": "failed"})
    assert run(EXTRA="--test_tag_filters=-slow")[:2] == (0, {"ok": "passed"})


def test_patterns_that_an_rc_file_gains_are_run(workspace, run):
    workspace.package(ok="true", bad={"script": "false", "tags": ["manual"]})
    more = workspace.outside / "more"
    with (workspace.root / ".bazelrc").open("a") as rc:
        rc.write(f"try-import {more}\n")
    workspace.commit()
    assert run()[:2] == (0, {"ok": "passed"})
    more.write_text("test -- //:ok //:bad\n")
    assert run()[:2] == (1, {"ok": "passed", "bad": "failed"})


def test_a_failure_in_a_round_that_was_planned_wrongly_is_kept_and_can_be_excused(workspace, run):
    workspace.package(flaky=workspace.counting("flaky", "[ $n != 2 ]"))
    workspace.commit()
    assert run()[:2] == (0, {"flaky": "passed"})
    assert run(EXTRA="--test_env=NEW=1")[:2] == (0, {"flaky": "flake"})
    first, failure, *reruns = workspace.stored("//:flaky")["history"]
    assert not failure["passed"] and {run["inputs"] for run in reruns} == {failure["inputs"]} != {first["inputs"]}
