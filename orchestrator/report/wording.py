"""Figures and advice, worded the same in every report on the suite."""

from orchestrator.model.text import counted
from orchestrator.report.upkeep import Upkeep


def percent(share: float) -> str:
    """Never rounded to a certainty."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}".replace(".0%", "%")


def duration(milliseconds: float) -> str:
    for unit, size in (("h", 3_600_000), ("min", 60_000), ("s", 1000)):
        if milliseconds >= size:
            return f"{milliseconds / size:,.1f} {unit}"
    return f"{milliseconds:.0f} ms"


def advice(upkeep: Upkeep) -> str:
    remarks = [
        f"overdue: flaky for {counted(upkeep.days_flaky or 0, 'day')}" if upkeep.overdue else "",
        "--quarantine no longer covers it" if upkeep.quarantine_ended else "",
        f"it may be fixed: {upkeep.deflake_reason}" if upkeep.deflake_reason else "",
    ]
    return "; ".join(filter(None, remarks))
