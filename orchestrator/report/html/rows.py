"""Each test's row in the table, and the details that open from it."""

from collections import Counter
from typing import Any

from orchestrator.engine.lifecycle import before_and_after, why_in_state
from orchestrator.model.flakes import Explanation
from orchestrator.model.history import holds_any
from orchestrator.model.records import State
from orchestrator.model.results import Failure
from orchestrator.report.cases import CaseSummary
from orchestrator.report.flakes import MEANINGS, USUAL_FIXES, in_one_line
from orchestrator.report.flakiness import Flakiness
from orchestrator.report.html import packing
from orchestrator.report.html.sprt_paths import paths_of
from orchestrator.report.insights import TestInsight
from orchestrator.report.model import Report
from orchestrator.report.onset import Onset
from orchestrator.report.triage import advice
from orchestrator.report.wording import command_line, short_commit
from orchestrator.stats.evidence import Evidence

COLUMNS = (
    "label",
    "state",
    "result",
    "blocking",
    "reason",
    "runs",
    "passes",
    "flakes",
    "recent",
    "median",
    "tags",
    "owners",
)
_RECENT_RUNS = 30
_PAST_FAILURES = 5
_CASES = 50
# Past these, logs alone could make the file too big to open. The most urgent tests keep theirs.
_LOGS_KEPT = 1000
_ROW_REASON_LENGTH = 240


class Rows:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._with_logs = {label for label, _ in report.needing_attention[:_LOGS_KEPT]}
        self._confirmed_by_case = {each.case.file for each in report.judgement.cases if each.is_confirmed}
        self._pending: list[dict[str, Any]] = []
        self._blocks: list[str] = []
        self.commits = packing.Commits()
        self.rows: list[tuple[object, ...]] = []
        self.unrecorded = 0
        """How many of the command's runs the histories lack."""

    def add(self, test: TestInsight) -> None:
        detail = self._detail(test)
        verdict = test.verdict
        self.unrecorded += detail["unrecorded"]
        self.rows.append(
            (
                test.label,
                test.record.state,
                verdict.result,
                int(verdict.blocking),
                verdict.reason.partition("\n")[0][:_ROW_REASON_LENGTH],
                len(test.evidence),
                test.passes,
                len(test.flakes),
                detail["marks"][-_RECENT_RUNS:],
                detail["timing"] and detail["timing"]["median"],
                self._tags(test),
                test.triage.owners,
            )
        )
        self.commits.add(test.record.history)
        self._pending.append(detail)
        if len(self._pending) == packing.TESTS_PER_BLOCK:
            self._blocks.append(packing.pack_block(self._pending))
            self._pending = []

    @property
    def blocks(self) -> list[str]:
        return [*self._blocks, packing.pack_block(self._pending)] if self._pending else self._blocks

    def _tags(self, test: TestInsight) -> list[str]:
        record = test.record
        if test.label in self._report.gone:
            return ["gone"]
        is_in_doubt = record.state is not State.FLAKY and test.label not in self._confirmed_by_case
        tags = {
            "overdue": test.triage.overdue,
            "muted": record.muted_on(self._report.created.date()),
            "suspect": is_in_doubt and Evidence.SUSPECT in test.evidence[record.since.run :],
            "escalated": test.verdict.escalated,
        }
        return [tag for tag, applies in tags.items() if applies]

    def _detail(self, test: TestInsight) -> dict[str, Any]:
        record, verdict, settings = test.record, test.verdict, self._report.settings
        levels, timing = packing.durations(record.history)
        significance, is_gone = settings.statistical_significance, test.label in self._report.gone
        is_recorded = self._report.from_history or holds_any(record.history, verdict.runs)
        muted = record.mute if record.muted_on(self._report.created.date()) else None
        return {
            "marks": packing.marks(test.evidence),
            "levels": levels,
            "timing": timing,
            "interval": _interval(test.flakiness, significance),
            "unrecorded": 0 if is_recorded else len(verdict.runs),
            "reason": verdict.reason,
            "since": {"run": record.since.run, "time": record.since.time, "reason": why_in_state(record)},
            "previousState": verdict.previous_state,
            "lastRun": record.history[-1].time if record.history else None,
            "mute": muted and {"until": muted.until, "reason": muted.reason},
            "advice": "" if is_gone else advice(test.triage),
            "explanation": record.explanation and _explanation(record.explanation),
            "fix": before_and_after(record),
            "commands": [self._report.gone[test.label]] if is_gone else self._commands(test),
            "cost": {"builds": test.cost.red_builds, "time": test.cost.milliseconds},
            "onsets": [self._onset(test, onset) for onset in test.onsets if not is_gone],
            "paths": paths_of(test, settings.hypotheses),
            "failure": verdict.failure and _failure(verdict.failure, test.label in self._with_logs),
            "cases": [_case(case, significance) for case in test.cases[:_CASES]],
            "moreCases": len(test.cases[_CASES:]),
            "pastFailures": _past_failures(test),
        }

    def _commands(self, test: TestInsight) -> list[str]:
        variant = self._report.variant
        to_stability = {
            State.NEW: command_line("burn-in", test.label, variant=variant),
            State.BURNING_IN: command_line("run", test.label, "--effort", "converge", variant=variant),
        }
        first = self._report.next_command(test.label, test.verdict) or to_stability.get(test.record.state, "")
        is_unexplained = (test.flakes or test.record.state is State.FLAKY) and not test.record.explanation
        explain = self._report.explain_command(test.label) if is_unexplained else ""
        return [*filter(None, dict.fromkeys([first, explain, test.triage.deflake_command]))]

    def _onset(self, test: TestInsight, onset: Onset) -> dict[str, Any]:
        good, bad = onset.good and short_commit(onset.good), short_commit(onset.bad)
        bisect = ("bisect", test.label, "--good", good or "", "--bad", bad)
        return {
            "kind": onset.kind,
            "good": good,
            "bad": bad,
            "passedAtBad": onset.passed_at_bad,
            "command": command_line(*bisect, variant=self._report.variant) if good and not onset.passed_at_bad else "",
        }


def _interval(flakiness: Flakiness, significance: float) -> list[float]:
    return [round(end, 6) for end in flakiness.interval(significance)]


def _explanation(found: Explanation) -> dict[str, str]:
    return {
        "time": found.time,
        "text": in_one_line(found),
        "meaning": MEANINGS[found.cause],
        "fix": USUAL_FIXES[found.cause],
    }


def _failure(failure: Failure, with_log: bool) -> dict[str, Any]:
    return {
        "signature": failure.signature,
        "error": failure.error,
        "cases": failure.cases[:_CASES],
        "moreCases": len(failure.cases[_CASES:]),
        "tail": (failure.excerpt or failure.log_tail) if with_log else "",
        "log": str(failure.log_path or ""),
    }


def _case(case: CaseSummary, significance: float) -> dict[str, Any]:
    first, last = case.first_failure, case.last_failure
    return case.as_json() | {
        "name": case.name,
        "rate": case.flakiness.rate or None,
        "interval": _interval(case.flakiness, significance),
        "first": first and first.time,
        "last": last and last.time,
        "error": case.usual_error,
    }


def _past_failures(test: TestInsight) -> list[dict[str, Any]]:
    if test.passes == len(test.evidence):
        return []
    signed = [run for run in test.record.history if not run.passed and run.signature and not run.errors]
    newest = {run.signature: run for run in signed}
    return [
        {
            "signature": signature,
            "count": count,
            "cases": newest[signature].cases[:_CASES],
            "commit": short_commit(newest[signature].commit or ""),
        }
        for signature, count in Counter(run.signature for run in signed).most_common(_PAST_FAILURES)
    ]
