"""Spells a condition as Bazel's own flags, so that anyone can repeat it without us."""

import json
import os
import shlex
import shutil
from collections import defaultdict
from dataclasses import dataclass

from orchestrator.bazel.flags import BuildFlags
from orchestrator.cases.frameworks import SEEDS
from orchestrator.model.flakes import Condition, Load
from orchestrator.model.results import Conditions

COPIES = max(4, min(os.cpu_count() or 1, 16))
# They share the test's core, and each ends by itself once the test has, however that came about.
_BUSY = 'for n in 1 2 3 4; do while kill -0 $$; do :; done >/dev/null 2>&1 & done; exec "$@"'
_PYTEST_OPTIONS = "PYTEST_ADDOPTS"


@dataclass(frozen=True)
class Machine:
    """What can be changed here, without undoing a flag of the user's."""

    flags: BuildFlags

    def why_not(self, load: Load | None) -> str:
        if load and self.flags.is_remote:
            return "tests run remotely"
        if load in (Load.ONE_CORE, Load.BUSY) and "run_under" in self.flags.hashes:
            return "you give --run_under yourself"
        if load in (Load.ONE_CORE, Load.BUSY) and not shutil.which("taskset"):
            return "this system has no taskset"
        return ""

    @property
    def own_seeds(self) -> tuple[str, ...]:
        """Those to which each run gets a known value."""
        ours = (seed.name for seed in SEEDS.values() if seed.is_ours and self.may_set(seed.name))
        return tuple(ours) if self.flags.may_set_seeds else ()

    @property
    def may_tell_pytest(self) -> bool:
        return _PYTEST_OPTIONS not in self.flags.test_variables

    def may_set(self, seed: str) -> bool:
        return seed in SEEDS and SEEDS[seed].variable not in self.flags.test_variables

    def conditions_for(self, condition: Condition) -> Conditions:
        varied = () if condition.is_plain else (name for name in self.own_seeds if name not in dict(condition.seeds))
        return Conditions(flags=tuple(self.flags_for(condition)), seeded=tuple(varied))

    def flags_for(self, condition: Condition) -> list[str]:
        variables: defaultdict[str, list[str]] = defaultdict(list)
        for name, value in condition.seeds:
            if self.may_set(name):
                variables[SEEDS[name].variable].append(SEEDS[name].spelling.format(value))
        flags = [f"--test_arg={argument}" for argument in variables.pop("", ())]
        if condition.is_for_pytest:
            variables[_PYTEST_OPTIONS].append(f"-k {json.dumps(condition.test_filter, ensure_ascii=False)}")
        elif condition.test_filter:
            flags.append(f"--test_filter={condition.test_filter}")
        flags += [f"--test_env={name}={' '.join(values)}" for name, values in variables.items()]
        flags += ["--test_sharding_strategy=disabled"] * bool(condition.test_filter)
        return [*flags, *self._load_flags(condition.load), "--flaky_test_attempts=1"]

    def _load_flags(self, load: Load | None) -> list[str]:
        if load is Load.COPIES:
            return [f"--local_test_jobs={COPIES}", f"--jobs={COPIES}"]
        if load is None:
            return ["--local_test_jobs=1"]
        busy = ["sh", "-c", _BUSY, "sh"] * (load is Load.BUSY)
        wrapper = ["taskset", "-c", str(min(os.sched_getaffinity(0))), *busy]
        return ["--local_test_jobs=1", f"--run_under={shlex.join(wrapper)}"]
