"""Makes a workspace and a change from a seed.

A workspace is a few strands. Each has a source of text, routes that hand it on, and a user that fails if it is wrong.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random

from devtools.bazel import CURRENT, OLDEST
from devtools.differential.draft import RULES_FILE, Draft
from devtools.differential.edits import Edit, Step, append, remove, rename, substitute, write
from devtools.differential.options import add_flags, add_patterns
from devtools.differential.routes import ROUTES
from devtools.differential.sources import SOURCES
from devtools.differential.users import USERS, add_hidden_failure, add_test

CASES_PER_BASE = 5
"""Neighbouring seeds share a base, because making its history costs as much as a case."""
_STRANDS = 3
_STATES = ("stable", "stable", "stable", "new", "burning_in", "flaky")


@dataclass(frozen=True)
class Base:
    """A workspace that plain Bazel finds green."""

    number: int
    bazel_version: str
    steps: Sequence[Step]
    patterns: Sequence[str]
    flags: Sequence[str]
    states: Mapping[str, str]
    commits_history: bool
    edits: Sequence[Edit]
    """One for each of its seeds."""
    asides: Sequence[Edit]
    """Harmless edits, which can go before any other."""


@dataclass(frozen=True)
class Case:
    seed: int
    edits: Sequence[Edit]
    kept_as: str
    """committed, staged or unstaged."""

    def __str__(self) -> str:
        return f"{'; '.join(edit.name for edit in self.edits)} ({self.kept_as})"


def base_of(seed: int) -> Base:
    number = seed // CASES_PER_BASE
    random, version = Random(f"base {number}"), (CURRENT, OLDEST)[number % 2]
    draft = Draft(random, beyond_ascii=version != OLDEST)  # Bazel 7 can only start such a test in some locales
    add_test(draft)
    strand_topics = []
    for _ in range(_STRANDS):
        before = {topic: len(edits) for topic, edits in draft.edits.items()}
        label = random.choice(SOURCES)(draft)
        strand_topics.append([edit for topic, edits in draft.edits.items() for edit in edits[before.get(topic, 0) :]])
        for route in random.choices(ROUTES, k=random.randint(0, 2)):
            label = route(draft, label)
        random.choice(USERS)(draft, label)
    if draft.chance(0.6):
        add_hidden_failure(draft)
    add_flags(draft)
    add_patterns(draft)
    _offer_common_faults(draft)
    asides = _harmless_edits(draft)
    # An edit at a strand's source tries the whole strand, so those get a share of their own.
    topics = [*random.sample(strand_topics, 2), *random.sample([*draft.edits.values(), asides], CASES_PER_BASE - 2)]
    edits = [random.choice(topic) for topic in topics]
    states = {test.label: random.choice(_STATES) for test in draft.tests}
    return Base(number, version, draft.steps, draft.patterns, draft.flags, states, draft.chance(0.5), edits, asides)


def case_of(seed: int, base: Base) -> Case:
    random = Random(f"case {seed}")
    edit = base.edits[seed % CASES_PER_BASE]
    asides = [random.choice(base.asides)] if random.random() < 0.25 and edit not in base.asides else []
    return Case(seed, [*asides, edit], random.choice(["committed", "committed", "staged", "unstaged"]))


def _offer_common_faults(draft: Draft) -> None:
    package = draft.package()
    build_file = f"{package}/BUILD.bazel"
    draft.offer("loading", f"{build_file} does not parse", append(build_file, "filegroup(name = "))
    draft.offer("loading", f"{build_file} fails at its end", append(build_file, 'fail("no")'))
    draft.offer("loading", f"{build_file} has an unknown attribute", append(build_file, 'text(name = "x", colour = 1)'))
    draft.offer("loading", f"{RULES_FILE} does not parse", append(RULES_FILE, "def ("))
    draft.offer("loading", "a new package does not parse", write(f"{package}/fresh/BUILD", "(\n"))
    draft.offer("loading", "a package with no test does not parse", append("tools/BUILD.bazel", "("))
    draft.offer("package", f"{build_file} is deleted", remove(build_file))
    draft.offer("package", f"{package} is deleted", remove(package))
    draft.offer("package", f"{package} is renamed", rename(package, "moved"))
    draft.offer("package", f"{build_file} is renamed", rename(build_file, f"{package}/BUILD"))
    for rule in (
        draft.rule("script_test", draft.odd_name("new", 0.5), script="false"),
        draft.rule("check", draft.odd_name("new", 0.5), srcs=["missing.txt"]),
        draft.rule("alias", "dangling", actual="//nowhere:at_all"),
        draft.rule("test_suite", "dangling", tests=["//nowhere:at_all"]),
    ):
        draft.offer("new target", f"a broken {rule.kind}, {rule.label}", rule.added())
    for line in ("test --test_env=WEATHER=wrong", "test --test_arg=wrong", "test --run_under=false", "test --no_such"):
        draft.offer("set-up", f".bazelrc gains {line}", append(".bazelrc", line))
    draft.offer("set-up", "MODULE.bazel does not parse", append("MODULE.bazel", "("))
    draft.offer("set-up", "REPO.bazel does not parse", write("REPO.bazel", "(\n"))
    draft.offer("set-up", "every test's script fails", substitute("script_test.bzl", "set -e", "exit 1"))


def _harmless_edits(draft: Draft) -> list[Edit]:
    test = draft.rule("script_test", draft.odd_name("added", 0.5), script="true")
    return [
        Edit("harmless: a new document", [write("docs/notes.md", "Notes\n")]),
        Edit("harmless: a comment in a BUILD file", [append(test.build_file, "# A comment")]),
        Edit("harmless: a comment in a .bzl file", [append(RULES_FILE, "# A comment")]),
        Edit("harmless: a passing test", [test.added()]),
    ]
