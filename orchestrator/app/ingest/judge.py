"""Puts saved streams through the engine, one by one, with reruns where they were asked for."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

from orchestrator.app.follow_up import FirstRound, FollowUp
from orchestrator.app.ingest.match import Match, Matcher, batches
from orchestrator.app.ingest.origin import StreamOrigins
from orchestrator.app.project import Project
from orchestrator.bazel.invocation import Invocation
from orchestrator.bazel.saved_stream import SavedStream, without_repeats
from orchestrator.cases.outputs import OutputReader
from orchestrator.engine.driver import Driver
from orchestrator.engine.gate import worst_of
from orchestrator.engine.planner import Planner
from orchestrator.engine.recording import BatchRecorder, Recorder, why_unsaved
from orchestrator.engine.session import Origin, Session
from orchestrator.local.exported_runs import read_exported_runs
from orchestrator.model.catalog import Catalog
from orchestrator.model.errors import CommandError, ExitCode, InfrastructureError, UsageError
from orchestrator.model.labels import Label
from orchestrator.model.policy import Policy
from orchestrator.model.results import Execution, Outcome, Round, RoundResult
from orchestrator.model.text import listed
from orchestrator.model.verdicts import Judgement, Result, Verdict
from orchestrator.report.progress import showing_progress
from orchestrator.system import interrupts

_EXCUSES_NOTHING = "a pass would excuse nothing: a run here differs from the stream in "
_FAILED_SET = "the set failed; it makes its own reruns, so it is not run again"


class StreamJudge:
    def __init__(
        self, project: Project, policy: Policy, origins: StreamOrigins, follow_up: FollowUp | None = None
    ) -> None:
        self._follow_up = follow_up
        self._project = project
        self._policy = policy
        self._origins = origins
        self._reader = OutputReader(project.settings.never_flaky)
        self._began = time.monotonic()
        self._notes: list[str] = []
        self._recorder: Recorder | None = None

    def judge(self, streams: Sequence[SavedStream]) -> Judgement:
        streams = without_repeats(streams)
        # A rerun overwrites logs, outputs and Bazel's cache, so those are read for every stream first.
        results = [self._reader.read(stream.result) for stream in streams]
        matcher = Matcher(self._project, self._origins)
        matches: dict[Invocation, Match] = {}
        for batch in batches(filter(self._needs_bazel, streams)):
            matches |= self._match(matcher, batch)
        judgements = []
        with interrupts.deferred(), self._recording_together(streams) as unsaved:
            for stream, result in zip(streams, results, strict=True):
                judgements += [self._unless_stale(stream, each) for each in self._judge_sets(stream, result)]
            for stream, result in zip(streams, results, strict=True):
                judgement = self._judge_tests(stream, result, matches.get(stream.invocation))
                if judgement.verdict is Verdict.NO_TESTS and not stream.invocation.sets:
                    self._notes.append(f"No test ran in {stream.name}.")
                judgements.append(self._unless_stale(stream, judgement))
        worst = worst_of([*judgements, Judgement(inconclusive=unsaved)])
        return replace(
            worst,
            tests=dict(sorted(worst.tests.items())),
            build_errors=list(dict.fromkeys(worst.build_errors)),
            inconclusive=list(dict.fromkeys(worst.inconclusive)),
            notes=list(dict.fromkeys([*self._notes, *worst.notes, *matcher.notes()])),
        )

    @contextmanager
    def _recording_together(self, streams: Sequence[SavedStream]) -> Iterator[list[str]]:
        """Has all the streams share one read of the store and one write. Gives why that failed, if it did."""
        unsaved: list[str] = []
        if len(streams) == 1 and not streams[0].invocation.sets:
            yield unsaved
            return
        self._recorder = recorder = BatchRecorder(self._project.store, self._project.settings.hypotheses)
        if self._policy.record:
            recorder.catch_up()
        recorder.read({test for stream in streams for test in stream.result.executions})
        try:
            yield unsaved
        finally:
            try:
                recorder.flush()
            except CommandError as error:
                unsaved.append(why_unsaved(error))
            self._notes += filter(None, [recorder.note])

    def _needs_reruns(self, stream: SavedStream) -> bool:
        runs = chain.from_iterable(stream.result.executions.values())
        is_red = any(run.outcome is not Outcome.PASSED for run in runs) or bool(stream.unfinished_tests)
        return (is_red and self._policy.effort is not None) or self._follow_up is not None

    def _needs_bazel(self, stream: SavedStream) -> bool:
        """It is asked for the sake of reruns, and of fingerprints."""
        if self._origins.staleness(stream.invocation):
            return False
        runs = chain.from_iterable(stream.result.executions.values())
        wants_fingerprints = self._policy.record and any(not run.cached for run in runs)
        return self._needs_reruns(stream) or (
            wants_fingerprints and not self._origins.commit_difference(stream.invocation)
        )

    def _match(self, matcher: Matcher, streams: Sequence[SavedStream]) -> dict[Invocation, Match]:
        """Empty where Bazel cannot say."""
        try:
            return dict(zip((stream.invocation for stream in streams), matcher.match(streams), strict=True))
        except CommandError as error:
            needs_reruns = any(map(self._needs_reruns, streams))
            if needs_reruns and isinstance(error, UsageError):
                raise
            if needs_reruns:
                self._notes.append(f"No test could be rerun: {error.problem}")
            elif not isinstance(error, UsageError):  # with no Bazel or workspace, none is expected
                names = listed([stream.name for stream in streams])
                self._notes.append(f"No fingerprint for the tests of {names}: {error.problem}")
            return {}

    def _unless_stale(self, stream: SavedStream, judgement: Judgement) -> Judgement:
        """Its runs are history, but it says nothing of the code in hand, good or bad."""
        if not (why := self._origins.staleness(stream.invocation)):
            return judgement
        tests = {
            label: replace(test, result=Result.INCONCLUSIVE, blocking=False, reason=f"in an old stream, {test.reason}")
            for label, test in judgement.tests.items()
        }
        advice = "Check that bazel test ran and wrote it, or name the commit that it tested with --commit."
        infra_error = f"{stream.name} is a stream of other code: {why}. {advice}"
        return replace(judgement, tests=tests, build_errors=(), inconclusive=[infra_error, *judgement.inconclusive])

    def _judge_tests(self, stream: SavedStream, result: RoundResult, match: Match | None) -> Judgement:
        sets = stream.invocation.sets
        result = replace(result, executions={k: runs for k, runs in result.executions.items() if k not in sets})
        unfinished = [label for label in stream.unfinished_tests if label not in sets]
        session = self._session(self._policy, result.identity)
        origin = match.origin if match else self._origins.origin_of(stream, result.executions)
        session.absorb(result, origin, Round(dict.fromkeys(unfinished, 1)))
        if match and (self._policy.effort or self._follow_up):
            return self._rerun(session, stream, match)
        return session.conclude(interrupts.interrupted())

    def _rerun(self, session: Session, stream: SavedStream, match: Match) -> Judgement:
        from orchestrator.bazel.runner import BazelRunner

        session.infra_error = None
        if not match.can_make_up:
            lost = (label for label, trial in session.trials.items() if trial.loss and not trial.is_failing)
            session.hold_back(dict.fromkeys(lost, "that could not change the verdict"))
        session.hold_back({label: _EXCUSES_NOTHING + why for label, why in match.differences.items()})
        planner = Planner(session, Catalog(), workers=match.flags.jobs or 1, build=False)
        runner = BazelRunner(match.bazel, self._reader, may_set_seeds=match.flags.may_set_seeds)
        with showing_progress(self._project.errors, live=not self._project.verbose) as progress:
            driver = Driver(runner, match.inputs, progress)
            driver.run(session, planner)
            if self._follow_up:
                self._follow_up(FirstRound(session, driver, match.bazel, stream.invocation.patterns, match.flags))
        judgement = session.conclude(interrupts.interrupted())
        if judgement.build_attributions or stream.result.unbuilt:
            stopped = f"{stream.name} stops at a failed build, so it lacks other results. Give Bazel --keep_going."
            judgement = replace(
                judgement, inconclusive=[*judgement.inconclusive, *[stopped] * self._stops_short(stream)]
            )
        left_in_doubt = any(test.result is Result.INCONCLUSIVE for test in judgement.tests.values())
        made_up = match.can_make_up and not left_in_doubt and not set(stream.unfinished_tests) & stream.invocation.sets
        if stream.result.infra_error and not made_up:
            return replace(judgement, inconclusive=[stream.result.infra_error, *judgement.inconclusive])
        return judgement

    def _stops_short(self, stream: SavedStream) -> bool:
        """That matters only where a failed build may be let through."""
        return self._follow_up is not None and not stream.invocation.flags.keeps_going

    def _judge_sets(self, stream: SavedStream, result: RoundResult) -> Iterator[Judgement]:
        """A set's own result stands, and is not history: its members' runs are. It has done its own reruns."""
        sets = {label: runs for label, runs in result.executions.items() if label in stream.invocation.sets}
        unfinished = [label for label in stream.unfinished_tests if label in stream.invocation.sets]
        if not sets and not unfinished:
            return
        session = self._session(Policy(record=False))
        screened = {label: list(map(_as_the_set_meant, runs)) for label, runs in sets.items()}
        session.absorb(
            RoundResult(result.identity, screened), Origin(None, None, {}), Round(dict.fromkeys(unfinished, 1))
        )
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
            exported = read_exported_runs(path for output in run.outputs for path in output.undeclared)
        except InfrastructureError as error:
            return Judgement(inconclusive=[f"{error.problem}. {error.hint}"])
        if exported is None:
            return Judgement(notes=[f"The members' runs of {label} were not recorded: its outputs are not here."])
        policy = replace(self._policy, effort=None, record=self._policy.record and not run.cached)
        session = self._session(policy, exported.identity)
        origin = self._origins.origin_of(stream, {test for each in exported.rounds for test in each.executions})
        for result in exported.rounds:
            session.absorb(replace(result, filtered=stream.result.filtered), origin)
        return session.conclude()

    def _session(self, policy: Policy, identity: str | None = None) -> Session:
        if policy.time_budget is not None:  # all the streams share it
            policy = replace(policy, time_budget=policy.time_budget - (time.monotonic() - self._began))
        return Session(self._project.store, self._project.settings, policy, identity, self._recorder)


def _what_blocks_now(members: Judgement) -> Judgement:
    """A cached set adds no runs, but its pass may rest on a mute that has ended since."""
    failing = {label: test for label, test in members.tests.items() if test.result is Result.FAILED}
    return Judgement({label: replace(test, runs=(), cached=True) for label, test in failing.items()})


def _as_the_set_meant(run: Execution) -> Execution:
    """Bazel calls any exit code but 0 a failure."""
    if run.exit_code == ExitCode.INCONCLUSIVE and not run.timed_out:
        return Execution(Outcome.LOST, cause="the set reached no verdict")
    return run
