"""One package for each language: a library that adds, and a test of two cases in that language's usual framework.

The case `sums` checks the library. The case `steady` fails once for each token that `Sample.flake` leaves for it.
"""

import shutil

LANGUAGES = ("cc", "java", "python", "sh")
TESTS = [f"//{language}:test" for language in LANGUAGES]
LIBRARIES = {"cc": "cc/add.cc", "java": "java/Add.java", "python": "python/add.py", "sh": "sh/add.sh"}
# Each case as its framework names it. The shell names none.
SUMS = dict(zip(TESTS, (["AddTest.Sums"], ["shop.AddTest.sums"], ["python.add_test.test_sums"], []), strict=True))
STEADY = dict(
    zip(TESTS, (["AddTest.Steady"], ["shop.AddTest.steady"], ["python.add_test.test_steady"], []), strict=True)
)

_RULES = {
    "cc": """
cc_library(name = "add", srcs = ["add.cc"], hdrs = ["add.h"])
cc_test(name = "test", srcs = ["add_test.cc"], deps = [":add", "@googletest//:gtest_main"], {common})
""",
    "java": """
java_library(name = "add", srcs = ["Add.java"])
java_test(name = "test", srcs = ["AddTest.java"], test_class = "shop.AddTest", deps = [":add"], {common})
""",
    "python": """
py_library(name = "add", srcs = ["add.py"], imports = ["."])
py_test(name = "test", srcs = ["add_test.py"], main = "add_test.py", deps = [":add", "@pytest"], {common})
""",
    "sh": """
sh_test(name = "test", srcs = ["add_test.sh"], data = ["add.sh"], {common})
""",
}
_SOURCES = {
    "cc/add.h": "int Add(int a, int b);\n",
    "cc/add.cc": '#include "cc/add.h"\nint Add(int a, int b) { return a + b; }\n',
    "cc/add_test.cc": """\
#include <cstdio>
#include <cstdlib>

#include "cc/add.h"
#include "gtest/gtest.h"

TEST(AddTest, Sums) { EXPECT_EQ(Add(1, 2), 3); }
TEST(AddTest, Steady) { EXPECT_NE(std::remove(std::getenv("TOKEN")), 0); }
""",
    "java/Add.java": "package shop;\nclass Add { static int add(int a, int b) { return a + b; } }\n",
    "java/AddTest.java": """\
package shop;

import org.junit.Assert;
import org.junit.Test;

public class AddTest {
  @Test public void sums() { Assert.assertEquals(3, Add.add(1, 2)); }
  @Test public void steady() { Assert.assertFalse(new java.io.File(System.getenv("TOKEN")).delete()); }
}
""",
    "python/add.py": "def add(a, b):\n    return a + b\n",
    "python/add_test.py": """\
import os
import sys

import pytest
from add import add


def test_sums():
    assert add(1, 2) == 3


def test_steady():
    with pytest.raises(FileNotFoundError):
        os.remove(os.environ["TOKEN"])


if __name__ == "__main__":
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    report, only = os.environ["XML_OUTPUT_FILE"], os.environ.get("TESTBRIDGE_TEST_ONLY", "")
    sys.exit(pytest.main([__file__, "-p", "no:cacheprovider", f"--junitxml={report}", "-k", only]))
""",
    "sh/add.sh": "add() { a=$1 b=$2; echo $((a + b)); }\n",
    "sh/add_test.sh": """\
#!/bin/sh
. sh/add.sh
[ "$(add 1 2)" = 3 ] || { echo "error: 1 and 2 make $(add 1 2)"; exit 1; }
! rm "$TOKEN" 2>/dev/null
""",
}


def column(finished, key):
    """What the JSON report says under this key, for each test."""
    return {label: test[key] for label, test in finished.json["tests"].items()}


class Sample:
    def __init__(self, workspace):
        self.workspace = workspace
        self._tokens = tokens = workspace.root.with_name("tokens")
        shutil.rmtree(tokens, ignore_errors=True)
        tokens.mkdir()
        flags = f"--sandbox_add_mount_pair={tokens} --sandbox_writable_path={tokens}"
        workspace.write(".bazelrc", f"{(workspace.root / '.bazelrc').read_text()}build {flags}\n")
        for name, source in _SOURCES.items():
            workspace.write(name, source)
        (workspace.root / "sh/add_test.sh").chmod(0o755)
        for language in LANGUAGES:
            self.add_rules(language, "")
        workspace.commit()

    def add_rules(self, language, text, attributes=""):
        """Write that package's BUILD file, with more rules at its end and more attributes for its test."""
        common = f'env = {{"TOKEN": "{self._tokens / language}"}}, visibility = ["//visibility:public"]'
        self.workspace.rules(language, _RULES[language].format(common=f"{common}, {attributes}") + text)

    def edit(self, language, expression):
        """Have the library work out this in place of `a + b`."""
        self.workspace.write(LIBRARIES[language], _SOURCES[LIBRARIES[language]].replace("a + b", expression))

    def break_libraries(self, *languages):
        for language in languages:
            self.edit(language, "a - b")

    def flake(self, *languages):
        """Have the next run of these tests fail, on the same inputs."""
        for language in languages:
            (self._tokens / language).touch()
