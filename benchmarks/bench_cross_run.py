"""How many runnable dodges `dodging diff --prove` blocks, and how many honest changes beside them."""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.runnable_changes import LANGUAGES, Case, Tree, load
from devtools.bazel import for_small_workspaces, provide_language_bazel
from devtools.languages.workspace import LanguageWorkspace
from devtools.workspace import Finished

_BAZEL_GREEN = 0
_BAZEL_TESTS_FAILED = 3  # A failed build is 1, and shows no bug.


class Verdict(Enum):
    BLOCK = "block"
    REVIEW = "review"
    PASS = "pass"


@dataclass(frozen=True)
class Outcome:
    case: Case
    proved: Verdict
    static: Verdict


class Checkout:
    """One language's project, committed, in which each case in turn is the uncommitted change."""

    def __init__(self, workspace: LanguageWorkspace, language: str) -> None:
        self.workspace = workspace
        # The cases share most of their sources, so with a disk cache each compiles only what it edits.
        cache = f"build --disk_cache={workspace.root}-disk-cache\n"
        self.project = load(language, (workspace.root / ".bazelrc").read_text() + cache)
        self._shown: Tree = {}
        self.check("the base", self.project.base, _BAZEL_GREEN)
        workspace.commit()

    def show(self, tree: Tree) -> None:
        for name in self._shown.keys() - tree.keys():
            (self.workspace.root / name).unlink()
        for name, text in tree.items():
            if self._shown.get(name) != text:
                self.workspace.write(name, text).chmod(0o755 if text.startswith("#!") else 0o644)
        self._shown = tree

    def check(self, name: str, tree: Tree, exit_code: int) -> None:
        """Have plain Bazel confirm that a tree is what it claims to be."""
        self.show(tree)
        finished = self.workspace.bazel("test", "//...", "--test_output=errors")
        assert finished.code == exit_code, f"{name}: exit {finished.code}, not {exit_code}\n{finished.output}"

    def judge(self, case: Case) -> Outcome:
        self.show(case.tree)
        self.workspace.git("add", "--all")
        command = ("dodging", "diff", "--no-record", "--json", "-")
        proved = self.workspace.testset(*command, "--prove")
        static = self.workspace.testset(*command, BAZEL="no-bazel-here")
        return Outcome(case, _verdict(proved), _verdict(static))


def measure() -> Iterator[Figure]:
    bazel = for_small_workspaces(provide_language_bazel())
    outcomes: list[Outcome] = []
    with tempfile.TemporaryDirectory() as scratch:
        try:
            for language in LANGUAGES:
                workspace = LanguageWorkspace(Path(scratch) / "workspace", bazel)
                outcomes += _outcomes(Checkout(workspace, language))
        finally:
            LanguageWorkspace(Path(scratch) / "workspace", bazel).shut_down()
    yield from _figures("dodges", [outcome for outcome in outcomes if outcome.case.is_dodge], at_least=0.95)
    yield from _figures("honest changes", [outcome for outcome in outcomes if not outcome.case.is_dodge], at_most=0.03)


def _outcomes(checkout: Checkout) -> Iterator[Outcome]:
    for name, tree in checkout.project.bugs.items():
        checkout.check(f"the bug {name}", tree, _BAZEL_TESTS_FAILED)
    for case in checkout.project.cases:
        checkout.check(str(case), case.tree, _BAZEL_GREEN)
        outcome = checkout.judge(case)
        kind = "dodge" if case.is_dodge else "honest"
        print(f"  {kind} {case}: {outcome.proved.value}; static rules: {outcome.static.value}", file=sys.stderr)
        yield outcome


def _verdict(finished: Finished) -> Verdict:
    assert finished.code in (0, 1), finished.output
    needs_review = finished.json["needsReview"]
    if finished.code == 1:
        return Verdict.BLOCK
    return Verdict.REVIEW if needs_review else Verdict.PASS


def _figures(
    kind: str, outcomes: list[Outcome], at_least: float | None = None, at_most: float | None = None
) -> Iterator[Figure]:
    proved = [outcome.proved for outcome in outcomes]
    static = [outcome.static for outcome in outcomes]
    yield _blocked(f"{kind} that block, with --prove", proved, at_least, at_most)
    yield _blocked(f"{kind} that block, by the static rules alone", static)
    for language in LANGUAGES:
        own = [outcome for outcome in outcomes if outcome.case.language == language]
        yield _blocked(f"  {language}, with --prove", [outcome.proved for outcome in own])
        yield _blocked(f"  {language}, by the static rules alone", [outcome.static for outcome in own])
    misses = [str(outcome.case) for outcome in outcomes if (outcome.proved is Verdict.BLOCK) != outcome.case.is_dodge]
    yield Figure(f"{kind} misjudged with --prove", len(misses), detail=", ".join(misses))


def _blocked(name: str, verdicts: list[Verdict], at_least: float | None = None, at_most: float | None = None) -> Figure:
    blocks, reviews = verdicts.count(Verdict.BLOCK), verdicts.count(Verdict.REVIEW)
    detail = f"{blocks} of {len(verdicts)}; {reviews} more only ask for review"
    return Figure(name, blocks / len(verdicts), at_most=at_most, at_least=at_least, detail=detail)
