"""The tree of sets and the requirements, as the page's scripts take them."""

from typing import Any

from orchestrator.model.catalog import Catalog, TestSet, Wrapper
from orchestrator.model.labels import Label
from orchestrator.report.model import Report
from orchestrator.report.requirements import Rollup


def sets_data(report: Report) -> dict[str, Any]:
    catalog, rollup = report.catalog, Rollup(report)
    roots = _roots(catalog)
    nodes = {}
    for label in catalog.reachable_from(*roots):
        proof = rollup.proof_of(label)
        nodes[label] = {
            "status": proof.status,
            "reason": proof.reason,
            "subject": proof.subject,
            **_declaration(label, catalog),
        }
    requirements = [
        {
            "id": requirement.id,
            "status": requirement.proof.status,
            "reason": requirement.proof.reason,
            "subject": requirement.proof.subject,
            "assertions": requirement.assertions,
            "statedBy": requirement.stated_by,
            "tests": len(requirement.tests),
            "proven": requirement.proven_tests,
        }
        for requirement in sorted(rollup.requirements(), key=lambda requirement: requirement.proof.status.rank)
    ]
    return {"roots": roots, "nodes": nodes, "requirements": requirements}


def _roots(catalog: Catalog) -> list[Label]:
    """The sets that are in no other, then the wrappers that are in no set."""
    subsets = {label for test_set in catalog.sets.values() for label in test_set.subsets}
    in_sets = set(catalog.reachable_from(*catalog.sets))
    return [*sorted(catalog.sets.keys() - subsets), *sorted(catalog.wrappers.keys() - in_sets)]


def _declaration(label: Label, catalog: Catalog) -> dict[str, Any]:
    node: TestSet | Wrapper | None = catalog.sets.get(label) or catalog.wrappers.get(label)
    if node is None:
        return {"members": catalog.suites[label]} if label in catalog.suites else {}
    facts = {"assertion": node.assertion, "requirement": node.requirement_id.strip()}
    if isinstance(node, TestSet):
        return {**facts, "members": node.subsets + node.tests}
    return {**facts, "test": node.test, "dependsOn": node.depends_on}
