"""The table of requirements, for the terminal and as JSON, Markdown and CSV."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from orchestrator.model.labels import Label
from orchestrator.model.text import counted
from orchestrator.report import json_view
from orchestrator.report.model import Report
from orchestrator.report.requirements import Proof, Requirement, RequirementStatus
from orchestrator.report.tables import Table
from orchestrator.report.terminal import Terminal

_COLOURS = {RequirementStatus.FAILS: "red", RequirementStatus.UNPROVEN: "yellow", RequirementStatus.HOLDS: "green"}
_NONE_STATED = "No set or wrapper states a requirement_id."


def show(requirements: Sequence[Requirement], out: Terminal) -> None:
    if requirements:
        rows = [(r.id, r.proof.status, f"{r.proven_tests}/{len(r.tests)}", _assertion(r)) for r in requirements]
        heading, *lines = Table(("Requirement", "Status", "Tests", "Assertion"), rows).as_lines()
        out.line((heading, "bold"))
        start = heading.index("STATUS")
        for line, requirement in zip(lines, requirements, strict=True):
            status = requirement.proof.status
            out.line(line[:start], (status, _COLOURS[status]), line[start + len(status) :])
            if status is not RequirementStatus.HOLDS:
                out.line(" " * start, (" ".join(requirement.proof.reason.split()), "dim"))
    out.line(summary(requirements))


def summary(requirements: Sequence[Requirement]) -> str:
    if not requirements:
        return _NONE_STATED
    counts = _counts(requirements)
    words = {
        RequirementStatus.HOLDS: "holding",
        RequirementStatus.UNPROVEN: "unproven",
        RequirementStatus.FAILS: "failing",
    }
    parts = ", ".join(f"{counts[status]:,} {word}" for status, word in words.items())
    return f"{counted(len(requirements), 'requirement')}: {parts}"


def as_json(requirements: Sequence[Requirement], report: Report) -> bytes:
    def test_json(label: Label, proof: Proof) -> dict[str, Any]:
        test = report.judgement.tests.get(label)
        return {
            "status": proof.status,
            "reason": proof.reason,
            "state": test.record.state if test else None,
            "commit": test.runs[-1].commit if test and test.runs else None,
        }

    documents = {
        requirement.id: {
            "status": requirement.proof.status,
            "reason": requirement.proof.reason,
            "assertions": requirement.assertions,
            "stated_by": requirement.stated_by,
            "tests": {label: test_json(label, proof) for label, proof in requirement.tests.items()},
        }
        for requirement in requirements
    }
    return json_view.encode(
        {"variant": report.variant or None, "summary": _counts(requirements), "requirements": documents}
    )


def as_markdown(requirements: Sequence[Requirement]) -> bytes:
    table = f"\n{_table(requirements).as_markdown()}" if requirements else ""
    return f"## Requirements\n\n{summary(requirements)}\n{table}".encode()


def as_csv(requirements: Sequence[Requirement]) -> bytes:
    return _table(requirements).as_csv()


def _table(requirements: Sequence[Requirement]) -> Table:
    headings = ("Requirement", "Status", "Assertion", "Tests", "Proven tests", "Reason", "Stated by")
    rows: list[Sequence[str | int]] = [
        (r.id, r.proof.status, _assertion(r), len(r.tests), r.proven_tests, r.proof.reason, " ".join(r.stated_by))
        for r in requirements
    ]
    return Table(headings, rows)


def _assertion(requirement: Requirement) -> str:
    return "; ".join(requirement.assertions)


def _counts(requirements: Sequence[Requirement]) -> dict[str, int]:
    counts = Counter(requirement.proof.status for requirement in requirements)
    return {status.value: counts[status] for status in reversed(RequirementStatus)}
