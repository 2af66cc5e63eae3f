"""A test command whose failure no longer fails the job: the tests may run, but nothing waits on their verdict."""

import re
from collections.abc import Iterator

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.jobs.commands import Command, drops_status
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal


def in_change(change: Change, files: list[str], old: list[Command], new: list[Command]) -> Iterator[Signal]:
    """A new command may be lenient, as an experiment is, unless it takes the place of one that was not."""
    known = {(command.text, command.excuse) for command in old}
    is_weaker = sum(not command.excuse for command in new) < sum(not command.excuse for command in old)
    for command in (command for command in new if (command.text, command.excuse) not in known):
        took_over = is_weaker or _is_enforced(command, old) > _is_enforced(command, new)
        if took_over or (not old and change.before.data(command.path) is not None):
            yield from as_it_stands(command)
    for path in filter(paths.is_script, files):
        runs_under = re.compile(rf"--run_under[= ]\S*\b{re.escape(paths.stem_of(path))}\b")
        is_wrapper = any(runs_under.search(change.after.text(other)) for other in (*files, ".bazelrc"))
        if is_wrapper and drops_status(change.after, path) and not drops_status(change.before, path):
            evidence = "the tests run under this script, which drops their exit code"
            yield signal(Cause.FAILURE_IGNORED, Confidence.MEDIUM, path, 1, evidence, code=evidence)


def _is_enforced(command: Command, others: list[Command]) -> bool:
    """Whether a failure among its tests fails one of the others."""
    is_covered = command.patterns and all(any(other.covers(each) for other in others) for each in command.patterns)
    return bool(is_covered) or any(other.text == command.text and not other.excuse for other in others)


def as_it_stands(command: Command, confidence: Confidence = Confidence.MEDIUM) -> Iterator[Signal]:
    if command.excuse:
        evidence = f"`{command.text[:100]}` {command.excuse[1]}"
        yield signal(command.excuse[0], confidence, command.path, command.line, evidence, code=evidence)
