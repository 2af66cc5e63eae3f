"""Who is to blame for what does not build. Only the very same inputs show that the base is."""

from orchestrator.blame.base import BazelBase
from orchestrator.blame.evidence import passed_last_time
from orchestrator.engine.driver import Inputs
from orchestrator.engine.session import Session
from orchestrator.model.labels import Label, target_of_error
from orchestrator.model.records import TestRecord
from orchestrator.model.verdicts import Attribution, Blame, Result

_GUILTY = Attribution(Result.BUILD_FAILED, Blame.CHANGE, "the base has no such error")
_UNKNOWN = Attribution(Result.BUILD_FAILED, None, "the base gives no result")
_SAME = Attribution(
    Result.BUILD_FAILED, Blame.BASE, "it does not build at the base, from the same inputs", base_fails=True
)
_OUTSIDE = Attribution(
    Result.INCONCLUSIVE, Blame.OUTSIDE, "it last passed on the base's inputs, which no longer build", base_fails=True
)
_HIDDEN = Attribution(Result.INCONCLUSIVE, None, "the base has an error too, which may hide a new one", base_fails=True)


def attribute_builds(session: Session, base: BazelBase, inputs: Inputs) -> None:
    tests = {label: trial for label, trial in session.trials.items() if trial.build_failure and not trial.has_result}
    targets = {*tests, *map(target_of_error, session.build_errors)} - {""}
    unbuilt = base.unbuilt(targets) if targets else set()
    here, there = (inputs.identify(unbuilt), base.fingerprints(unbuilt)) if unbuilt else ({}, {})

    def of_target(label: Label) -> Attribution:
        if unbuilt is None or label not in unbuilt:
            return _UNKNOWN if unbuilt is None else _GUILTY
        if passed_last_time(tests[label].record if label in tests else TestRecord(), there.get(label)):
            return _OUTSIDE
        return _SAME if label in there and here.get(label) == there[label] else _HIDDEN

    for label, trial in tests.items():
        trial.attribution = of_target(label)
    of_packages = _UNKNOWN
    if not all(map(target_of_error, session.build_errors)):
        of_packages = {True: _HIDDEN, False: _GUILTY, None: _UNKNOWN}[base.fails_to_load()]
    for error in session.build_errors:
        session.attribute(error, of_target(target) if (target := target_of_error(error)) else of_packages)
