"""The base of a change. It is checked out when it is first asked something, and not before."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, TypeVar

from orchestrator.bazel.catalog_query import list_tests
from orchestrator.bazel.client import Bazel
from orchestrator.bazel.discovery import pattern_problems, targets_taken, tests_taken
from orchestrator.bazel.fingerprints import Fingerprinter
from orchestrator.bazel.runner import BazelRunner
from orchestrator.bazel.targets import suite_errors
from orchestrator.cases.outputs import OutputReader
from orchestrator.checkout.copies import Checkout
from orchestrator.checkout.lazy import LazyCheckout
from orchestrator.engine.probe import Probed, probe
from orchestrator.model import labels
from orchestrator.model.errors import CommandError
from orchestrator.model.labels import Label
from orchestrator.model.results import Conditions, Repeat, Round
from orchestrator.model.settings import Settings
from orchestrator.model.text import counted

_Answer = TypeVar("_Answer")
# Tests that a filter removes are still built.
_BUILD_ONLY = ("--test_lang_filters=none", "--nobuild_tests_only", "--build_tag_filters=")


class BaseSide(Protocol):
    def run(self, tests: Collection[Label], runs: int, seeds_used: int) -> Mapping[Label, Probed]: ...

    def fingerprints(self, targets: Collection[Label]) -> Mapping[Label, str]: ...

    def runs_it(self, test: Label) -> bool | None:
        """Whether the same command would run this test there, if that can be told. Otherwise it is as good as new."""


@dataclass(frozen=True)
class BaseCommit:
    """What the sides share, where results come from several commands of Bazel's."""

    commit: str | None
    checkout: LazyCheckout
    settings: Settings
    deadline: float | None
    announce: Callable[[str], None]

    def ask(self, activity: str, question: Callable[[Checkout], _Answer]) -> _Answer | CommandError:
        if self.commit is None:
            return CommandError("HEAD is the first commit")
        self.announce(f"At the base: {activity}")
        try:
            return question(self.checkout.at(self.commit))
        except CommandError as error:
            return error

    def lacks(self, tests: Collection[Label]) -> set[Label]:
        packages = {f"{labels.package_of(test)}:all" for test in tests}
        found = self.ask("listing its tests", lambda checkout: list_tests(checkout.bazel, packages))
        return set() if isinstance(found, CommandError) else set(tests).difference(found)


class BazelBase:
    def __init__(self, commit: BaseCommit, patterns: Sequence[str], like: Bazel, may_set_seeds: bool) -> None:
        """`like` is the Bazel that ran the `patterns` on the change."""
        self._commit, self._patterns, self._like, self._may_set_seeds = commit, patterns, like, may_set_seeds
        self._fingerprinter: Fingerprinter | None = None

    def run(self, tests: Collection[Label], runs: int, seeds_used: int) -> Mapping[Label, Probed]:
        def run_there(checkout: Checkout) -> Mapping[Label, Probed]:
            runner = BazelRunner(self._bazel(checkout), OutputReader(), may_set_seeds=self._may_set_seeds)
            conditions, commit = Conditions(flags=tuple(checkout.sandbox_flags())), self._commit
            return probe(
                tests, runner, conditions, runs, commit.settings, seeds_used=seeds_used, deadline=commit.deadline
            )

        found = self._commit.ask(f"{counted(runs * len(tests), 'run')} of {counted(len(tests), 'test')}", run_there)
        return dict.fromkeys(tests, Probed([], loss=found.problem)) if isinstance(found, CommandError) else found

    def fingerprints(self, targets: Collection[Label]) -> Mapping[Label, str]:
        def read(checkout: Checkout) -> Mapping[Label, str]:
            self._fingerprinter = self._fingerprinter or Fingerprinter(checkout.bazel, checkout.workspace)
            return self._fingerprinter.of(targets)

        found = self._commit.ask("reading the inputs", read)
        return {} if isinstance(found, CommandError) else found

    def runs_it(self, test: Label) -> bool | None:
        return None if self._tests_taken is None else test in self._tests_taken

    def unbuilt(self, targets: Collection[Label]) -> set[Label] | None:
        """Those that the same command would build there, and fail to. None if there is no telling."""

        def build(checkout: Checkout) -> set[Label] | None:
            bazel = self._bazel(checkout)
            if not (wanted := targets_taken(bazel, self._patterns).intersection(targets)):
                return set()
            conditions = Conditions(flags=(*_BUILD_ONLY, *checkout.sandbox_flags()))
            plan = Round(dict.fromkeys(wanted, 1), Repeat.NONE, conditions=conditions, fresh=False)
            result = BazelRunner(bazel, OutputReader()).run(plan, lambda label, outcome: None)
            return (
                None
                if result.infra_error
                else wanted & {*result.unbuilt, *map(labels.target_of_error, result.build_errors)}
            )

        found = self._commit.ask(f"building {counted(len(targets), 'target')}", build)
        return None if isinstance(found, CommandError) else found

    def fails_to_load(self) -> bool | None:
        def load(checkout: Checkout) -> bool:
            return any(ask(self._bazel(checkout), self._patterns) for ask in (pattern_problems, suite_errors))

        found = self._commit.ask("loading its packages", load)
        return None if isinstance(found, CommandError) else found

    @cached_property
    def _tests_taken(self) -> Collection[Label] | None:
        def ask(checkout: Checkout) -> Collection[Label]:
            return tests_taken(self._bazel(checkout), self._patterns, analyse=False)

        found = self._commit.ask("listing its tests", ask)
        return None if isinstance(found, CommandError) else found

    def _bazel(self, checkout: Checkout) -> Bazel:
        return replace(checkout.bazel, command=self._like.command)
