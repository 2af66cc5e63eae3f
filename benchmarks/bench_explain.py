"""How often `explain` names the right cause, on real Bazel. TESTSET_BENCH_ZOO is a pattern that chooses targets."""

import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import flake_zoo
from benchmarks.figures import Figure
from devtools.bazel import for_small_workspaces, provide_language_bazel
from devtools.languages.workspace import LanguageWorkspace

_REPRODUCTIONS = 3


def measure() -> Iterator[Figure]:
    pattern = os.environ.get("TESTSET_BENCH_ZOO", "")
    chosen = [member for member in flake_zoo.members() if re.search(pattern, flake_zoo.label_of(*member))]
    right, by_chance, reproduced, found_all = (list[bool]() for _ in range(4))
    times = []
    with tempfile.TemporaryDirectory() as scratch:
        workspace = LanguageWorkspace(Path(scratch, "workspace"), for_small_workspaces(provide_language_bazel()))
        try:
            flake_zoo.write(workspace, chosen)
            assert workspace.bazel("build", "//...").code == 0
            for language, flake in chosen:
                label, start = flake_zoo.label_of(language, flake), time.monotonic()
                answer = workspace.testset("explain", label, "--json", "-", "--", *flake.flags).json
                times.append(time.monotonic() - start)
                (by_chance if flake.cause == "unknown" else right).append(answer["cause"] == flake.cause)
                if answer["cause"] in ("order", "seed"):
                    reproduced += [workspace.bazel(*answer["reproduce"]).code == 3 for _ in range(_REPRODUCTIONS)]
                if flake.cause == "order":
                    names = {re.split(r"\.(?:test_)?", name)[-1] for name in answer["polluters"]}
                    found_all.append(names == set(flake.polluters))
                print(f"    {label}: {answer['cause']} {answer['polluters']}, {times[-1]:.0f} s", file=sys.stderr)
        finally:
            workspace.shut_down()
    shares = (
        ("the right cause", right, 0.9),
        ("just the right polluters", found_all, None),
        ("reproduce fails, for order and seed", reproduced, 1),
        ("no cause for pure chance", by_chance, 0.95),
    )
    for name, outcomes, goal in shares:
        if outcomes:
            yield Figure(name, sum(outcomes) / len(outcomes), at_least=goal, detail=f"of {len(outcomes)}")
    yield Figure("median seconds", statistics.median(times), detail=f"at most {max(times):.0f}")
