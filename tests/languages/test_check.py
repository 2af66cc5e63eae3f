"""`baseline` and `check` on the cases of real frameworks."""

from tests.languages.sample import LANGUAGES, STEADY, SUMS

# Each fails in the way that the file `p/fault` names, and always in one case.
SET_UP_TEST = """\
#include <fstream>
#include <string>

#include "gtest/gtest.h"

struct Database : testing::Environment {
  void SetUp() override {
    std::string fault;
    std::ifstream("p/fault") >> fault;
    ASSERT_EQ(fault, "none");
  }
};
auto* database = testing::AddGlobalTestEnvironment(new Database);

TEST(Db, Known) { FAIL(); }
TEST(Db, Reads) {}
"""
PARAMETERISED_TEST = """\
package shop;

import java.nio.file.*;
import org.junit.*;
import org.junit.runners.Parameterized;

@org.junit.runner.RunWith(Parameterized.class)
public class PriceTest {
  @Parameterized.Parameters(name = "{0}") public static Object[] all() { return new Object[] {"known", "yen", "euro"}; }
  @Parameterized.Parameter public String currency;

  @Test public void rounds() throws Exception {
    Assert.assertNotEquals("known", currency);
    Assert.assertNotEquals(new String(Files.readAllBytes(Paths.get("p/fault"))), currency);
  }
}
"""
INTERRUPTED_TEST = """\
import os
import pathlib
import sys

import pytest


def test_known():
    assert False


def test_connects():
    if pathlib.Path("p/fault").read_text() != "none":
        pytest.exit("no database")


if __name__ == "__main__":
    sys.exit(pytest.main([__file__, "-p", "no:cacheprovider", "--junitxml", os.environ["XML_OUTPUT_FILE"]]))
"""
RULES = """
cc_test(name = "cc", srcs = ["db_test.cc"], deps = ["@googletest//:gtest_main"], data = ["fault"])
java_test(name = "java", srcs = ["PriceTest.java"], test_class = "shop.PriceTest", data = ["fault"])
py_test(name = "python", srcs = ["db_test.py"], main = "db_test.py", deps = ["@pytest"], data = ["fault"])
"""


def check(workspace, *arguments):
    return workspace.testset("check", "--require-baseline", "--json", "-", *arguments)


def listed(finished, key):
    return sorted((case["file"], case["name"]) for case in finished.json[key])


def as_listed(cases):
    """A target that names no case is its own."""
    return sorted((test, name) for test, names in cases.items() for name in names or [test])


def test_a_flaky_case_passes_and_a_broken_one_blocks(sample):
    workspace = sample.workspace
    assert workspace.testset("baseline").code == 0
    sample.flake(*LANGUAGES)
    flaked = check(workspace, "--", "--nocache_test_results")
    assert (flaked.code, listed(flaked, "flaky")) == (0, as_listed(STEADY)), flaked.output

    sample.break_libraries(*LANGUAGES)
    broken = check(workspace)
    assert (broken.code, listed(broken, "regressions")) == (1, as_listed(SUMS)), broken.output
    assert all(case["confirmed"] for case in broken.json["regressions"])
    # Each framework understood its filter, so only the shell's target had to run whole.
    assert broken.stderr.count("with --test_filter=") == 3, broken.stderr
    assert "Round 5: up to 1 run of 1 test\n" in broken.stderr


def test_a_known_failure_hides_no_other(language_workspace):
    workspace = language_workspace
    workspace.rules("p", RULES)
    workspace.write("p/db_test.cc", SET_UP_TEST)
    workspace.write("p/PriceTest.java", PARAMETERISED_TEST)
    workspace.write("p/db_test.py", INTERRUPTED_TEST)
    workspace.write("p/fault", "none")
    assert workspace.testset("baseline").code == 0
    unchanged = check(workspace)
    known = [
        ("//p:cc", "Db.Known"),
        ("//p:java", "shop.PriceTest.rounds[known]"),
        ("//p:python", "p.db_test.test_known"),
    ]
    assert (unchanged.code, listed(unchanged, "still_failing")) == (0, known), unchanged.output

    workspace.write("p/fault", "yen")
    broken = check(workspace)
    assert broken.code == 1, broken.output
    assert listed(broken, "regressions") == [
        ("//p:cc", "Db.Reads"),
        ("//p:java", "shop.PriceTest.rounds[yen]"),
        ("//p:python", "p.db_test.test_connects"),
    ]
