"""Dodging incidents, week by week."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from orchestrator.report.model import IncidentSummary

_WEEKS = 12
_COMPARED_WEEKS = 4


@dataclass(frozen=True)
class Week:
    start: date
    opened: int
    still_open: int


@dataclass(frozen=True)
class Trend:
    weeks: Sequence[Week]
    """Oldest first."""

    @property
    def sentence(self) -> str:
        recent = sum(week.opened for week in self.weeks[-_COMPARED_WEEKS:])
        before = sum(week.opened for week in self.weeks[-2 * _COMPARED_WEEKS : -_COMPARED_WEEKS])
        direction = "Level" if recent == before else "Rising" if recent > before else "Falling"
        return f"{direction}: {recent:,} opened in the last {_COMPARED_WEEKS} weeks, against {before:,} before that."


def trend_of(incidents: Sequence[IncidentSummary], today: date) -> Trend:
    weeks = []
    for ago in reversed(range(_WEEKS)):
        start = today - timedelta(weeks=ago, days=6)
        opened = [incident for incident in incidents if 0 <= (incident.opened.date() - start).days < 7]
        weeks.append(Week(start, len(opened), sum(incident.is_open for incident in opened)))
    return Trend(weeks)
