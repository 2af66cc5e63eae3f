"""`mute` and `unmute`, of whole tests and of their cases."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.engine import lifecycle
from orchestrator.model.errors import UsageError, did_you_mean
from orchestrator.model.labels import Label
from orchestrator.model.records import CaseMute, Mute, TestRecord, glob_matches
from orchestrator.model.text import listed
from orchestrator.stats.by_case import case_histories

_WILDCARD = re.compile(r"[*?]")
# Comparing a name with every other is slow, and those that share most of its words are enough.
_CANDIDATES = 500


def mute(project: Project, tests: Sequence[str], cases: Sequence[str], new: Mute) -> Publication:
    labels = _tests(project, tests, "mute", include_unstored=True)
    stored = project.store.read(labels)
    failed = {label: _failed_cases(stored.get(label) or TestRecord()) for label in labels}
    until = f"muted until {new.until}: {new.reason}"
    if not cases:
        changed = _update(project, labels, lambda label, record: replace(record, mute=new))
        lines = [line for label in labels for line in (f"{label}: {until}", *_suggestion(failed[label]))]
        return _published(lines, changed)
    chosen = _case_mutes(project, failed, cases, new)
    changed = _update(project, chosen, lambda label, old: replace(old, muted_cases=old.muted_cases | chosen[label]))
    return _published([f"{label}: {name} is {until}" for label in chosen for name in chosen[label]], changed)


def unmute(project: Project, tests: Sequence[str], cases: Sequence[str]) -> Publication:
    labels = _tests(project, tests, "unmute", include_unstored=False)
    muted = {name for record in project.store.read(labels).values() for name in record.muted_cases}
    ending = {name for case in cases for name in _mutes_named(case, muted)}

    def without(label: Label, record: TestRecord) -> TestRecord:
        kept = {name: mute for name, mute in record.muted_cases.items() if cases and name not in ending}
        return replace(record, mute=record.mute if cases else None, muted_cases=kept)

    changed, today = _update(project, labels, without), datetime.now(UTC).date()
    lines = []
    for label, (record, has_changed) in changed.items():
        what = f"{listed(cases)} is no longer muted by name" if cases else "no longer muted"
        still = any(record.muted_on(today) or record.mute_of(case, today) for case in cases)
        lines.append(f"{label}: {what if has_changed else 'left alone: it was not muted'}")
        lines += ["  A wider mute still covers it. `testset status` lists the mutes."] * still
    return _published(lines, changed)


def _tests(project: Project, tests: Sequence[str], verb: str, include_unstored: bool) -> list[Label]:
    if not (names := project.patterns(tests, default=())):
        raise UsageError(f"Name the tests to {verb}", "`testset status` lists them, with their mutes.")
    return project.resolve_tests(names, include_unstored)


def _failed_cases(record: TestRecord) -> list[str]:
    cases = case_histories(record.history)
    return sorted(cases, key=lambda name: -len(cases[name].failures))


def _suggestion(failed: Sequence[str]) -> Iterator[str]:
    known = f" Those that have failed: {listed(failed)}" if failed else ""
    yield f"  This hides a breakage of any of its cases. --case NAME would mute just one.{known}"


def _case_mutes(
    project: Project, failed: Mapping[Label, Sequence[str]], cases: Sequence[str], new: Mute
) -> dict[Label, dict[str, CaseMute]]:
    """Each name goes to the tests that have such a case: one that has failed, or was in their last run here."""
    from orchestrator.cases.outputs import cases_last_run

    last_run = {label: cases_last_run(project.workspace.bazel_root / "bazel-testlogs", label) for label in failed}
    known = {label: {*failed[label], *(last_run[label] or ())} for label in failed}
    unseen = [label for label in failed if not known[label] and last_run[label] is None]
    chosen: dict[Label, dict[str, CaseMute]] = {}
    for case in cases:
        exact = [label for label in known if case in known[label]]
        is_glob = not exact and bool(_WILDCARD.search(case))
        having = exact or [label for label in known if is_glob and any(glob_matches(case, n) for n in known[label])]
        if not having and case.strip() and len(unseen) == len(failed):
            project.warn(f"No case of {listed(unseen)} has been seen here, so the name {case} is not checked.")
            having = unseen
        if not having:
            raise _unknown(case, known)
        for label in having:
            chosen.setdefault(label, {})[case] = CaseMute(new.reason, new.until, is_glob)
    return chosen


def _unknown(case: str, known: Mapping[Label, Collection[str]]) -> UsageError:
    if not (names := {name for each in known.values() for name in each}):
        return UsageError(f"{listed([*known])} names no cases", "Leave out --case to mute the whole test.")
    hint = "A case is known once it has failed in a recorded run, or its test has run here."
    return UsageError(f"{listed([*known])} has no case {case}", _near(case, names) or hint)


def _near(case: str, names: Collection[str]) -> str:
    if holding := sorted((name for name in names if case and case.lower() in name.lower()), key=len):
        return f"Did you mean {' or '.join(holding[:3])}?"
    pieces = {case[at : at + 3] for at in range(len(case))}
    return did_you_mean(case, sorted(names, key=lambda name: -sum(piece in name for piece in pieces))[:_CANDIDATES])


def _mutes_named(case: str, muted: Collection[str]) -> list[str]:
    if found := [case] if case in muted else [name for name in muted if glob_matches(case, name)]:
        return found
    others = f"These are muted: {listed(sorted(muted), 10)}" if muted else "Leave out --case to end a test's own mute."
    raise UsageError(f"No case is muted under the name {case}", _near(case, muted) or others)


def _update(
    project: Project, labels: Collection[Label], edit: Callable[[Label, TestRecord], TestRecord]
) -> dict[Label, tuple[TestRecord, bool]]:
    """Each test's record as it now stands, and whether that is a change."""
    changed: dict[Label, bool] = {}

    def change(label: Label, record: TestRecord) -> TestRecord:
        edited = edit(label, record)
        changed[label] = (edited.mute, edited.muted_cases) != (record.mute, record.muted_cases)
        now = lifecycle.timestamp(datetime.now(UTC))
        # With no time of its own, a state is dated by `last_updated`, and a mute must not make it look younger.
        last_updated = now if record.since.time or not record.last_updated else record.last_updated
        return replace(edited, last_updated=last_updated) if changed[label] else record

    return {label: (record, changed[label]) for label, record in project.store.update(labels, change).items()}


def _published(lines: Sequence[str], changed: Mapping[Label, tuple[TestRecord, bool]]) -> Publication:
    tests = {
        label: {"mute": record.mute, "changed": has_changed}
        | ({"muted_cases": record.muted_cases} if record.muted_cases else {})
        for label, (record, has_changed) in changed.items()
    }
    return Publication.of_lines(lines, {"tests": tests})
