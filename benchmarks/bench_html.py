"""The HTML report of a large suite: its size, and how soon it answers in a browser."""

import hashlib
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure, seconds
from devtools.browser import headless_chromium
from devtools.workspace import Folder

_RUNS = 500
_COMMITS = 2000
_FLAKY_SHARE, _BROKEN_SHARE = 0.05, 0.01
_OPENINGS = 3
# Each script gives the milliseconds until the frame that shows its outcome has been drawn.
_PAINTED = "await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));"
_UNTIL_USABLE = f"async () => {{ {_PAINTED} return performance.now(); }}"
_FILTER = f"""async ([id, value]) => {{
  const [field, start] = [document.getElementById(id), performance.now()];
  field.value = value;
  field.dispatchEvent(new Event("input"));
  {_PAINTED}
  return performance.now() - start;
}}"""
_FILTERS = [
    *(("search", text) for text in ("s", "service_1", "service_17/ case", "no such test", "")),
    *(("state", state) for state in ("flaky", "stable", "")),
    *(("result", result) for result in ("failed", "")),
]


def measure(tests: int = 10_000) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Folder(Path(scratch) / "workspace")
        with folder.write(".tests/status", "").open("w") as status:
            status.writelines(_status_file(tests))
        writing = seconds(lambda: folder.testset("report", "--html", "report.html"))
        page_file = folder.root / "report.html"
        size = f"{tests:,} tests with {_RUNS} runs each"
        yield Figure("file, MB", page_file.stat().st_size / 1e6, at_most=15, detail=size)
        yield Figure("testset report --html, s", writing)
        yield from _in_browser(page_file)


def _in_browser(page_file: Path) -> Iterator[Figure]:
    with headless_chromium() as browser:
        openings = []
        for _ in range(_OPENINGS):
            page = browser.new_page()
            page.goto(page_file.as_uri())
            page.wait_for_selector("#table tbody tr")
            openings.append(page.evaluate(_UNTIL_USABLE) / 1000)
        yield Figure("until usable, s", max(openings), at_most=2, detail=f"the slowest of {_OPENINGS} openings")
        page.keyboard.press("/")
        slowest = max(page.evaluate(_FILTER, list(change)) for change in _FILTERS)
        yield Figure("filtering, ms", slowest, at_most=100, detail=f"the slowest of {len(_FILTERS)}, until drawn")

        def open_a_test() -> None:
            page.keyboard.press("Enter")
            page.keyboard.press("Enter")
            page.wait_for_selector("dialog .strip")

        yield Figure("opening a test, ms", 1000 * seconds(open_a_test))


def _status_file(tests: int) -> Iterator[str]:
    """Hard to compress: each test ran on its own choice of commits, and no two durations need be alike."""
    rng = random.Random(7)
    places = [
        f'"commit":"{hashlib.sha1(str(number).encode()).hexdigest()}","time":{1_780_000_000 + 3600 * number}'
        for number in range(_COMMITS)
    ]
    yield '{"tests":{'
    for index in range(tests):
        kind, usual = rng.random(), 10 ** rng.uniform(2, 5)
        failure_rate = rng.uniform(0.02, 0.3) if kind < _FLAKY_SHARE else 0.001
        broken_from = _RUNS - 5 if kind > 1 - _BROKEN_SHARE else _RUNS
        runs = ",".join(
            f'{{"passed":{"true" if run < broken_from and rng.random() > failure_rate else "false"},{places[commit]},'
            f'"duration_ms":{int(usual * (0.5 + rng.random()))}}}'
            for run, commit in enumerate(sorted(rng.choices(range(_COMMITS), k=_RUNS)))
        )
        label = f"@@//services/service_{index // 50}/handlers:case_{index}_integration_test"
        state = "flaky" if kind < _FLAKY_SHARE else "stable"
        yield f'{"," if index else ""}\n"{label}":{{"state":"{state}","history":[{runs}]}}'
    yield "}}"
