"""What one Bazel invocation amounted to, built up from its events."""

import secrets
from collections import defaultdict
from collections.abc import Collection

from orchestrator.bazel import attempts, flags
from orchestrator.bazel.build_failures import BuildFailures, is_failed_download
from orchestrator.bazel.proto import build_event_stream_pb2 as bep
from orchestrator.model import labels
from orchestrator.model.labels import Label
from orchestrator.model.results import OnResult, Outcome, RoundResult

SUCCESS, BUILD_FAILURE, COMMAND_LINE_ERROR, TESTS_FAILED, NO_TESTS_FOUND = 0, 1, 2, 3, 4
ORDERLY_EXITS = frozenset({SUCCESS, BUILD_FAILURE, TESTS_FAILED, NO_TESTS_FOUND})


class Invocation:
    """A stream holds the caller's environment and command line; of those, only hashes are kept."""

    def __init__(self, on_result: OnResult | None = None, keep_passing_outputs: bool = False) -> None:
        self._on_result = on_result
        self._keep_passing_outputs = keep_passing_outputs
        self._reset()

    def _reset(self) -> None:
        self.identity = secrets.token_hex()
        self.bazel_version = ""
        self.server_pid = 0
        self.flags = flags.BuildFlags()
        self.requested: list[Label] = []
        """The targets that the patterns expanded to."""
        self.failed_tests: set[Label] = set()
        """Tests that Bazel has finished with, retries and all."""
        self.failures = BuildFailures()
        self.exit_code: int | None = None
        self.is_complete = False
        self._exit_name = ""
        self._tests: set[Label] = set()
        self._incompatible: set[Label] = set()
        self._unbuilt_by_summary: set[Label] = set()
        self._attempts: defaultdict[str, dict[attempts.Slot, attempts.Attempt]] = defaultdict(dict)

    def add(self, event: bep.BuildEvent) -> None:
        match event.WhichOneof("payload"):
            case "test_result":
                self._add_result(event)
            case "progress":
                self.failures.note_output(event.progress.stderr)
            case "configured" if event.configured.test_size:
                self._tests.add(labels.normalize(event.id.target_configured.label))
            case "completed" if event.completed.success:
                self._await_results(event)
            case "completed":
                self.failures.note_failed_target(event)
            case "test_summary":
                self._add_summary(event)
            case "aborted":
                self._add_aborted(event)
            case "action":
                self.failures.note_action(event)
            case "expanded":
                configured = (child.target_configured.label for child in event.children)
                self.requested.extend(labels.normalize(label) for label in configured if label)
            case "options_parsed":
                self.flags = flags.BuildFlags.of(event.options_parsed.cmd_line)
            case "started":
                self._start(event.started)
            case "finished":
                self._finish(event.finished)
        if event.last_message:
            self.is_complete = True

    def result(self, known_tests: Collection[Label] = (), trouble: str | None = None) -> RoundResult:
        """`known_tests` tells tests from other targets where Bazel did not get as far as saying."""
        executions = {labels.normalize(label): attempts.executions_of(tried) for label, tried in self._attempts.items()}
        ran = {label for label, runs in executions.items() if any(run.outcome is not Outcome.LOST for run in runs)}
        trouble = trouble or self._trouble()
        unbuilt, build_errors, outage = self._build_faults({*self._tests, *executions, *known_tests}, bool(trouble))
        if self.exit_code == BUILD_FAILURE and not trouble and not outage:
            unbuilt = dict.fromkeys(self._unbuilt_by_summary - ran, self._why_the_build_failed()) | unbuilt
            build_errors += self._unexplained_build_errors(explained=bool(unbuilt or build_errors))
        # A test that ran must be judged by its runs, whatever else failed to build under its label.
        build_errors += [f"{label}: {unbuilt.pop(label)}" for label in ran & unbuilt.keys()]
        saw_failure = any(run.outcome is Outcome.FAILED for runs in executions.values() for run in runs)
        if self.exit_code == TESTS_FAILED and not saw_failure:
            trouble = trouble or "Bazel says that tests failed, but its stream names none"
        return RoundResult(
            identity=self.identity,
            executions=executions,
            unbuilt=unbuilt,
            build_errors=build_errors,
            skipped=dict.fromkeys(self._incompatible & self._tests, "incompatible with the target platform"),
            trouble=trouble or outage,
        )

    def _build_faults(self, tests: set[Label], in_trouble: bool) -> tuple[dict[Label, str], list[str], str | None]:
        """The tests that did not build, other build errors, and any fault that was the infrastructure's."""
        unbuilt, errors, outage = {}, [], None
        for label, fault in self.failures.of_targets():
            if fault.is_infrastructure:
                outage = f"Bazel could not build {label}: {fault.message}"
            elif in_trouble and not fault.is_certain:
                continue
            elif label in tests:
                unbuilt[label] = fault.message
            else:
                errors.append(f"{label}: {fault.message}")
        if self.exit_code == BUILD_FAILURE and not unbuilt and not errors and is_failed_download(self.failures.summary):
            outage = outage or self.failures.summary
        return unbuilt, errors, outage

    def _unexplained_build_errors(self, explained: bool) -> list[str]:
        errors = [f"{pattern}: {problem}" for pattern, problem in self.failures.bad_patterns.items()]
        if self.failures.has_broken_package or not (explained or errors):
            return [self._why_the_build_failed()]
        return errors

    def _why_the_build_failed(self) -> str:
        return self.failures.summary or "Bazel says that the build failed"

    def _trouble(self) -> str | None:
        if self.exit_code is not None and self.exit_code not in ORDERLY_EXITS:
            return f"Bazel exited with {self.exit_code} ({self._exit_name})\n{self.failures.summary}".strip()
        if self.exit_code is None or not self.is_complete:
            return f"the event stream has no proper end\n{self.failures.summary}".strip()
        return None

    def _start(self, started: bep.BuildStarted) -> None:
        if started.uuid != self.identity:
            self._reset()  # when Bazel restarts a build, its last attempt is the one judged
        self.identity = started.uuid or self.identity
        self.bazel_version = started.build_tool_version
        self.server_pid = started.server_pid

    def _finish(self, finished: bep.BuildFinished) -> None:
        self._exit_name = finished.exit_code.name
        has_code = finished.HasField("exit_code") or finished.overall_success
        self.exit_code = finished.exit_code.code if has_code else BUILD_FAILURE
        self.failures.note_error(finished.failure_detail.message)

    def _add_result(self, event: bep.BuildEvent) -> None:
        result_id = event.id.test_result
        tried, slot = self._attempts[result_id.label], attempts.slot_of(result_id)
        attempt = attempts.attempt_of(event.test_result, self._keep_passing_outputs)
        earlier = tried.get(slot, attempts.AWAITED).outcome
        # An id can come twice. A real result outranks a lost one, and a failure outranks a pass.
        if earlier is Outcome.LOST or (earlier, attempt.outcome) == (Outcome.PASSED, Outcome.FAILED):
            tried[slot] = attempt
            if self._on_result:
                self._on_result(labels.normalize(result_id.label), attempt.outcome)
        self._await_results(event)

    def _await_results(self, event: bep.BuildEvent) -> None:
        """Note the results that an event announces, so that one that never comes is known to be lost."""
        for child in event.children:
            if child.HasField("test_result"):
                self._await(child.test_result)

    def _await(self, result_id: bep.BuildEventId.TestResultId) -> None:
        self._attempts[result_id.label].setdefault(attempts.slot_of(result_id), attempts.AWAITED)

    def _add_summary(self, event: bep.BuildEvent) -> None:
        label, status = event.id.test_summary.label, event.test_summary.overall_status
        self._attempts.setdefault(label, {})
        if status == bep.FAILED_TO_BUILD:
            self._unbuilt_by_summary.add(labels.normalize(label))
        elif attempts.OUTCOMES.get(status) is Outcome.FAILED:
            self.failed_tests.add(labels.normalize(label))

    def _add_aborted(self, event: bep.BuildEvent) -> None:
        kind, reason = event.id.WhichOneof("id"), event.aborted.reason
        if kind == "test_result":
            self._await(event.id.test_result)
        elif kind == "target_completed" and reason == bep.Aborted.SKIPPED:
            self._incompatible.add(labels.normalize(event.id.target_completed.label))
        elif kind and reason in (bep.Aborted.LOADING_FAILURE, bep.Aborted.ANALYSIS_FAILURE):
            self.failures.note_aborted(event, kind)
