"""Wrappers, sets, gates and matrices of real tests, under Bazel's runner and under ours."""

import pytest

from tests.languages.sample import LANGUAGES, STEADY, SUMS, TESTS, column
from tests.rules.conftest import Sets

SETS = """
test_set(name = "four", tests = ["//cc:wrapped", "//java:wrapped", "//python:wrapped", "//sh:wrapped"])
ci_gate(name = "gate", test_set = ":four", effort = "converge", max_reruns = 1)
"""
# Each test fails where its word is `bad`.
MATRICES = """
WORDS = {"word": ["good", "bad"]}
ENV = {"WORD": "{word}"}
matrix_test_set("java", java_test, WORDS, env = ENV, srcs = ["WordTest.java"], test_class = "shop.WordTest")
matrix_test_set("python", py_test, WORDS, env = ENV, srcs = ["word_test.py"], main = "word_test.py", deps = ["@pytest"])
matrix_test_set("sh", sh_test, WORDS, env = ENV, srcs = ["word_test.sh"])
parameterized_test_set(
    name = "cc",
    test_rule = cc_test,
    variants = [{"name": "word_" + word, "args": ["--gtest_filter=Word." + word]} for word in ["good", "bad"]],
    srcs = ["word_test.cc"],
    deps = ["@googletest//:gtest_main"],
)
test_set(name = "every", subsets = [":cc", ":java", ":python", ":sh"])
"""
WORD_TESTS = {
    "word_test.cc": '#include "gtest/gtest.h"\nTEST(Word, good) {}\nTEST(Word, bad) { FAIL(); }\n',
    "WordTest.java": """\
package shop;

public class WordTest {
  @org.junit.Test public void isGood() { org.junit.Assert.assertEquals("good", System.getenv("WORD")); }
}
""",
    "word_test.py": """\
import os
import sys

import pytest


def test_is_good():
    assert os.environ["WORD"] == "good"


if __name__ == "__main__":
    sys.exit(pytest.main([__file__, "-p", "no:cacheprovider"]))
""",
    "word_test.sh": '#!/bin/sh\n[ "$WORD" = good ]\n',
}


@pytest.fixture
def sets(sample):
    wrapper = 'test_set_test(name = "wrapped", test = ":test", visibility = ["//visibility:public"])'
    for language in LANGUAGES:
        sample.add_rules(language, wrapper)
    sample.workspace.rules("all", SETS)
    sample.workspace.commit()
    return Sets(sample.workspace)


def of_each(report, key):
    return {label: test[key] for label, test in report["tests"].items()}


def test_wrappers_and_sets_leave_a_plain_bazel_test_as_it_was(sample, sets):
    done = sample.workspace.bazel("test", "//...")
    assert done.code == 0, done.output
    assert "Executed 4 out of 4 tests: 4 tests pass" in done.stdout


def test_a_gate_excuses_flakes_and_blocks_on_breakages_under_both_runners(sample, sets):
    sample.flake(*LANGUAGES)
    flaked, report = sets.test("//all:gate")
    assert (flaked.code, of_each(report, "result")) == (0, dict.fromkeys(TESTS, "flake")), flaked.output
    assert of_each(report, "failing_cases") == STEADY

    sample.break_libraries(*LANGUAGES)
    for run_gate, code in ((sets.test, 3), (sets.run, 1)):
        broken, report = run_gate("//all:gate")
        assert (broken.code, of_each(report, "result")) == (code, dict.fromkeys(TESTS, "failed")), broken.output
        assert (of_each(report, "failing_cases"), of_each(report, "runs")) == (SUMS, dict.fromkeys(TESTS, 2))


def test_each_case_of_a_matrix_has_its_own_result_under_both_runners(language_workspace):
    workspace, sets = language_workspace, Sets(language_workspace)
    for name, source in WORD_TESTS.items():
        workspace.write(f"m/{name}", source).chmod(0o755)
    workspace.rules("m", MATRICES)
    expected = {
        f"//m:{language}_word_{word}_test": result
        for language in LANGUAGES
        for word, result in (("good", "passed"), ("bad", "failed"))
    }
    done = workspace.run("//m:every")
    assert (done.code, column(done, "result")) == (1, expected), done.output
    inside, report = sets.test("//m:every")
    assert (inside.code, of_each(report, "result")) == (3, expected), inside.output
