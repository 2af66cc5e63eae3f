"""Against a real remote-execution server."""

import os
import sys

import pytest

from devtools.remote_executor import remote_executor
from devtools.workspace import wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the executor runs only on Linux")

FAILING_XML = '<testsuite><testcase name="adds"><failure message="2 != 3"/></testcase></testsuite>'


@pytest.fixture
def executor(tmp_path):
    with remote_executor(tmp_path / "executor") as running:
        yield running


def test_burn_in_and_converge_with_minimal_downloads(workspace, executor):
    # Only a remote action lacks the host's /var.
    workspace.package(good="[ ! -e /var/lib ]", bad=f"echo '{FAILING_XML}' > $XML_OUTPUT_FILE; echo the reason; false")
    workspace.write(".test_set_config", {"min_reliability": 0.9})
    workspace.set_states({"//:good": "burning_in", "//:bad": "stable"})
    flags = ["--", executor.flag, "--remote_download_minimal"]
    finished = workspace.run("--effort", "converge", *flags)
    bad, good = finished.json["tests"].values()
    assert finished.code == 1
    assert (good["state"], good["runs"]) == ("stable", 5)
    assert (bad["result"], bad["runs"], bad["failing_cases"]) == ("failed", 3, ["adds"])
    assert "the reason" in bad["log_tail"]

    assert workspace.bazel("test", "//:good", *flags[1:]).code == 0
    workspace.bazel("clean")
    cached = workspace.run("//:good", *flags).json["tests"]["//:good"]
    assert (cached["result"], cached["cached"], cached["runs"], len(cached["history"])) == ("passed", True, 0, 5)


def test_a_killed_executor_gives_no_verdict_and_no_false_failure(workspace, executor):
    hang = f"sleep 120.{os.getpid()}"
    workspace.package(t=f'[ -z "$TEST_RUN_NUMBER" ] || {hang}')
    workspace.set_states({"//:t": "burning_in"})
    flags = [executor.flag, "--remote_retries=0"]
    with workspace.in_background("run", "--effort", "max", "--json", "-", "--", *flags) as finish:
        wait_until(lambda: hang in workspace.call("ps", "-eo", "args").stdout.splitlines())
        executor.kill()
        finished = finish(None)
    assert (finished.code, finished.json["tests"]["//:t"]["result"]) == (3, "inconclusive")
    assert [run["passed"] for run in workspace.stored("//:t")["history"]] == [True]
