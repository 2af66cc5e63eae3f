"""Runs the commands of docs/tutorial.md in order, and holds their output to what the page shows.

The example's flake depends only on its seed, and the same history gives the same seeds, so no step is left to chance.
"""

import os
import re
import shutil
from dataclasses import dataclass, field

import pytest

from devtools.environment import ROOT, VENV
from devtools.workspace import Folder

TUTORIAL = (ROOT / "docs/tutorial.md").read_text()
EXIT_CODE = "echo $?"
VARYING = re.compile(
    r"""
    \b[1-9]\d*(?=\ of\ \d+\ runs) | \b[1-9]\d*\ (?:fresh\ )?(?:run|round)s?\b  # with the cores; but never to 0
    | (?<=SEED=)\d+  # whichever failure arrives first
    | \b[0-9a-f]{12}\b | \d{4}-\d\d-\d\d  # commits and dates
    """,
    re.VERBOSE,
)


@dataclass
class Step:
    command: str
    lines: list[str] = field(default_factory=list)
    code: int = 0


def steps_of(page):
    steps = []
    for block in re.findall(r"(?ms)^```console\n(.*?)^```$", page):
        for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", block):
            if command == EXIT_CODE:
                steps[-1].code = int(shown)
            else:
                steps.append(Step(command, shown.splitlines()))
    return steps


def first_missing(shown, output):
    """The first of the shown lines that the output lacks, in their order. `...` stands for any text."""
    remaining = iter(VARYING.sub("N", output).splitlines())
    for line in shown:
        pattern = ".*".join(map(re.escape, VARYING.sub("N", line).split("...")))
        if line.strip() != "..." and not any(re.fullmatch(pattern, each) for each in remaining):
            return line
    return None


@pytest.fixture
def clone(tmp_path, language_bazel):
    """Where the reader stands at first."""
    clone = Folder(tmp_path / "clone")
    ignored = shutil.ignore_patterns("bazel-*", ".tests")
    shutil.copytree(ROOT / "examples/shop", clone.root / "examples/shop", ignore=ignored)
    del clone.environment["BAZEL"]
    clone.environment["PATH"] = os.pathsep.join([str(language_bazel.parent), str(VENV / "bin"), os.environ["PATH"]])
    yield clone
    if (tmp_path / "shop").exists():
        clone.call(language_bazel, "clean", "--expunge", cwd="../shop")


def test_the_tutorial_does_what_it_shows(clone):
    steps, here = steps_of(TUTORIAL), ""
    used = {step.command.split()[1] for step in steps if step.command.startswith("testset ")}
    assert used >= {"gate", "burn-in", "run", "mute", "explain", "deflake"}
    for step in steps:
        if step.command.startswith("cd "):
            here = step.command.removeprefix("cd ")
            continue
        done = clone.call("sh", "-c", f"exec 2>&1; {step.command}", cwd=here)
        print(f"$ {step.command}\n{done.stdout}")
        assert (done.code, first_missing(step.lines, done.stdout)) == (step.code, None), step.command


def test_the_code_that_the_tutorial_quotes_is_the_examples():
    (quoted,) = re.findall(r"(?ms)^```cpp\n(.*?)^```$", TUTORIAL)
    assert quoted in (ROOT / "examples/shop/checkout/split.cc").read_text()


def test_the_readme_shows_output_that_the_tutorial_checks():
    (shown,) = steps_of((ROOT / "README.md").read_text())
    assert any((step.command, step.lines) == (shown.command, shown.lines) for step in steps_of(TUTORIAL))


@pytest.mark.parametrize(
    ("output", "missing"),
    [
        ("Round 1\nFAILED 8 of 8 runs, 0 of 5 at the base; why\nFAIL: 1 failed", None),
        ("FAILED 0 of 8 runs, 0 of 5 at the base; why\nFAIL: 1 failed", 0),
        ("FAILED 8 of 8 runs, 5 of 5 at the base; why\nFAIL: 1 failed", 0),
        ("FAILED 8 of 8 runs, 0 of 5 at the base; why\nFAIL: 2 failed", 2),
        ("FAIL: 1 failed\nFAILED 8 of 8 runs, 0 of 5 at the base; why", 2),
    ],
)
def test_only_counts_of_runs_may_differ_from_the_page(output, missing):
    shown = ["FAILED 13 of 13 runs, 0 of 5 at the base; ...", "  ...", "FAIL: 1 failed"]
    assert first_missing(shown, output) == (None if missing is None else shown[missing])
