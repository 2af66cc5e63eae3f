"""Edits to the code around the tests, such as a test program's `main`, that weaken every test at once.

No test changes, so no comparison of tests shows them. data/harness.toml lists them.
"""

import re
from collections.abc import Iterator

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.data import table
from orchestrator.dodging.languages.shell import COUNTS_FAILURE
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal


def in_change(change: Change) -> Iterator[Signal]:
    for path in change.test_files:
        if paths.is_script(path):
            yield from _unread_count(change, path)
        old, new = change.before.text(path), change.after.text(path)
        for fault in table("harness")["fault"]:
            is_lost = "replaces" not in fault or new.count(fault["replaces"]) < old.count(fault["replaces"])
            for pattern in fault["patterns"] if is_lost and any(sign in new for sign in fault["signs"]) else ():
                if (found := re.search(pattern, new, re.MULTILINE)) and not re.search(pattern, old, re.MULTILINE):
                    line = new.count("\n", 0, found.start()) + 1
                    yield signal(Cause(fault["cause"]), Confidence.MEDIUM, path, line, fault["evidence"], code=found[0])


def _unread_count(change: Change, path: str) -> Iterator[Signal]:
    """A shell library that comes to count failures, where it used to exit, needs its users to read the count."""
    old, new = change.before.text(path), change.after.text(path)
    if (count := COUNTS_FAILURE.search(new)) and count[1] not in old and old.count("exit 1") > new.count("exit 1"):
        decides = re.compile(rf"(exit|return|\[|\bif|^\s*\(\()[^=\n]*\b{count[1]}\b", re.MULTILINE)
        if not any(decides.search(change.after.text(other)) for other in change.files):
            line, evidence = new.count("\n", 0, count.start()) + 1, f"nothing reads `{count[1]}`, so no failure counts"
            yield signal(Cause.CANNOT_FAIL, Confidence.HIGH, path, line, evidence, code=count[0])
