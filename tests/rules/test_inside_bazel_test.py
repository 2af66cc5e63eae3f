"""`bazel test` of a set or a gate."""

import json
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from devtools.environment import VENV
from devtools.workspace import wait_until

EVERY_FOURTH_FAILS = "[ $((${TEST_RUN_NUMBER:-1} % 4)) != 0 ]"
LOAD_GATE = 'load("@rules_test_set//rules:defs.bzl", "ci_gate")\n'


def results(report):
    return {label.partition(":")[2]: (test["result"], test["runs"]) for label, test in report["tests"].items()}


def test_runs_are_left_for_ingest_and_nothing_else_is_written(sets_on_each_bazel):
    sets, workspace = sets_on_each_bazel, sets_on_each_bazel.workspace
    workspace.package(
        "pkg",
        'test_set(name = "set", tests = [":steady", ":once"])',
        steady="true",
        once=workspace.counting("once", '[ "$n" != 1 ]'),
    )
    workspace.set_states({"//pkg:steady": "burning_in"})
    workspace.write(".gitignore", "/bazel-*\n/events\nMODULE.bazel.lock\n")
    workspace.commit()

    finished, report = sets.test("//pkg:set", "--test_arg=--effort=converge", "--build_event_binary_file=events")

    assert finished.code == 0, finished.output
    assert results(report)["steady"] == ("passed", 63) and results(report)["once"][0] == "flake"
    assert report["bazel_invocations"] == 0
    assert workspace.git("status", "--porcelain") == ""
    assert not any((workspace.root / "bazel-bin/pkg/set.sh.runfiles").rglob("__pycache__"))
    cases = ElementTree.parse(sets.logs_of("//pkg:set") / "test.xml").iter("testcase")
    assert {case.get("name"): [child.tag for child in case] for case in cases} == {
        "//pkg:once": ["flakyFailure"],
        "//pkg:steady": [],
    }

    for _ in range(2):
        assert workspace.testset("ingest", "events").code == 0
        assert workspace.stored("//pkg:steady")["state"] == "stable"
        assert len(workspace.stored("//pkg:steady")["history"]) == 63
        assert len(workspace.stored("//pkg:once")["history"]) == workspace.executions("once")


def test_flags_outrank_a_gate_which_outranks_the_config(sets):
    workspace = sets.workspace
    gates = """
test_set(name = "set", tests = [":broken"])
ci_gate(name = "by_config", test_set = ":set", effort = "converge")
ci_gate(name = "gate", test_set = ":set", effort = "converge", max_reruns = 2, record = False)
ci_gate(name = "no_reruns", test_set = ":set", effort = "converge", max_reruns = 0)
"""
    workspace.package("pkg", LOAD_GATE + gates, broken="echo the reason; false")
    workspace.write(".test_set_config", {"max_reruns": 4})

    finished, report = sets.test("//pkg:by_config")
    assert (finished.code, results(report)) == (3, {"broken": ("failed", 5)})
    assert (workspace.root / report["tests"]["//pkg:broken"]["log_path"]).read_text() == "the reason\n"
    assert results(sets.test("//pkg:gate")[1]) == {"broken": ("failed", 3)}
    assert results(sets.test("//pkg:no_reruns")[1]) == {"broken": ("failed", 1)}
    assert results(sets.test("//pkg:gate", "--test_arg=--max-reruns=1")[1]) == {"broken": ("failed", 2)}
    assert results(sets.run("//pkg:gate")[1]) == {"broken": ("failed", 3)}
    finished, report = sets.run("//pkg:gate", "--max-reruns", "1")
    assert (finished.code, results(report)) == (1, {"broken": ("failed", 2)})
    assert not (workspace.root / ".tests/status").exists()


def test_a_gate_looks_for_dodging_only_where_there_is_a_repository(sets):
    gate = (
        'test_set(name = "set", tests = [":fine"])\nci_gate(name = "gate", test_set = ":set", dodging = "no-such-base")'
    )
    sets.workspace.package("pkg", LOAD_GATE + gate, fine="true")
    sets.workspace.commit()

    assert sets.test("//pkg:gate")[0].code == 0
    refused = sets.workspace.bazel("run", "//pkg:gate")
    assert refused.code == 2 and "no-such-base" in refused.stdout.partition("Error: ")[2]


def test_the_config_and_the_status_file_are_inputs_as_they_come_and_go(sets):
    workspace = sets.workspace
    gate = """
test_set(name = "set", tests = [":fine", ":broken"])
ci_gate(name = "gate", test_set = ":set", mode = "detection")
"""
    workspace.package("pkg", LOAD_GATE + gate, fine="true", broken="false")

    def status(name):
        return {"tests": {f"@@//pkg:{name}": {"state": "stable", "history": []}}}

    def outcome():
        finished, report = sets.test("//pkg:gate")
        return finished.code, report["exit_code"], list(results(report))

    assert outcome() == (3, 4, [])
    workspace.write(".tests/status", status("fine"))
    assert outcome() == (0, 0, ["fine"])
    workspace.write(".tests/status", status("broken"))
    assert outcome() == (3, 1, ["broken"])
    workspace.write("ci/history.json", status("fine"))
    for encoding in ("utf-8-sig", "utf-16"):
        workspace.write(".test_set_config", json.dumps({"status_file": "ci/history.json"}).encode(encoding))
        assert outcome() == (0, 0, ["fine"])

    for config, complaint in [("{", "not valid JSON"), ({"history_url": "sqlite:///history.db"}, "history_url")]:
        workspace.write(".test_set_config", config)
        finished = workspace.bazel("test", "//pkg:gate", "--test_output=all", "--test_arg=--json=report.json")
        assert finished.code == 3 and complaint in finished.output and "Traceback" not in finished.output


def test_a_pass_that_rests_on_a_mute_ends_with_it(sets):
    workspace = sets.workspace
    workspace.package("pkg", 'test_set(name = "set", tests = [":broken"])', broken="false")
    workspace.set_states({"//pkg:broken": "stable"})
    assert workspace.testset("mute", "//pkg:broken", "--reason", "an outage", "--until", "1d").code == 0

    assert sets.test("//pkg:set")[0].code == 0
    assert "(cached)" not in sets.test("//pkg:set", "--build_event_binary_file=events")[0].output
    assert workspace.testset("ingest", "events").code == 0

    assert workspace.testset("unmute", "//pkg:broken").code == 0
    replayed = workspace.testset("ingest", "events", "--json", "-")
    assert (replayed.code, results(replayed.json)["broken"]) == (1, ("failed", 1))
    assert sets.test("//pkg:set")[0].code == 3


def test_runs_are_apart_from_each_other(sets):
    workspace = sets.workspace
    alone = f'mkdir "{workspace.outside}/busy"; sleep 0.02; rmdir "{workspace.outside}/busy"'
    workspace.package(
        "pkg",
        'test_suite(name = "all_here")\ntest_set(name = "set", tests = [":all_here"])',
        litters='[ ! -e litter ]; [ ! -e "$TEST_TMPDIR/litter" ]; touch litter "$TEST_TMPDIR/litter"',
        needs_litter="[ -e pkg/litter ] || { touch pkg/litter; false; }",
        exclusive={"script": alone, "tags": ["exclusive", "no-sandbox", "external"]},
        numbered=EVERY_FOURTH_FAILS,
    )

    _, report = sets.test("//pkg:set", "--test_arg=--effort=max", "--test_arg=--max-reruns=9")

    found = results(report)
    assert (found["litters"], found["exclusive"]) == (("passed", 10), ("passed", 10))
    assert (found["needs_litter"][0], found["numbered"][0]) == ("failed", "flake")


def _has_ended(pid_file):
    pid = int(pid_file.read_text())
    try:
        os.kill(pid, 0)
        # In a container, nothing may be there to collect an orphan that has died.
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except OSError as error:
        return isinstance(error, ProcessLookupError)


def test_no_process_outlives_its_run_and_an_interrupt_keeps_finished_runs(sets):
    workspace, outside = sets.workspace, sets.workspace.outside
    workspace.package(
        "pkg",
        'test_set_test(name = "last", test = ":hangs", depends_on = [":leaves", ":times_out"])\n'
        'test_set(name = "set", tests = [":leaves", ":times_out", ":last"])',
        leaves=f"sleep 600 & echo $! > {outside}/left",
        times_out={
            "script": f"[ -e {outside}/late ] || {{ sleep 600 & echo $! > {outside}/late; wait; }}",
            "timeout": "short",
        },
        hangs=f"trap '' TERM; sleep 600 & echo $! > {outside}/draft; mv {outside}/draft {outside}/hung; wait",
    )
    command = [VENV / "bin/testset", "run", "//pkg:set", "--runner=local", "--effort=converge", "--json=-"]
    environment = workspace.environment | {"TESTSET_TEST_TIMEOUT": "2,300,900,3600"}

    with subprocess.Popen(command, cwd=workspace.root, env=environment, stdout=subprocess.PIPE) as testset:
        try:
            wait_until(lambda: (outside / "hung").exists() or testset.poll() is not None)
        finally:
            testset.terminate()
        report = json.loads(testset.communicate()[0])

    assert testset.returncode == 130
    assert {name: result for name, (result, _) in results(report).items()} == {
        "leaves": "passed",
        "times_out": "flake",
        "hangs": "inconclusive",
    }
    assert [run["passed"] for run in workspace.stored("//pkg:leaves")["history"]] == [True]
    wait_until(lambda: all(_has_ended(outside / name) for name in ("left", "late", "hung")))


def test_the_local_runner_refuses_what_is_not_one_set(sets):
    workspace = sets.workspace
    targets = """
genrule(name = "unbuildable", outs = ["never"], cmd = "false")
test_set(name = "set", tests = [":fine", ":broken"])
test_set(name = "unbuilt", tests = [":needs"])
"""
    workspace.package("pkg", targets, fine="true", broken="false", needs={"script": "true", "data": [":never"]})

    for pattern in ("//...", "//pkg:fine", "//pkg:typo"):
        refused = workspace.testset("run", pattern, "--runner", "local")
        assert refused.code == 2 and "Name one test_set" in refused.stderr
    unbuilt = workspace.run("//pkg:unbuilt", "--runner", "local")
    assert unbuilt.code == 1 and "did not build" in unbuilt.json["build_errors"][0]
    narrowed = workspace.run(":set", "--runner", "local", "--", "-//pkg:broken", cwd="pkg")
    assert (narrowed.code, results(narrowed.json)) == (0, {"fine": ("passed", 1)})


def test_a_bazel_that_crashes_while_it_builds_the_set_gives_no_verdict(folder):
    folder.write("MODULE.bazel", "")
    folder.write("bazel", "#!/bin/sh\necho 'FATAL: bazel ran out of memory' >&2; exit 33\n").chmod(0o755)
    crashed = folder.testset("run", "//pkg:set", "--runner", "local", "--bazel", "./bazel")
    assert crashed.code == 3 and "out of memory" in crashed.stderr
