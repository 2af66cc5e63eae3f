"""Puts the parts together to run a set's members from its runfiles."""

import os
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator.app.project import Project
from orchestrator.cases.outputs import OutputReader
from orchestrator.engine.driver import Driver, Inputs
from orchestrator.engine.planner import Planner
from orchestrator.engine.session import Session
from orchestrator.git.tree_state import TreeState
from orchestrator.history.status_file import StatusFile
from orchestrator.history.store import Store
from orchestrator.history.stores import URL_VARIABLE
from orchestrator.local.environment import RUN_TIME_FLAGS, TestEnvironment, is_inside_bazel_test
from orchestrator.local.exported_runs import ExportedRuns, write_exported_runs
from orchestrator.local.manifest import BuiltSet
from orchestrator.local.runner import LocalRunner, usable_cores
from orchestrator.model import labels
from orchestrator.model.errors import InfrastructureError, UsageError
from orchestrator.model.labels import Label
from orchestrator.model.policy import Policy
from orchestrator.model.records import State
from orchestrator.model.results import RoundResult
from orchestrator.model.verdicts import Judgement, TestVerdict
from orchestrator.report.model import Report
from orchestrator.report.progress import showing_progress

_ONE_SET_HINT = "Name one test_set, as in: testset run //pkg:set --runner local"


def run_locally(project: Project, patterns: list[str], policy: Policy) -> Report:
    wanted = [
        labels.absolute(pattern, project.workspace.package) for pattern in patterns if not pattern.startswith("-")
    ]
    if len(wanted) != 1 or labels.is_wildcard(wanted[0]):
        raise UsageError(f"--runner local runs one set, not {' '.join(wanted) or 'none'}", _ONE_SET_HINT)
    built = BuiltSet.around_us()
    if built and built.label != wanted[0]:
        built = None
    if built and is_inside_bazel_test():
        conditions = TestEnvironment.inside_bazel_test(built.manifest)
        return _LocalRun(project, built, policy, patterns, conditions).inside_bazel_test()

    from orchestrator.bazel import set_build  # protobuf is slow to load

    options = set_build.options_of_test(project.bazel)
    # `bazel run` did not read the `test` lines of .bazelrc.
    launched = built is not None and not project.bazel.flags and options.only_for_tests <= RUN_TIME_FLAGS
    if built is None or not launched:
        try:
            runfiles = set_build.build(project.bazel, wanted[0])
        except set_build.BuildFailure as failure:
            return Report(Judgement(build_errors=[str(failure)]), project.settings, variant=project.variant)
        built = BuiltSet.in_folder(runfiles) if runfiles else None
    if built is None or built.label != wanted[0]:
        raise UsageError(f"{wanted[0]} is not a test_set", _ONE_SET_HINT)
    conditions = TestEnvironment.in_workspace(built.manifest, options.values, launched)
    # `bazel run` made this folder, and any later command of Bazel's removes it.
    if "BUILD_WORKSPACE_DIRECTORY" in os.environ:
        os.environ.pop("TEST_TMPDIR", None)
    return _LocalRun(project, built, policy, patterns, conditions).in_workspace()


class _LocalRun:
    def __init__(
        self, project: Project, built: BuiltSet, policy: Policy, patterns: Sequence[str], conditions: TestEnvironment
    ) -> None:
        self._project = project
        self._built = built
        self._policy = policy
        self._negatives = [labels.absolute(word[1:], project.workspace.package) for word in patterns if word[0] == "-"]
        self._runner = LocalRunner(built, conditions, OutputReader(project.settings.never_flaky).read, usable_cores())
        self._rounds: list[RoundResult] = []

    def in_workspace(self) -> Report:
        # Nothing says which flags the set was built with, so these runs share their inputs with no other command's.
        inputs = TreeState(
            self._project.workspace.root, secrets.token_hex(), self._project.own_files, self._project.warn
        )
        return self._report(self._project.store, inputs)

    def inside_bazel_test(self) -> Report:
        """The history is read-only here, so the runs go to the test's outputs, for `ingest` to record."""
        outputs = self._project.workspace.here
        database = self._database()
        notes = self._check_history(database) if database else []
        # A status file that a database has replaced may be stale.
        status = outputs / "no-status" if database else self._built.status_path
        report = self._report(StatusFile(status, self._project.variant), _SealedInputs())
        write_exported_runs(ExportedRuns(secrets.token_hex(), self._rounds), outputs)
        tests = {label: _with_lasting_log(test) for label, test in report.judgement.tests.items()}
        notes += report.judgement.notes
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

    def _database(self) -> str:
        """Where a database is named for the history, if one is."""
        if os.environ.get(URL_VARIABLE, "").strip():
            return URL_VARIABLE
        return self._built.database_variable or ("history_url" if self._project.settings.history_url else "")

    def _check_history(self, database: str) -> list[str]:
        problem = f"bazel test cannot reach the database of {database}"
        if self._policy.states != frozenset(State):
            raise InfrastructureError(f"{problem}, so it cannot choose tests by state", "Use bazel run instead.")
        return [f"{problem}, so every test was judged as new. bazel run would use it."]


class _SealedInputs:
    """Inside one test action the inputs hold still, and there is no repository to ask for a commit."""

    commit: str | None = None
    branch: str | None = None

    def __init__(self) -> None:
        self._identity = secrets.token_hex(6)

    def identify(self, labels: Iterable[Label]) -> Mapping[Label, str]:
        return dict.fromkeys(labels, self._identity)


def _with_lasting_log(test: TestVerdict) -> TestVerdict:
    """Bazel moves a test's outputs out of its sandbox, to a place that the workspace links to."""
    if not test.failure or not test.failure.log_path:
        return test
    _, found, within = str(test.failure.log_path).rpartition("/testlogs/")
    return replace(test, failure=replace(test.failure, log_path=Path("bazel-testlogs", within))) if found else test
