"""The JSON report. Keys may be added, but none is removed or changes its meaning."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from orchestrator.model.labels import Label
from orchestrator.model.verdicts import TestVerdict
from orchestrator.report.cases import cases_of_command
from orchestrator.report.failure_groups import failure_groups
from orchestrator.report.model import Report

SCHEMA = 1


def encode(document: Mapping[str, Any]) -> bytes:
    return msgspec.json.format(msgspec.json.encode({"schema": SCHEMA, **document}, enc_hook=_plain), indent=1) + b"\n"


def _plain(value: object) -> object:
    return list(value) if isinstance(value, Sequence) else str(value)


def render(report: Report) -> bytes:
    judgement = report.judgement
    return encode(
        {
            "verdict": judgement.verdict,
            "exit_code": judgement.exit_code,
            "interrupted": judgement.interrupted,
            "bazel_invocations": judgement.invocations,
            "commit": report.commit,
            **_of_base(report),
            "variant": report.variant or None,
            "summary": {result.value: count for result, count in report.counts.items()},
            "build_errors": judgement.build_errors,
            "blockers": judgement.blockers,
            "troubles": judgement.inconclusive,
            "notes": judgement.notes,
            "failure_groups": _failure_groups(report),
            **{section.key: section.as_json() for section in report.sections},
            "tests": {label: _test(label, test, report) for label, test in judgement.tests.items()},
        }
    )


def _of_base(report: Report) -> dict[str, Any]:
    if not report.base:
        return {}
    blames = {error: found.blame for error, found in report.judgement.build_attributions.items()}
    return {"base": report.base.commit, "build_blame": blames, "dodging": None}


def _failure_groups(report: Report) -> list[dict[str, Any]]:
    return [
        {
            "signature": group.failure.signature,
            "error": group.failure.error,
            "failing_cases": group.failure.cases,
            "tests": [label for label, _ in group.tests],
        }
        for group in failure_groups(report)
        if group.failure.signature
    ]


def _test(label: Label, test: TestVerdict, report: Report) -> dict[str, Any]:
    document = {
        "result": test.result,
        "state": test.record.state,
        "previous_state": test.previous_state,
        "runs": len(test.runs),
        "passes": test.passes,
        "blocking": test.blocking,
        "reason": test.reason,
        "cached": test.cached,
        "escalated": test.escalated,
        "cases": {case.name: case.as_json() for case in cases_of_command(test, report.created.date())},
    }
    if report.base:
        found = test.attribution
        document["blame"] = found and found.blame
        document |= {"base_runs": found.at_base.runs, "base_failures": found.at_base.failures} if found else {}
    if failure := test.failure:
        document |= {
            "signature": failure.signature,
            "error": failure.error,
            "failing_cases": failure.cases,
            "complete": failure.is_complete,
            "excerpt": failure.evidence,
            "log_tail": failure.log_tail,
            "log_path": failure.log_path,
        }
    if command := report.next_command(label, test):
        document["next"] = command
    if wrappers := report.catalog.wrappers_of(label):
        document["wrappers"] = wrappers
    return document | {"history": test.record.history}
