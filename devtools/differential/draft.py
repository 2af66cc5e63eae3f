"""A workspace in the making: the steps that write it, how it is tested, and the edits that it invites."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from random import Random
from typing import Any

from devtools.differential.edits import Edit, Step, append, substitute, write

RULES_FILE = "defs/rules.bzl"
INCOMPATIBLE = "//settings:never"
"""A constraint that no platform meets."""
_RULES = Path(__file__).with_name("rules.bzl")
_HEADER = """\
load("//:script_test.bzl", "script_test")
load("//defs:rules.bzl", "check", "from_kit", "generated", "kit", "library", "other_test", "setting", "text")
load("//defs:rules.bzl", "turned", "wrapper")
package(default_visibility = ["//visibility:public"])
"""
_PACKAGES = ("app", "app/inner", "lib", "c++", "two words", "v1.0-x")
_ODD_ENDINGS = ("#2", "#2", " b", "+c", "@d", ",e", "=f", "/g", "(h)")
_IMPORTED_RC = "tools/ci.bazelrc"


class Code(str):
    """Starlark that is written as it stands."""

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True)
class Rule:
    kind: str
    package: str
    name: str
    attributes: Mapping[str, Any]

    @property
    def label(self) -> str:
        return f"//{self.package}:{self.name}"

    @property
    def build_file(self) -> str:
        return f"{self.package}/BUILD.bazel"

    @property
    def text(self) -> str:
        attributes = {"name": self.name, **self.attributes}
        return f"{self.kind}({', '.join(f'{key} = {value!r}' for key, value in attributes.items())})"

    def changed(self, **attributes: Any) -> Step:
        return substitute(self.build_file, self.text, replace(self, attributes={**self.attributes, **attributes}).text)

    def added(self) -> Step:
        return append(self.build_file, self.text)

    def removed(self) -> Step:
        return substitute(self.build_file, self.text, "")


class Draft:
    def __init__(self, random: Random, beyond_ascii: bool) -> None:
        self.random = random
        self.steps: list[Step] = [write(RULES_FILE, _RULES.read_text()), write("defs/BUILD.bazel", "")]
        self.edits: dict[str, list[Edit]] = {}
        """By topic. Topics are drawn evenly, so one with many edits does not crowd out the others."""
        self.packages = random.sample(_PACKAGES, 3)
        self.tests: list[Rule] = []
        """Those that are meant to run."""
        self.targets: list[Rule] = []
        """What else the patterns should take."""
        self.patterns: list[str] = []
        self.exclusions: list[str] = []
        self.flags: list[str] = []
        """Those for the command line."""
        self._odd_endings = [*_ODD_ENDINGS, *(["é"] if beyond_ascii else [])]
        self._used: set[str] = set()
        self._numbers = count(1)
        for package in (*self.packages, "settings"):
            self.begin_package(package)
        self.add("constraint_setting", "ever", "settings")
        self.add("constraint_value", "never", "settings", constraint_setting=":ever")

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def is_first(self, use: str) -> bool:
        """For what a workspace can have only one of."""
        first = use not in self._used
        self._used.add(use)
        return first

    def package(self) -> str:
        return self.random.choice(self.packages)

    def begin_package(self, package: str) -> None:
        self.steps.append(write(f"{package}/BUILD.bazel", _HEADER))

    def name(self, stem: str) -> str:
        return f"{stem}{next(self._numbers)}"

    def odd_name(self, stem: str, share: float) -> str:
        return self.name(stem) + (self.random.choice(self._odd_endings) if self.chance(share) else "")

    def rule(self, kind: str, name: str, package: str | None = None, **attributes: Any) -> Rule:
        """One that is not written yet."""
        packages = self.packages
        if kind.endswith("_test"):  # Bazel cannot start a test that has a space in its script's path
            packages = [each for each in packages if " " not in each]
            kind = "other_test" if " " in name else kind
        return Rule(kind, package or self.random.choice(packages), name, attributes)

    def add(self, kind: str, name: str, package: str | None = None, **attributes: Any) -> Rule:
        rule = self.rule(kind, name, package, **attributes)
        self.steps.append(rule.added())
        return rule

    def part(self, kind: str, package: str | None = None, **attributes: Any) -> Rule:
        """A target on the way to another. Most are manual, so that a wildcard does not find their faults for us."""
        tags = ["manual"] if self.chance(0.7) else []
        return self.add(kind, self.odd_name(kind, 0.1), package, **attributes, tags=tags)

    def file(self, package: str, name: str, text: str) -> str:
        """Add a source file, and give its label."""
        self.steps += [write(f"{package}/{name}", text), append(f"{package}/BUILD.bazel", f"exports_files([{name!r}])")]
        return f"//{package}:{name}"

    def offer(self, topic: str, name: str, *steps: Step, **details: Any) -> None:
        self.edits.setdefault(topic, []).append(Edit(f"{topic}: {name}", steps, **details))

    def flag(self, *words: str, command: str = "build") -> str | None:
        """Give flags in one of the ways that teams do. The value is the rc file that holds them, if one does."""
        if not self.is_first(" ".join(words)):
            return None
        place = self.random.choice(["command line", "rc", "rc", "config", "import"])
        if place == "command line":
            self.flags += words
            return None
        section = self.random.choice([command, command, "test", "common"])
        if place == "config":
            section += ":ci"
            self.flags += ["--config=ci"] if self.is_first("--config=ci") else []
        rc = self.imported_rc() if place == "import" else ".bazelrc"
        self.steps.append(append(rc, " ".join([section, *(f"'{word}'" if " " in word else word for word in words)])))
        return rc

    def imported_rc(self) -> str:
        if self.is_first(_IMPORTED_RC):
            keyword = self.random.choice(["import", "try-import"])
            self.steps += [write(_IMPORTED_RC, ""), append(".bazelrc", f"{keyword} %workspace%/{_IMPORTED_RC}")]
        return _IMPORTED_RC
