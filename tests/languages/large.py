"""A sharded, parameterised target of 200 cases for each framework, whose cases do as a file outside Bazel says.

Case N looks for the file `LANGUAGE/N`. If that holds `once` it fails and removes the file; `crash` kills the process;
`skip` skips it; anything else is a failure. A failure's values differ from run to run.
"""

import shutil

LANGUAGES = ("cc", "java", "python")
TESTS = [f"//{language}:large" for language in LANGUAGES]
_NAMES = {
    "cc": "Each/Cart.Total/{}",
    "java": "shop.CartTest.total[{}]",
    "python": "python.cart_test.test_total[{}]",
}
_RULES = {
    "cc": 'cc_test(name = "large", srcs = ["cart_test.cc"], deps = ["@googletest//:gtest_main"], {})',
    "java": 'java_test(name = "large", srcs = ["CartTest.java"], test_class = "shop.CartTest", {})',
    "python": 'py_test(name = "large", srcs = ["cart_test.py"], main = "cart_test.py", deps = ["@pytest"], {})',
}
_SOURCES = {
    "cc/cart_test.cc": """\
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <string>

#include "gtest/gtest.h"

class Cart : public testing::TestWithParam<int> {};

TEST_P(Cart, Total) {
  std::string path = std::getenv("ORDERS") + ("/" + std::to_string(GetParam())), order;
  std::ifstream(path) >> order;
  if (order == "once") std::remove(path.c_str());
  if (order == "crash") std::raise(SIGSEGV);
  if (order == "skip") GTEST_SKIP();
  printf("cart %d is open\\n", GetParam());
  int total = order.empty() ? 0 : 101 + time(nullptr) % 1000;
  EXPECT_LT(total, 100);
}

INSTANTIATE_TEST_SUITE_P(Each, Cart, testing::Range(0, 200));
""",
    "java/CartTest.java": """\
package shop;

import java.nio.file.*;
import java.util.stream.*;
import org.junit.*;
import org.junit.runner.RunWith;
import org.junit.runners.Parameterized;

@RunWith(Parameterized.class)
public class CartTest {
  @Parameterized.Parameter public int number;

  @Parameterized.Parameters public static Object[] numbers() { return IntStream.range(0, 200).boxed().toArray(); }

  @Test public void total() throws Exception {
    Path path = Paths.get(System.getenv("ORDERS"), "" + number);
    String order = Files.exists(path) ? new String(Files.readAllBytes(path)) : "";
    if (order.equals("once")) Files.delete(path);
    if (order.equals("crash")) Runtime.getRuntime().halt(134);
    Assume.assumeFalse(order.equals("skip"));
    Assert.assertEquals(0, order.isEmpty() ? 0 : 101 + System.currentTimeMillis() % 1000);
  }
}
""",
    "python/cart_test.py": """\
import os
import pathlib
import signal
import sys
import time

import pytest

SHARD, SHARDS = int(os.environ.get("TEST_SHARD_INDEX", 0)), int(os.environ.get("TEST_TOTAL_SHARDS", 1))


@pytest.mark.parametrize("number", range(SHARD, 200, SHARDS))
def test_total(number):
    path = pathlib.Path(os.environ["ORDERS"], str(number))
    order = path.read_text() if path.exists() else ""
    if order == "once":
        path.unlink()
    if order == "crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    if order == "skip":
        pytest.skip()
    print(f"cart {number} is open")
    total = 101 + int(time.time()) % 1000 if order else 0
    assert total < 100


if __name__ == "__main__":
    if SHARDS > 1:
        pathlib.Path(os.environ["TEST_SHARD_STATUS_FILE"]).touch()
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    options = ["-k", os.environ.get("TESTBRIDGE_TEST_ONLY", ""), f"--junitxml={os.environ['XML_OUTPUT_FILE']}"]
    options += ["-x"] * (os.environ.get("TESTBRIDGE_TEST_RUNNER_FAIL_FAST") == "1")
    sys.exit(pytest.main([__file__, "-p", "no:cacheprovider", *options]))
""",
}


def name_of(language, number):
    return _NAMES[language].format(number)


def names(*numbers):
    """For each test, these cases as its framework names them."""
    return {test: [name_of(language, n) for n in numbers] for test, language in zip(TESTS, LANGUAGES, strict=True)}


class Large:
    def __init__(self, workspace):
        self.workspace = workspace
        self._orders = orders = workspace.root.with_name("orders")
        shutil.rmtree(orders, ignore_errors=True)
        flags = f"--sandbox_add_mount_pair={orders} --sandbox_writable_path={orders}"
        workspace.write(".bazelrc", f"{(workspace.root / '.bazelrc').read_text()}build {flags}\n")
        for name, source in _SOURCES.items():
            workspace.write(name, source)
        for language, rule in _RULES.items():
            (orders / language).mkdir(parents=True)
            common = f'env = {{"ORDERS": "{orders / language}"}}, shard_count = 2, visibility = ["//visibility:public"]'
            workspace.rules(language, rule.format(common))
        workspace.commit()

    def order(self, orders):
        """Replace what the cases of every language are to do, by their numbers."""
        for language in LANGUAGES:
            for old in (self._orders / language).iterdir():
                old.unlink()
            for number, order in orders.items():
                (self._orders / language / str(number)).write_text(order)

    def mute(self, number):
        for test, (name,) in names(number).items():
            done = self.workspace.testset("mute", test, "--case", name, "--reason", "Slow clock", "--until", "7d")
            assert done.code == 0, done.output
