from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import click
import pytest

from devtools import programs


def test_callers_that_start_together_share_one_whole_install(tmp_path):
    start, installs = Barrier(4), []

    def install(home):
        installs.append(home)
        programs.call("sh", "-c", "echo whole > tool", cwd=home)

    def provide(_):
        start.wait()
        return (programs.install_once(tmp_path / "tool", install) / "tool").read_text()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(provide, range(4))) == ["whole\n"] * 4
    assert len(installs) == 1


def test_an_install_that_failed_says_why_and_starts_over(tmp_path):
    def failing(home):
        programs.call("sh", "-c", "touch half; echo the disk is full >&2; exit 1", cwd=home)

    with pytest.raises(click.ClickException, match="the disk is full"):
        programs.install_once(tmp_path / "tool", failing)
    home = programs.install_once(tmp_path / "tool", lambda home: (home / "whole").touch())
    assert (home / "whole").exists()
    assert not (home / "half").exists()


def test_a_missing_program_is_named():
    with pytest.raises(click.ClickException, match="no-such-compiler is needed"):
        programs.call("no-such-compiler")
