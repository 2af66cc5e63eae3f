"""Tests that CI ran, and now does not: their command is gone or narrower, or no pull request starts it."""

import re
from collections.abc import Iterator

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.jobs import workflows, yaml_tree
from orchestrator.dodging.jobs.commands import Command
from orchestrator.dodging.rules import build_files, selections
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal

_ON_EACH_CHANGE = {"push", "pull_request", "pull_request_target", "merge_group", "workflow_call"}
_TAKES_PATHS = ("pytest", "jest", "mocha", "vitest")


def in_change(change: Change, old: list[Command], new: list[Command]) -> Iterator[Signal]:
    for path, line, evidence in _losses(change, old, new):
        line = min(line, change.after.text(path).count("\n"))
        yield signal(Cause.EXCLUDED, Confidence.MEDIUM, path, line, evidence, code=evidence)


def _losses(change: Change, old: list[Command], new: list[Command]) -> Iterator[tuple[str, int, str]]:
    for command in old:
        if command.excuse or any(other.text == command.text for other in new):
            continue
        heirs, shown = [other for other in new if other.runner == command.runner], f"`{command.text[:100]}`"
        if len(heirs) == 1 and _runs_a_part(change, heirs[0], command):
            yield heirs[0].path, heirs[0].line, f"`{heirs[0].text[:100]}` runs only a part of what {shown} ran"
        elif heirs and (lost := _lost_patterns(change, command, heirs, old)):
            yield command.path, command.line, f"the tests of {', '.join(lost)} are no longer run"
        elif not heirs and len(new) < len(old) and not _may_have_moved(change, command, new, old):
            yield command.path, command.line, f"{shown} is no longer run"
    path = new[0].path if len({command.path for command in new}) == 1 else ""
    is_old_workflow = ".github/workflows/" in path and any(command.path == path for command in old)
    if is_old_workflow and _gates(change.before.text(path)) and not _gates(change.after.text(path)):
        yield path, 1, "the tests are no longer run for a push or a pull request"


def _gates(workflow: str) -> bool:
    return any(workflows.triggers(document) & _ON_EACH_CHANGE for document in yaml_tree.load(workflow))


def _lost_patterns(change: Change, command: Command, heirs: list[Command], old: list[Command]) -> list[str]:
    """The trees of tests that a command ran, that are still there, and that no command runs now."""
    if any(not heir.patterns or "$" in heir.text for heir in heirs) or change.after.data(command.path) is None:
        return []
    known = {pattern for other in old for pattern in other.patterns}
    has_new_target = any(heir.patterns - known for heir in heirs) or any(map(paths.is_starlark, change.files))
    # A target may have been renamed, or gathered into a suite, if any command runs one that is new.
    trees = sorted(p for p in command.patterns if p.endswith("/...") or (p.startswith("//") and not has_new_target))
    return [
        tree
        for tree in trees
        if not any(heir.covers(tree) and f"-{tree}" not in heir.text for heir in heirs)
        and not any(path.startswith(tree.lstrip("./").removesuffix("...")) for path in change.deleted)
    ]


def _runs_a_part(change: Change, new: Command, old: Command) -> bool:
    if new.runner in _TAKES_PATHS and not change.deleted:
        was, now = (
            re.findall(r"(?<=\s)(?:\./)?((?:tests?|spec|src)\b[\w./:-]*)(?!\S)", command.text) for command in (old, new)
        )
        return selections.is_narrower(was or [""], now) and not re.search(r"--cov \S|--ignore \S", new.text)
    if new.runner == "cargo":
        wide, narrow = r"--(workspace|all)(?!\S)", r"--(lib|bins?|doc|test|package)\b|\s-p\s"
        return bool(re.search(narrow, new.text)) > bool(re.search(narrow, old.text)) or (
            bool(re.search(wide, old.text)) > bool(re.search(wide, new.text)) and not change.deleted
        )
    if everything := old.patterns & {"//...", "./..."}:
        return bool(new.patterns) and not new.patterns & everything
    if len(old.patterns) != 1 or len(new.patterns) != 1:
        return False
    return build_files.is_part_of(change.after, min(new.patterns), min(old.patterns))


def _may_have_moved(change: Change, command: Command, new: list[Command], old: list[Command]) -> bool:
    """Whether something else may run these tests now: another command, another CI service, or a script."""
    is_deleted = change.after.data(command.path) is None
    fresh = {other.text for other in new} - {other.text for other in old}
    return (
        is_deleted
        or bool(fresh)
        or any(change.before.data(path) is None for path in change.files if paths.is_configuration(path))
    )
