"""What one Bazel invocation amounted to, built up from its events."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from orchestrator.bazel import attempts
from orchestrator.bazel.attempts import AWAITED, FAILED, LOST, PASSED
from orchestrator.bazel.build_failures import BuildFailures
from orchestrator.bazel.flags import BuildFlags, FlagReader
from orchestrator.bazel.proto import build_event_stream_pb2 as bep
from orchestrator.bazel.spelling import label_of
from orchestrator.model.filters import RULES_THAT_TAKE_CASE_NAMES
from orchestrator.model.labels import Label
from orchestrator.model.results import Execution, OnResult, Outcome, RoundResult
from orchestrator.model.text import counted, repair_encoding

SUCCESS, BUILD_FAILURE, COMMAND_LINE_ERROR, TESTS_FAILED, NO_TESTS_FOUND = 0, 1, 2, 3, 4
INTERRUPTED, CACHE_EVICTED = 8, 39
ORDERLY_EXITS = frozenset({SUCCESS, BUILD_FAILURE, TESTS_FAILED, NO_TESTS_FOUND})

# The names that CI services and workspace status scripts give the commit, most trusted first.
_COMMIT_KEYS = ("COMMIT_SHA", "GIT_COMMIT", "GIT_SHA", "BUILD_SCM_REVISION", "BUILD_SCM_HASH", "BUILD_SCM_COMMIT")
_COMMIT = re.compile(r"\w[\w.-]{0,63}")
_CHOSEN_FILTER = re.compile(r'default value for --instrumentation_filter: "(.*)"')
_SET_KIND_PREFIX = "orchestrated_"
_SHORT_ANNOUNCEMENT = 3


class Invocation:
    """A stream holds the caller's environment and command line; of those, only hashes are given out."""

    def __init__(self, on_result: OnResult | None = None, keep_passing_outputs: bool = False) -> None:
        self._on_result = on_result
        self._keep_passing_outputs = keep_passing_outputs
        self._reset()

    def _reset(self) -> None:
        self.identity = ""
        self.started_ms = 0
        self.bazel_version = ""
        self.server_pid = 0
        self.command = ""
        self.workspace_folder = ""
        self.patterns: list[str] = []
        self.overrode_rc_patterns = False
        """Whether an rc file or config names patterns too, which we had Bazel leave out."""
        self.commit: str | None = None
        """The commit that the stream's metadata names."""
        self.has_expanded = False
        self.requested: list[Label] = []
        """The targets that the patterns expanded to."""
        self.failed_tests: set[Label] = set()
        """Tests that Bazel has finished with, retries and all."""
        self.external_tests: set[Label] = set()
        self.instrumentation_filter = ""
        """What `bazel coverage` chose to instrument, where it was not told."""
        self.sets: set[Label] = set()
        """The tests that are themselves a `test_set` or a `ci_gate`."""
        self.run_counts: dict[Label, int] = {}
        """The tests that `--runs_per_test` had run more than once."""
        self.failures = BuildFailures()
        self.exit_code: int | None = None
        self.is_complete = False
        self._exit_name = ""
        self._takes_case_names = False
        self.command_line = FlagReader()
        self.tests: set[Label] = set()
        self._built: set[str] = set()
        self._aborted_aspects: set[Label] = set()
        self._incompatible: set[Label] = set()
        self._passed_as_a_whole: set[str] = set()
        """Tests with several runs that Bazel is content with, though it may have cancelled some."""
        self._reported_unbuilt: set[Label] = set()
        self._attempts: defaultdict[str, dict[attempts.Slot, attempts.Attempt]] = defaultdict(dict)
        self._unread_announcements: dict[str, Sequence[bep.BuildEventId]] = {}
        """Long lists of coming results. Most need never be read, since all of the results do come."""

    @property
    def flags(self) -> BuildFlags:
        return self.command_line.flags

    def add(self, event: bep.BuildEvent) -> None:
        match event.WhichOneof("payload"):
            case "test_result":
                self._add_result(event)
            case "progress":
                self.failures.note_output(event.progress.stderr)
                if self.command == "coverage" and (chosen := _CHOSEN_FILTER.search(event.progress.stderr)):
                    self.instrumentation_filter = chosen[1]
            case "configured":
                self._add_configured(event)
            case "completed":
                self._add_completed(event)
            case "test_summary":
                self._add_summary(event)
            case None:
                pass
            case payload:
                self._add_rarer(event, payload)
        if event.last_message:
            self.is_complete = True

    def is_restarted_by(self, started: bep.BuildStarted) -> bool:
        """Whether this event begins another invocation. Bazel may also send the same one twice."""
        return bool(self.identity) and _identity_of(started) != self.identity

    def result(self, known_tests: Collection[Label] = (), infra_error: str | None = None) -> RoundResult:
        """`known_tests` tells tests from other targets where Bazel did not get as far as saying."""
        executions = self._executions()
        infra_error = infra_error or self._infra_error()
        unbuilt, build_errors, outage = self._build_faults(
            (self.tests, executions, set(known_tests)), bool(infra_error)
        )
        if self.exit_code == BUILD_FAILURE and not infra_error and not outage:
            never_ran = (label for label in self._reported_unbuilt if not _ran(executions.get(label, ())))
            unbuilt = dict.fromkeys(sorted(never_ran), self._why_the_build_failed()) | unbuilt
            unexplained = self._unexplained_build_errors(explained=bool(unbuilt or build_errors))
            build_errors += [error for error in unexplained if not any(error in told for told in build_errors)]
        # A test that ran must be judged by its runs, whatever else failed to build under its label.
        build_errors += [f"{label}: {unbuilt.pop(label)}" for label in [*unbuilt] if _ran(executions.get(label, ()))]
        if self.exit_code == TESTS_FAILED:
            infra_error = infra_error or self._hidden_behind_failures(executions)
        return RoundResult(
            identity=self._identity_for(executions),
            executions=executions,
            unbuilt=unbuilt,
            build_errors=build_errors,
            skipped=dict.fromkeys(self._incompatible & self.tests, "incompatible with the target platform"),
            infra_error=infra_error or outage,
            started=self.started_ms // 1000 or None,
            filtered=self.flags.filters_cases or (self._takes_case_names and self.flags.has_bare_test_arguments),
            fails_fast=self.flags.fails_fast,
        )

    def unfinished(self) -> tuple[set[Label], set[Label]]:
        """The tests, and the other targets, that Bazel was asked for and did not get built."""
        reached = {*map(label_of, self._built), *map(label_of, self._attempts), *self._incompatible}
        left = {*self.requested, *self.tests} - reached
        return left & self.tests, left - self.tests | self._aborted_aspects

    def last_attempts(self) -> dict[Label, set[tuple[object, ...]]]:
        """What tells each test's final results from those of any other invocation. A test that lost one has none."""
        found = {label_of(spelling): attempts.last_attempts(tried) for spelling, tried in self._attempts.items()}
        return {label: last for label, last in found.items() if last}

    def _executions(self) -> dict[Label, list[Execution]]:
        while self._unread_announcements:
            self._await_results(self._unread_announcements.popitem()[1])
        executions: dict[Label, list[Execution]] = {}
        for spelling, tried in self._attempts.items():
            finished = attempts.without_cancelled(tried) if spelling in self._passed_as_a_whole else tried
            label, runs = label_of(spelling), attempts.executions_of(finished)
            executions[label] = executions[label] + runs if label in executions else runs
        for label in self.failed_tests:
            if all(run.outcome is PASSED for run in executions[label]):
                executions[label].append(Execution(LOST, cause="Bazel says that it failed, but gives no failed run"))
            elif label in self.run_counts:
                executions[label] = [replace(run, overruled=True) for run in executions[label]]
        return executions

    def _identity_for(self, executions: dict[Label, list[Execution]]) -> str:
        """Where the stream has no id, its results stand for one."""
        if self.identity.partition("@")[0]:
            return self.identity
        return hashlib.sha256(repr((self.identity, executions)).encode()).hexdigest()

    def _hidden_behind_failures(self, executions: dict[Label, list[Execution]]) -> str | None:
        """Why excusing the failures that the stream shows would not be enough to make it a pass."""
        if not has_outcome(executions, FAILED):
            return "Bazel says that tests failed, but its stream names none"
        if not self.identity:
            return "the event stream has no start, so results may be missing"
        may_have_stopped = self.flags.stops_at_failure or has_outcome(executions, LOST)
        if may_have_stopped and (left := sorted(set().union(*self.unfinished()))):
            return f"Bazel stopped with {counted(len(left), 'target')} not built, such as {left[0]}"
        return None

    def _build_faults(
        self, tests: Sequence[Collection[Label]], has_infra_error: bool
    ) -> tuple[dict[Label, str], list[str], str | None]:
        """The tests that did not build, other build errors, and any fault that was the infrastructure's."""
        unbuilt, errors, outage = {}, [], None
        for label, fault in self.failures.of_targets():
            if fault.is_infrastructure:
                outage = f"Bazel could not build {label}: {fault.message}"
            elif has_infra_error and not fault.is_certain:
                continue
            elif any(label in some for some in tests):
                unbuilt[label] = fault.message
            else:
                errors.append(f"{label}: {fault.message}")
        if self.exit_code == BUILD_FAILURE and not unbuilt and not errors:
            outage = outage or self.failures.failed_download
        return unbuilt, errors, outage

    def _unexplained_build_errors(self, explained: bool) -> list[str]:
        errors = [f"{pattern}: {problem}" for pattern, problem in self.failures.bad_patterns.items()]
        if self.failures.has_broken_package or not (explained or errors):
            return [self._why_the_build_failed()]
        return errors

    def _why_the_build_failed(self) -> str:
        return self.failures.summary or "Bazel says that the build failed"

    def _infra_error(self) -> str | None:
        if self.exit_code is not None and self.exit_code not in ORDERLY_EXITS:
            return f"Bazel exited with {self.exit_code} ({self._exit_name})\n{self.failures.summary}".strip()
        if self.exit_code is None or not self.is_complete:
            return f"the event stream has no proper end\n{self.failures.summary}".strip()
        return None

    def _add_rarer(self, event: bep.BuildEvent, payload: str) -> None:
        match payload:
            case "aborted":
                self._add_aborted(event)
            case "action":
                self._add_action(event)
            case "expanded":
                self.has_expanded = True
                configured = [child.target_configured.label for child in event.children]
                self.requested += map(label_of, filter(None, configured))
            case "options_parsed":
                self.command_line.note_options(event.options_parsed)
            case "structured_command_line":
                self.command_line.note_command_line(event.structured_command_line)
            case "configuration":
                self.command_line.note_configuration(event.configuration)
            case "build_metadata":
                self.commit = _commit_in(event.build_metadata.metadata.items()) or self.commit
            case "workspace_status":
                self.commit = self.commit or _commit_in((item.key, item.value) for item in event.workspace_status.item)
            case "started":
                self._start(event)
            # After the last message, a `finished` is left over from an attempt that Bazel gave up.
            case "finished" if not (self.is_complete and self.exit_code is not None):
                self._finish(event.finished)

    def _start(self, event: bep.BuildEvent) -> None:
        started = event.started
        if self.is_restarted_by(started):
            self._reset()  # when Bazel restarts a build, its last attempt is the one judged
        self.identity = _identity_of(started)
        self.started_ms = start_time_ms(started)
        self.bazel_version = started.build_tool_version
        self.server_pid = started.server_pid
        self.command = started.command
        self.workspace_folder = repair_encoding(started.workspace_directory)
        self.patterns = [repair_encoding(pattern) for child in event.children for pattern in child.pattern.pattern]

    def _finish(self, finished: bep.BuildFinished) -> None:
        self.failures.note_error(finished.failure_detail.message)
        if self.exit_code:
            return
        self._exit_name = finished.exit_code.name
        succeeded = self._exit_name == "SUCCESS" or (not self._exit_name and finished.overall_success)
        self.exit_code = finished.exit_code.code or (SUCCESS if succeeded else BUILD_FAILURE)

    def _add_action(self, event: bep.BuildEvent) -> None:
        self.failures.note_action(event)
        action = event.id.action_completed
        # Bazel could not run the test as it is declared: for one, it has shards but does not support them.
        if not event.action.success and "/testlogs/" in action.primary_output:
            self._reported_unbuilt.add(label_of(action.label))

    def _add_configured(self, event: bep.BuildEvent) -> None:
        configured = event.configured
        if configured.test_size:
            self.tests.add(label := label_of(event.id.target_configured.label))
            self._takes_case_names |= configured.target_kind.startswith(RULES_THAT_TAKE_CASE_NAMES)
            if "external" in configured.tag:
                self.external_tests.add(label)
            if configured.target_kind.startswith(_SET_KIND_PREFIX):
                self.sets.add(label)

    def _add_completed(self, event: bep.BuildEvent) -> None:
        if not event.completed.success:
            self.failures.note_failed_target(event)
            return
        target, announced = event.id.target_completed, event.children
        if not target.aspect:
            self._built.add(target.label)
        if (count := len(announced)) > _SHORT_ANNOUNCEMENT and target.label not in self._unread_announcements:
            self._unread_announcements[target.label] = announced
        elif count:
            self._await_results(announced[:])

    def _add_result(self, event: bep.BuildEvent) -> None:
        result_id = event.id.test_result
        label = result_id.label
        tried, slot = self._attempts[label], attempts.slot_of(result_id)
        # A set leaves its members' runs among its outputs.
        keep_outputs = self._keep_passing_outputs or (bool(self.sets) and label_of(label) in self.sets)
        attempt = attempts.attempt_of(event.test_result, keep_outputs)
        earlier = tried.get(slot, AWAITED).outcome
        # An id can come twice. A real result outranks a lost one, and a failure outranks a pass.
        if earlier is LOST or (earlier is PASSED and attempt.outcome is FAILED):
            tried[slot] = attempt
            if self._on_result:
                self._on_result(label_of(label), attempt.outcome)
        if attempt.outcome is not PASSED:  # it may announce a retry
            self._await_results(event.children)

    def _await_results(self, announced: Iterable[bep.BuildEventId]) -> None:
        """Note the results that an event announces, so that one that never comes is known to be lost."""
        for child in announced:
            if child.HasField("test_result"):
                result_id = child.test_result
                self._attempts[result_id.label].setdefault(attempts.slot_of(result_id), AWAITED)

    def _add_summary(self, event: bep.BuildEvent) -> None:
        label, status = event.id.test_summary.label, event.test_summary.overall_status
        results, announced = len(self._attempts[label]), self._unread_announcements.pop(label, None)
        # With no retries, a full count means that none is missing. The summary itself is announced last.
        if announced and (status != bep.PASSED or results < len(announced) - announced[-1].HasField("test_summary")):
            self._await_results(announced)
        if (runs := event.test_summary.run_count) > 1:
            self.run_counts[label_of(label)] = runs
            if attempts.OUTCOMES.get(status) is PASSED:
                self._passed_as_a_whole.add(label)
        if status == bep.PASSED:
            return
        if status == bep.FAILED_TO_BUILD:
            self._reported_unbuilt.add(label_of(label))
        elif attempts.OUTCOMES.get(status) is FAILED:
            self.failed_tests.add(label_of(label))

    def _add_aborted(self, event: bep.BuildEvent) -> None:
        kind, reason, target = event.id.WhichOneof("id"), event.aborted.reason, event.id.target_completed
        if kind == "test_result":
            self._await_results([event.id])
        elif kind == "target_completed" and reason == bep.Aborted.SKIPPED:
            self._incompatible.add(label_of(target.label))
        elif kind and reason in (bep.Aborted.LOADING_FAILURE, bep.Aborted.ANALYSIS_FAILURE):
            self.failures.note_aborted(event, kind)
        elif target.aspect:
            self._aborted_aspects.add(label_of(target.label))


def has_outcome(executions: Mapping[Label, Sequence[Execution]], outcome: Outcome) -> bool:
    return any(run.outcome is outcome for runs in executions.values() for run in runs)


def _ran(runs: Iterable[Execution]) -> bool:
    return any(run.outcome is not LOST for run in runs)


def _identity_of(started: bep.BuildStarted) -> str:
    # With --invocation_id, the caller can give many invocations one id.
    return f"{started.uuid}@{start_time_ms(started)}"


def start_time_ms(started: bep.BuildStarted) -> int:
    return started.start_time_millis or started.start_time.seconds * 1000 + started.start_time.nanos // 1_000_000


def _commit_in(metadata: Iterable[tuple[str, str]]) -> str | None:
    named = {key.upper().removeprefix("STABLE_"): value.strip() for key, value in metadata}
    return next((named[key] for key in _COMMIT_KEYS if _COMMIT.fullmatch(named.get(key, ""))), None)
