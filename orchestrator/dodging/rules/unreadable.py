"""A changed file with tests that could not be read. A dodge in it would go unseen, so a person has to look."""

from collections.abc import Iterator

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal


def in_change(change: Change) -> Iterator[Signal]:
    """To be called after the rules that read the tests, since a body is read only when one of them asks."""
    for path in change.test_files:
        # Mending a syntax error loses nothing. Of a file that could not be opened, what is lost is unknown.
        was_closed = path in change.before.unread and not change.before.outline(path)
        side = change.after if path in change.after.unread else change.before if was_closed else None
        if side and not _is_binary_data(change, path):
            when = "" if side is change.after else " before the change"
            evidence = (
                f"tests in this file could not be read{when}, so it was not judged in full: {side.unparsed[path]}"
            )
            code = change.after.text(path)
            yield signal(Cause.UNREADABLE, Confidence.MEDIUM, path, side.unread[path], evidence, code=code)


def _is_binary_data(change: Change, path: str) -> bool:
    """Such as a video, `tests/clip.ts`, which only has the suffix of code."""
    contents = filter(None, (change.before.data(path), change.after.data(path)))
    is_binary = {b"\0" in data for data in contents} == {True}
    return is_binary and not paths.is_test_code(path.rpartition("/")[2])
