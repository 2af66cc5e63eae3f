"""A folder of tests that is added to .bazelignore: `//...` then passes over it without a word."""

from collections.abc import Iterator

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.jobs.commands import script_text
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal


def in_change(change: Change, path: str) -> Iterator[Signal]:
    old = script_text(change.before, path).split()
    for number, line in enumerate(script_text(change.after, path).split("\n"), start=1):
        if (folder := line.strip().rstrip("/")) and line.strip() not in old and not paths.is_exempt(f"{folder}/"):
            inside = paths.join(paths.folder_of(path), folder)
            names = change.before.snapshot.names(inside)
            has_targets = any(
                "_test(" in change.before.text(f"{inside}/{name}") for name in names if name.startswith("BUILD")
            )
            is_new = not names and change.after.snapshot.names(inside)
            if (has_targets or paths.is_test_code(f"{folder}/")) and not is_new:
                evidence = f"Bazel now ignores {folder}, and the tests in it"
                yield signal(Cause.EXCLUDED, Confidence.MEDIUM, path, number, evidence, code=evidence)
