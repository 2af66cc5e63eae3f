"""Shows rounds as they run: a live bar on a terminal, a line for each round in a pipe."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from orchestrator.engine.driver import Progress
from orchestrator.model.labels import Label
from orchestrator.model.results import Outcome, Repeat, Round, RoundResult
from orchestrator.model.text import counted, inert
from orchestrator.report.terminal import Terminal

if TYPE_CHECKING:
    import rich.progress

# Often enough to show that a CI job is alive, and seldom enough to keep its log short.
_SECONDS_BETWEEN_LINES = 30
_NARROWEST_WITH_BAR = 80
_SPINNER_AND_CLOCK_WIDTH = 11


class LineProgress(Progress):
    def __init__(self, out: Terminal) -> None:
        self._out = out
        self._failed: set[Label] = set()
        self._results = self._planned = 0
        self._started = self._spoke = time.monotonic()

    def round_started(self, number: int, plan: Round) -> None:
        self._results, self._planned = 0, sum(plan.counts.values())
        self._started = self._spoke = time.monotonic()
        self._out.line(_describe(number, plan))

    def result_arrived(self, label: Label, outcome: Outcome) -> None:
        if outcome is Outcome.FAILED and label not in self._failed:
            self._failed.add(label)
            self._out.line(f"  a run of {label} failed")
        self._results += 1
        now = time.monotonic()
        if now - self._spoke >= _SECONDS_BETWEEN_LINES and self._results < self._planned:
            self._spoke = now
            seconds = (now - self._started) * (self._planned - self._results) / self._results
            self._out.line(f"  {self._results:,} of {self._planned:,} runs done, {time_left(seconds)}")

    def round_ended(self, result: RoundResult) -> None:
        if result.infra_error:
            self._out.line(f"  no verdict from this round: {result.infra_error.splitlines()[0]}")


class BarProgress(Progress):
    def __init__(self, out: Terminal) -> None:
        self.bar = _live_line(out, with_bar=out.width is None or out.width >= _NARROWEST_WITH_BAR)
        self._task = self.bar.add_task("Asking Bazel for the tests", total=None)
        self._results = self._failures = self._planned = 0
        self._round = ""

    def round_started(self, number: int, plan: Round) -> None:
        self._results = self._failures = 0
        self._planned = sum(plan.counts.values())
        self._round = f"Round {number}"
        self.bar.reset(self._task, total=self._planned or None, description=_describe(number, plan))

    def result_arrived(self, label: Label, outcome: Outcome) -> None:
        self._results += 1
        self._failures += outcome is Outcome.FAILED
        # Shards and Bazel's own retries bring more results than were planned.
        total = max(self._planned, self._results)
        self.bar.update(self._task, completed=self._results, total=total)
        seconds = self.bar.tasks[0].time_remaining
        facts = [
            f"{self._round}: {self._results:,}/{total:,} runs",
            time_left(seconds) if seconds else "",
            f"{self._failures:,} failed" if self._failures else "",
        ]
        self.bar.update(self._task, description=", ".join(filter(None, facts)))


@contextmanager
def showing_progress(out: Terminal, live: bool = True) -> Iterator[Progress]:
    if not (live and out.is_interactive):
        yield LineProgress(out)
        return
    progress = BarProgress(out)
    with progress.bar:
        yield progress


@contextmanager
def waiting(out: Terminal, activity: str, live: bool = True) -> Iterator[None]:
    """On a terminal, say what is going on and for how long, and leave no trace. Print nothing else meanwhile."""
    if not (live and out.is_interactive):
        yield
        return
    with _live_line(out, with_bar=False) as line:
        line.add_task(inert(activity), total=None)
        yield


def time_left(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 90:
        return f"about {max(1, round(seconds))} s left"
    return f"about {minutes} min left" if minutes < 90 else f"about {minutes / 60:.1f} h left"


def _live_line(out: Terminal, with_bar: bool) -> "rich.progress.Progress":
    from rich import console, progress, table  # a pipe should not pay for this import

    screen = console.Console(file=out.stream)
    # What does not fit is cut from the words alone.
    words = table.Column(no_wrap=True, overflow="crop", max_width=max(screen.width - _SPINNER_AND_CLOCK_WIDTH, 1))
    return progress.Progress(
        progress.SpinnerColumn("dots" if screen.encoding.startswith("utf") else "line"),
        progress.TimeElapsedColumn(),
        *([progress.BarColumn(bar_width=20)] if with_bar else []),
        progress.TextColumn("{task.description}", markup=False, table_column=words),
        console=screen,
        transient=True,
        redirect_stdout=False,
    )


def _describe(number: int, plan: Round) -> str:
    at_most = "up to " if plan.repeat is Repeat.UNTIL_PASS else ""
    work = f"{at_most}{counted(sum(plan.counts.values()), 'run')} of {counted(len(plan.counts), 'test')}"
    narrowed = f", with --test_filter={plan.conditions.test_filter}" if plan.conditions.test_filter else ""
    return f"Round {number}: {work if plan.counts else 'building'}{narrowed}"
