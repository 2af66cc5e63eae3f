"""Runs each round as one `bazel test`."""

import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from orchestrator.bazel.client import Bazel
from orchestrator.bazel.invocation import Invocation
from orchestrator.cases.outputs import OutputReader
from orchestrator.model import labels
from orchestrator.model.labels import Label
from orchestrator.model.results import Conditions, OnResult, Repeat, Round, RoundResult

_LABELS_PER_FLAG = 200
_SEED_TO_REPLACE = 2_000_000_011
# Under --remote_download_minimal, Bazel fetches these unasked only for a run that failed.
_DOWNLOAD_TEST_OUTPUTS = r"--remote_download_regex=.*/testlogs/.*\.(log|xml)$"


class BazelRunner:
    def __init__(
        self,
        bazel: Bazel,
        reader: OutputReader,
        patterns: Sequence[str] = (),
        matched_tests: Collection[Label] = (),
        may_set_seeds: bool = True,
    ) -> None:
        """`matched_tests` are all the tests that `patterns` would run, wanted or not."""
        self._bazel = bazel
        self._patterns = patterns
        self._matched_tests = matched_tests
        self._reader = reader
        self._may_set_seeds = may_set_seeds

    def run(self, plan: Round, on_result: OnResult) -> RoundResult:
        return self.invoke(plan, on_result)[0]

    def invoke(self, plan: Round, on_result: OnResult) -> tuple[RoundResult, Invocation]:
        invocation = Invocation(on_result, self._reader.every_case)

        def should_stop() -> bool:
            out_of_time = plan.deadline is not None and time.monotonic() >= plan.deadline
            return out_of_time or (
                plan.failure_limit is not None and len(invocation.failed_tests) >= plan.failure_limit
            )

        flags = ["--nocache_test_results", *self._repeat_flags(plan)] if plan.fresh else []
        if self._reader.every_case:
            flags.append(_DOWNLOAD_TEST_OUTPUTS)
        flags += _flags_for(plan.conditions)
        ending = self._bazel.test(self._patterns_for(plan), flags, invocation, should_stop)
        result = invocation.result(plan.counts, ending.infra_error)
        if plan.conditions.test_filter:  # that one is ours, and says nothing of the user's flags
            result = replace(result, filtered=False)
        if ending.stopped_early:
            result = replace(result, infra_error=None, stopped_early=True)
        return self._reader.read(result), invocation

    def _repeat_flags(self, plan: Round) -> Iterator[str]:
        if plan.repeat is Repeat.UNTIL_PASS:
            yield from count_flags("--flaky_test_attempts", plan.counts)
        elif plan.repeat is Repeat.WIDE:
            yield from count_flags("--runs_per_test", plan.counts)
            yield "--noruns_per_test_detects_flakes"  # with it, Bazel may cancel runs
            if plan.seeds_used and plan.conditions.seed is None and self._may_set_seeds:
                yield from _seed_flags(plan.seeds_used, plan.conditions.seeded)

    def _patterns_for(self, plan: Round) -> list[str]:
        if not plan.build_everything:
            return list(plan.counts)
        held_back = [f"-{label}" for label in self._matched_tests if label not in plan.counts]
        return [*self._patterns, *held_back, *(label for label in plan.counts if label not in self._matched_tests)]


def _flags_for(conditions: Conditions) -> Iterator[str]:
    if conditions.test_filter:
        yield f"--test_filter={conditions.test_filter}"
    if conditions.seed is not None:
        yield f"--test_env=TEST_RANDOM_SEED={conditions.seed}"
    yield from (f"--test_env={name}={value}" for name, value in conditions.environment)
    yield from conditions.flags


def count_flags(flag: str, counts: Mapping[Label, int]) -> Iterator[str]:
    """The commonest count for all, then the exceptions: Bazel takes the last flag that matches."""
    by_count: defaultdict[int, list[Label]] = defaultdict(list)
    for label, count in counts.items():
        by_count[count].append(label)
    for rank, (count, group) in enumerate(sorted(by_count.items(), key=lambda item: -len(item[1]))):
        if rank == 0:
            yield f"{flag}={count}"
            continue
        for start in range(0, len(group), _LABELS_PER_FLAG):
            alternatives = "|".join(map(_regex_for, group[start : start + _LABELS_PER_FLAG]))
            yield f"{flag}=^(?:{alternatives})$@{count}"


def _seed_flags(seeds_used: int, more_variables: Sequence[str]) -> list[str]:
    """Bazel's seed is the run number, so every round would replay 1, 2, 3...

    It starts each test from a bash script, and bash does the arithmetic in BASH_ENV before it finds that there is no
    such file. Unlike --run_under, this takes nothing from the user. A test that sets its own seed keeps it.
    """
    variables = dict.fromkeys(["TEST_RANDOM_SEED", *more_variables])
    own_seed = f"{seeds_used} + (TEST_RUN_NUMBER ? TEST_RUN_NUMBER : 1)"
    arithmetic = ", ".join(f"{name} == {_SEED_TO_REPLACE} && ({name} = {own_seed})" for name in variables)
    flags = [f"--test_env={name}={_SEED_TO_REPLACE}" for name in variables]
    return [*flags, f"--test_env=BASH_ENV=/nonexistent/$(({arithmetic}))"]


def _regex_for(label: Label) -> str:
    # The flag is split at `@` and `,` before its regular expression is read, so those cannot appear in it.
    escaped = re.sub(r"[^\w/:\x80-\U0010ffff]", lambda match: f"\\x{ord(match[0]):02x}", label.lstrip("@"))
    # Bazel's spelling of text beyond ASCII differs between versions.
    escaped = re.sub(r"[^\x00-\x7f]+", r"[^\\x00-\\x7f]+", escaped)
    return escaped if labels.package_of(label).startswith("//") else rf"\x40+{escaped}"
