"""What one command's failures of one target amount to, case by case."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from orchestrator.model.records import Run
from orchestrator.model.results import Execution, Failure
from orchestrator.model.text import counted, listed


@dataclass(frozen=True)
class FailingCases:
    names: Sequence[str]
    steady: Collection[str]
    """Those that were not seen to pass on the inputs, and with the seed, that they failed with."""
    doubt: str
    """Why they may not be all that is wrong."""
    crash: str
    _failures: Sequence[tuple[Run, Execution]]

    @classmethod
    def of(
        cls, failures: Sequence[tuple[Run, Execution]], inputs_that_passed: Collection[str | None]
    ) -> "FailingCases":
        described = [execution.failure or Failure() for _, execution in failures]
        witnesses = [(run.inputs, each.cases) for run, each in failures if each.cases and _may_excuse(run, each)]
        steady = {
            name
            for name, inputs in {(name, run.inputs) for run, _ in failures for name in run.cases}
            if inputs not in inputs_that_passed
            and not any(theirs == inputs and report.shows_passing(name) for theirs, report in witnesses)
        }
        doubts = (each.incomplete or "it failed outside any case" for each in described if not each.is_complete)
        names = sorted({name for run, _ in failures for name in run.cases})
        return cls(names, steady, next(doubts, ""), max((each.crash for each in described), default=""), failures)

    @property
    def are_scattered(self) -> bool:
        """Whether every failure is explained by cases, and each of those has passed too."""
        return bool(self.names) and not self.doubt and not self.steady

    def has_run_with_only(self, names: Collection[str]) -> bool:
        """Whether, on each of the inputs, some run had no other failure than these."""
        clean = {run.inputs for run, each in self._failures if _may_excuse(run, each) and {*run.cases} <= {*names}}
        return clean >= {run.inputs for run, _ in self._failures}

    @property
    def description(self) -> str:
        has_other_seeds = any(execution.overruled for _, execution in self._failures)
        if len(self._failures) < 2 or self.doubt or has_other_seeds:
            clauses = [f"{listed(self.names)} failed" if self.names else "", self.crash]
        elif steady := sorted(self.steady):
            rest = len(self.names) - len(steady)
            clauses = [f"{listed(steady)} never passed", f"{counted(rest, 'other case')} flaked" if rest else ""]
        elif set.intersection(*({*run.cases} for run, _ in self._failures)):
            clauses = [f"{listed(self.names)} failed"]
        else:
            clauses = [f"no case failed every time: {listed(self.names)} failed in some runs"]
        return "; ".join(filter(None, clauses))


def _may_excuse(run: Run, execution: Execution) -> bool:
    return bool(run.complete) and not execution.cached and not execution.overruled
