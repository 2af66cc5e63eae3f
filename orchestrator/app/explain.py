"""`explain`, and the retest of a fix under the condition that it found."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from msgspec import structs

from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.bazel.discovery import discover
from orchestrator.bazel.flags import BuildFlags, to_reproduce
from orchestrator.bazel.runner import BazelRunner
from orchestrator.cases.frameworks import seeds_in
from orchestrator.cases.outputs import OutputReader
from orchestrator.engine import lifecycle
from orchestrator.engine.driver import Inputs
from orchestrator.engine.session import Session
from orchestrator.engine.trial import Trial
from orchestrator.explain.conditions import Machine
from orchestrator.explain.investigation import PLAIN, Investigation
from orchestrator.explain.lab import Lab
from orchestrator.explain.observing import Observer
from orchestrator.explain.retest import retest
from orchestrator.explain.view import ExplainReport
from orchestrator.model.cases import stored_name
from orchestrator.model.errors import CommandError, ExitCode, UsageError, did_you_mean
from orchestrator.model.flakes import FlakeCause, Load, Retest
from orchestrator.model.labels import Label
from orchestrator.model.records import TestRecord
from orchestrator.model.text import listed
from orchestrator.report import json_view
from orchestrator.stats.by_case import case_histories
from orchestrator.system import interrupts
from orchestrator.system.logs import end_of, kept_log

_LOGS_READ, _LOG_SIZE = 2, 4 << 20


def explain(project: Project, name: str, case: str, budget: float, record: bool) -> Publication:
    deadline = time.monotonic() + budget
    test, flags = _the_test(project, name)
    known, machine = project.store.read([test]).get(test) or TestRecord(), Machine(flags)
    flakes = Counter({each: len(history.flakes) for each, history in case_histories(known.history).items()})
    usual_case = max(+flakes, key=flakes.__getitem__, default="")
    lab = Lab(_observer(project, test, machine, deadline), deadline, project.errors.line, case, usual_case)
    loads = [load for load in Load if not machine.why_not(load)]
    with interrupts.deferred():
        investigation = Investigation(lab, loads, machine.may_tell_pytest, _logged_seeds(known, case or usual_case))
        found = investigation.conclude(lambda: _find_case(lab, test, case))
    for cause, load in ((FlakeCause.LOAD, Load.BUSY), (FlakeCause.CONCURRENCY, Load.COPIES)):
        found.untried |= {cause: why} if (why := machine.why_not(load)) else {}
    now, users_flags = lifecycle.timestamp(datetime.now(UTC)), to_reproduce(project.bazel.flags)
    answer = ExplainReport(test, lab, found, machine, users_flags, project.owners.of_test(test), now)
    if record and (explanation := answer.explanation) and not interrupts.interrupted():
        try:
            project.store.update([test], lambda _, stored: lifecycle.explained(stored, explanation))
        except CommandError as error:
            project.warn(f"The explanation was not saved: {error.problem}. {error.hint}")
    code = ExitCode.INTERRUPTED if interrupts.interrupted() else ExitCode.OK if found.cause else ExitCode.INCONCLUSIVE
    formats = {"json": lambda: json_view.encode(answer.as_json()), "markdown": answer.as_markdown}
    return Publication(answer.show, formats, code)


def retest_fixes(
    project: Project, session: Session, trials: Sequence[Trial], flags: BuildFlags, inputs: Inputs
) -> None:
    """A failure is not retested until the inputs change, so that no lucky round clears it."""
    machine, budget = Machine(flags), session.policy.time_budget
    deadline = None if budget is None else time.monotonic() + budget
    identities = inputs.identify([trial.label for trial in trials])
    for trial in trials:
        flake, identity = trial.record.old_flake, identities[trial.label]
        if not (flake and flake.explanation) or (flake.retest and flake.retest.inputs == identity):
            continue
        condition = flake.explanation.worst.condition
        try:
            if why := machine.why_not(condition.load):
                raise UsageError(why)
            project.errors.line(f"Retesting {trial.label} {condition}")
            tally = retest(
                _observer(project, trial.label, machine, deadline), flake.explanation, project.settings.hypotheses
            )
        except CommandError as error:
            session.notes.append(f"{trial.label} could not be run {condition}, so it is not promoted: {error.problem}")
            continue
        if tally:
            _keep(project, session, trial, Retest(tally, identity))


def _keep(project: Project, session: Session, trial: Trial, result: Retest) -> None:
    def change(_: Label, record: TestRecord) -> TestRecord:
        if not record.old_flake:
            return record
        retested = replace(record, old_flake=structs.replace(record.old_flake, retest=result))
        return lifecycle.decide(retested, 0, project.settings.hypotheses, datetime.now(UTC))

    label, trial.was_retested = trial.label, True
    trial.record = (
        project.store.update([label], change)[label] if session.policy.record else change(label, trial.record)
    )


def _the_test(project: Project, name: str) -> tuple[Label, BuildFlags]:
    tests = project.resolve_tests(project.patterns([name]))
    if len(tests) != 1:
        raise UsageError(f"{name} names {f'several tests: {listed(tests)}' if tests else 'no test'}", "Name one test.")
    found = discover(project.bazel, tests, project.workspace.package)
    if why := found.skipped.get(tests[0]):
        raise UsageError(f"{tests[0]} is {why}", "Name a test that can run here.")
    if found.flags.filters_cases:
        raise UsageError("Your flags filter the test's cases, which explain must do itself", "Use --case instead.")
    return tests[0], found.flags


def _observer(project: Project, test: Label, machine: Machine, deadline: float | None) -> Observer:
    runner = BazelRunner(project.bazel, OutputReader(every_case=True), may_set_seeds=machine.flags.may_set_seeds)
    return Observer(test, runner, machine, project.settings, deadline)


def _logged_seeds(record: TestRecord, case: str) -> list[dict[str, int]]:
    failures = (run for run in reversed(record.history) if run.log and (not case or case in run.cases))
    logs = [*filter(None, (kept_log(run.log) for run in failures))][:_LOGS_READ]
    return [seeds for log in logs if (seeds := seeds_in(end_of(log, _LOG_SIZE)))]


def _find_case(lab: Lab, test: Label, case: str) -> None:
    """The end of a name will do, and so will pytest's own spelling."""
    run = next(lab.runs_under(PLAIN))
    names = [stored_name(each.name) for each in run.cases]
    if not case or not names or case in names:
        return
    ending = "." + case.partition(".py::")[2 if ".py::" in case else 0].replace("::", ".")
    if len(matches := [name for name in names if name.endswith(ending)]) == 1:
        lab.settle_on(matches[0])
    elif matches:
        raise UsageError(f"{test} has several cases called {case}", f"Choose among {listed(matches)}.")
    elif not run.failure or run.failure.is_complete:
        raise UsageError(f"{test} has no case {case}", did_you_mean(case, names) or f"Its cases are like {names[0]}.")
