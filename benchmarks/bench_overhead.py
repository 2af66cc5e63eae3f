"""What the orchestrator adds to Bazel's own time."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure, time_ratio
from devtools.bazel import provide_bazel
from devtools.workspace import BazelWorkspace, Finished

_TESTS = [f"t{index}" for index in range(20)]


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        workspace = BazelWorkspace(Path(scratch) / "workspace", provide_bazel())
        try:
            yield _converge(workspace)
            yield _burn_in(workspace)
        finally:
            workspace.shut_down()


def _converge(workspace: BazelWorkspace) -> Figure:
    workspace.package("slow", **dict.fromkeys(_TESTS, "sleep 2"))
    workspace.commit()
    flags = ["--nocache_test_results", "--local_test_jobs=2"]
    _green(workspace.run("//slow/...", "--", *flags))
    return time_ratio(
        "converge on a green suite, against bazel test",
        lambda: _green(workspace.run("//slow/...", "--effort", "converge", "--", *flags)),
        lambda: _green(workspace.bazel("test", "//slow/...", *flags)),
        at_most=1.15,
        repeats=2,
    )


def _burn_in(workspace: BazelWorkspace) -> Figure:
    workspace.package("quick", **dict.fromkeys(_TESTS, "true"))
    workspace.commit()

    def burn_in() -> None:
        workspace.set_states({f"//quick:{name}": "burning_in" for name in _TESTS})
        report = _green(workspace.run("//quick/...", "--effort", "max")).json
        assert {(test["state"], test["runs"]) for test in report["tests"].values()} == {("stable", 63)}

    _green(workspace.bazel("test", "//quick/...", "--runs_per_test=20"))  # warms the JVM for both
    return time_ratio(
        "burning in 20 tests, against --runs_per_test=63",
        burn_in,
        lambda: _green(workspace.bazel("test", "//quick/...", "--runs_per_test=63")),
        at_most=1.10,
        repeats=2,
    )


def _green(finished: Finished) -> Finished:
    assert finished.code == 0, finished.output
    return finished
