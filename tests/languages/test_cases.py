"""Flaky, broken and muted cases in sharded, parameterised targets of googletest, JUnit and pytest."""

import shlex
from xml.etree import ElementTree

import pytest

from tests.languages.large import TESTS, Large, name_of, names
from tests.languages.sample import column

CONVERGE = ("--effort", "converge", "--max-reruns", "1")
RACE = """\
#include <cstdio>
#include <cstdlib>

#include "gtest/gtest.h"

TEST(Buffer, Reads) {
  int* volatile freed = new int[4];
  delete[] freed;
  if (std::remove(std::getenv("TOKEN")) == 0) printf("%d\\n", freed[1]);
}
"""


@pytest.fixture
def large(language_workspace):
    return Large(language_workspace)


def fresh(workspace, *arguments, flags=()):
    return workspace.run(*arguments, "--", "--nocache_test_results", *flags)


def test_a_muted_case_hides_no_other(large):
    workspace = large.workspace
    workspace.write("CODEOWNERS", "* @shop/carts\n")
    large.order({7: "once"})
    flaked = workspace.run(*CONVERGE)
    assert (flaked.code, column(flaked, "failing_cases")) == (0, names(7)), flaked.output
    for test, (name,) in names(7).items():
        assert flaked.json["tests"][test]["cases"] == {name: {"runs": 2, "failures": 1, "muted": False}}
        assert name in flaked.json["tests"][test]["reason"]
    typo = workspace.testset("mute", TESTS[0], "--case", "Each/Cart.Totl/7", "--reason", "Slow", "--until", "7d")
    assert (typo.code, "Each/Cart.Total/7" in typo.stderr) == (2, True)

    large.mute(7)
    large.order({7: "fail", 198: "skip", 199: "skip"})
    muted = fresh(workspace)
    assert (muted.code, column(muted, "result")) == (0, dict.fromkeys(TESTS, "quarantined")), muted.output

    large.order({7: "fail", 8: "fail"})
    broken = fresh(workspace, *CONVERGE, "--junit=out.xml", "--markdown=out.md", flags=["--test_env=MODE=a b"])
    assert (broken.code, column(broken, "result")) == (1, dict.fromkeys(TESTS, "failed")), broken.output
    assert "/execroot/" not in broken.stderr and "[       OK ]" not in broken.stderr
    assert "cart 8 is open" in broken.stderr and "cart 6 is open" not in broken.stderr
    cases = {case.get("name"): case for case in ElementTree.parse(workspace.root / "out.xml").iter("testcase")}
    for seventh, eighth in names(7, 8).values():
        assert [child.tag for child in cases[seventh]] == ["properties", "skipped"]
        assert [child.tag for child in cases[eighth]] == ["properties", "failure"]
        assert cases[eighth].find("properties/property").get("value") == "@shop/carts"
        assert f"`{eighth}` failed 2 of 2 runs" in (workspace.root / "out.md").read_text()
    for command in column(broken, "next").values():
        _, *words = shlex.split(command)
        assert "--test_env=MODE=a b" in words and any(word.startswith("--test_filter=") for word in words)
        assert workspace.bazel(*words).code == 3

    status = workspace.testset("status", "--json", "-", "//...")
    for test, (name,) in names(7).items():
        case = status.json["tests"][test]["cases"][name]
        assert (case["runs"], case["failures"], case["muted"]) == (5, 4, True)
        assert [error["failures"] for error in case["errors"]] == [4], "its values differ, and its error does not"
        assert case["log_path"] in status.stderr


def test_a_mute_covers_no_crash_and_no_run_that_stopped(large):
    workspace = large.workspace
    large.order({6: "fail"})
    assert workspace.run().code == 1
    large.mute(6)
    for orders, flags in (
        ({6: "fail", 100: "fail"}, ["--test_runner_fail_fast"]),
        ({6: "fail", 100: "fail"}, ["--test_env=TESTBRIDGE_TEST_RUNNER_FAIL_FAST=1"]),
        ({6: "fail", 9: "crash"}, []),
    ):
        large.order(orders)
        done = fresh(workspace, flags=flags)
        assert (done.code, column(done, "result")) == (1, dict.fromkeys(TESTS, "failed")), done.output
        assert all("does not cover this" in reason for reason in column(done, "reason").values())
    reasons = column(done, "reason")
    assert f"SIGSEGV killed it in {name_of('cc', 9)}" in reasons["//cc:large"]
    assert "SIGSEGV killed it in test_total" in reasons["//python:large"]


def test_a_muted_case_holds_for_ingest_check_and_sets(large):
    workspace = large.workspace
    workspace.package(extra=f'test_set(name = "all_three", tests = {TESTS}, tags = ["manual"])')
    workspace.commit()
    assert workspace.testset("baseline").code == 0
    large.mute(7)
    for orders, code in (({7: "fail"}, 0), ({7: "fail", 8: "fail"}, 1)):
        large.order(orders)
        stream = str(workspace.outside / "stream")
        assert workspace.bazel("test", "//...", "--nocache_test_results", f"--build_event_json_file={stream}").code == 3
        assert workspace.testset("ingest", stream).code == code
        assert workspace.testset("check", "--from", stream).code == code
        assert workspace.testset("check").code == code
        assert workspace.bazel("test", ":all_three", f"--build_event_json_file={stream}").code == 3 * code
        assert workspace.testset("ingest", stream).code == code


def test_no_rerun_excuses_a_sanitizers_report(sample):
    workspace = sample.workspace
    workspace.write("cc/add_test.cc", RACE)
    sample.add_rules("cc", "", 'copts = ["-fsanitize=address"], linkopts = ["-fsanitize=address"]')
    arguments = ("//cc:test", *CONVERGE, "--", "--nocache_test_results", "--test_env=ASAN_OPTIONS=detect_leaks=0")
    sample.flake("cc")
    assert column(excused := workspace.run(*arguments), "result") == {"//cc:test": "flake"}, excused.output

    workspace.write(".test_set_config", {"never_flaky": ["ERROR: (Thread|Address)Sanitizer"]})
    for more, result in (([], "failed"), (["--flaky_test_attempts=2"], "flake")):
        sample.flake("cc")
        done = workspace.run(*arguments, *more)
        assert (done.code, column(done, "result")) == (1, {"//cc:test": result}), done.output
        assert "heap-use-after-free" in done.json["tests"]["//cc:test"]["reason"]


def test_a_compile_error_is_shown_once(sample):
    again = 'cc_test(name = "again", srcs = ["add_test.cc"], deps = [":add", "@googletest//:gtest_main"])'
    sample.add_rules("cc", again)
    sample.edit("cc", "a + nothing")
    done = sample.workspace.testset("run", "//cc:all", "--markdown=out.md")
    assert done.code == 1
    for report in (done.stdout, (sample.workspace.root / "out.md").read_text()):
        assert report.count("was not declared") == 1 and "//cc:again" in report and "//cc:test" in report
