import contextlib
import io
import os
import pty
import re
import subprocess
import termios
import tomllib

import click
import pytest

from devtools.environment import PYTHON, ROOT, VENV
from orchestrator.cli.main import VERSION
from orchestrator.cli.main import testset as command_line
from orchestrator.model.results import Outcome, Round
from orchestrator.model.text import printable
from orchestrator.report import progress
from orchestrator.report.terminal import Terminal

LABEL = "//server/accounts:login_test"


@pytest.fixture
def folder(folder):
    history = [{"passed": mark == ".", "commit": "good"} for mark in "..x."]
    history += [{"passed": False, "commit": "bad", "confirmed": True}, {"passed": False, "commit": "new"}]
    test = {"state": "flaky", "last_updated": "2020-01-01T00:00:00+00:00", "history": history}
    folder.write(".tests/status", {"tests": {f"@@{LABEL}": test}})
    for name in ("NO_COLOR", "COLUMNS"):
        folder.environment.pop(name, None)
    return folder


def on_a_terminal(folder, *arguments, columns=120, typed=b"", **environment):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    env = {**folder.environment, "TERM": "xterm", **environment}
    command = [VENV / "bin/testset", *arguments]
    output = b""
    with subprocess.Popen(command, cwd=folder.root, env=env, stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        os.write(ours, typed)
        with contextlib.suppress(OSError):  # how Linux says that the other side has closed
            while chunk := os.read(ours, 4096):
                output += chunk
    os.close(ours)
    return output.decode()


def into_a_closed_pipe(folder, *arguments, errors_too=False):
    reader, writer = os.pipe()
    os.close(reader)
    errors = writer if errors_too else subprocess.PIPE
    command = [VENV / "bin/testset", *arguments]
    done = subprocess.run(command, cwd=folder.root, env=folder.environment, stdout=writer, stderr=errors)
    os.close(writer)
    return done


def every_command(command=command_line, path=("testset",)):
    yield path, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from every_command(command.get_command(context, name), (*path, name))


def test_every_help_has_an_example_of_its_own_command():
    lacking = [
        " ".join(path)
        for path, command in every_command()
        if not re.search(rf"Examples?:\n(.*\n)*?.*{' '.join(path)}\b", command.get_help(click.Context(command)))
    ]
    assert lacking == []


@pytest.mark.parametrize("arguments", [["--help"], ["burn-in"], ["burn-in", LABEL], ["bisect", "--help"]])
def test_light_commands_import_neither_numpy_nor_scipy(folder, arguments):
    folder.set_states({LABEL: "new", "//a:burning": "burning_in"})
    done = folder.testset(*arguments, PYTHONPROFILEIMPORTTIME="1")
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert done.code == 0 and "click" in imported
    assert not imported & {"numpy", "scipy"}


def test_the_version_needs_no_installed_package(folder):
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"] == VERSION
    assert f'version = "{VERSION}"' in (ROOT / "MODULE.bazel").read_text()
    uninstalled = "import importlib.metadata as m; m.version = m.distribution = None"
    done = folder.call(PYTHON, "-c", f"{uninstalled}; from orchestrator.cli.main import main; main()", "--version")
    assert (done.code, done.stdout) == (0, f"testset, version {VERSION}\n")


def test_status_draws_a_strip_in_colour_only_on_a_terminal_that_wants_it(folder):
    coloured = on_a_terminal(folder, "status")
    assert "\x1b[" in coloured and "..x.#?" in printable(coloured)
    for plain in (on_a_terminal(folder, "status", NO_COLOR="1"), folder.testset("status").stdout):
        assert "\x1b" not in plain and "..x.#?" in plain


@pytest.mark.parametrize("columns", [80, 60, 30])
def test_status_fits_a_narrow_window_without_cutting_a_label(folder, columns):
    shown = printable(on_a_terminal(folder, "status", columns=columns))
    assert max(map(len, shown.splitlines())) <= columns
    assert all(text in shown for text in (LABEL, "flaky", "..x.#?", "overdue"))


def test_init_offers_the_merge_driver_on_a_terminal(folder):
    folder.commit()
    on_a_terminal(folder, "init", typed=b"n\n")
    assert not (folder.root / ".gitattributes").exists()
    on_a_terminal(folder, "init", typed=b"y\n")
    assert folder.git("config", "merge.testset.driver").endswith("history merge %O %A %B %P")


@pytest.mark.parametrize("arguments", [["status"], ["--help"]])
def test_a_closed_pipe_ends_quietly(folder, arguments):
    done = into_a_closed_pipe(folder, *arguments)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_closed_pipe_changes_no_verdict_and_loses_no_run(workspace):
    workspace.package("app", broken="false")
    assert into_a_closed_pipe(workspace, "run", "//app:broken", "--json", "-", errors_too=True).returncode == 1
    assert len(workspace.stored("//app:broken")["history"]) == 1
    assert into_a_closed_pipe(workspace, "no-such-command", errors_too=True).returncode == 2


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs a device that is always full")
def test_output_that_cannot_be_written_is_no_success(folder):
    done = folder.call("sh", "-c", f"{VENV}/bin/testset status --json - > /dev/full")
    assert done.code == 3 and "No space left" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("fault", ["KeyError", "EOFError", "BrokenPipeError(32, 'gone')"])
def test_a_crash_gives_no_verdict(folder, fault):
    sabotage = f"from orchestrator.cli import main, options\ndef fail(_): raise {fault}\noptions.Project = fail"
    done = folder.call(PYTHON, "-c", f"{sabotage}\nmain.main()", "status")
    assert done.code == 3 and "Error: " in done.stderr


def test_a_long_round_in_a_pipe_tells_the_time_left(monkeypatch):
    log = io.StringIO()
    with progress.showing_progress(Terminal(log)) as shown, monkeypatch.context() as patch:
        patch.setattr(progress.time, "monotonic", iter([0, 10, 60, 70]).__next__)
        shown.round_started(1, Round({"//a:t": 10}))
        for _ in range(3):
            shown.result_arrived("//a:t", Outcome.PASSED)
    assert log.getvalue().splitlines()[1:] == ["  2 of 10 runs done, about 4 min left"]
