"""Model-written flaky targets with known causes, in googletest, pytest and JUnit.

Each has a case `victim`, some cases that it depends on, and enough others to make twenty.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from devtools.languages.workspace import LanguageWorkspace

_CASES = 20
_PORT = 47_311


@dataclass(frozen=True)
class Language:
    package: str
    file: str
    rule: str
    source: str
    case: str
    words: Mapping[str, str]
    """How it says each thing that a flake does."""


@dataclass(frozen=True)
class Flake:
    name: str
    cause: str
    passes_if: str
    """In the words of the languages, between braces."""
    polluters: Mapping[str, str] = field(default_factory=dict)
    others: str = "{nothing}"
    languages: Sequence[str] = ("cc", "python", "java")
    flags: Sequence[str] = ()


_CC = Language(
    "cc",
    "{name}.cc",
    'cc_test(name = "{name}", srcs = ["{name}.cc"], deps = ["@googletest//:gtest_main"], '
    'args = ["--gtest_shuffle"] if {shuffled} else [])',
    """\
#include <netinet/in.h>
#include <unistd.h>

#include <chrono>
#include <ctime>
#include <random>

#include "gtest/gtest.h"

static int a, b;
inline int Chance() { return std::random_device()() % 100; }
inline int Seeded() { const char* s = getenv("TEST_RANDOM_SEED"); return std::mt19937(s ? atoi(s) : 0)() % 100; }
inline bool Sleep(int ms) { return usleep(1000 * ms) == 0; }
inline long Took(int ms) {
  auto start = std::chrono::steady_clock::now();
  for (auto end = clock() + 1000 * ms; clock() < end;) {}
  return (std::chrono::steady_clock::now() - start) / std::chrono::milliseconds(1);
}
inline bool Serves(int ms) {
  sockaddr_in at{AF_INET, htons(PORT), {htonl(INADDR_LOOPBACK)}};
  return bind(socket(AF_INET, SOCK_STREAM, 0), (sockaddr*)&at, sizeof at) == 0 && Sleep(ms);
}
CASES""",
    "TEST(Zoo, {name}) {{ {body}; }}\n",
    {"check": "EXPECT_TRUE({})", "nothing": "", "or": "||"},
)
_PYTHON = Language(
    "python",
    "{name}.py",
    'py_test(name = "{name}", srcs = ["{name}.py"], deps = ["@pytest"], args = ["shuffle"] if {shuffled} else [])',
    """\
import os
import random
import socket
import sys
import time

import pytest

a = b = 0
def Chance(): return random.SystemRandom().randrange(100)
def Seeded(): return random.Random(os.environ.get("TEST_RANDOM_SEED", "0")).randrange(100)
def Sleep(ms): return time.sleep(ms / 1000) is None
def Took(ms):
    start, end = time.monotonic(), time.process_time() + ms / 1000
    while time.process_time() < end: pass
    return 1000 * (time.monotonic() - start)
def Serves(ms):
    with socket.create_server(("127.0.0.1", PORT)): return Sleep(ms)
CASES
class Shuffle:
    def pytest_collection_modifyitems(self, items): random.shuffle(items)

if __name__ == "__main__":
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    options = ["-p", "no:cacheprovider", "--junitxml", os.environ["XML_OUTPUT_FILE"]]
    sys.exit(pytest.main([__file__, *options], [Shuffle()] if "shuffle" in sys.argv else []))
""",
    "def test_{name}():\n    global a, b\n    {body}\n",
    {"check": "assert {}", "nothing": "pass", "or": "or"},
)
_JAVA = Language(
    "java",
    "{name}/Zoo.java",
    'java_test(name = "{name}_test", srcs = ["{name}/Zoo.java"], test_class = "zoo.Zoo", '
    'jvm_flags = ["-Dshuffle={shuffled}", "-XX:TieredStopAtLevel=1"])',
    """\
package zoo;

import java.util.*;
import org.junit.*;
import org.junit.runners.*;
import org.junit.runners.model.*;

@org.junit.runner.RunWith(Zoo.Shuffle.class)
public class Zoo {
  public static class Shuffle extends BlockJUnit4ClassRunner {
    public Shuffle(Class<?> tests) throws InitializationError { super(tests); }
    @Override protected List<FrameworkMethod> getChildren() {
      List<FrameworkMethod> all = new ArrayList<>(super.getChildren());
      if (Boolean.getBoolean("shuffle")) Collections.shuffle(all);
      return all;
    }
  }
  static int a, b;
  static int Chance() { return new Random().nextInt(100); }
  static int Seeded() {
    return new SplittableRandom(Long.parseLong(System.getenv().getOrDefault("TEST_RANDOM_SEED", "0"))).nextInt(100);
  }
  static boolean Sleep(int ms) throws Exception { Thread.sleep(ms); return true; }
  static long Took(int ms) {
    var clock = java.lang.management.ManagementFactory.getThreadMXBean();
    long start = System.nanoTime(), end = clock.getCurrentThreadCpuTime() + ms * 1000000L;
    while (clock.getCurrentThreadCpuTime() < end) {}
    return (System.nanoTime() - start) / 1000000;
  }
  static boolean Serves(int ms) throws Exception {
    try (var server = new java.net.ServerSocket(PORT, 1, java.net.InetAddress.getLoopbackAddress())) {
      return Sleep(ms);
    }
  }
CASES}
""",
    "  @Test public void {name}() throws Exception {{ {body}; }}\n",
    {"check": "Assert.assertTrue({})", "nothing": "", "or": "||"},
)
LANGUAGES = {language.package: language for language in (_CC, _PYTHON, _JAVA)}
FLAKES = (
    Flake("polluted", "order", "a == 0", {"polluter": "a = 1"}),
    Flake("twice_polluted", "order", "a == 0 {or} b == 0", {"one": "a = 1", "two": "b = 1"}),
    Flake("seldom_polluted", "order", "a == 0", {"polluter": "a = 1"}, others="a = 0"),
    Flake("brittle", "order", "a == 1", {"setter": "a = 1"}),
    Flake("twice_brittle", "order", "a + b == 2", {"one": "a = 1", "two": "b = 1"}, languages=["cc", "python"]),
    Flake("seeded_30", "seed", "Seeded() >= 30"),
    Flake("seeded_10", "seed", "Seeded() >= 10", languages=["cc"]),
    Flake("seeded_2", "seed", "Seeded() >= 2"),
    Flake("hashed", "seed", 'next(iter({{"x", "y", "z", "w"}})) != "x"', languages=["python"]),
    Flake("seldom_hashed", "seed", 'next(iter(set("abcdefghij"))) != "a"', languages=["python"]),
    Flake("hurried", "load", "Took(30) < 90"),
    Flake("fixed_port", "concurrency", "Serves(100)"),
    Flake(
        "slow", "timeout", "Sleep(Chance() < 35 ? 9000 : 1600)", languages=["cc", "java"], flags=["--test_timeout=3"]
    ),
    Flake(
        "slow", "timeout", "Sleep(9000 if Chance() < 35 else 1600)", languages=["python"], flags=["--test_timeout=3"]
    ),
    Flake("chance_40", "unknown", "Chance() >= 40"),
    Flake("chance_10", "unknown", "Chance() >= 10", languages=["cc", "python"]),
)


def label_of(language: str, flake: Flake) -> str:
    return f"//{language}:{flake.name}{'_test' * (language == 'java')}"


def members() -> Iterator[tuple[str, Flake]]:
    return ((language, flake) for flake in FLAKES for language in flake.languages)


def write(workspace: LanguageWorkspace, chosen: Sequence[tuple[str, Flake]]) -> None:
    for package, language in LANGUAGES.items():
        flakes = [flake for each, flake in chosen if each == package]
        for flake in flakes:
            workspace.write(f"{package}/{language.file.format(name=flake.name)}", _source(language, flake))
        rules = (language.rule.format(name=flake.name, shuffled=flake.cause == "order") for flake in flakes)
        workspace.rules(package, "\n".join(rules))


def _source(language: Language, flake: Flake) -> str:
    words = language.words
    bodies = {f"other{n:02}": flake.others.format_map(words) for n in range(_CASES - 1 - len(flake.polluters))}
    bodies |= {**flake.polluters, "victim": words["check"].format(flake.passes_if.format_map(words))}
    cases = "".join(language.case.format(name=name, body=body) for name, body in bodies.items())
    return language.source.replace("PORT", str(_PORT)).replace("CASES", cases)
