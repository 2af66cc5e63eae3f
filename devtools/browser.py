"""A headless Chromium, driven by Playwright, for the tests, the benchmarks and the screenshot."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from playwright.sync_api import Browser, Playwright, sync_playwright

from devtools.environment import exclusively
from devtools.programs import TOOLS

_NAMES = ("chromium", "chromium-browser", "google-chrome")


@contextmanager
def headless_chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=_provide_chromium(playwright), args=["--disable-gpu"])
        try:
            yield browser
        finally:
            browser.close()


def _provide_chromium(playwright: Playwright) -> str:
    """The one on the PATH; else the system's package, where we may install it; else Playwright's download."""
    with exclusively(TOOLS / "chromium.lock"):
        if not _find_chromium(playwright) and os.geteuid() == 0 and shutil.which("apt-get"):
            _install("apt-get", "update", "--quiet")
            _install(
                "apt-get", "install", "--quiet", "--yes", "--no-install-recommends", "chromium", "fonts-dejavu-core"
            )
        if not _find_chromium(playwright):
            _install(sys.executable, "-m", "playwright", "install", "chromium")
        if found := _find_chromium(playwright):
            return found
    raise click.ClickException("Chromium could not be installed. Install it, and put `chromium` on the PATH.")


def _find_chromium(playwright: Playwright) -> str | None:
    downloaded = playwright.chromium.executable_path
    return next(filter(None, map(shutil.which, _NAMES)), downloaded if Path(downloaded).exists() else None)


def _install(*command: str) -> None:
    print(f"Installing Chromium: {' '.join(command)}", file=sys.stderr)
    subprocess.run(command, stdout=2, env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"})
