"""What the orchestrator adds to Bazel's own time."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure, time_ratio
from devtools.bazel import provide_bazel
from devtools.workspace import BazelWorkspace, Finished

_TESTS = [f"t{index}" for index in range(20)]
_BROKEN = 30


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        workspace = BazelWorkspace(Path(scratch) / "workspace", provide_bazel())
        try:
            yield _converge(workspace)
            yield _green_gate(workspace)
            yield _red_gate(workspace)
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


def _green_gate(workspace: BazelWorkspace) -> Figure:
    """On the suite of `_converge`."""
    workspace.git("switch", "--quiet", "--create", "change")
    workspace.write("README.md", "A change that edits no test.\n")
    workspace.commit()
    flags = ["--nocache_test_results", "--local_test_jobs=2"]

    def gate() -> None:
        assert "At the base" not in _green(workspace.testset("gate", "//slow/...", "--", *flags)).stderr

    return time_ratio(
        "gate on a green change, against bazel test",
        gate,
        lambda: _green(workspace.bazel("test", "//slow/...", *flags)),
        at_most=1.10,
    )


def _red_gate(workspace: BazelWorkspace) -> Figure:
    tests = {f"t{index}": {"script": ". shared/code", "data": ["code"]} for index in range(_BROKEN)}
    workspace.package("shared", "", **tests)
    workspace.write("shared/code", "true")
    base = workspace.commit()
    workspace.write("shared/code", "false")
    finished = workspace.testset("gate", "//shared/...", "--base", base, "--json", "-")
    assert finished.code == 1, finished.output
    runs = sum(test["runs"] + test["base_runs"] for test in finished.json["tests"].values())
    return Figure(f"further runs for a verdict on {_BROKEN} broken tests", runs - _BROKEN, at_most=20)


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
