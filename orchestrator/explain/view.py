"""The answer: on one screen, as JSON, and as a bug report."""

import shlex
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from orchestrator.explain.conditions import COPIES, Machine
from orchestrator.explain.investigation import USUAL, Conclusion
from orchestrator.explain.lab import Lab
from orchestrator.model.flakes import Explanation, FlakeCause, Load, Sample
from orchestrator.model.labels import Label
from orchestrator.model.text import listed, one_line
from orchestrator.report import markdown
from orchestrator.report.flakes import MEANINGS, USUAL_FIXES
from orchestrator.report.terminal import Terminal
from orchestrator.stats.fixes import runs_to_see

_INDENT, _ERROR_LENGTH = 16, 200
_RISK_OF_A_PASS, _MOST_RUNS = 0.001, 1000
# So many failures with no pass are taken to need no repeats.
_RUNS_OF_A_CERTAINTY = 8


@dataclass(frozen=True)
class ExplainReport:
    test: Label
    lab: Lab
    found: Conclusion
    machine: Machine
    users_flags: Sequence[str]
    owners: Sequence[str]
    time: str

    @property
    def explanation(self) -> Explanation | None:
        """None if it never failed."""
        found, lab = self.found, self.lab
        if not (found.cause and found.worst):
            return None
        control = lab.sample(found.control) if found.control else None
        cases = (lab.case,) if lab.case else ()
        return Explanation(self.time, found.cause, lab.sample(found.worst), control, cases, tuple(found.polluters))

    @property
    def reproduce(self) -> list[str] | None:
        if not (worst := self.found.worst):
            return None
        tally = self.lab.tally(worst)
        is_certain = tally.failures == tally.runs >= _RUNS_OF_A_CERTAINTY and worst.load is not Load.COPIES
        runs = min(runs_to_see(tally.failures / (tally.runs + 2), _RISK_OF_A_PASS), _MOST_RUNS)
        repeats = (
            []
            if is_certain or worst.is_plain
            else [f"--runs_per_test={max(runs, 2 * COPIES * (worst.load is Load.COPIES))}"]
        )
        flags = [flag for flag in self.machine.flags_for(worst) if repeats or flag != "--local_test_jobs=1"]
        users = [flag for flag in self.users_flags if not flag.startswith("--runs_per_test")]
        return ["test", self.test, *users, *flags, *repeats, "--nocache_test_results", "--test_output=errors"]

    def as_json(self) -> Mapping[str, Any]:
        found, lab = self.found, self.lab
        trials = [
            {
                "condition": str(each),
                "flags": self.machine.flags_for(each),
                "runs": tally.runs,
                "failures": tally.failures,
            }
            for each in lab.seen
            if (tally := lab.tally(each)).runs
        ]
        return {
            "test": self.test,
            "cause": found.cause,
            "cases": [lab.case] if lab.case else [],
            "polluters": found.polluters,
            "trials": trials,
            "reproduce": self.reproduce,
            "ruled_out": self._ruled_out,
            "untried": found.untried,
            "cut_short": found.is_cut_short,
            "owners": self.owners,
        }

    def show(self, out: Terminal) -> None:
        out.line((self._headline, "bold" if self.found.cause else "yellow"))
        for name, text in self._facts():
            for index, line in enumerate(text.splitlines()):
                out.line((("" if index else f"  {name}:").ljust(_INDENT), "dim"), line)

    def as_markdown(self) -> bytes:
        facts = dict(self._facts())
        command, fix = facts.pop("reproduce", ""), facts.pop("usual fix", "")
        output, rates = self._failure_output, facts.pop("failed", "").splitlines()
        items = [*facts.items(), *(("failed", rate) for rate in rates)]
        title = "Flaky test" if self.found.cause else "Not reproduced"
        blocks = [
            f"## {title}: {markdown.code(f'{self.test} {self.lab.case}')}",
            f"Cause: {self._verdict}" if self.found.cause else self._verdict.capitalize(),
            markdown.bullets([f"**{name.capitalize()}:** {markdown.prose(text)}" for name, text in items], 20),
            *(["### To reproduce", markdown.fenced(command, "sh", size=60_000)] if command else []),
            *(["### Output", markdown.fenced(output)] if output else []),
            *(["### The usual fix", fix] if fix else []),
        ]
        return markdown.document(blocks)

    @property
    def _headline(self) -> str:
        return f"{self.test}: {self._verdict}"

    @property
    def _verdict(self) -> str:
        cause = self.found.cause
        return f"{cause}. {MEANINGS[cause]}" if cause else "it did not fail, so nothing can be said of why it would."

    @property
    def _ruled_out(self) -> list[FlakeCause]:
        return [cause for cause in self.found.ruled_out if cause is not self.found.cause]

    @property
    def _failure_output(self) -> str:
        runs = self.lab.runs_under(*filter(None, [self.found.worst]))
        return next((run.failure.evidence for run in runs if run.failure and run.fails_in(self.lab.case)), "")

    def _facts(self) -> Iterator[tuple[str, str]]:
        found, lab = self.found, self.lab
        failures = (run.failure for run in lab.runs_under() if run.failure and run.fails_in(lab.case))
        errors = (dict(zip(each.cases, each.errors, strict=False)).get(lab.case) or each.error for each in failures)
        is_open = found.cause in (None, FlakeCause.UNKNOWN)
        tried = [each for each in lab.seen if not each.seeds and not each.is_plain and len(each.cases) < 2]
        shown = tried if is_open else dict.fromkeys(filter(None, [found.worst, found.control, USUAL]))
        samples: list[Sample] = [lab.sample(each) for each in shown if lab.tally(each).runs]
        is_victim = bool(found.control and len(found.control.cases) == 1)
        facts = {
            "case": lab.case,
            "error": textwrap.shorten(one_line(next(errors, "")), _ERROR_LENGTH, placeholder="..."),
            "fails after" if is_victim else "passes after": listed(found.polluters, 5) if found.polluters else "",
            "failed": "\n".join(map(str, samples)),
            "ruled out": ", ".join(self._ruled_out) if is_open else "",
            "not tried": "; ".join(f"{cause}, as {why}" for cause, why in found.untried.items()),
            "cut short": "a longer --time-budget may tell more" if found.is_cut_short else "",
            "owner": " ".join(self.owners),
            "reproduce": shlex.join(["bazel", *self.reproduce]) if self.reproduce else "",
            "usual fix": USUAL_FIXES[found.cause] if found.cause else "",
        }
        return ((name, text) for name, text in facts.items() if text)
