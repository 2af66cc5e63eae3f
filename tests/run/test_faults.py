"""Real faults in the middle of real rounds."""

import os
import signal
import sys
from pathlib import Path

import pytest

from devtools.environment import VENV
from devtools.workspace import wait_until

ONE_AT_A_TIME = ("--", "--local_test_jobs=1")


def hanging_at(workspace, execution):
    """A test that passes, but hangs on that execution, and the file that then holds its process id."""
    marker = workspace.outside / "pid"
    hang = f"echo $$ > {marker}.new; mv {marker}.new {marker}; exec sleep 600"
    return workspace.counting("t", f"[ $n != {execution} ] || {{ {hang}; }}"), marker


def is_gone(pid):
    status = Path(f"/proc/{pid}/status")
    return not status.exists() or "zombie" in status.read_text()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_stops_the_tests_and_saves_the_finished_runs(workspace, number):
    test, marker = hanging_at(workspace, 5)
    workspace.package(t=test)
    with workspace.in_background("run", "--effort", "max", "--json", "-", *ONE_AT_A_TIME) as finish:
        wait_until(marker.exists)
        finished = finish(number)
    assert (finished.code, finished.json["verdict"]) == (130, "inconclusive")
    assert [run["passed"] for run in workspace.stored("//:t")["history"]] == [True] * 4
    wait_until(lambda: is_gone(int(marker.read_text())), 30)


def test_a_kill_leaves_no_file_with_the_environment_or_the_flags(workspace):
    test, marker = hanging_at(workspace, 1)
    workspace.package(t=test)
    (temporary := workspace.outside / "tmp").mkdir()
    workspace.environment |= {"TMPDIR": str(temporary), "DATABASE_PASSWORD": "correct-horse"}
    with workspace.in_background("run") as finish:
        wait_until(marker.exists)
        wait_until(lambda: not list(temporary.glob("*/events")))
        assert [path for path in temporary.rglob("*") if path.is_file() and b"correct-horse" in path.read_bytes()] == []
        finish(signal.SIGKILL)
    os.kill(int(marker.read_text()), signal.SIGKILL)
    wait_until(lambda: not list(temporary.glob("testset-*")), 30)


def test_a_killed_server_costs_a_round_and_no_verdict(workspace):
    test, marker = hanging_at(workspace, 1)
    workspace.package(t=test)
    server = int(workspace.bazel("info", "server_pid").stdout)
    with workspace.in_background("run", "--json", "-") as finish:
        wait_until(marker.exists)
        os.kill(server, signal.SIGKILL)
        finished = finish(None)
    if not is_gone(pid := int(marker.read_text())):
        os.kill(pid, signal.SIGKILL)
    assert (finished.code, finished.json["bazel_invocations"]) == (0, 2)
    assert [run["passed"] for run in workspace.stored("//:t")["history"]] == [True]


def test_a_stalled_bazel_is_ended(workspace):
    workspace.package(t="sleep 600")
    workspace.bazel("build", "//:t")
    workspace.write(".test_set_config", {"stall_timeout": 8, "max_reruns": 0})
    finished = workspace.run()
    assert (finished.code, finished.json["tests"]["//:t"]["result"]) == (3, "inconclusive")
    assert "stall_timeout" in finished.json["tests"]["//:t"]["reason"]


def test_inconclusive_exit_codes_are_retried_and_never_recorded(workspace):
    workspace.package(down="exit 75", blip=workspace.counting("blip", "[ $n -gt 1 ] || exit 75"))
    workspace.write(".test_set_config", {"inconclusive_exit_codes": [75]})
    finished = workspace.run("--effort", "converge")
    tests = finished.json["tests"]
    assert (finished.code, finished.json["bazel_invocations"]) == (3, 3)
    assert [(test["result"], len(test["history"])) for test in tests.values()] == [("passed", 1), ("inconclusive", 0)]


def test_a_failed_download_is_no_build_failure(workspace):
    download = f'file(name = "dep", urls = ["file://{workspace.outside}/absent"])'
    with (workspace.root / "MODULE.bazel").open("a") as module:
        module.write(f'file = use_repo_rule("@bazel_tools//tools/build_defs/repo:http.bzl", "http_file")\n{download}\n')
    workspace.package(t={"script": "true", "data": ["@dep//file"]}, other="true")
    finished = workspace.run()
    assert finished.code == 3
    assert [test["result"] for test in finished.json["tests"].values()] == ["passed", "inconclusive"]


@pytest.mark.parametrize("ending", ["exit 0", "exit 1", "exit 37", "kill -9 $$"])
def test_a_bazel_that_reports_nothing_is_never_green(folder, ending):
    folder.write("MODULE.bazel", "")
    folder.write("bazel", f"#!/bin/sh\n{ending}\n").chmod(0o755)
    assert folder.testset("run", "--bazel", "./bazel").code == 3


def test_a_gigabyte_of_output_needs_little_memory(workspace):
    # The test writes its own XML, or Bazel would spend minutes escaping the log for one.
    workspace.package(t="echo '<testsuites/>' > $XML_OUTPUT_FILE; yes $(seq 50) | head -c 1G; echo the end; false")
    measure = (
        "import atexit, resource, sys; from orchestrator.cli.main import main;"
        "atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, file=sys.stderr)); main()"
    )
    finished = workspace.call(VENV / "bin/python", "-c", measure, "run", "--json", "-")
    (workspace.root / "bazel-testlogs/t/test.log").unlink()
    assert finished.code == 1
    assert finished.json["tests"]["//:t"]["log_tail"].endswith("the end")
    kilobytes = int(finished.stderr.split()[-1]) // (1024 if sys.platform == "darwin" else 1)
    assert kilobytes < 300_000
