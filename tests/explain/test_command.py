"""`explain` and the proof of a fix, on real Bazel."""

import json
import os
import signal

import pytest

from devtools.workspace import wait_until

BAD_SEED = '[ $((${TEST_RANDOM_SEED:-0} % 4)) != 1 ] || { echo "error: a <b>bad</b> draw"; false; }'
BUSY_WORD = "kill -0 $$"


def explain(workspace, *arguments):
    return workspace.testset("explain", "//:t", "--json", "-", *arguments)


def test_a_seed_is_found_kept_and_held_against_the_fix(workspace):
    workspace.package(t=BAD_SEED)
    workspace.write("CODEOWNERS", "* @shop/dice\n")
    workspace.write(".test_set_config", {"min_reliability": 0.9})
    workspace.set_states({"//:t": "burning_in"})
    workspace.commit()
    flaked = workspace.run("--effort", "converge").json["tests"]["//:t"]
    assert (flaked["state"], flaked["next"]) == ("flaky", "testset explain //:t")
    history = workspace.stored("//:t")["history"]

    done = explain(workspace, "--markdown=bug.md")
    assert (done.code, done.json["cause"]) == (0, "seed"), done.output
    assert workspace.bazel(*done.json["reproduce"]).code == 3
    assert not any(word.startswith("--runs_per_test") for word in done.json["reproduce"])
    assert workspace.stored("//:t")["history"] == history
    assert "`@shop/dice`" in (report := (workspace.root / "bug.md").read_text()) and "bad</b> draw\n```" in report
    assert "explained as seed: failed" in workspace.testset("status").stdout

    assert "same inputs as when it flaked" in workspace.testset("deflake", "//:t").stderr
    workspace.package(t=BAD_SEED.replace("% 4)) != 1", f"- {bad_seed(done)})) != 0"))
    unfixed = workspace.run("--effort", "converge").json["tests"]["//:t"]
    assert (unfixed["state"], "; now 20 of 20" in unfixed["reason"]) == ("burning_in", True), unfixed["reason"]

    workspace.package(t="true")
    fixed = workspace.run("--effort", "converge").json["tests"]["//:t"]
    assert (fixed["state"], fixed["reason"].endswith("; now 0 of 20")) == ("stable", True), fixed["reason"]


def bad_seed(done):
    return next(word for word in done.json["reproduce"] if "TEST_RANDOM_SEED" in word).rpartition("=")[2]


def test_deflake_does_not_warn_of_a_test_that_changed(workspace):
    workspace.package(t=BAD_SEED)
    workspace.set_states({"//:t": "burning_in"})
    workspace.run("--effort", "converge")
    workspace.package(t="true")
    assert workspace.testset("deflake", "//:t").stderr == ""


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core is all that there is")
def test_load(workspace):
    workspace.package(t='[ "$(nproc)" != 1 ]')
    done = explain(workspace)
    assert (done.code, done.json["cause"]) == (0, "load"), done.output
    assert workspace.bazel(*done.json["reproduce"]).code == 3

    own = explain(workspace, "--time-budget=8s", "--", "--run_under=env")
    assert (own.code, own.json["cause"], own.json["cut_short"]) == (3, None, True), own.output
    assert "--run_under" in own.json["untried"]["load"]


def test_concurrency(workspace):
    lock = workspace.outside / "lock"
    workspace.package(t={"script": f"mkdir {lock}; sleep 0.4; rmdir {lock}", "tags": ["no-sandbox"]})
    done = explain(workspace)
    assert (done.code, done.json["cause"]) == (0, "concurrency"), done.output


def test_a_broken_test_and_bad_requests(workspace):
    workspace.package(t="false", u="true")
    assert (explain(workspace, "--no-record").json["cause"], (workspace.root / ".tests").exists()) == ("broken", False)
    for arguments in (["//..."], ["//:nothing"], ["//:t", "--", "--test_filter=x"]):
        assert workspace.testset("explain", *arguments).code == 2


def test_nothing_outlives_an_interrupt(workspace):
    def busy():
        lines = workspace.call("ps", "-eo", "args").stdout.splitlines()
        return [line for line in lines if BUSY_WORD in line and f"hangs{os.getpid()}" in line]

    name = f"hangs{os.getpid()}"
    workspace.package(**{name: '[ -z "$(ps -o pid= --ppid $$ | sed 1,3d)" ] || sleep 300'})
    with workspace.in_background("explain", f"//:{name}", "--json", "-") as finish:
        wait_until(lambda: len(busy()) >= 4)
        done = finish(signal.SIGINT)
    assert (done.code, json.loads(done.stdout)["cut_short"]) == (130, True), done.output
    wait_until(lambda: not busy(), seconds=30)
