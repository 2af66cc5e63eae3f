"""Patterns, flags and results mean what they mean to `bazel test`."""

import re

import pytest

from orchestrator.bazel import client
from orchestrator.bazel.runner import BazelRunner
from orchestrator.cases.outputs import OutputReader
from orchestrator.model.results import Round

SUITES = """
test_suite(name = "picked", tests = [":manual", ":plain"], tags = ["manual"])
test_suite(name = "not_slow", tags = ["-slow", "manual"])
"""
BROKEN_BUILD = 'genrule(name = "generated", outs = ["out"], cmd = "echo no such header >&2; false")\n'


def results(finished):
    return {label: test["result"] for label, test in finished.json["tests"].items()}


def bazels_results(finished):
    words = {"PASSED": "passed", "FAILED": "failed", "TIMEOUT": "failed", "FLAKY": "flake", "SKIPPED": "skipped"}
    lines = re.findall(r"^(//\S+) +(?:\(\S*\s?cached\) )?([A-Z]+)", finished.stdout, re.MULTILINE)
    return {label: words[word] for label, word in lines}


def test_patterns_select_what_bazel_selects(workspace):
    workspace.package(
        "p",
        SUITES,
        plain="true",
        manual={"script": "true", "tags": ["manual"]},
        slow={"script": "true", "tags": ["slow"]},
        windows={"script": "false", "target_compatible_with": ["@platforms//os:windows"]},
    )
    workspace.package("p/deep", plain="true")
    with (workspace.root / ".bazelrc").open("a") as rc:
        rc.write("test:fast --test_tag_filters=-slow\n")
    workspace.write("list.txt", "\ufeff# the tests\r\n//p:picked\r\n-//p:plain\r\n")
    cases = [
        ("", ["//..."], ["--config", "fast", "--", "-//p/deep/..."]),
        ("p", [":not_slow", "deep/..."], []),
        ("p", ["..."], ["--test_tag_filters", "-slow", "-k", "//p:manual"]),
    ]
    for cwd, patterns, flags in cases:
        expected = bazels_results(workspace.bazel("test", *patterns, *flags, cwd=cwd))
        assert len(expected) >= 2
        assert results(workspace.run(*patterns, "--", *flags, cwd=cwd)) == expected
    assert results(workspace.run("--target-pattern-file", "../list.txt", cwd="p")) == {"//p:manual": "passed"}


def test_results_are_bazels(workspace):
    workspace.write("data.txt", "content")
    workspace.package(
        equipped={
            "script": '[ "$1" = "a b" ] && [ "$MODE" = on ] && grep content "$2"',
            "args": ["'a b'", "$(rootpath data.txt)"],
            "env": {"MODE": "on"},
            "data": ["data.txt"],
        },
        sharded={"script": "touch $TEST_SHARD_STATUS_FILE", "shard_count": 3},
        one_bad_shard={"script": "touch $TEST_SHARD_STATUS_FILE; [ $TEST_SHARD_INDEX != 1 ]", "shard_count": 3},
        hangs={"script": "sleep 600", "timeout": "short"},
        garbled=r"printf '\377\376 \033[31mred\033[0m\n::error::x\n'; false",
        retried=workspace.counting("retried", "[ $((n % 2)) = 0 ]") | {"flaky": True},
    )
    flags = ["--test_timeout=1,300,300,300", "--nocache_test_results"]
    finished = workspace.run("--", *flags)
    assert results(finished) == bazels_results(workspace.bazel("test", "//...", *flags))
    runs = {label: test["runs"] for label, test in finished.json["tests"].items()}
    assert runs == dict.fromkeys(runs, 1) | {"//:retried": 2}
    assert "timed out" in finished.json["tests"]["//:hangs"]["reason"]
    assert "\x1b" not in finished.stderr and "| \ufffd\ufffd red" in finished.stderr


def test_a_broken_build_blocks_and_the_other_tests_still_run(workspace):
    workspace.package(
        extra=BROKEN_BUILD,
        good="true",
        uncompiled={"script": "true", "data": [":generated"]},
        unanalysed={"script": "true", "data": ["//nowhere:data"]},
    )
    finished = workspace.run("--effort", "converge")
    assert finished.code == 1
    assert results(finished) == {"//:good": "passed", "//:uncompiled": "build_failed", "//:unanalysed": "build_failed"}
    assert "no such header" in finished.json["tests"]["//:uncompiled"]["reason"]
    assert list(workspace.testset("status", "--json", "-").json["tests"]) == ["//:good"]


@pytest.mark.parametrize("build_file", [BROKEN_BUILD, "unclosed(", 'load("//absent:rules.bzl", "rule")'])
def test_a_broken_package_blocks_though_every_test_passes(workspace, build_file):
    workspace.package("good", t="true")
    workspace.write("bad/BUILD.bazel", build_file)
    workspace.set_states({"//good:t": "stable"})
    finished = workspace.run("--mode", "detection")
    assert (finished.code, results(finished)) == (1, {"//good:t": "passed"})
    assert "bad" in " ".join(finished.json["build_errors"])
    assert workspace.run("//bad/...").code == 1


def test_nothing_to_run_and_mistakes_are_never_green(workspace):
    workspace.package(
        "p", login_test="true", windows={"script": "true", "target_compatible_with": ["@platforms//os:windows"]}
    )
    assert workspace.run("//tools/...").code == (absent := workspace.run("//absent/...")).code == 4
    assert "no targets under //absent/..." in absent.stderr
    assert workspace.run("--target-pattern-file", str(workspace.write("empty.txt", ""))).code == 4
    assert workspace.run("//p:windows").code == 1
    assert workspace.run("//p/...", "//absent/...").code == 2
    typo = workspace.run("//p:logn_test")
    assert typo.code == 2 and "Did you mean //p:login_test" in typo.stderr
    flag = workspace.run("--", "--no_such_flag")
    assert flag.code == 2 and "--no_such_flag" in flag.stderr
    assert not (workspace.root / ".tests/status").exists()


def test_sets_order_their_members_and_skip_disabled_ones(workspace):
    workspace.package("db", 'test_set_test(name = "w", test = ":t", visibility = ["//visibility:public"])', t="false")
    rules = """
test_set_test(name = "login_w", test = ":login", depends_on = ["//db:w"], assertion = "Connexion réussie")
test_set_test(name = "old_w", test = ":old", disabled = "the API is gone")
test_set(name = "inner", tests = [":old_w", "//db:w"])
test_set(name = "auth", tests = [":login_w", ":plain"], subsets = [":inner"])
"""
    workspace.package("app", rules, login="true", old="false", plain="true", outside="false")
    finished = workspace.run(":auth", cwd="app")
    expected = {
        "//app:login": "dependencies_failed",
        "//app:old": "skipped",
        "//app:plain": "passed",
        "//db:t": "failed",
    }
    assert (finished.code, results(finished)) == (1, expected)
    assert finished.json["tests"]["//app:login"]["wrappers"][0]["assertion"] == "Connexion réussie"
    assert results(workspace.run("//app:login_w", "//app:old")) == {"//app:login": "passed", "//app:old": "skipped"}


def test_names_that_are_unknown_or_ambiguous_get_the_near_matches(workspace):
    workspace.package("a", login_test="true")
    workspace.package("b", login_test="true")
    ambiguous, unknown = (workspace.testset("burn-in", name) for name in ("login_test", "login_tset"))
    assert ambiguous.code == unknown.code == 2
    assert "//a:login_test, //b:login_test" in ambiguous.stderr
    assert "Did you mean login_test" in unknown.stderr


@pytest.mark.parametrize("argument_limit", [100_000, 10])
def test_each_target_gets_its_own_run_count_whatever_its_name(workspace, monkeypatch, argument_limit):
    counts = {"//:a": 2, "//:aa": 2, "//:a.a": 1, "//:a+b,c@d=(e)": 3, "//:a_a": 2, "//sub:é": 4}
    workspace.package(**{label[3:]: "true" for label in counts if label.startswith("//:")})
    workspace.package("sub", é="true")
    monkeypatch.setattr(client, "_ARGUMENT_BYTES_LIMIT", argument_limit)
    bazel = client.Bazel(workspace.environment["BAZEL"], workspace.root, flags=["--runs_per_test=9"])
    result = BazelRunner(bazel, OutputReader()).run(Round(counts), lambda label, outcome: None)
    assert {label: len(runs) for label, runs in result.executions.items()} == counts
