"""A pull-request comment, and an audit's summary. Users' text appears only as code, where it cannot be markup."""

from collections.abc import Iterable

from orchestrator.dodging.audit import Audit
from orchestrator.dodging.findings import Findings
from orchestrator.dodging.signals import Signal, serious
from orchestrator.dodging.views.console import audit_gaps, audit_headline, headline, one_line, who_dismissed
from orchestrator.report.markdown import bullets, code, fenced, prose

# With these limits a comment stays within GitHub's 65,536 characters.
_ITEMS = 40
_TEXT_LENGTH = 300
_PATCH_LENGTH = 10_000


def of_findings(findings: Findings) -> bytes:
    lines = [f"## {headline(findings)}", ""]
    lines += _items(_signal(found, analysis.risk_score) for found, analysis in findings.signals)
    lines += _items(
        f"{who_dismissed(each)}: {_code(one_line(each.signal))}, because {_code(each.incident.resolution.details, 100)}"
        for each in findings.dismissed
        if each.incident.resolution
    )
    lines += _items(f"Not parsed: {_code(f'{path}: {why}', 150)}" for path, why in findings.unparsed.items())
    lines += _items(map(_code, filter(None, [*findings.unproved, findings.trouble])))
    lines += _items(
        f"Incident `{each.id}` is {each.status}{', and escalated' * bool(each.escalations)}."
        for each in findings.incidents
    )
    if 0 < len(patch := findings.patch) <= _PATCH_LENGTH:
        undo = fenced(patch, "diff", size=4 * _PATCH_LENGTH)
        lines += ["<details><summary>A patch that undoes these edits</summary>", "", undo, "", "</details>"]
    return "\n".join([*lines, ""]).encode()


def of_audit(audit: Audit) -> bytes:
    lines = ["# Test dodging audit", "", f"{audit_headline(audit)}.", ""]
    if audit.violations:
        lines += ["## Violations", ""]
        lines += _items(
            f"**{each.severity}** `{each.commit[:10]}` {each.date:%Y-%m-%d}, "
            f"{_code(each.author)}: {_code(each.subject)}"
            + "".join(f"\n  - {_code(one_line(found))}" for found in serious(each.signals)[:3])
            for each in audit.violations
        )
        lines += ["## Riskiest areas", ""]
        lines += _items(
            f"{_code(area.area)}: risk {area.risk_score}, signals {area.signals}" for area in audit.riskiest_areas
        )
    trends = audit.trends
    lines += ["## Trends", "", "| From | Checks for each test | Flagged commits |", "|---|---|---|"]
    lines += [
        f"| {a.date} | {a.value:g} | {b.value:g} |"
        for a, b in zip(trends.assertion_density, trends.incidents, strict=True)
    ]
    lines += ["", *_items(f"Line coverage on {point.date}: {point.value:g}%" for point in trends.coverage)]
    if audit.recommendations:
        lines += ["## Recommendations", "", *_items(map(prose, audit.recommendations))]
    return "\n".join([*lines, audit_gaps(audit), ""] if audit.unparsed else lines).encode()


def _signal(found: Signal, risk: int) -> str:
    kind = f"**{found.confidence}** `{found.type}`{', **proved**' * found.proved}"
    command = f" To see it: {_code(found.reproduce)}" if found.reproduce else ""
    return f"{kind}, risk {risk}: {_code(one_line(found))}\n  {found.recommendation}{command}"


def _items(texts: Iterable[str]) -> list[str]:
    items = bullets(list(texts), _ITEMS)
    return [items, ""] if items else []


def _code(text: str, length: int = _TEXT_LENGTH) -> str:
    return code(text, length)
