"""The engine on a simulated Bazel. Runs are spelled out: P passes, F fails, L is lost. The last letter repeats."""

from dataclasses import replace
from itertools import chain, repeat

from benchmarks.simulation import LOST, PASS, SimulatedBazel, failure
from orchestrator.engine.driver import Driver, Progress
from orchestrator.engine.planner import Planner
from orchestrator.engine.session import Origin, Session
from orchestrator.history.memory import MemoryStore
from orchestrator.model.catalog import Catalog, Wrapper
from orchestrator.model.policy import Effort, Policy
from orchestrator.model.records import Run, State, TestRecord
from orchestrator.model.results import RoundResult
from orchestrator.model.settings import Settings

LETTERS = {
    "P": PASS,
    "F": failure(),
    "L": LOST,
    # Failures with a signature, and a timeout.
    "S": failure("same"),
    "O": failure("other"),
    "T": replace(failure(), timed_out=True),
    # From a cache.
    "p": replace(PASS, cached=True),
    "f": replace(failure(), cached=True),
    # A pass with one seed, where another never passed.
    "V": replace(PASS, overruled=True),
}
CONVERGE, MAX = Effort.CONVERGE, Effort.MAX
_ENDLESS = 50


class Bazel(SimulatedBazel):
    answers = ()
    """The first rounds' results: each is a `RoundResult`, an exception to raise, or None to run the tests."""

    def run(self, plan, on_result):
        assert len(self.rounds) < _ENDLESS
        answer = next(iter(self.answers[len(self.rounds) :]), None)
        if answer is None:
            result = super().run(plan, on_result)
            for label, executions in result.executions.items():
                on_result(label, executions[-1].outcome)
            return result
        self.rounds.append(plan)
        if isinstance(answer, BaseException):
            raise answer
        return answer


class Suite:
    def __init__(self, settings=None, catalog=None, **records):
        self.store = MemoryStore(
            {name: TestRecord(it) if isinstance(it, State) else it for name, it in records.items()}
        )
        self.bazel = Bazel(lambda label: LETTERS[next(self.scripts[label])])
        self.driver = Driver(self.bazel, self.bazel, Progress())
        self.settings, self.catalog = settings or Settings(), catalog or Catalog()

    def begin(self, scripts, answers=(), **policy):
        self.scripts = {label: chain(script, repeat(script[-1])) for label, script in scripts.items()}
        self.bazel.rounds, self.bazel.answers = [], answers
        session = Session(self.store, self.settings, Policy(**policy))
        session.admit(scripts, {})
        return session

    def finish(self, session, **planning):
        return self.driver.drive(session, Planner(session, self.catalog, **{"build": False} | planning))

    def run(self, scripts, workers=1, **policy):
        return self.finish(self.begin(scripts, **policy), workers=workers)

    def one(self, script, **policy):
        """Run the test `t`, with Bazel's cache cold."""
        self.bazel._cache.clear()
        return self.run({"t": script}, **policy).tests["t"]

    def change(self):
        self.bazel.versions["t"] = self.bazel.versions.get("t", 0) + 1

    @property
    def counts(self):
        """What each round of the last command asked for."""
        return [dict(plan.counts) for plan in self.bazel.rounds]


def round_of(identity="round", /, **parts):
    """A round's result. Keywords of one letter are tests, with their runs."""
    tests = {name: parts.pop(name) for name in list(parts) if len(name) == 1}
    return RoundResult(identity, {name: [LETTERS[it] for it in runs] for name, runs in tests.items()}, **parts)


def absorb(session, result, inputs="fp:0"):
    session.absorb(result, Origin("abc", "main", dict.fromkeys(result.executions, inputs)))
    return session


def outline(test):
    return test.result, test.record.state, len(test.runs), test.blocking


def history(letters, commit="a"):
    return tuple(Run(letter == "P", commit) for letter in letters)


def spelled(runs):
    return "".join("FP"[run.passed] for run in runs)


def depending(**dependencies):
    return Catalog({f"w{test}": Wrapper(f"w{test}", test, tuple(on)) for test, on in dependencies.items()})
