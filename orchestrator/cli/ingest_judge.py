"""Puts saved streams through the engine, one by one, with reruns where they were asked for."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from orchestrator.bazel.invocation import Invocation
from orchestrator.bazel.logs import FailureKeeper
from orchestrator.bazel.saved_stream import SavedStream
from orchestrator.cli.ingest_origin import Whereabouts
from orchestrator.cli.project import Project
from orchestrator.engine import reruns
from orchestrator.engine.driver import Driver, Inputs
from orchestrator.engine.gate import worst_of
from orchestrator.engine.planner import Planner
from orchestrator.engine.session import Origin, Session
from orchestrator.local.handover import read_handover
from orchestrator.model.catalog import Catalog
from orchestrator.model.errors import ExitCode, InfrastructureError, UsageError
from orchestrator.model.labels import Label
from orchestrator.model.policy import Policy
from orchestrator.model.results import Execution, Outcome, RoundResult
from orchestrator.model.verdicts import Judgement, Result, Verdict
from orchestrator.report.progress import showing_progress
from orchestrator.system import interrupts

if TYPE_CHECKING:
    from orchestrator.bazel.client import Bazel

# A .bazelrc, or the flags after --, may name the very file that was ingested.
_SPARE_THE_STREAMS = ("--build_event_json_file=", "--build_event_text_file=")
_FAILED_SET = "the set failed; it makes its own reruns, so it is not run again"


class Judge:
    def __init__(self, project: Project, policy: Policy, whereabouts: Whereabouts) -> None:
        self._project = project
        self._policy = policy
        self._whereabouts = whereabouts
        self._began = time.monotonic()
        self._own: Invocation | None = None
        """What Bazel says of the flags with which we would rerun. None where it was not asked, or cannot say."""

    def judge(self, streams: Sequence[SavedStream]) -> Judgement:
        streams = [stream for index, stream in enumerate(streams) if not stream.repeats(streams[:index])]
        # A rerun overwrites logs and outputs, so those of every stream are read first.
        results = [FailureKeeper().describe(stream.result) for stream in streams]
        judgements = []
        if self._policy.effort:
            judgements.append(self._ask_bazel(results))
        elif self._policy.record and any(map(self._could_have_fingerprints, streams)):
            with suppress(UsageError):  # fingerprints are welcome, but nothing here needs Bazel
                self._ask_bazel(results)
        with interrupts.deferred():
            for stream, result in zip(streams, results, strict=True):
                judgements += self._judge_sets(stream, result)
            for stream, result in zip(streams, results, strict=True):
                judgement = self._judge_tests(stream, result)
                if judgement.verdict is Verdict.NO_TESTS and not stream.invocation.sets:
                    judgement = replace(judgement, notes=[*judgement.notes, f"No test ran in {stream.name}."])
                judgements.append(judgement)
        worst = worst_of(judgements)
        return replace(
            worst,
            tests=dict(sorted(worst.tests.items())),
            build_errors=list(dict.fromkeys(worst.build_errors)),
            troubles=list(dict.fromkeys(worst.troubles)),
            notes=list(dict.fromkeys(worst.notes)),
        )

    def _could_have_fingerprints(self, stream: SavedStream) -> bool:
        has_fresh_runs = any(not run.cached for runs in stream.result.executions.values() for run in runs)
        return has_fresh_runs and not self._whereabouts.code_difference(stream.invocation)

    def _ask_bazel(self, results: Sequence[RoundResult]) -> Judgement:
        """Ask Bazel how it would rerun. Streams with nothing to rerun are judged even if it cannot say."""
        executions = (run for result in results for runs in result.executions.values() for run in runs)
        needed = any(run.outcome is not Outcome.PASSED for run in executions)
        if not any(result.executions for result in results) and not any(result.trouble for result in results):
            return Judgement()
        own = Invocation()
        try:
            ending = self._bazel.test([], ["--nobuild", "--bes_backend="], own)
        except (UsageError, InfrastructureError) as error:
            if needed and isinstance(error, UsageError):
                raise
            return Judgement(notes=[f"No test could be rerun: {error.problem}"])
        if ending.trouble or not own.is_complete:
            return Judgement(notes=[f"No test could be rerun: {ending.trouble or own.result().trouble}"])
        self._own = own
        return Judgement()

    def _judge_tests(self, stream: SavedStream, result: RoundResult) -> Judgement:
        sets = stream.invocation.sets
        result = replace(result, executions={k: runs for k, runs in result.executions.items() if k not in sets})
        unfinished = [label for label in stream.unfinished_tests if label not in sets]
        own = self._own
        if own and self._policy.effort:
            return self._judge_with_reruns(stream, result, unfinished, own)
        if own and not self._differences(stream.invocation, own):
            inputs = self._inputs(own)
            origin = Origin(inputs.commit, inputs.branch, inputs.identify(result.executions))
        else:
            origin = self._whereabouts.origin_of(stream, result.executions)
        session = self._session(result.identity)
        session.absorb(result, origin, unfinished)
        return session.conclude(interrupts.interrupted())

    def _inputs(self, own: Invocation) -> Inputs:
        from orchestrator.cli.inputs import inputs_of

        return inputs_of(self._project, own.flags, own.bazel_version)

    def _judge_with_reruns(
        self, stream: SavedStream, result: RoundResult, unfinished: Sequence[Label], own: Invocation
    ) -> Judgement:
        differences = self._differences(stream.invocation, own)
        inputs = self._inputs(own)
        if differences:
            origin = self._whereabouts.foreign_origin(stream, result.executions)
        else:
            origin = Origin(inputs.commit, inputs.branch, inputs.identify([*result.executions, *unfinished]))
        session = self._session(result.identity)
        session.absorb(result, origin, unfinished)
        session.trouble = None
        is_broken = bool(result.build_errors or result.unbuilt)
        makes_up = not differences and not is_broken and (not result.trouble or stream.lost_only_tests)
        if not makes_up:  # then running a lost test again could not change the verdict
            for trial in session.trials.values():
                if trial.loss and not trial.is_failing:
                    trial.lost_rounds = reruns.LOST_ROUNDS_LIMIT
        judgement = self._rerun(session, inputs, own)
        left_in_doubt = any(test.result is Result.INCONCLUSIVE for test in judgement.tests.values())
        made_up = makes_up and not left_in_doubt and not set(stream.unfinished_tests) & stream.invocation.sets
        if result.trouble and not made_up:
            judgement = replace(judgement, troubles=[result.trouble, *judgement.troubles])
        if differences and (judgement.invocations or left_in_doubt):
            return _naming(judgement, stream.name, differences)
        return judgement

    def _differences(self, theirs: Invocation, own: Invocation) -> list[str]:
        differences = [self._whereabouts.code_difference(theirs)]
        if flags := theirs.flags.differences(own.flags):
            differences.append(f"the build flags ({', '.join(flags)}); give those of the stream after --")
        if theirs.bazel_version != own.bazel_version:
            differences.append("the version of Bazel")
        return list(filter(None, differences))

    def _rerun(self, session: Session, inputs: Inputs, own: Invocation) -> Judgement:
        from orchestrator.bazel.runner import BazelRunner

        planner = Planner(session, Catalog(), workers=own.flags.jobs or 1, build=False)
        with showing_progress(self._project.errors, live=not self._project.verbose) as progress:
            runner = BazelRunner(self._bazel, may_set_seeds=own.flags.may_set_seeds)
            return Driver(runner, inputs, progress).drive(session, planner)

    def _judge_sets(self, stream: SavedStream, result: RoundResult) -> Iterator[Judgement]:
        """A set's own result stands, and is not history: its members' runs are. It has done its own reruns."""
        sets = {label: runs for label, runs in result.executions.items() if label in stream.invocation.sets}
        unfinished = [label for label in stream.unfinished_tests if label in stream.invocation.sets]
        if not sets and not unfinished:
            return
        session = Session(self._project.store, self._project.settings, Policy(record=False))
        screened = {label: list(map(_as_the_set_meant, runs)) for label, runs in sets.items()}
        session.absorb(RoundResult(result.identity, screened), Origin(None, None, {}), unfinished)
        judgement = session.conclude()
        tests = {
            label: replace(test, reason=_FAILED_SET) if test.result is Result.FAILED else test
            for label, test in judgement.tests.items()
        }
        yield replace(judgement, tests=tests)
        for label, runs in sets.items():
            for run in runs:
                if run.cached and run.outcome is Outcome.PASSED:
                    yield _what_blocks_now(self._judge_members(stream, label, run))
                elif not run.cached and run.outcome is not Outcome.LOST:
                    yield self._judge_members(stream, label, run)

    def _judge_members(self, stream: SavedStream, label: Label, run: Execution) -> Judgement:
        try:
            handover = read_handover(path for output in run.outputs for path in output.undeclared)
        except InfrastructureError as error:
            return Judgement(troubles=[f"{error.problem}. {error.hint}"])
        if handover is None:
            return Judgement(notes=[f"The members' runs of {label} were not recorded: its outputs are not here."])
        policy = replace(self._policy, effort=None, record=self._policy.record and not run.cached)
        session = Session(self._project.store, self._project.settings, policy, handover.identity)
        origin = self._whereabouts.origin_of(stream, {test for each in handover.rounds for test in each.executions})
        for result in handover.rounds:
            session.absorb(replace(result, filtered=stream.result.filtered), origin)
        return session.conclude()

    def _session(self, identity: str) -> Session:
        policy = self._policy
        if policy.time_budget is not None:  # all the streams share it
            policy = replace(policy, time_budget=policy.time_budget - (time.monotonic() - self._began))
        return Session(self._project.store, self._project.settings, policy, identity)

    @property
    def _bazel(self) -> "Bazel":
        return replace(self._project.bazel, flags=[*self._project.bazel.flags, *_SPARE_THE_STREAMS])


def _what_blocks_now(members: Judgement) -> Judgement:
    """A cached set adds no runs, but its pass may rest on a mute that has ended since."""
    failing = {label: test for label, test in members.tests.items() if test.result is Result.FAILED}
    return Judgement({label: replace(test, runs=(), cached=True) for label, test in failing.items()})


def _as_the_set_meant(run: Execution) -> Execution:
    """Bazel calls any exit code but 0 a failure."""
    if run.exit_code == ExitCode.INCONCLUSIVE and not run.timed_out:
        return Execution(Outcome.LOST, cause="the set reached no verdict")
    return run


def _naming(judgement: Judgement, name: str, differences: Sequence[str]) -> Judgement:
    """The judgement, saying why a pass excused nothing."""
    why = f"reruns here differ from the stream in {', and in '.join(differences)}"
    tests = {
        label: replace(test, reason=f"{test.reason}: {why}") if test.result is Result.FAILED and test.passes else test
        for label, test in judgement.tests.items()
    }
    return replace(judgement, tests=tests, notes=[*judgement.notes, f"{name}: a pass excuses nothing, as {why}."])
