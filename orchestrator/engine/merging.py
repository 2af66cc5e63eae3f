"""Joins two versions of a history, given the version that both came from, and decides the states again."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any, TypeVar

import msgspec

from orchestrator.engine import lifecycle
from orchestrator.history.store import Contents, VariantHistory
from orchestrator.model.flakes import OldFlake
from orchestrator.model.records import HISTORY_LIMIT, Breaker, CaseMute, Mute, Run, State, TestRecord
from orchestrator.model.settings import Hypotheses

_Value = TypeVar("_Value")
_Mute = TypeVar("_Mute", bound=Mute)
_ABSENT: Any = object()
_PROGRESS = [State.NEW, State.BURNING_IN, State.STABLE, State.FLAKY]
Runs = dict[Hashable, Run]
"""In order, each under a name that the same run has in every version."""


@dataclass(frozen=True)
class _Side:
    record: TestRecord
    runs: Runs
    cleared: bool
    """It was deflaked after the two sides parted."""

    @property
    def in_state(self) -> list[Hashable]:
        return list(self.runs)[self.record.since.run :]


def merge_contents(base: Contents, ours: Contents, theirs: Contents, hypotheses: Hypotheses, now: datetime) -> Contents:
    merged = {}
    for variant in ours | theirs:
        old, mine, other = (contents.get(variant, VariantHistory()) for contents in (base, ours, theirs))
        section = merged[variant] = VariantHistory(
            {}, _merge_keys(old.unknown_keys, mine.unknown_keys, other.unknown_keys)
        )
        for label in mine.tests | other.tests:
            before, left, right = old.tests.get(label), mine.tests.get(label), other.tests.get(label)
            if left and right:
                section.tests[label] = merge_records(before, left, right, hypotheses, now)
            elif (survivor := left or right) and survivor != before:  # a removal holds, unless it would lose news
                section.tests[label] = survivor
    return merged


def merge_records(
    base: TestRecord | None, ours: TestRecord, theirs: TestRecord, hypotheses: Hypotheses, now: datetime
) -> TestRecord:
    """With no `base`, runs that have no id and look alike on both sides are taken to be the same runs."""
    if theirs in (ours, base):
        return ours
    if ours == base:
        return theirs
    old = base or TestRecord()
    old_runs = _named(old.history, base, "")
    left, right = _side(ours, "ours", base, old_runs, theirs), _side(theirs, "theirs", base, old_runs, ours)
    leader, other = (right, left) if _rank(right, old) > _rank(left, old) else (left, right)
    runs = _merge_runs(leader, other, old_runs)
    names = list(runs)
    # The other side's runs count towards the leader's state, unless they were made before burn-in or before a fix.
    counts = leader.cleared == other.cleared and other.record.state is not State.NEW
    counted = {*leader.in_state, *(name for name in other.in_state if counts and name not in leader.runs)}
    first = next((index for index, name in enumerate(names) if name in counted), len(names))
    shared = leader.runs.keys() & other.runs.keys()
    first_new = next((index for index, name in enumerate(names) if name not in shared), len(names))
    record = TestRecord(
        state=leader.record.state,
        history=tuple(runs.values()),
        last_updated=max(ours.last_updated or "", theirs.last_updated or "") or None,
        since=msgspec.structs.replace(leader.record.since, run=first),
        mute=_three_way(old.mute, ours.mute, theirs.mute, _shorter_mute),
        breaker=_three_way(old.breaker, ours.breaker, theirs.breaker, _lower_breaker),
        unknown_keys=_merge_keys(old.unknown_keys, ours.unknown_keys, theirs.unknown_keys),
        deflaked=max(ours.deflaked or "", theirs.deflaked or "") or None,
        muted_cases=_merge_case_mutes(old.muted_cases, ours.muted_cases, theirs.muted_cases),
        timings=max(ours.timings, theirs.timings, key=lambda timings: timings[-1].since if timings else -1),
        explanation=max(ours.explanation, theirs.explanation, key=lambda found: found.time if found else ""),
        old_flake=_newest_old_flake(old, ours, theirs),
    )
    if leader.cleared and not other.cleared:
        record = replace(record, breaker=leader.record.breaker)
    return lifecycle.decide(record, len(names) - first_new, hypotheses, now)


def _newest_old_flake(base: TestRecord, ours: TestRecord, theirs: TestRecord) -> OldFlake | None:
    """That of the last deflake, and then the one that is newly retested. A failed retest outranks a pass."""

    def rank(record: TestRecord) -> tuple[str, bool, bool]:
        flake = record.old_flake
        return record.deflaked or "", flake != base.old_flake, bool(flake and flake.awaits_retest)

    return max(ours, theirs, key=rank).old_flake


def merge_renamed(moved: TestRecord, there: TestRecord, hypotheses: Hypotheses, now: datetime) -> TestRecord:
    """Join a test's record with the one that is already under its new label."""
    # A record that is still new began with the new label, so its runs follow any deflake under the old one.
    base = TestRecord(deflaked=moved.deflaked if there.state is State.NEW else None)
    return merge_records(base, moved, there, hypotheses, now)


def _side(record: TestRecord, name: str, base: TestRecord | None, old_runs: Runs, other: TestRecord) -> _Side:
    if (record.deflaked or "") > ((base or other).deflaked or "") or (base and _looks_deflaked(record, base)):
        return _Side(record, _named(record.history, base and TestRecord(), name), cleared=True)
    runs = _named(record.history, base, name)
    lost_all = bool(old_runs) and old_runs.keys().isdisjoint(runs) and len(runs) < HISTORY_LIMIT
    return _Side(record, runs, cleared=lost_all)


def _looks_deflaked(record: TestRecord, base: TestRecord) -> bool:
    """For files that do not say when a test was deflaked."""
    if base.state is not State.FLAKY or record.state is not State.BURNING_IN:
        return False
    return not base.history or record.history[: len(base.history)] != base.history[:]


def _rank(side: _Side, base: TestRecord) -> tuple[bool, str, bool, int, int]:
    """The side that ranks higher gives the state from which to decide again."""
    record = side.record
    dropped = record.since.dropped_passes + record.since.dropped_failures
    deflaked = (record.deflaked or "") if side.cleared else ""
    return side.cleared, deflaked, record.state is not base.state, _PROGRESS.index(record.state), dropped


def _named(history: Sequence[Run], base: TestRecord | None, side: str) -> Runs:
    """A run with no id goes by its looks, and by how many like it came before. Past the base's, it is new."""
    runs = tuple(history)
    if all(run.id for run in runs):
        return {run.id: run for run in runs}
    looks = [_looks(run) for run in runs]
    old = [_looks(run) for run in base.history] if base else []
    in_base = Counter(old)
    trims = range(len(old)) if len(runs) >= HISTORY_LIMIT else ()
    seen = Counter(old[: next((count for count in trims if old[count:] == looks[: len(old) - count]), 0)])
    named: Runs = {}
    for run, look in zip(runs, looks, strict=True):
        seen[look] += 1
        is_own = base is not None and seen[look] > in_base[look]
        named[run.id or (look, seen[look], side if is_own else "")] = run
    return named


def _looks(run: Run) -> Hashable:
    """Without `confirmed`, which a side can add to a run that was already there."""
    return run.id, run.passed, run.commit, run.time, run.branch, run.inputs, run.duration_ms, run.signature


def _merge_runs(leader: _Side, other: _Side, old_runs: Runs) -> Runs:
    """Each run once, less the old ones that a side has dropped."""
    gone = old_runs.keys() - leader.runs.keys()
    if other.cleared or len(other.runs) < HISTORY_LIMIT:  # what a full side trimmed is trimmed again, if need be
        gone |= old_runs.keys() - other.runs.keys()
    first, second = ({name: run for name, run in side.runs.items() if name not in gone} for side in (leader, other))
    if leader.cleared and not other.cleared:
        names = [*(name for name in second if name not in first), *first]
    else:
        names = _interleaved(first, second)
    return {name: _fuller(first.get(name) or second[name], second.get(name)) for name in names}


def _interleaved(first: Runs, second: Runs) -> list[Hashable]:
    """By time, as far as that keeps each side's own order."""
    left, right = list(reversed(first)), list(reversed(second))
    names = []
    while left and right:
        left_shared, right_shared = left[-1] in second, right[-1] in first
        if left_shared != right_shared:
            take_right = left_shared
        else:
            left_time, right_time = first[left[-1]].time, second[right[-1]].time
            take_right = left_time is not None and right_time is not None and right_time < left_time
        names.append((right if take_right else left).pop())
        taken = names[-1]
        if taken in first and taken in second:
            (left if take_right else right).remove(taken)
    return [*names, *reversed(left), *reversed(right)]


def _fuller(run: Run, twin: Run | None) -> Run:
    if twin is None or twin == run:
        return run
    keys = (twin.unknown_keys or {}) | (run.unknown_keys or {})
    return msgspec.structs.replace(run, confirmed=run.confirmed or twin.confirmed, unknown_keys=keys or None)


def _three_way(base: _Value, ours: _Value, theirs: _Value, settle: Callable[[_Value, _Value], _Value]) -> _Value:
    if theirs in (base, ours):
        return ours
    return theirs if ours == base else settle(ours, theirs)


def _merge_case_mutes(
    base: dict[str, CaseMute], ours: dict[str, CaseMute], theirs: dict[str, CaseMute]
) -> dict[str, CaseMute]:
    names = sorted({*ours, *theirs})
    merged = {name: _three_way(base.get(name), ours.get(name), theirs.get(name), _shorter_mute) for name in names}
    return {name: mute for name, mute in merged.items() if mute}


def _shorter_mute(ours: _Mute | None, theirs: _Mute | None) -> _Mute | None:
    """In doubt, a failure blocks."""
    return min(ours, theirs, key=lambda mute: mute.until if mute else date.min)


def _lower_breaker(ours: Breaker | None, theirs: Breaker | None) -> Breaker | None:
    """In doubt, a failure is rerun."""
    if ours and theirs and ours.signature == theirs.signature:
        return min(ours, theirs, key=lambda breaker: breaker.commands)
    return None


def _merge_keys(base: Mapping[str, Any], ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> dict[str, Any]:
    def settle(mine: Any, other: Any) -> Any:
        return other if mine is _ABSENT else mine

    merged = {
        key: _three_way(base.get(key, _ABSENT), ours.get(key, _ABSENT), theirs.get(key, _ABSENT), settle)
        for key in {**ours, **theirs}
    }
    return {key: value for key, value in merged.items() if value is not _ABSENT}
