"""For a person at a terminal."""

from collections.abc import Sequence

from orchestrator.dodging.audit import Audit
from orchestrator.dodging.findings import Dismissal, Findings
from orchestrator.dodging.incidents import Incident, resolution_rate
from orchestrator.dodging.signals import Confidence, Signal, serious, tally
from orchestrator.model.text import counted
from orchestrator.report.terminal import Terminal

_COLOURS = {Confidence.HIGH: "red", Confidence.MEDIUM: "yellow", Confidence.LOW: "dim"}


def one_line(found: Signal) -> str:
    return " ".join(f"{found.location.file}:{found.location.line}: {found.evidence}".split())


def advice(found: Signal) -> str:
    return found.recommendation + (f" To see it: {found.reproduce}" if found.reproduce else "")


def headline(findings: Findings) -> str:
    counts = ", ".join(f"{count} {level}" for level, count in tally(findings.plain_signals).items() if count)
    verdict = (
        "Test dodging found"
        if findings.has_violations
        else "Review needed"
        if findings.needs_review
        else "No verdict on dodging"
        if findings.trouble
        else "No test dodging"
    )
    gaps = f"; {len(findings.unparsed):,} not parsed in full" if findings.unparsed else ""
    return verdict + (f": {counts}" if counts else "") + f" ({counted(findings.files_judged, 'file')} read{gaps})"


def who_dismissed(dismissal: Dismissal) -> str:
    own = ", by this same change (self-resolved)" if dismissal.is_own else ""
    return f"Resolved as a false positive in {dismissal.incident.id}{own}"


def show_findings(findings: Findings, out: Terminal) -> None:
    for found, analysis in findings.signals:
        place = f"{found.location.file}:{found.location.line}"
        out.line(
            (f"{found.confidence:<7}", _COLOURS[found.confidence]),
            (place, "bold"),
            f"  {found.type}{', proved' * found.proved}, risk {analysis.risk_score}",
        )
        out.line("       ", " ".join(found.evidence.split()))
        if found.reproduce:
            out.line("       ", ("to see it: ", "dim"), found.reproduce)
        if found.confidence is not Confidence.LOW:
            out.line("       ", (found.recommendation, "dim"))
    for dismissal in findings.dismissed:
        out.line((who_dismissed(dismissal), "yellow" if dismissal.is_own else "dim"), f": {one_line(dismissal.signal)}")
    for path, why in findings.unparsed.items():
        out.line(("Not parsed: ", "yellow"), f"{path}: {why}")
    for remark in filter(None, [*findings.unproved, findings.trouble]):
        out.line((remark, "yellow"))
    for incident in findings.incidents:
        out.line(
            f"Incident {incident.id} is {incident.status}.",
            *((f" Escalated: {why}", "red") for why in incident.escalations),
        )
    if findings.patch:
        out.line(("To undo these edits, add --patch FILE and give the file to git apply.", "dim"))
    out.line((headline(findings), "red" if findings.has_violations else "yellow" if findings.needs_review else "green"))


def show_audit(audit: Audit, out: Terminal) -> None:
    for violation in audit.violations:
        level = (f"{violation.severity:<7}", _COLOURS[violation.severity])
        out.line(level, (violation.commit[:10], "bold"), f" {violation.date:%Y-%m-%d} {violation.subject}")
        for found in serious(violation.signals):
            out.line("       ", one_line(found))
    if audit.unparsed:
        out.line((audit_gaps(audit), "yellow"))
    for advice in audit.recommendations:
        out.line((advice, "dim"))
    out.line((audit_headline(audit), "red" if audit.has_violations else "green"))


def audit_gaps(audit: Audit) -> str:
    return f"Not parsed in full: {counted(len(audit.unparsed), 'file')}. The JSON report lists each under unparsed."


def audit_headline(audit: Audit) -> str:
    scanned = counted(audit.scanned_commits, "commit")
    return f"{scanned} audited, {audit.commits_touching_tests:,} touching tests: {len(audit.violations):,} flagged"


def show_incidents(shown: Sequence[Incident], known: list[Incident], out: Terminal) -> None:
    for incident in shown:
        state = f"{incident.status} ({incident.resolution.type})" if incident.resolution else incident.status
        out.line(
            (incident.id, "bold"),
            f"  {incident.opened:%Y-%m-%d}  ",
            (incident.severity, _COLOURS[incident.severity]),
            f"  {state}",
        )
        for found in incident.signals:
            out.line("  ", one_line(found))
        for why in incident.escalations:
            out.line("  ", (f"Escalated: {why}", "red"))
    rate = resolution_rate(known)
    out.line("No incidents" if rate is None else f"{counted(len(known), 'incident')}; resolution rate {rate:.0%}")
