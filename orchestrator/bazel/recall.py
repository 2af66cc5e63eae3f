"""Spares a command the discovery that an earlier one made. Its first `bazel test` shows whether that still held."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec

from orchestrator.bazel.client import Bazel
from orchestrator.bazel.discovery import Discovery, discover
from orchestrator.bazel.graph import Digest, digest_of, digest_of_variables
from orchestrator.bazel.invocation import Invocation
from orchestrator.bazel.memo import Memo
from orchestrator.bazel.runner import BazelRunner
from orchestrator.bazel.sources import Stamper, Stamps
from orchestrator.model.labels import DefaultPattern
from orchestrator.model.results import OnResult, Round, RoundResult


class _KeptDiscovery(msgspec.Struct):
    found: Discovery
    workspace: Digest
    surroundings: Digest


class DiscoveryMemo:
    def __init__(self, bazel: Bazel, stamper: Stamper, patterns: Sequence[str], package: str) -> None:
        self._bazel, self._patterns, self._package = bazel, patterns, package
        self._stamper = stamper
        spelled = [(pattern, isinstance(pattern, DefaultPattern)) for pattern in patterns]
        question = (bazel.folder, bazel.executable, bazel.startup_flags, bazel.flags, spelled, package)
        self._memo = Memo("discoveries", question, _KeptDiscovery)
        self._kept: _KeptDiscovery | None = None

    def recall(self) -> Discovery | None:
        """None if a file has come or gone since, or one that defines targets or flags has been written."""
        kept = self._kept = self._memo.read()
        stamps = self._stamper.peek()
        if kept and (kept.workspace, kept.surroundings) == (stamps.workspace, _surroundings(kept.found, stamps)):
            return kept.found
        return None

    def renew(self) -> Discovery:
        """Ask Bazel."""
        stamp = self._stamper.take().workspace  # taken first, so that an edit meanwhile spoils the memo
        found = discover(self._bazel, self._patterns, self._package)
        if found.is_checkable:
            plain = replace(found, patterns=[*map(str, found.patterns)])
            self._memo.write(_KeptDiscovery(plain, stamp, _surroundings(found, self._stamper.take())))
        return found

    def is_borne_out(self, plan: Round, result: RoundResult, invocation: Invocation) -> bool:
        """Whether Bazel, given the recalled patterns, took just the planned tests, with the recalled flags.

        No stamp shows what a `tools/bazel` adds, or which repository a changed variable will fetch again.
        """
        assert self._kept
        found = self._kept.found
        return (
            not (result.infra_error or invocation.failures.bad_patterns or invocation.overrode_rc_patterns)
            and (invocation.flags, invocation.bazel_version) == (found.flags, found.bazel_version)
            and result.executions.keys() | result.unbuilt.keys() == plan.counts.keys()
            and result.skipped.keys() >= found.incompatible
            and self._kept.surroundings == _surroundings(found, self._stamper.peek())
        )


def _surroundings(found: Discovery, stamps: Stamps) -> Digest:
    return digest_of([stamps.surroundings(found.setup), digest_of_variables(found.flags.inherited_variables)])


@dataclass
class Outdated(Exception):
    """A round was planned from a discovery that no longer held."""

    result: RoundResult
    invocation: Invocation


class CheckingRunner:
    """Raises `Outdated` from the first round, which must build everything, unless that bears the memo out."""

    def __init__(self, runner: BazelRunner, memo: DiscoveryMemo) -> None:
        self._runner, self._memo, self._has_checked = runner, memo, False

    def run(self, plan: Round, on_result: OnResult) -> RoundResult:
        result, invocation = self._runner.invoke(plan, on_result)
        if not (self._has_checked or result.stopped_early or self._memo.is_borne_out(plan, result, invocation)):
            raise Outdated(result, invocation)
        self._has_checked = True
        return result
