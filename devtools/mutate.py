"""Breaks the gate and the statistics on purpose, to see whether the tests notice."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from devtools.environment import PYTHON, ROOT

_COPIED_FOLDERS = ("orchestrator", "devtools", "benchmarks", "tests")
_COPIED_FILES = ("pyproject.toml", ".bazelversion")
_TESTS = ("tests/engine", "tests/stats")
_TESTS_FAILED = 1


@dataclass(frozen=True)
class Mutation:
    fault: str
    module: str
    right: str
    wrong: str


MUTATIONS = (
    Mutation("a failure does not block", "engine/gate", "FAILED, reason, blocking=True", "FAILED, reason"),
    Mutation("a broken build does not block", "engine/gate", "build_failure, blocking=True", "build_failure"),
    Mutation("a lost rerun is ignored", "engine/gate", "if trial.loss or not", "if not"),
    Mutation("quarantine is always on", "engine/gate", "not self.policy.quarantine or ", ""),
    Mutation("quarantine covers any state", "engine/gate", " or record.state is not State.FLAKY", ""),
    Mutation("quarantine outlasts its streak", "engine/gate", "streak >= trial.", "streak > trial."),
    Mutation("flakes never block", "engine/gate", "if self.settings.flakes_block:", "if False:"),
    Mutation("a change may make a test flaky", "engine/gate", "not in passed_earlier", "in passed_earlier"),
    Mutation("the best of two streams stands", "engine/gate", "worst = min(", "worst = max("),
    Mutation("a mute never ends", "model/records", " and day <= self.mute.until", ""),
    Mutation("no tests is a pass", "model/verdicts", "return Verdict.NO_TESTS", "return Verdict.PASS"),
    Mutation("a unwell round is a pass", "model/verdicts", "if self.inconclusive or ", "if "),
    Mutation("build errors do not block", "model/verdicts", "if self.build_errors or ", "if "),
    Mutation("a cached pass excuses", "engine/trial", "in self.runs if run.passed}", "in self.cached if run.passed}"),
    Mutation("any pass excuses", "engine/trial", "run.inputs not in excused", "not excused"),
    Mutation("a cached result is a run", "engine/session", "trial.cached if execution.cached else ", ""),
    Mutation("a lost run is a failure", "engine/session", "if execution.outcome is Outcome.LOST:", "if False:"),
    Mutation("earlier runs count in burn-in", "engine/lifecycle", "BURNING_IN, len(record.history)", "BURNING_IN, 0"),
    Mutation("acceptance comes early", "stats/sprt", "(1 - beta) / alpha", "(1 - alpha) / beta"),
    Mutation("suspects can reject", "stats/sprt", "(passes, failures)) <=", "(passes, failures + suspects)) <="),
    Mutation("demotion uses Wald's bound", "stats/demotion", " and sums[index] <= demotion_bound(hypotheses)", ""),
    Mutation("old passes hide decay", "stats/demotion", "total := min(0.0, total", "total := min(99.0, total"),
    Mutation("two failures confirm", "stats/confirmation", "_STABLE_FLOOR = 3", "_STABLE_FLOOR = 2"),
    Mutation("a flaky test's rate is ignored", "stats/confirmation", "max(flake_rate(", "min(flake_rate("),
    Mutation("an outage is flakiness", "stats/evidence", "if run.confirmed or index in confirmed:", "if False:"),
    Mutation("a flake's streak is breakage", "stats/evidence", " and (run.command, inputs) not in saw_a_pass", ""),
)


def try_mutations() -> Iterator[tuple[Mutation, bool]]:
    """Each mutation, and whether a test caught it. They are made in a copy of the sources."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch)
        for name in _COPIED_FOLDERS:
            shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in _COPIED_FILES:
            shutil.copy(ROOT / name, copy)
        if _run_tests(copy):
            raise RuntimeError("The tests fail with no mutation, so a failure would show nothing.")
        for mutation in MUTATIONS:
            path = copy / "orchestrator" / f"{mutation.module}.py"
            source = path.read_text()
            if source.count(mutation.right) != 1:
                raise RuntimeError(f"{mutation.module} must hold {mutation.right!r} exactly once.")
            path.write_text(source.replace(mutation.right, mutation.wrong))
            yield mutation, _run_tests(copy) == _TESTS_FAILED
            path.write_text(source)


def _run_tests(copy: Path) -> int:
    # With no bytecode written, a mutation of equal length in the same second cannot go unseen.
    return subprocess.run(
        [PYTHON, "-B", "-m", "pytest", "--exitfirst", *_TESTS], cwd=copy, capture_output=True
    ).returncode
