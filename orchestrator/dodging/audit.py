"""Walks the history, and sums up where and when tests were weakened."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import msgspec

from orchestrator.dodging import paths
from orchestrator.dodging.analysis import risk
from orchestrator.dodging.change import touches_tests
from orchestrator.dodging.changes import Changes, LogEntry, Span
from orchestrator.dodging.detector import judge_change
from orchestrator.dodging.journal import subjects_of
from orchestrator.dodging.review import Records, at_commit
from orchestrator.dodging.rules.green import PastRuns
from orchestrator.dodging.signals import Confidence, Signal, area_of, is_violation, serious, severity, tally
from orchestrator.dodging.sources import Sources, Test
from orchestrator.model.text import counted

_AREAS_SHOWN = 10


class Violation(msgspec.Struct, rename="camel"):
    commit: str
    parent: str | None
    author: str
    date: datetime
    subject: str
    files: list[str]
    signals: list[Signal]
    severity: Confidence
    blocking: bool


class Point(msgspec.Struct):
    date: str
    value: float


class Trends(msgspec.Struct, rename="camel"):
    assertion_density: list[Point]
    """Checks that can fail, for each test that runs, at the end of each period."""
    incidents: list[Point]
    coverage: list[Point]


class Area(msgspec.Struct, rename="camel"):
    area: str
    commits: int
    signals: int
    risk_score: int


class Audit(msgspec.Struct, rename="camel", kw_only=True):
    schema: int = 1
    timestamp: datetime
    has_violations: bool
    scanned_commits: int
    commits_touching_tests: int
    summary: dict[str, int]
    violations: list[Violation]
    trends: Trends
    riskiest_areas: list[Area]
    recommendations: list[str]
    unparsed: dict[str, str]


@dataclass(frozen=True)
class Request:
    commits: Sequence[LogEntry]
    """Newest first."""
    places: Sequence[str]
    """Only signals in these files and folders count. Empty for all."""
    ruled_false: Collection[str]
    fail_on: Confidence
    coverage: list[Point]
    records: Records
    workspace: str

    def covers(self, path: str) -> bool:
        return not self.places or any(f"{path}/".startswith(f"{place}/") or place == "." for place in self.places)


def audit(changes: Changes, request: Request) -> Audit:
    violations: list[Violation] = []
    unparsed: dict[str, str] = {}
    growth: dict[str, Counter[str]] = {}
    everything: list[Signal] = []
    touching = 0
    size = _size_at(changes, request)
    for entry in request.commits:
        is_merge, parent = len(entry.parents) > 1, next(iter(entry.parents), None)
        if changes.is_cut_off(entry) or (is_merge and not _has_own_edits(changes, entry)):
            continue
        change = changes.change(Span(parent, entry.commit), entry.message, entry.files)
        evidence = PastRuns(request.records, entry.parents[:1], [entry.commit], request.workspace)
        detection = judge_change(change, evidence, request.workspace)
        unparsed = {path: why for path, why in detection.unparsed.items() if request.covers(path)} | unparsed
        signals = [
            at_commit(found, entry.commit)
            for found in detection.signals
            if request.covers(found.location.file) and found.fingerprint not in request.ruled_false
        ]
        if is_merge and signals:  # a merge answers only for what is weaker than in both of its parents
            other = judge_change(changes.change(Span(entry.parents[1], entry.commit), entry.message)).signals
            subjects = {subject for found in other for subject in subjects_of(found)}
            signals = [found for found in signals if subjects & subjects_of(found)]
        everything += signals
        touching += touches_tests(change)
        if not is_merge:
            growth[entry.commit] = _size((pair.after for pair in change.pairs), request)
            growth[entry.commit].subtract(_size((pair.before for pair in change.pairs), request))
        if flagged := serious(signals):
            files, subject = sorted({s.location.file for s in flagged}), entry.message.partition("\n")[0]
            blocking = is_violation(signals, request.fail_on)
            violations.append(
                Violation(
                    entry.commit, parent, entry.author, entry.date, subject, files, signals, severity(signals), blocking
                )
            )
    violations.sort(key=lambda violation: violation.date, reverse=True)
    trends, areas = _trends(request, size, growth, violations), _areas(violations)
    return Audit(
        timestamp=datetime.now(UTC),
        has_violations=any(violation.blocking for violation in violations),
        scanned_commits=len(request.commits),
        commits_touching_tests=touching,
        summary=tally(everything),
        violations=violations,
        trends=trends,
        riskiest_areas=areas,
        recommendations=_recommendations(violations, trends, areas),
        unparsed=unparsed,
    )


def _has_own_edits(changes: Changes, merge: LogEntry) -> bool:
    """Whether a merge has a file that neither of its parents has."""
    return any(
        changes.at(merge.commit).id_of(path) != changes.at(merge.parents[1]).id_of(path)
        for path in merge.files
        if paths.is_test_code(path)
        or paths.may_declare_tests(path)
        or not (paths.language_of(path) or paths.is_prose(path))
    )


def _size(tests: Iterable[Test | None], request: Request) -> Counter[str]:
    own = (test for test in tests if test and not test.is_helper and request.covers(test.path))
    running = [test for test in own if test.behaviour.runs]
    return Counter(tests=len(running), checks=sum(len(test.behaviour.live_checks) for test in running))


def _size_at(changes: Changes, request: Request) -> Counter[str]:
    """The tests and checks of the newest commit. Earlier sizes follow from what each commit changed."""
    size: Counter[str] = Counter()
    for entry in request.commits[:1]:
        sources = Sources(changes.at(entry.commit), changes.parsed)
        for path in filter(request.covers, changes.ask("ls-tree", "-r", "-z", "--name-only", entry.commit).split("\0")):
            if sources.holds_tests(path):
                size.update(_size(sources.tests(path), request))
            sources.release()
    return size


def _period_of(commits: Sequence[LogEntry]) -> Callable[[LogEntry], str]:
    days = (max(entry.landed for entry in commits) - min(entry.landed for entry in commits)).days if commits else 0

    def start(entry: LogEntry) -> str:
        day = entry.landed.astimezone(UTC).date()
        return str(day if days <= 31 else day - timedelta(day.weekday()) if days <= 180 else day.replace(day=1))

    return start


def _trends(
    request: Request, size: Counter[str], growth: dict[str, Counter[str]], violations: list[Violation]
) -> Trends:
    period_of, flagged = _period_of(request.commits), {violation.commit for violation in violations}
    density: dict[str, float] = {}
    incidents: Counter[str] = Counter()
    for entry in sorted(request.commits, key=lambda entry: entry.landed, reverse=True):
        period = period_of(entry)
        density.setdefault(period, round(max(size["checks"], 0) / max(size["tests"], 1), 3))
        incidents[period] += entry.commit in flagged
        size.subtract(growth.get(entry.commit, {}))
    periods = sorted(density)
    return Trends(
        [Point(at, density[at]) for at in periods], [Point(at, incidents[at]) for at in periods], request.coverage
    )


def _areas(violations: list[Violation]) -> list[Area]:
    by_area: dict[str, list[Signal]] = defaultdict(list)
    for violation in violations:
        for found in serious(violation.signals):
            by_area[area_of(found.location.file)].append(found)
    areas = [
        Area(name, len({s.location.commit for s in found}), len(found), risk(found)) for name, found in by_area.items()
    ]
    return sorted(areas, key=lambda area: (-area.risk_score, -area.signals, area.area))[:_AREAS_SHOWN]


def _recommendations(violations: list[Violation], trends: Trends, areas: list[Area]) -> list[str]:
    causes = Counter(found.cause for violation in violations for found in serious(violation.signals))
    advice = [f"{cause.recommendation} ({counted(count, 'signal')})" for cause, count in causes.most_common(3)]
    advice += [
        f"Review the tests in {area.area}: {area.commits} commits weakened them."
        for area in areas[:3]
        if area.commits > 1
    ]
    for name, points in (("Checks for each test", trends.assertion_density), ("Line coverage", trends.coverage)):
        if points and points[-1].value < 0.95 * points[0].value:
            advice.append(
                f"{name} fell from {points[0].value:g} to {points[-1].value:g}. Find out where, and add checks."
            )
    if violations:
        advice.append("Run testset dodging diff on each pull request, to catch these before they merge.")
    return advice
