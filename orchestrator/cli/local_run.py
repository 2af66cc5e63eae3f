"""Puts the parts together to run a set's members from its runfiles."""

import secrets
import shlex
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator.bazel.logs import FailureKeeper
from orchestrator.cli.project import Project
from orchestrator.engine.driver import Driver, Inputs
from orchestrator.engine.planner import Planner
from orchestrator.engine.session import Session
from orchestrator.history.status_file import StatusFile
from orchestrator.history.store import Store
from orchestrator.local.conditions import Conditions, is_inside_bazel_test
from orchestrator.local.handover import Handover, write_handover
from orchestrator.local.manifest import BuiltSet
from orchestrator.local.runner import LocalRunner, usable_cores
from orchestrator.model import labels
from orchestrator.model.errors import InfrastructureError, UsageError
from orchestrator.model.labels import Label
from orchestrator.model.policy import Policy
from orchestrator.model.records import State
from orchestrator.model.results import RoundResult
from orchestrator.model.verdicts import Judgement, TestVerdict, Verdict
from orchestrator.report.model import Report
from orchestrator.report.progress import showing_progress
from orchestrator.system.checkout import Checkout

_CACHING_HINT = 'Give it tags = ["external"], and Bazel runs it every time.'
_ONE_SET_HINT = "Name one test_set, as in: testset run //pkg:set --runner local"


def run_locally(project: Project, patterns: list[str], policy: Policy) -> Report:
    wanted = [
        labels.absolute(pattern, project.workspace.package) for pattern in patterns if not pattern.startswith("-")
    ]
    if len(wanted) != 1 or labels.is_wildcard(wanted[0]):
        raise UsageError(f"--runner local runs one set, not {' '.join(wanted) or 'none'}", _ONE_SET_HINT)
    flags = project.bazel.flags if project.option("bazel_words") else ()
    built = BuiltSet.around_us()
    if built is None or built.label != wanted[0] or flags:
        try:
            built = _build(project, wanted[0])
        except _BuildFailure as failure:
            return Report(Judgement(build_errors=[str(failure)]), project.settings, variant=project.variant)
    run = _LocalRun(project, built, policy, patterns, flags)
    return run.inside_bazel_test() if is_inside_bazel_test() else run.in_workspace()


class _LocalRun:
    def __init__(
        self, project: Project, built: BuiltSet, policy: Policy, patterns: Sequence[str], flags: Sequence[str]
    ) -> None:
        self._project = project
        self._built = built
        self._policy = policy
        self._negatives = [labels.absolute(word[1:], project.workspace.package) for word in patterns if word[0] == "-"]
        conditions = Conditions.here(built.manifest).with_flags(flags)
        self._runner = LocalRunner(built, conditions, FailureKeeper().describe, usable_cores())
        self._rounds: list[RoundResult] = []

    def in_workspace(self) -> Report:
        # Nothing says which flags the set was built with, so these runs share their inputs with no other command's.
        inputs = Checkout(self._project.workspace.root, secrets.token_hex(), self._project.own_files)
        return self._report(self._project.store, inputs)

    def inside_bazel_test(self) -> Report:
        """The history is read-only here, so the runs go to the test's outputs, for `ingest` to record."""
        outputs = self._project.workspace.here
        notes = self._check_history()
        # A status file that a database has replaced may be stale.
        status = outputs / "no-status" if self._project.settings.history_url else self._built.status_path
        report = self._report(StatusFile(status, self._project.variant), _SealedInputs())
        write_handover(Handover(secrets.token_hex(), self._rounds), outputs)
        tests = {label: _with_lasting_log(test) for label, test in report.judgement.tests.items()}
        notes += [*self._warnings_of_caching(report), *report.judgement.notes]
        return replace(report, judgement=replace(report.judgement, tests=tests, notes=notes))

    def _report(self, store: Store, inputs: Inputs) -> Report:
        project, catalog = self._project, self._built.catalog
        session = Session(store, project.settings, self._policy)
        session.admit(*self._tests_and_skipped())
        planner = Planner(session, catalog, workers=self._runner.workers, build=False)
        with showing_progress(project.errors) as progress:
            judgement = Driver(self._runner, inputs, progress, self._rounds.append).drive(session, planner)
        return Report(replace(judgement, invocations=0), project.settings, catalog, project.variant, inputs.commit)

    def _tests_and_skipped(self) -> tuple[list[Label], dict[Label, str]]:
        catalog = self._built.catalog
        left_out = set(catalog.tests_under(*self._negatives))
        wildcards = list(filter(labels.is_wildcard, self._negatives))
        members = [
            test
            for test in catalog.tests_under(self._built.label)
            if test not in left_out and not any(labels.matches(wildcard, test) for wildcard in wildcards)
        ]
        skipped = {test: f"disabled: {why}" for test in members if (why := catalog.why_disabled(test))}
        return sorted(test for test in members if test in self._built.members and test not in skipped), skipped

    def _check_history(self) -> list[str]:
        if not self._project.settings.history_url:
            return []
        problem = "bazel test cannot reach the database of history_url"
        if self._policy.states != frozenset(State):
            raise InfrastructureError(f"{problem}, so it cannot choose tests by state", "Use bazel run instead.")
        return [f"{problem}, so every test was judged as new. bazel run would use it."]

    def _warnings_of_caching(self, report: Report) -> Iterator[str]:
        """Bazel replays a pass until an input changes, and neither the date nor the outside world is an input."""
        if "external" in self._built.manifest.tags:
            return
        if external := [label for label, member in self._built.members.items() if "external" in member.tags]:
            yield f"{external[0]} is tagged external, but Bazel may cache this target. {_CACHING_HINT}"
        today = report.created.date()
        muted = [
            label for label, test in report.judgement.tests.items() if test.failure and test.record.muted_on(today)
        ]
        if muted and report.judgement.verdict is Verdict.PASS:
            yield f"{muted[0]} is muted, and Bazel may cache this pass for longer than the mute lasts. {_CACHING_HINT}"


class _SealedInputs:
    """Inside one test action the inputs hold still, and there is no repository to ask for a commit."""

    commit: str | None = None
    branch: str | None = None

    def __init__(self) -> None:
        self._identity = secrets.token_hex(6)

    def identify(self, labels: Iterable[Label]) -> Mapping[Label, str]:
        return dict.fromkeys(labels, self._identity)


class _BuildFailure(Exception):
    pass


def _build(project: Project, label: Label) -> BuiltSet:
    from orchestrator.bazel.invocation import BUILD_FAILURE, COMMAND_LINE_ERROR  # protobuf is slow to load

    with tempfile.TemporaryDirectory(prefix="testset-") as scratch:
        script = Path(scratch, "run")
        answer = project.bazel.ask("run", f"--script_path={script}", label)
        if answer.exit_code == BUILD_FAILURE and f"no such target '{label}'" not in answer.stderr:
            raise _BuildFailure(f"{label} did not build, so none of its tests ran:\n{answer.stderr}")
        if answer.exit_code:
            problem = f"Bazel could not prepare {label}:\n{answer.stderr}"
            if answer.exit_code in (BUILD_FAILURE, COMMAND_LINE_ERROR):
                raise UsageError(problem, _ONE_SET_HINT)
            raise InfrastructureError(problem, "Run the command again.")
        runfiles = _runfiles_named_by(script)
    if runfiles and (built := BuiltSet.in_folder(runfiles)) and built.label == label:
        return built
    raise UsageError(f"{label} is not a test_set", _ONE_SET_HINT)


def _runfiles_named_by(script: Path) -> Path | None:
    """For a test, Bazel's script enters a folder and sets TEST_SRCDIR relative to it."""
    words = shlex.split(script.read_text(errors="surrogateescape"))
    found = (word.removeprefix("TEST_SRCDIR=") for word in words if word.startswith("TEST_SRCDIR="))
    return next((Path(words[words.index("cd") + 1], runfiles) for runfiles in found), None)


def _with_lasting_log(test: TestVerdict) -> TestVerdict:
    """Bazel moves a test's outputs out of its sandbox, to a place that the workspace links to."""
    if not test.failure or not test.failure.log_path:
        return test
    _, found, within = str(test.failure.log_path).rpartition("/testlogs/")
    return replace(test, failure=replace(test.failure, log_path=Path("bazel-testlogs", within))) if found else test
