"""Shows rounds as they run: a live bar on a terminal, a line for each round in a pipe."""

from collections.abc import Iterator
from contextlib import contextmanager

from orchestrator.engine.driver import Progress
from orchestrator.model.labels import Label
from orchestrator.model.results import Outcome, Round, RoundResult
from orchestrator.model.text import counted
from orchestrator.report.terminal import Terminal


class LineProgress(Progress):
    def __init__(self, out: Terminal) -> None:
        self._out = out
        self._failed: set[Label] = set()

    def round_started(self, number: int, plan: Round) -> None:
        self._out.line(_describe(number, plan))

    def result_arrived(self, label: Label, outcome: Outcome) -> None:
        if outcome is Outcome.FAILED and label not in self._failed:
            self._failed.add(label)
            self._out.line(f"  a run of {label} failed")

    def round_ended(self, result: RoundResult) -> None:
        if result.trouble:
            self._out.line(f"  no verdict from this round: {result.trouble.splitlines()[0]}")


class BarProgress(Progress):
    def __init__(self, out: Terminal) -> None:
        from rich import console, progress  # a pipe should not pay for this import

        self.bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("{task.fields[failures]}", style="red"),
            progress.TimeRemainingColumn(),
            console=console.Console(file=out.stream),
            transient=True,
        )
        self._task = self.bar.add_task("Asking Bazel for the tests", total=None, failures="")
        self._results = self._failures = self._planned = 0

    def round_started(self, number: int, plan: Round) -> None:
        self._results = self._failures = 0
        self._planned = sum(plan.counts.values())
        self.bar.reset(self._task, total=self._planned, description=_describe(number, plan), failures="")

    def result_arrived(self, label: Label, outcome: Outcome) -> None:
        self._results += 1
        self._failures += outcome is Outcome.FAILED
        failures = f"{self._failures} failed" if self._failures else ""
        # Shards and Bazel's own retries bring more results than were planned.
        self.bar.update(self._task, completed=self._results, total=max(self._planned, self._results), failures=failures)


@contextmanager
def showing_progress(out: Terminal, live: bool = True) -> Iterator[Progress]:
    if not (live and out.is_interactive):
        yield LineProgress(out)
        return
    progress = BarProgress(out)
    with progress.bar:
        yield progress


def _describe(number: int, plan: Round) -> str:
    work = f"{counted(sum(plan.counts.values()), 'run')} of {counted(len(plan.counts), 'test')}"
    return f"Round {number}: {work if plan.counts else 'building'}"
