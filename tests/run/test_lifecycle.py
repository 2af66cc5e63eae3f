"""The main job, through the command line, on real Bazel."""

import pytest

from devtools.demo import scratch_stage, walk_through


def outline(finished):
    return {label: (it["result"], it["state"], it["runs"]) for label, it in finished.json["tests"].items()}


def test_burn_in_and_deflake(workspace):
    wrappers = 'test_set_test(name = "good_wrapped", test = ":good")'
    workspace.package("p", wrappers, good="true", flaky=workspace.counting("flaky", "[ $((n % 4)) != 0 ]"))
    workspace.commit()
    assert "//p:good: new -> burning_in" in workspace.testset("burn-in", "good_wrapped", "@@//p:flaky").stdout
    assert list(workspace.testset("burn-in", "--json", "-").json["tests"]) == ["//p:flaky", "//p:good"]

    first = workspace.run("--effort", "max")
    assert first.code == 0
    assert outline(first)["//p:good"] == ("passed", "stable", 63)
    assert outline(first)["//p:flaky"][:2] == ("flake", "flaky")
    assert len(first.json["tests"]["//p:good"]["history"]) == 63

    workspace.package("p", wrappers, good="true", flaky="true")
    assert "//p:good: left alone: it is stable" in workspace.testset("deflake", "//p/...").stdout
    assert workspace.stored("//p:flaky")["history"] == []
    assert outline(workspace.run("//p:flaky", "--effort", "max")) == {"//p:flaky": ("passed", "stable", 182)}
    status = workspace.testset("status", "good", "--json", "-", BAZEL="absent").json["tests"]["//p:good"]
    assert (status["state"], status["runs"], status["passes"], status["runs_needed"]) == ("stable", 63, 63, 0)


@pytest.mark.parametrize(
    ("flags", "runs"),
    [([], [1, 1, 1, 1]), (["--effort", "converge"], [8, 8, 3, 8]), (["--effort", "max"], [8, 8, 3, 8])],
)
def test_a_broken_test_blocks_in_every_state(workspace, flags, runs):
    states = ["new", "burning_in", "stable", "flaky"]
    workspace.package(**dict.fromkeys(states, "echo the reason; false"))
    workspace.set_states({f"//:{state}": state for state in states})
    finished = workspace.run(*flags)
    assert (finished.code, finished.json["verdict"]) == (1, "fail")
    assert outline(finished) == {f"//:{state}": ("failed", state, n) for state, n in zip(states, runs, strict=True)}
    assert "| the reason" in finished.stderr


def test_a_flake_passes_with_or_without_git(workspace):
    for name in ("no_git", "in_git"):
        workspace.package(t=workspace.counting(name, "[ $n -gt 1 ]"))
        finished = workspace.run("--effort", "converge")
        assert (finished.code, finished.json["bazel_invocations"]) == (0, 2)
        assert outline(finished) == {"//:t": ("flake", "new", 2)}
        workspace.commit()


def test_breakages_and_outages_demote_nothing_but_decay_does(workspace):
    outage = workspace.outside / "outage"
    workspace.package(
        code={"script": "grep good code.txt", "data": ["code.txt"]},
        service={"script": f"[ ! -e {outage} ]", "tags": ["no-sandbox", "external"]},
        decaying=workspace.counting("decaying", "[ $n = 1 ] || [ $((n % 2)) = 1 ]")
        | {"tags": ["no-sandbox", "external"]},
    )
    workspace.write("code.txt", "good")
    workspace.set_states(dict.fromkeys(["//:code", "//:service", "//:decaying"], "stable"))
    workspace.commit()
    assert workspace.run("--effort", "converge").code == 0

    workspace.write("code.txt", "bad")
    commit = workspace.commit()
    outage.touch()
    broken = workspace.run("--effort", "converge")
    assert broken.code == 1
    assert outline(broken)["//:code"] == outline(broken)["//:service"] == ("failed", "stable", 3)
    assert outline(broken)["//:decaying"][:2] == ("flake", "flaky")
    assert workspace.stored("//:code")["history"][-1]["commit"] == commit

    outage.unlink()
    assert outline(workspace.run("//:service", "--effort", "converge")) == {"//:service": ("passed", "stable", 1)}
    workspace.write("code.txt", "good again")
    workspace.commit()
    assert outline(workspace.run("//:code", "--effort", "converge")) == {"//:code": ("passed", "stable", 1)}


def test_a_green_suite_runs_once_and_not_at_all_when_cached(workspace):
    workspace.package(t=workspace.counting("t", "true"))
    for runs in (1, 0):
        finished = workspace.run("--effort", "converge")
        assert (outline(finished), finished.json["bazel_invocations"]) == ({"//:t": ("passed", "new", runs)}, 1)
    assert workspace.executions("t") == len(workspace.stored("//:t")["history"]) == 1


def test_a_fix_made_between_rounds_is_no_flake(workspace):
    fix = f"grep good code.txt || {{ echo good > {workspace.root}/code.txt; false; }}"
    workspace.package(t={"script": fix, "data": ["code.txt"], "tags": ["no-sandbox"]})
    workspace.write("code.txt", "bad")
    workspace.commit()
    finished = workspace.run("--effort", "converge")
    assert (finished.code, outline(finished)) == (1, {"//:t": ("failed", "new", 2)})


def test_variants_and_no_record_leave_the_history_alone(workspace):
    workspace.package(t="true")
    workspace.set_states({"//:t": "stable"})
    before = (workspace.root / ".tests/status").read_bytes()
    assert workspace.run("--no-record").code == 0
    assert (workspace.root / ".tests/status").read_bytes() == before
    assert outline(workspace.run("--variant", "arm", "--", "-t-")) == {"//:t": ("passed", "new", 1)}
    assert workspace.stored("//:t")["history"] == []
    assert workspace.testset("status", "--json", "-", TESTSET_VARIANT="arm").json["tests"]["//:t"]["runs"] == 1


def test_detection_takes_stable_tests_and_stops_at_the_first_failure(workspace):
    workspace.package(a="false", b="false", new="false")
    none_stable = workspace.run("--mode", "detection")
    assert (none_stable.code, none_stable.json["verdict"]) == (4, "no_tests")
    workspace.set_states({"//:a": "stable", "//:b": "stable"})
    finished = workspace.run("--mode", "detection", "--effort", "converge")
    assert (finished.code, outline(finished)) == (
        1,
        {"//:a": ("failed", "stable", 3), "//:b": ("skipped", "stable", 0)},
    )


def test_the_time_budget_ends_a_round_and_keeps_its_runs(workspace):
    workspace.package(t=workspace.counting("t", "[ $n = 1 ] || sleep 600"))
    workspace.set_states({"//:t": "burning_in"})
    finished = workspace.run("--effort", "max", "--time-budget", "4s")
    assert (finished.code, outline(finished)) == (0, {"//:t": ("passed", "burning_in", 1)})


def test_the_walk_through_on_the_oldest_bazel(oldest_bazel):
    with scratch_stage(oldest_bazel) as stage:
        walk_through(stage)
        stage.expect_states(my_test="stable", flaky_test="stable", plain_test="new")
