"""How well and how fast `testset dodging` finds weakened tests.

TESTSET_DODGING_REPOS names local clones to audit, separated as in PATH. Without it, a generated history is audited.
"""

import json
import os
import statistics
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.dodging_cases import HELD_OUT, cases_in, flags, read_cases
from benchmarks.figures import SAMPLE_DATA, Figure, seconds
from devtools.environment import VENV
from devtools.workspace import Folder
from orchestrator.dodging.signals import is_violation

_FILES = 5000
_COMMITS = 1000
_TESTS_IN_A_FILE = 12
_TEMPLATES = {
    "test_{}.py": (
        "",
        "def test_N():\n    cart = Cart(N)\n    assert cart.total() == N\n    assert cart.name == 'a'\n",
        "",
    ),
    "m{}.test.ts": (
        "",
        "it('N', () => {\n  const c = cart(N);\n  expect(c.total).toBe(N);\n  expect(c.name).toBe('a');\n});\n",
        "",
    ),
    "m{}_test.go": (
        "package m\n",
        "func TestN(t *testing.T) {\n\tif got := Total(N); got != N {\n\t\tt.Error(got)\n\t}\n}\n",
        "",
    ),
    "M{}Test.java": (
        "class MTest {\n",
        "@Test void tN() {\n  Cart c = new Cart(N);\n  assertEquals(N, c.total());\n}\n",
        "}\n",
    ),
    "m{}_test.cc": ("", "TEST(Cart, TN) {\n  Cart cart(N);\n  EXPECT_EQ(cart.total(), N);\n}\n", ""),
    "tests/m{}.rs": ("", "#[test]\nfn tN() {\n    let cart = Cart::new(N);\n    assert_eq!(cart.total(), N);\n}\n", ""),
}


def measure() -> Iterator[Figure]:
    for folder in sorted(HELD_OUT.glob("*/")):
        yield from _accuracy(f"held out, {folder.name}", cases_in(folder))
    if (sample := SAMPLE_DATA / "dodging-cases.jsonl").exists():
        yield from _accuracy("sample cases", read_cases(sample))
    with tempfile.TemporaryDirectory() as scratch:
        yield from _diff_and_scan(Folder(Path(scratch, "files")))
        clones = [Path(name) for name in os.environ.get("TESTSET_DODGING_REPOS", "").split(os.pathsep) if name]
        for clone in clones or [_history(Folder(Path(scratch, "generated")))]:
            yield from _audit(clone, Path(scratch, "audit.json"))


def _accuracy(name: str, cases: Sequence[dict[str, Any]]) -> Iterator[Figure]:
    dodges, honest = ([flags(case) for case in cases if case["dodge"] is kind] for kind in (True, False))
    caught, flagged = (statistics.mean(map(bool, changes)) for changes in (dodges, honest))
    blocked = sum(map(is_violation, dodges))
    yield Figure(f"{name}: dodges caught", caught, at_least=0.95, detail=f"of {len(dodges)}")
    yield Figure(f"{name}: dodges that block", blocked, detail=f"of {len(dodges)}")
    yield Figure(f"{name}: honest changes flagged", flagged, at_most=0.05, detail=f"of {len(honest)}")


def _test_file(number: int, tests: int) -> tuple[str, str]:
    name, (head, test, tail) = list(_TEMPLATES.items())[number % len(_TEMPLATES)]
    body = "".join(test.replace("N", str(100 * number + each)) for each in range(tests))
    return f"area{number // 50}/{name.format(number)}", head + body + tail


def _diff_and_scan(folder: Folder) -> Iterator[Figure]:
    def run(*arguments: str) -> None:
        finished = folder.testset("dodging", *arguments, "--no-record")
        assert finished.code == 0 and "not parsed" not in finished.output, finished.output

    for number in range(_FILES):
        folder.write(*_test_file(number, _TESTS_IN_A_FILE))
    folder.commit()
    yield Figure(f"scan of {_FILES:,} test files, seconds", seconds(lambda: run("scan")), at_most=30)
    for number in range(len(_TEMPLATES)):
        folder.write(*_test_file(number, _TESTS_IN_A_FILE + 1))
    times = [seconds(lambda: run("diff")) for _ in range(5)]
    yield Figure("diff of six files in six languages, seconds", statistics.median(times), at_most=1)


def _history(folder: Folder) -> Path:
    """Each commit adds a test to one of sixty files."""
    stream = []
    for commit in range(_COMMITS):
        path, text = _test_file(commit % 60, 50 + commit // 60)
        header = f"commit refs/heads/main\ncommitter test <test@example.com> {1_700_000_000 + 9000 * commit} +0000\n"
        stream.append(f"{header}data 3\nAdd\nM 100644 inline {path}\ndata {len(text)}\n{text}\n")
    folder.git("init", "--quiet", "--initial-branch=main")
    folder.call("git", "fast-import", "--quiet", stdin="".join(stream).encode())
    return folder.root


def _audit(clone: Path, report: Path) -> Iterator[Figure]:
    command = [str(VENV / "bin/testset"), "dodging", "audit", f"--depth={_COMMITS}", "--no-record", f"--json={report}"]
    peaks = []

    def run() -> None:
        with subprocess.Popen(command, cwd=clone, stdout=subprocess.DEVNULL) as process:
            peaks.append(os.wait4(process.pid, 0)[2].ru_maxrss / 1024)

    report.unlink(missing_ok=True)
    yield Figure(f"audit of {clone.name}, seconds", seconds(run), at_most=60)
    yield Figure(f"audit of {clone.name}, MB", peaks[0], at_most=500)
    found = json.loads(report.read_text())
    flagged, touching = len(found["violations"]), found["commitsTouchingTests"]
    detail = f"{flagged} of {touching} commits that touch tests, rightly or wrongly"
    yield Figure(f"audit of {clone.name}, share flagged", flagged / max(touching, 1), detail=detail)
