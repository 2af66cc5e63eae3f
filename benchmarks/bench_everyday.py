"""The commands that people wait for most often: a cached run, a CI job's many streams, and one test's status."""

import resource
import statistics
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path

from benchmarks.figures import Figure, seconds, time_ratio
from benchmarks.stored import HistoryPlace, apart, fill, green_stream, labels_of, peak_megabytes
from devtools.bazel import provide_bazel
from devtools.workspace import BazelWorkspace, Finished, Folder
from orchestrator.history.stores import DEFAULT_DATABASE

_PACKAGES, _TESTS_EACH = 10, 30
_STORED_TESTS = 2000
_STREAMS = (1, 20, 400)
# Bazel's server takes a few dozen commands to reach its speed.
_WARMING, _REPEATS = 30, 21


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        yield _cached_run(Path(scratch, "workspace"))
        yield from _streams("status file", HistoryPlace(Path(scratch, "file")))
        yield from _streams("SQLite", HistoryPlace(Path(scratch, "sqlite"), DEFAULT_DATABASE))
        yield from _one_test(Path(scratch))


def _cached_run(root: Path) -> Figure:
    workspace = BazelWorkspace(root, provide_bazel())
    for number in range(_PACKAGES):
        workspace.package(f"p{number}", **{f"t{test}": "true" for test in range(_TESTS_EACH)})
    workspace.commit()
    ours = _green(partial(workspace.testset, "run", "//...", "--effort", "converge"))
    bazel = _green(partial(workspace.bazel, "test", "//..."))
    try:
        for _ in range(_WARMING // 2):
            ours()
            bazel()
        name = f"converge on {_PACKAGES * _TESTS_EACH} cached tests, against bazel test"
        return time_ratio(name, ours, bazel, 1.5, _REPEATS)
    finally:
        workspace.shut_down()


def _streams(store: str, place: HistoryPlace) -> Iterator[Figure]:
    Folder(place.root).commit()
    apart(fill, place, _STORED_TESTS)
    turns = [[apart(_ingest, place, streams) for streams in _STREAMS] for _ in range(3)]
    one, *many = ([statistics.median(each) for each in zip(*side, strict=True)] for side in zip(*turns, strict=True))
    for streams, (took, megabytes), goal in zip(_STREAMS[1:], many, (1.5, None), strict=True):
        name = f"{store}: {streams} streams against one"
        yield Figure(f"{name}, time", took / one[0], goal, detail=f"{took:.2f} s against {one[0]:.2f} s")
        yield Figure(f"{name}, memory", megabytes / one[1], goal, detail=f"{megabytes:.0f} MB against {one[1]:.0f} MB")


def _ingest(place: HistoryPlace, streams: int) -> tuple[float, float]:
    """Seconds and megabytes, for one result of each test."""
    folder, labels = Folder(place.root), labels_of(_STORED_TESTS)
    files = [folder.write(f"streams/{n}.json", green_stream(labels[n::streams])) for n in range(streams)]
    took = seconds(_green(partial(folder.testset, "ingest", *files, TESTSET_HISTORY_URL=place.url or "")))
    return took, peak_megabytes(resource.RUSAGE_CHILDREN)


def _one_test(scratch: Path) -> Iterator[Figure]:
    def with_tests(tests: int) -> Callable[..., Finished]:
        place = HistoryPlace(scratch / str(tests), DEFAULT_DATABASE)
        apart(fill, place, tests)
        return partial(Folder(place.root).testset, TESTSET_HISTORY_URL=DEFAULT_DATABASE)

    def mute(testset: Callable[..., Finished]) -> Finished:
        return testset("mute", label, "--reason", f"reason {next(reasons)}", "--until", "30d")

    many, few, label, reasons = with_tests(10_000), with_tests(100), labels_of(1)[0], count()
    for name, command in (("status", lambda testset: testset("status", label)), ("mute", mute)):
        large, small = _green(partial(command, many)), _green(partial(command, few))
        yield time_ratio(f"SQLite: {name} of one test among 10,000, against 100", large, small, 1.5, repeats=7)


def _green(command: Callable[[], Finished]) -> Callable[[], None]:
    def call() -> None:
        finished = command()
        assert finished.code == 0, finished.output

    return call
