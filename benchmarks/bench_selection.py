"""What `select` and fingerprints cost on a generated workspace, beside the Bazel calls that they need."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure, seconds, time_ratio
from devtools.bazel import provide_bazel
from devtools.workspace import BazelWorkspace

_LARGE = int(os.environ.get("TESTSET_BENCH_TARGETS", "10000"))
_LIBRARIES_PER_PACKAGE, _TESTS_PER_PACKAGE = 45, 5
# Notes each call's length, so that the baseline is exactly the calls that the command makes.
_TIMING_WRAPPER = """\
#!/bin/bash
start=$(date +%s%N)
"{bazel}" "$@"
code=$?
echo $(($(date +%s%N) - start)) >> "{log}"
exit $code
"""
_TESTSET = """\
import atexit, resource, sys
from orchestrator.cli.main import main
atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, file=sys.stderr))
main()
"""
_WITHOUT_FINGERPRINTS = """\
from orchestrator.bazel.fingerprints import Fingerprinter
Fingerprinter.resume = lambda self, tests: None
Fingerprinter.of = lambda self, tests: {}
"""


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        root, bazel = Path(scratch, "workspace"), provide_bazel()
        try:
            small = _select(_generated(root, bazel, _LARGE // 10))
            workspace = _generated(root, bazel, _LARGE)
            total, in_bazel, memory = _select(workspace)
            detail = f"{total:.2f} s against {in_bazel:.2f} s, at {_LARGE:,} targets"
            yield Figure("select / its Bazel calls", total / in_bazel, at_most=1.3, detail=detail)
            yield Figure("select's time, at 10 times the targets", total / small[0], at_most=10)
            detail = f"{memory / 1024:.0f} MiB against {small[2] / 1024:.0f} MiB"
            yield Figure("select's memory, at 10 times the targets", memory / small[2], at_most=10, detail=detail)
            _testset(workspace, "run")
            _testset(workspace, "run")
            yield time_ratio(
                "cached run, with fingerprints / without",
                lambda: _testset(workspace, "run"),
                lambda: _testset(workspace, "run", preamble=_WITHOUT_FINGERPRINTS),
                at_most=1.15,
            )
        finally:
            BazelWorkspace(root, bazel).shut_down()


def _generated(root: Path, bazel: Path, targets: int) -> BazelWorkspace:
    """Packages form a binary tree, and each library has a source file. One file near the root is left edited."""
    workspace = BazelWorkspace(root, bazel)
    # An installed package has its bytecode, so compiling the sources is no part of what is measured.
    workspace.environment |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(workspace.outside / "bytecode")}
    for number in range(max(2, targets // (_LIBRARIES_PER_PACKAGE + _TESTS_PER_PACKAGE))):
        libraries = ['package(default_visibility = ["//visibility:public"])']
        for index in range(_LIBRARIES_PER_PACKAGE):
            workspace.write(f"p{number}/{index}.txt", f"{number} {index}\n" * 100)
            above = [f"//p{(number - 1) // 2}:lib0"] if number else []
            below = [f":lib{(index - 1) // 2}"] if index else above
            libraries.append(f'filegroup(name = "lib{index}", srcs = {[f"{index}.txt", *below]})')
        per_test = _LIBRARIES_PER_PACKAGE // _TESTS_PER_PACKAGE
        tests = {
            f"test{index}": {"script": "true", "data": [f":lib{index * per_test + n}" for n in range(per_test)]}
            for index in range(_TESTS_PER_PACKAGE)
        }
        workspace.package(f"p{number}", "\n".join(libraries), **tests)
    workspace.commit()
    workspace.write("p1/0.txt", "edited\n")
    return workspace


def _select(workspace: BazelWorkspace) -> tuple[float, float, int]:
    """Warm: the seconds in all, those of them in Bazel, and the peak memory in KiB."""
    log, wrapper = workspace.outside / "calls", workspace.outside / "bazel"
    wrapper.write_text(_TIMING_WRAPPER.format(bazel=workspace.environment["BAZEL"], log=log))
    wrapper.chmod(0o755)
    arguments = ("select", "--diff-base=HEAD", "--build-targets", f"--bazel={wrapper}")
    memory = _testset(workspace, *arguments)
    times = []
    for _ in range(3):
        log.unlink()
        times.append((seconds(lambda: _testset(workspace, *arguments)), sum(map(int, log.read_text().split())) / 1e9))
    total, in_bazel = map(statistics.median, zip(*times, strict=True))
    return total, in_bazel, memory


def _testset(workspace: BazelWorkspace, *arguments: str, preamble: str = "") -> int:
    """Run a command that must succeed, and give its peak memory in KiB."""
    finished = workspace.call(sys.executable, "-P", "-c", preamble + _TESTSET, *arguments)
    if finished.code:
        raise subprocess.SubprocessError(finished.output)
    return int(finished.stderr.split()[-1])
