"""What `testset check` costs beyond parsing its two files."""

import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from benchmarks.figures import Figure, time_ratio
from devtools.workspace import Folder

_FAILING_EVERY, _CASES_IN_A_FILE = 1000, 50


def measure(size: int = 200_000) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Folder(Path(scratch) / "workspace")
        known = folder.write(".tests/baseline-tests.json", {"test_results": _cases(range(size), failing=0)})
        # Some cases have gone and some have come, so the two lists do not simply line up.
        now = _cases(range(100, size + 100), failing=1)
        regressions = sum(case["status"] == "failed" for case in now[:-100])
        formats = {
            "JSON": (folder.write("now.json", {"test_results": now}), json.loads),
            "JUnit XML": (folder.write("now.xml", _junit(now)), ElementTree.fromstring),
        }
        for name, (path, parse) in formats.items():
            yield time_ratio(
                f"check of {size:,} cases in {name}, the whole command, over parsing both files",
                partial(_check, folder, path, regressions),
                partial(_parse, {known: json.loads, path: parse}),
                at_most=3,
            )


def _check(folder: Folder, path: Path, regressions: int) -> None:
    finished = folder.testset("check", "--from", path, "--json", "-")
    if len(finished.json["regressions"]) != regressions:
        raise AssertionError(f"expected {regressions} regressions: {finished.json['summary']}")


def _parse(parsers: dict[Path, Any]) -> list[object]:
    return [parse(path.read_bytes()) for path, parse in parsers.items()]


def _cases(numbers: range, failing: int) -> list[dict[str, Any]]:
    return [
        {
            "name": f"Suite{number // 10}.test_case_{number}",
            "file": f"services/area_{number // _CASES_IN_A_FILE}/test_module.py",
            "status": "failed" if (fails := number % _FAILING_EVERY == failing) else "passed",
            "duration_ms": number % 500,
            "error": f"AssertionError: {number} != {number + 1}" if fails else None,
        }
        for number in numbers
    ]


def _junit(cases: list[dict[str, Any]]) -> bytes:
    suite = ElementTree.Element("testsuite")
    for case in cases:
        group, _, name = case["name"].partition(".")
        seconds = str(case["duration_ms"] / 1000)
        element = ElementTree.SubElement(suite, "testcase", classname=group, name=name, file=case["file"], time=seconds)
        if case["error"]:
            ElementTree.SubElement(element, "failure", message=case["error"])
    return bytes(ElementTree.tostring(suite))
