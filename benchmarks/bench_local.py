"""What the local runner adds to each run, beyond starting the test's process."""

import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.figures import Figure, seconds
from devtools.bazel import provide_bazel
from devtools.workspace import OWN_PYTHON_FLAG, BazelWorkspace
from orchestrator.local.runner import usable_cores

_TESTS = 50
_RUNS_TO_ACCEPT = 63
_REPEATS = 3


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        workspace = BazelWorkspace(Path(scratch, "workspace"), provide_bazel())
        try:
            names = [f"t{number}" for number in range(_TESTS)]
            workspace.package("pkg", f'test_set(name = "set", tests = {names})', **dict.fromkeys(names, "true"))
            built = workspace.bazel("build", OWN_PYTHON_FLAG, "//pkg:set")
            assert built.code == 0, built.output
            yield _added_to_each_run(workspace, names)
        finally:
            workspace.shut_down()


def _added_to_each_run(workspace: BazelWorkspace, names: list[str]) -> Figure:
    """The whole command counts: start-up, statistics and the report. A run occupies one worker."""
    built = workspace.root / "bazel-bin/pkg"
    programs = [built / f"{name}.test.sh" for name in names] * _RUNS_TO_ACCEPT

    def ours() -> None:
        flags = ["--runner=local", "--effort=max", "--no-record", "--json=-"]
        report = workspace.call(built / "set.sh", *flags, RUNFILES_DIR=str(built / "set.sh.runfiles")).json
        assert sum(test["passes"] for test in report["tests"].values()) == len(programs)

    def bare() -> None:
        with ThreadPoolExecutor(usable_cores()) as pool:
            list(pool.map(subprocess.check_call, programs))

    pairs = [(seconds(ours), seconds(bare)) for _ in range(_REPEATS)]
    our_ms, bare_ms = (
        statistics.median(times) * 1000 * usable_cores() / len(programs) for times in zip(*pairs, strict=True)
    )
    detail = f"{our_ms:.2f} ms against {bare_ms:.2f} ms for a bare process, over {len(programs):,} runs"
    return Figure("ms that the local runner adds to a run", our_ms - bare_ms, at_most=5, detail=detail)
