"""What a flaky test needs from people, so that it does not rot. This only advises: it changes no state."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from orchestrator.engine.gate import quarantine_has_ended, time_in_state
from orchestrator.model.labels import Label
from orchestrator.model.records import State, TestRecord
from orchestrator.model.settings import Settings
from orchestrator.model.text import counted
from orchestrator.report.wording import command_line
from orchestrator.stats.confirmation import evidence_of
from orchestrator.stats.evidence import Evidence
from orchestrator.stats.sprt import Sprt

if TYPE_CHECKING:
    from orchestrator.system.codeowners import CodeOwners

OVERDUE_AFTER = timedelta(days=14)
# Passes in a row count as clean once a test that flaked as often as before would get them this seldom.
_LUCK = 0.05
_FEWEST_CLEAN_RUNS = 20


@dataclass(frozen=True)
class Triage:
    owners: tuple[str, ...] = ()
    days_flaky: int | None = None
    """None unless the test is flaky, and its record says since when."""
    overdue: bool = False
    quarantine_ended: bool = False
    """`quarantine_days` have passed, so `--quarantine` no longer covers the test."""
    deflake_reason: str = ""
    """Why the test may be fixed, such as "its last 40 runs passed". Empty where nothing suggests it."""
    deflake_command: str = ""
    """The command to suggest, where there is a reason to."""
    explain_command: str = ""


def triage_of(
    label: Label,
    record: TestRecord,
    settings: Settings,
    now: datetime,
    owners: "CodeOwners | None",
    variant: str,
) -> Triage:
    """Any test can have owners; the rest is set only for a flaky one."""
    names = owners.of_test(label) if owners else ()
    if record.state is not State.FLAKY:
        return Triage(names)
    age = time_in_state(record, now)
    reason = _clean_runs(record, settings) or _changed_inputs(record)
    return Triage(
        owners=names,
        days_flaky=None if age is None else max(age.days, 0),
        overdue=age is not None and age >= OVERDUE_AFTER,
        quarantine_ended=quarantine_has_ended(record, settings, now),
        deflake_reason=reason,
        deflake_command=command_line("deflake", label, variant=variant) if reason else "",
        explain_command=command_line("explain", label, variant=variant),
    )


def advice(triage: Triage) -> str:
    remarks = [
        f"overdue: flaky for {counted(triage.days_flaky or 0, 'day')}" if triage.overdue else "",
        "--quarantine no longer covers it" if triage.quarantine_ended else "",
        f"it may be fixed: {triage.deflake_reason}" if triage.deflake_reason else "",
    ]
    return "; ".join(filter(None, remarks))


def _clean_runs(record: TestRecord, settings: Settings) -> str:
    history = record.history
    clean = next((count for count, run in enumerate(reversed(history)) if not run.passed), len(history))
    if clean < _FEWEST_CLEAN_RUNS:
        return ""
    # What would pass a burn-in is always enough.
    enough = Sprt.of(settings.hypotheses).walk([]).passes_needed
    earlier = [run for run in evidence_of(record)[: len(history) - clean] if run is not Evidence.BREAKAGE]
    if earlier and (pass_rate := earlier.count(Evidence.PASS) / len(earlier)) < 1:
        enough = min(enough, math.ceil(math.log(_LUCK, pass_rate)) if pass_rate else 0)
    return f"its last {counted(clean, 'run')} passed" if clean >= enough else ""


def _changed_inputs(record: TestRecord) -> str:
    """Only fingerprints can tell: any other key of the inputs changes with every commit."""
    newest = record.history[-1] if record.history else None
    if newest is None or not newest.has_fingerprint:
        return ""
    when_it_became_flaky = record.history[: max(record.since.run, 1)][-1]
    failures = (run for run in record.history if not run.passed)
    flaky_on = {run.inputs for run in (when_it_became_flaky, *failures) if run.has_fingerprint}
    if flaky_on and newest.inputs not in flaky_on:
        return "its inputs have changed, and it has not failed since"
    return ""
