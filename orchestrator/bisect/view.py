"""A search's steps and its finding, as lines and as JSON."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from orchestrator.bisect.commits import CommitRange, short
from orchestrator.bisect.finding import Ending, Finding, Step
from orchestrator.model.errors import ExitCode
from orchestrator.model.labels import Label
from orchestrator.model.text import counted
from orchestrator.report.progress import time_left
from orchestrator.report.terminal import Terminal

_COMMITS_SHOWN = 10
# A test that fails less often than this is called flaky, not broken.
_BROKEN_RATE = 0.95
# More would be rounded to a certainty.
_SUREST_SHOWN = 0.999
_NO_RANGE = (Ending.DOES_NOT_FAIL, Ending.NO_CHANGE, Ending.SAME_INPUTS)


class StepLines:
    def __init__(self, out: Terminal) -> None:
        self._out = out
        self._runs = 0
        self._first_step_at: float | None = None

    def __call__(self, step: Step) -> None:
        results = ((step.passes, "passed"), (step.failures, "failed"))
        tally = ", ".join(f"{count} {word}" for count, word in results if count)
        outlook = counted(step.suspects_left, "suspect")
        if self._first_step_at is None:  # it paid for the first build, so it says little of the pace
            self._first_step_at = time.monotonic()
        else:
            self._runs += step.passes + step.failures
            if step.suspects_left > 1:
                seconds_per_run = (time.monotonic() - self._first_step_at) / self._runs
                outlook += f", {time_left(seconds_per_run * step.runs_left)}"
        self._out.line(f"{short(step.commit)}  ", (tally.ljust(20), "red" if step.failures else "green"), outlook)


@dataclass(frozen=True)
class SearchReport:
    test: Label
    span: CommitRange
    finding: Finding
    subjects: Mapping[str, str]

    @property
    def exit_code(self) -> ExitCode:
        codes = {Ending.FOUND: ExitCode.OK, Ending.INTERRUPTED: ExitCode.INTERRUPTED}
        return codes.get(self.finding.ending, ExitCode.INCONCLUSIVE)

    def as_json(self) -> dict[str, Any]:
        finding = self.finding
        return {
            "test": self.test,
            "good": self.span.good,
            "bad": self.span.bad,
            "outcome": finding.ending,
            "reason": self._reason(),
            "culprit": finding.culprit,
            "confidence": finding.confidence,
            "runs": finding.runs,
            "recorded_runs": finding.recorded_runs,
            "failure_rate": dict(zip(("before", "after"), finding.failure_rates, strict=True)),
            "remaining": [
                {"commit": commit, "probability": chance, "subject": self.subjects.get(commit, "")}
                for commit, chance in finding.remaining.items()
            ],
            "skipped": finding.skipped,
            "steps": [{"commit": s.commit, "passes": s.passes, "failures": s.failures} for s in finding.steps],
        }

    def show(self, out: Terminal) -> None:
        finding = self.finding
        for commit, reason in list(finding.skipped.items())[-_COMMITS_SHOWN:]:
            out.line(("Skipped ", "dim"), f"{short(commit)}: ", _gist(reason))
        effort = f"{counted(finding.runs, 'fresh run')} and {finding.recorded_runs:,} from the history"
        if culprit := finding.culprit:
            out.line(("CULPRIT", "red"), f" {culprit}  {self.subjects.get(culprit, '')}")
            out.paragraph(self._reason())
            out.paragraph(f"Confidence {min(finding.confidence, _SUREST_SHOWN):.1%}, from {effort}.")
            out.line(("Next: ", "dim"), f"git show {short(culprit)}")
            return
        out.line(("NO CULPRIT", "yellow"), f" after {effort}")
        out.paragraph(self._reason())
        self._show_range(out)

    def _show_range(self, out: Terminal) -> None:
        remaining = self.finding.remaining
        if self.finding.ending in _NO_RANGE or not remaining:
            out.line(f"The range remains {short(self.span.good)}..{short(self.span.bad)}")
            return
        oldest, newest = next(iter(remaining)), [*remaining][-1]
        out.line(
            f"The range that remains is {short(oldest)}^..{short(newest)}, with {counted(len(remaining), 'suspect')}:"
        )
        likeliest = sorted(remaining, key=remaining.__getitem__)[-_COMMITS_SHOWN:]
        for commit in filter(likeliest.__contains__, remaining):
            out.line(f"  {short(commit)}  {remaining[commit]:6.1%}  {self.subjects.get(commit, '')}")
        if hidden := len(remaining) - len(likeliest):
            out.line((f"  ... and {hidden:,} more; --json lists them", "dim"))

    def _reason(self) -> str:
        finding, test = self.finding, self.test
        good, bad = short(self.span.good), short(self.span.bad)
        before, after = finding.failure_rates
        match finding.ending:
            case Ending.FOUND if finding.added_the_test:
                return f"It added {test}, which has failed about {after:.0%} of its runs ever since."
            case Ending.FOUND if after >= _BROKEN_RATE:
                return f"It broke {test}."
            case Ending.FOUND:
                return f"It took {test} from failing about {before:.0%} of its runs to about {after:.0%}."
            case Ending.DOES_NOT_FAIL:
                return (
                    f"{test} does not fail at the bad end, {bad}: it passed {counted(finding.runs, 'run')}. "
                    "Uncommitted changes are not tested. Check --bad, and the flags after --."
                )
            case Ending.NO_CHANGE:
                return (
                    f"{test} fails at the good end, {good}, too: in about {before:.0%} of its runs at both ends. "
                    "Try an earlier --good, or look for a cause outside Bazel."
                )
            case Ending.SAME_INPUTS:
                return (
                    f"{test} has the same inputs at {good} as at {bad}, so no commit between them made it fail. "
                    "Try an earlier --good, or look for a cause outside Bazel."
                )
            case Ending.UNTESTABLE if self.span.bad in finding.skipped:
                return f"{test} gives no result at the bad end, {bad}: {finding.skipped[self.span.bad]}"
            case Ending.UNTESTABLE:
                return "The commits that remain cannot be told apart, because the test cannot be run between them."
            case Ending.OUT_OF_RUNS:
                return "The budget of runs ran out. Raise --max-runs, or narrow --good and --bad."
            case Ending.HALTED:
                return f"The search stopped, because {finding.detail}."
            case Ending.INTERRUPTED:
                return "The search was interrupted."


def _gist(reason: str) -> str:
    """Its first line, with Bazel's first error."""
    first, *rest = reason.split("\n")
    error = next((line for line in rest if line.startswith(("ERROR", "FATAL", "[FATAL"))), "")
    return f"{first.rstrip(':')}: {error}" if error else first
