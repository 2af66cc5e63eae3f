"""Rolls results up the tree of sets. In any doubt a requirement is unproven; it never holds by default."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum

from orchestrator.model.catalog import TestSet, Wrapper
from orchestrator.model.labels import Label
from orchestrator.model.records import State
from orchestrator.model.text import counted, listed
from orchestrator.model.verdicts import Blame, Result, TestVerdict
from orchestrator.report.model import Report


class RequirementStatus(StrEnum):
    """Worst first."""

    FAILS = "fails"
    UNPROVEN = "unproven"
    HOLDS = "holds"

    @property
    def rank(self) -> int:
        return list(RequirementStatus).index(self)


@dataclass(frozen=True)
class Proof:
    status: RequirementStatus
    reason: str
    subject: Label = ""
    """The test or set with which the reason begins, if there is one."""


@dataclass(frozen=True)
class Requirement:
    id: str
    proof: Proof
    assertions: tuple[str, ...]
    stated_by: tuple[Label, ...]
    tests: Mapping[Label, Proof]

    @property
    def proven_tests(self) -> int:
        return sum(proof.status is RequirementStatus.HOLDS for proof in self.tests.values())


class Rollup:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._catalog = report.catalog

    def requirements(self) -> list[Requirement]:
        """Sorted by ID. One that several sets or wrappers state needs all of them."""
        stating: defaultdict[str, list[TestSet | Wrapper]] = defaultdict(list)
        nodes: list[TestSet | Wrapper] = [*self._catalog.sets.values(), *self._catalog.wrappers.values()]
        for node in sorted(nodes, key=lambda node: node.label):
            if identifier := node.requirement_id.strip():
                stating[identifier].append(node)
        return [self._requirement(identifier, stating[identifier]) for identifier in sorted(stating)]

    def proof_of(self, label: Label) -> Proof:
        """Of any set, suite, wrapper or test."""
        return self._combine(*self._evidence([label]))

    def _requirement(self, identifier: str, nodes: list[TestSet | Wrapper]) -> Requirement:
        stated_by = tuple(node.label for node in nodes)
        tests, empty = self._evidence(stated_by)
        assertions = tuple(dict.fromkeys(node.assertion for node in nodes if node.assertion))
        return Requirement(identifier, self._combine(tests, empty), assertions, stated_by, tests)

    def _evidence(self, roots: Iterable[Label]) -> tuple[dict[Label, Proof], list[Label]]:
        """What each test under the roots shows, and the sets and suites there that list no tests."""
        catalog = self._catalog
        tests: dict[Label, Proof] = {}
        disabled: dict[Label, Proof] = {}
        empty = []
        for label in catalog.reachable_from(*roots):
            if wrapper := catalog.wrappers.get(label):
                # This holds even where another wrapper has the same test run.
                for test in catalog.tests_under(label) if wrapper.disabled else ():
                    disabled[test] = Proof(RequirementStatus.UNPROVEN, f"disabled: {wrapper.disabled}")
            elif test_set := catalog.sets.get(label):
                empty += [] if test_set.tests or test_set.subsets else [label]
            elif label in catalog.suites:
                empty += [] if catalog.suites[label] else [label]
            else:
                tests[label] = self._proof_of_test(label)
        return dict(sorted((tests | disabled).items())), empty

    def _proof_of_test(self, label: Label) -> Proof:
        if why := self._catalog.why_disabled(label):
            return Proof(RequirementStatus.UNPROVEN, f"disabled: {why}")
        if test := self._report.judgement.tests.get(label):
            return _proof_from(test)
        how = "no run is recorded" if self._report.from_history else "this command did not run it"
        return Proof(RequirementStatus.UNPROVEN, f"left out: {how}")

    def _combine(self, tests: Mapping[Label, Proof], empty: list[Label]) -> Proof:
        faults = [(label, proof) for label, proof in tests.items() if proof.status is not RequirementStatus.HOLDS]
        faults += [(label, Proof(RequirementStatus.UNPROVEN, "lists no tests")) for label in empty]
        if faults:
            (label, worst), *others = sorted(faults, key=lambda fault: fault[1].status.rank)
            return Proof(worst.status, f"{label}: {worst.reason}{_tally_of(proof for _, proof in others)}", label)
        if doubt := self._report.catalog_error or ("" if tests else "no test is under it"):
            return Proof(RequirementStatus.UNPROVEN, doubt)
        return Proof(RequirementStatus.HOLDS, f"{counted(len(tests), 'stable test')} passed")


def _tally_of(others: Iterable[Proof]) -> str:
    counts = Counter(proof.status for proof in others)
    wordings = {
        RequirementStatus.FAILS: ("other fails", "others fail"),
        RequirementStatus.UNPROVEN: ("other is unproven", "others are unproven"),
    }
    parts = [counted(counts[status], *wording) for status, wording in wordings.items() if counts[status]]
    return f" ({listed(parts)})" if parts else ""


def _proof_from(test: TestVerdict) -> Proof:
    state = test.record.state
    if test.result is Result.BUILD_FAILED:
        return Proof(RequirementStatus.FAILS, "does not build")
    if test.result in (Result.FAILED, Result.QUARANTINED):
        is_blamed = test.attribution is not None and test.attribution.blame in (Blame.CHANGE, Blame.BASE)
        if state is State.FLAKY and not is_blamed and not any(run.confirmed for run in test.runs):
            return Proof(RequirementStatus.UNPROVEN, "flaky, and its newest run failed")
        return Proof(RequirementStatus.FAILS, "failed")
    if test.result is Result.INCONCLUSIVE:
        return Proof(RequirementStatus.UNPROVEN, "it has no verdict" if test.failure else "its result was lost")
    if test.result not in (Result.PASSED, Result.FLAKE):
        return Proof(RequirementStatus.UNPROVEN, f"left out: {test.reason}")
    if state is State.FLAKY:
        return Proof(RequirementStatus.UNPROVEN, "flaky")
    if test.result is Result.FLAKE:
        return Proof(RequirementStatus.UNPROVEN, "flaky in its newest runs")
    if state is not State.STABLE:
        return Proof(RequirementStatus.UNPROVEN, f"not yet stable ({state.replace('_', ' ')})")
    return Proof(RequirementStatus.HOLDS, "stable, and passed")
