"""Applies the rules on how tests are run, to .bazelrc, CI files, scripts and the settings of test runners."""

from collections.abc import Iterator

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.jobs.commands import commands_in
from orchestrator.dodging.rules import ignored_folders, loose_switches, lost_commands, lost_failures
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal
from orchestrator.dodging.sources import Sources

_TEST_SCRIPTS = ("_test.sh", "_test.bash")


def in_change(change: Change) -> Iterator[Signal]:
    files = [path for path in change.files if paths.is_configuration(path) and not path.endswith(_TEST_SCRIPTS)]
    files += _imported_settings(change, files)
    sides = [{path: commands_in(side, path) for path in files} for side in (change.before, change.after)]
    # A file that cannot be read is reported as such, and not as having lost its commands.
    old, new = ([each for path in files if sides[1][path] is not None for each in side[path] or ()] for side in sides)
    yield from lost_failures.in_change(change, files, old, new)
    yield from lost_commands.in_change(change, old, new)
    yield from loose_switches.in_change(change, files, old, new)
    for path in files:
        if sides[0][path] and sides[1][path] is None:
            evidence = f"its test commands can no longer be judged: {change.after.unparsed[path]}"
            yield signal(Cause.UNREADABLE, Confidence.MEDIUM, path, 1, evidence, code=change.after.text(path))
        if path.endswith(".bazelignore"):
            yield from ignored_folders.in_change(change, path)


def as_it_stands(sources: Sources, path: str) -> Iterator[Signal]:
    if not path.endswith(_TEST_SCRIPTS):
        for command in commands_in(sources, path) or ():
            is_for_other_events = command.excuse and "event_name" in command.excuse[1]  # as a nightly job is
            yield from lost_failures.as_it_stands(command, Confidence.LOW if is_for_other_events else Confidence.MEDIUM)
        yield from loose_switches.as_it_stands(sources, path)


def _imported_settings(change: Change, files: list[str]) -> list[str]:
    """The changed modules that a JavaScript runner's changed settings name."""
    settings = " ".join(change.after.text(path) for path in files if ".config." in path)
    modules = (
        path for path in change.files if settings and path.endswith((".js", ".ts", ".mjs")) and path not in files
    )
    return [path for path in modules if f"/{path.rpartition('.')[0]}" in settings and not change.after.tests(path)]
