"""Works out which stored tests a rename moves, and where to."""

from collections.abc import Collection

from orchestrator.model import labels
from orchestrator.model.errors import UsageError, did_you_mean
from orchestrator.model.labels import Label
from orchestrator.model.records import TestRecord


def plan_moves(old: str, new: str, stored: Collection[Label], package: str) -> dict[Label, Label]:
    """Each stored label that OLD names, and what it becomes. Bazel is not asked: it no longer knows OLD."""
    source = labels.absolute(old, package)
    found = sorted(label for label in stored if labels.matches(source, label))
    if _is_bare(old):
        found = sorted(label for label in stored if labels.name_of(label) == old)
        if len(found) > 1:
            raise UsageError(f"{old} is ambiguous: {', '.join(found)}", "Give the full label.")
        source = found[0] if found else old
    if not found:
        hint = did_you_mean(source, set(map(labels.name_of, stored)) if _is_bare(old) else stored)
        raise UsageError(f"No test in the history matches {old}", hint or "`testset status` lists the tests.")
    target = f"{labels.package_of(source)}:{new}" if _is_bare(new) else labels.absolute(new, package)
    (old_stem, old_wildcard), (new_stem, new_wildcard) = _stem(source), _stem(target)
    if old_wildcard != new_wildcard or target == source or target.endswith(":") or target.count(":") > 1:
        raise UsageError(f"{old} cannot be renamed to {new}", "Give two different labels, or two patterns of one kind.")
    if old_wildcard != "...":
        return {label: new_stem + label.removeprefix(old_stem) for label in found}
    moves = {}
    for label in found:
        moved = new_stem + f"{labels.package_of(label)}/".removeprefix(old_stem).lstrip("/")
        moves[label] = f"{moved if moved.endswith('//') else moved.rstrip('/')}:{labels.name_of(label)}"
    return moves


def ran_side_by_side(one: TestRecord, other: TestRecord) -> bool:
    """Whether one command ran both, which makes them two tests.

    The tests of a command share their runs' ids. So do the two copies of one test that a merge leaves when only one
    branch renamed it, but in those the runs also agree in their inputs, and to the millisecond.
    """
    runs = {run.id: run for run in one.history if run.id}
    return any(
        run.duration_ms is None
        or (run.passed, run.time, run.duration_ms, run.inputs)
        != (twin.passed, twin.time, twin.duration_ms, twin.inputs)
        for run in other.history
        if (twin := runs.get(run.id or ""))
    )


def _stem(pattern: str) -> tuple[str, str]:
    """What every label under a pattern starts with, and the kind of wildcard that follows."""
    package = labels.package_of(pattern)
    if package.endswith("..."):
        return package.removesuffix("..."), "..."
    return (f"{package}:", "all") if labels.is_wildcard(pattern) else (pattern, "")


def _is_bare(name: str) -> bool:
    return not any(mark in name for mark in "/:@") and name != "..."
