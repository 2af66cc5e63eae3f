"""JSON and SARIF."""

import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from msgspec import to_builtins

from orchestrator.dodging.findings import Findings
from orchestrator.dodging.incidents import Incident, Status, resolution_rate
from orchestrator.dodging.signals import Confidence, CrossRunResult, SignalType, tally
from orchestrator.dodging.views.console import advice

_LEVELS = {Confidence.HIGH: "error", Confidence.MEDIUM: "warning", Confidence.LOW: "note"}
_MEANINGS = {
    SignalType.EMPTY_TEST: "A test that cannot fail",
    SignalType.ASSERTION_WEAKENING: "A test that checks less than it did",
    SignalType.SCOPE_RECLASSIFICATION: "A test that no longer runs, or no longer counts",
    SignalType.SUDDEN_GREEN: "Red that turns green with no fix",
    SignalType.LANGUAGE_SMELL: "Wording that plays a failure down",
}


def encode(value: object) -> bytes:
    return json.dumps(to_builtins(value), indent=2).encode() + b"\n"


def of_findings(findings: Findings) -> dict[str, Any]:
    return {
        "schema": 1,
        "hasViolations": findings.has_violations,
        "needsReview": findings.needs_review,
        "signals": [to_builtins(found) | to_builtins(analysis) for found, analysis in findings.signals],
        "summary": tally(findings.plain_signals),
        "files": [{"file": path, **to_builtins(analysis)} for path, analysis in findings.files.items()],
        "dismissed": [
            {**to_builtins(each.signal), "incident": each.incident.id, "selfResolved": each.is_own}
            for each in findings.dismissed
        ],
        "unparsed": [{"file": path, "reason": why} for path, why in findings.unparsed.items()],
        "crossRun": _of_proof(findings.proof) if findings.proof else None,
        "incidents": [incident.id for incident in findings.incidents],
        "timestamp": findings.timestamp.isoformat(),
    }


def _of_proof(proof: CrossRunResult) -> dict[str, Any]:
    unproved = [{"subject": subject, "reason": why} for subject, why in proof.unproved.items()]
    return {"tests": proof.tests, "unproved": unproved, "trouble": proof.trouble or None}


def of_incidents(shown: Sequence[Incident], known: list[Incident]) -> dict[str, Any]:
    return {
        "schema": 1,
        "incidents": [{**to_builtins(incident), "escalated": bool(incident.escalations)} for incident in shown],
        "summary": {status.value: sum(incident.status is status for incident in known) for status in Status},
        "resolutionRate": resolution_rate(known),
    }


def sarif(findings: Findings) -> dict[str, Any]:
    def place(file: str, line: int) -> list[object]:
        artifact = {"uri": quote(file, errors="surrogateescape")}
        return [{"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": line}}}]

    def plain(text: str) -> dict[str, str]:
        return {"text": text.replace("[", r"\[").replace("]", r"\]")}  # brackets would make a link

    results = [
        {
            "ruleId": found.type,
            "level": _LEVELS[found.confidence],
            "message": plain(f"{found.evidence}. {advice(found)}"),
            "locations": place(found.location.file, found.location.line),
            "partialFingerprints": {"testsetDodging/v1": found.fingerprint},
            "properties": {"riskScore": analysis.risk_score, "proved": found.proved},
        }
        for found, analysis in findings.signals
    ]
    rules = [{"id": kind, "shortDescription": {"text": meaning}} for kind, meaning in _MEANINGS.items()]
    notices = [
        {"level": "warning", "message": plain(why), "locations": place(path, 1)}
        for path, why in findings.unparsed.items()
    ]
    run = {
        "tool": {"driver": {"name": "testset dodging", "rules": rules}},
        "invocations": [{"executionSuccessful": not findings.trouble, "toolExecutionNotifications": notices}],
        "results": results,
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
