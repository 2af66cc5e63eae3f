"""Makes docs/report.png from the demo."""

from pathlib import Path

import click

from devtools.bazel import provide_bazel
from devtools.browser import headless_chromium
from devtools.demo import Stage, scratch_stage, walk_through
from devtools.environment import ROOT

PICTURE = ROOT / "docs/report.png"


def main() -> None:
    with scratch_stage(provide_bazel()) as stage:
        walk_through(stage)
        _photograph(_report_of_a_red_run(stage), private=[str(stage.folder.parent), str(Path.home()), str(ROOT)])
    click.echo(f"Wrote {PICTURE}")


def _report_of_a_red_run(stage: Stage) -> Path:
    stage.say("From the last main that worked, bring the race back, and later break the greeting again.")
    stage.run("git switch --quiet --create picture main~1")
    stage.edit("BUILD.bazel", "% 4)) != 4", "% 4)) != 0", "Speed up delivery")
    stage.run("testset run //:flaky_test --effort max", expected_exit=1)
    stage.edit("greeting.txt", "hello", "goodbye", "Reword the greeting")
    stage.run("testset run //:everything --effort converge --html .tests/report.html", expected_exit=1)
    return stage.folder / ".tests/report.html"


def _photograph(report: Path, private: list[str]) -> None:
    """From the verdict down to the end of the table of tests."""
    with headless_chromium() as browser:
        page = browser.new_page(viewport={"width": 1100, "height": 800})
        page.goto(report.as_uri())
        if shown := [path for path in private if path in page.inner_text("body")]:
            raise click.ClickException(f"The picture would show {shown[0]}, a path of this machine")
        bottom = page.evaluate("document.getElementById('tests').getBoundingClientRect().bottom")
        page.screenshot(path=PICTURE, full_page=True, clip={"x": 0, "y": 0, "width": 1100, "height": bottom + 16})
