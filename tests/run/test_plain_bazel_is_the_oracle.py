"""Ways in which our runs, patterns and flags could differ from those of plain `bazel test`."""

import http.server
import threading

import pytest

from tests.ingest.streams import history, results

both_bazels = pytest.mark.parametrize("fixture", ["workspace", "oldest_workspace"])


def add_to(workspace, name, text):
    with (workspace.root / name).open("a") as file:
        file.write(text)


def test_a_pass_with_another_seed_excuses_nothing(workspace):
    workspace.package(
        default_seed='[ "${TEST_RANDOM_SEED:-301}" != 301 ]',
        second_seed='[ "$TEST_RANDOM_SEED" != 2 ]',
        flake=workspace.counting("flake", "[ $n != 2 ]"),
    )
    broken = workspace.run("//:default_seed", "--effort", "converge")
    assert (broken.code, results(broken)) == (1, {"//:default_seed": "failed"})
    assert history(workspace, "//:default_seed") == "F" * 8
    add_to(workspace, ".bazelrc", "test --runs_per_test=3\n")
    for effort, result in ([], "flake"), (["--effort", "converge"], "failed"), (["--effort", "max"], "failed"):
        seeded = workspace.run("//:second_seed", *effort)
        assert (seeded.code, results(seeded)) == (1, {"//:second_seed": result})
    assert workspace.run("//:second_seed", "--", "--runs_per_test_detects_flakes").code == 0
    flake = workspace.run("//:flake", "--effort", "converge")
    assert (flake.code, results(flake)) == (0, {"//:flake": "flake"})


@both_bazels
def test_each_run_of_a_burn_in_has_a_seed_of_its_own(request, bazel, fixture):
    workspace = request.getfixturevalue(fixture)
    workspace.write(".test_set_config", {"min_reliability": 0.95})
    seeds = workspace.outside / "seeds"
    workspace.package(
        t={"script": f'echo "seed $TEST_RANDOM_SEED" >> {seeds}', "tags": ["no-sandbox"]},
        pinned={"script": '[ "$TEST_RANDOM_SEED" = 1 ]', "env": {"TEST_RANDOM_SEED": "1"}},
    )
    workspace.set_states({"//:t": "burning_in", "//:pinned": "burning_in"})
    for limit in ("9", "100"):
        finished = workspace.run("--effort", "converge", "--max-reruns", limit, "--", "--run_under=env")
        assert results(finished) == {"//:t": "passed", "//:pinned": "passed"}
    seen = seeds.read_text().splitlines()
    assert workspace.stored("//:t")["state"] == "stable"
    assert len(set(seen)) == len(seen) == len(history(workspace, "//:t")) > 10


@pytest.mark.parametrize("flag", ["--test_filter=Typo", "--test_arg=--gtest_filter=Typo", "--test_env=GTEST_FILTER=x"])
def test_a_filtered_run_is_no_history(workspace, flag):
    workspace.package(t='[ -n "$TESTBRIDGE_TEST_ONLY$GTEST_FILTER$1" ]')
    workspace.set_states({"//:t": "burning_in"})
    finished = workspace.run("--effort", "converge", "--", flag, "--build_event_json_file=bep.json")
    assert (finished.code, finished.json["tests"]["//:t"]["runs"]) == (0, 1)
    assert "No run was recorded" in finished.stderr
    workspace.bazel("test", "//:t", "-t-", flag, "--build_event_json_file=bep.json")
    assert workspace.testset("ingest", "bep.json").code == 0
    assert (workspace.stored("//:t")["state"], history(workspace, "//:t")) == ("burning_in", "")


@both_bazels
def test_odd_labels_and_the_patterns_of_a_config_name_what_they_name_to_bazel(request, bazel, fixture):
    workspace = request.getfixturevalue(fixture)
    flake = workspace.counting("flake", "[ $n != 1 ]")
    workspace.package("t", ok=workspace.counting("ok", "true"), flake=flake, **{"ok#2": "false"})
    for patterns in ["//t:ok#2"], ["//t:all", "--", "-//t:flake", "-//t:ok"]:
        assert results(workspace.run(*patterns)) == {"//t:ok#2": "failed"}
    add_to(workspace, ".bazelrc", "test:suite -- //t:ok\ntest:spare -- '-//t:ok#2'\n")
    assert results(workspace.run("--", "--config=suite")) == {"//t:ok": "passed"}
    joined = workspace.run("//t:flake", "--effort", "converge", "--", "--config=suite")
    assert (results(joined), workspace.executions("ok")) == ({"//t:flake": "flake", "//t:ok": "passed"}, 1)
    assert results(workspace.run("--", "--config=spare")) == {"//t:flake": "passed", "//t:ok": "passed"}


def test_a_flag_with_an_optional_value_takes_none_and_its_cancelled_runs_are_not_lost(workspace):
    only_the_first_ends = 'echo > "${TEST_SHARD_STATUS_FILE:-/dev/null}"; [ "$TEST_RUN_NUMBER" = 1 ] || sleep 600'
    workspace.package(t=only_the_first_ends, sharded={"script": only_the_first_ends, "shard_count": 2})
    flags = ["--experimental_cancel_concurrent_tests", "--flaky_test_attempts=1", "--runs_per_test_detects_flakes"]
    wide = ["--runs_per_test=2", "--local_test_jobs=6", "--jobs=6", "--local_resources=cpu=6"]
    ran = workspace.run("--no-record", "--", *flags, *wide, "--build_event_json_file=bep.json")
    for finished in ran, workspace.testset("ingest", "bep.json", "--json", "-"):
        assert (finished.code, [test["runs"] for test in finished.json["tests"].values()]) == (0, [1, 1])


def test_a_broken_package_is_a_failure_whatever_the_console_shows(workspace):
    workspace.write("syntax/BUILD.bazel", "unclosed(")
    workspace.write("load/BUILD.bazel", 'load("//absent:rules.bzl", "rule")')
    add_to(workspace, ".bazelrc", "common --show_timestamps --color=yes --ui_event_filters=-error\n")
    for pattern in "//syntax:t", "//syntax/...", "//load:t", "//load/...":
        finished = workspace.run(pattern)
        assert finished.code == 1 and pattern[2:6] in " ".join(finished.json["build_errors"])


def test_a_git_host_that_is_down_is_no_build_failure(workspace):
    class Down(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(500)

    workspace.package("uses", t={"script": "true", "data": ["@dep//:file"]})
    workspace.write("loads/BUILD.bazel", 'load("@dep//:rules.bzl", "rule")')
    with http.server.HTTPServer(("127.0.0.1", 0), Down) as host:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        rule = 'git = use_repo_rule("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository")'
        remote = f"http://127.0.0.1:{host.server_port}/dep.git"
        add_to(workspace, "MODULE.bazel", f'{rule}\ngit(name = "dep", remote = "{remote}", branch = "main")\n')
        codes = [workspace.run(pattern).code for pattern in ("//uses:t", "//loads/...", "//loads:all")]
        host.shutdown()
    assert codes == [3, 3, 3]
