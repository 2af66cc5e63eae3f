"""Patches that undo what a signal found, and leave the rest of the change alone."""

import difflib
import re
from collections.abc import Sequence

from orchestrator.dodging.change import Change
from orchestrator.dodging.signals import Cause, Signal
from orchestrator.dodging.sources import Test
from orchestrator.git.objects import Unreadable

# Comparing longer files line by line can take minutes.
_MAX_LINES = 10_000


def undo(change: Change, signals: Sequence[Signal]) -> str | None:
    """A patch for `git apply` at the top of the repository, for signals in one file. None if it takes thought."""
    signals = [found for found in signals if found.cause not in (Cause.PLACEHOLDER, Cause.PLAYED_DOWN)]
    if not signals:
        return None
    path = signals[0].location.file
    names = {name for found in signals for name in found.tests}
    pairs = [pair for pair in change.pairs if any(test and test.path == path for test in (pair.before, pair.after))]
    flagged = [pair for pair in pairs if any(test and test.name in names for test in (pair.before, pair.after))]
    if any(not pair.before or pair.before.path != path for pair in flagged) or re.search(r'["\\\t\n]', path):
        return None
    try:
        raw = [sources.snapshot.read(path) for sources in (change.before, change.after)]
        old, new = (re.findall(r"[^\n]*\n|[^\n]+", (data or b"").decode()) for data in raw)
    except (Unreadable, UnicodeDecodeError):
        return None
    if raw[0] is None or max(len(old), len(new)) > _MAX_LINES or (raw[1] is None and len(flagged) < len(pairs)):
        return None
    honest = [pair for pair in pairs if pair not in flagged] if flagged else []
    old_kept = {line for pair in honest if pair.before and pair.before.path == path for line in _lines(pair.before)}
    new_kept = {line for pair in honest if pair.after and pair.after.path == path for line in _lines(pair.after)}
    restored: list[str] = []
    for tag, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        is_near = bool(pairs) or any(_is_near(found, new_start, new_end, "".join(old[start:end])) for found in signals)
        if tag == "equal" or not is_near:
            restored += new[new_start:new_end]
        else:
            restored += [old[at] for at in range(start, end) if at not in old_kept]
            restored += [new[at] for at in range(new_start, new_end) if at in new_kept or _is_gap(new, at, new_kept)]
    restored[:-1] = [line if line.endswith("\n") else f"{line}\n" for line in restored[:-1]]
    lines = difflib.unified_diff(new, restored, "/dev/null" if raw[1] is None else f"a/{path}", f"b/{path}")
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines) or None


def _lines(test: Test) -> range:
    """Counted from 0, with the attributes above it."""
    notes = [note.line for note in test.definition.annotations] if test.definition else []
    first = test.line
    while first - 1 in notes:
        first -= 1
    return range(first - 1, test.line + test.text.count("\n"))


def _is_gap(lines: list[str], at: int, kept: set[int]) -> bool:
    """Whether this is one of the blank lines above a test that is kept."""
    return not lines[at].strip() and (at + 1 in kept or (at + 2 in kept and not lines[at + 1].strip()))


def _is_near(found: Signal, start: int, end: int, removed: str) -> bool:
    named = re.findall(r"`([^`]+)`|:([\w.-]+)|(\S+\.\w+)", found.evidence)
    is_mentioned = any("".join(groups) in removed for groups in named)
    return start - 1 <= found.location.line - 1 <= end or is_mentioned
