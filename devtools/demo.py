"""Walks through a test's life on a scratch copy of examples/."""

import json
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import click

from devtools.bazel import environment_with
from devtools.environment import ROOT

_MAIN = "bazel run @rules_test_set//orchestrator:main --"
_QUIET_BAZEL = "run --noshow_progress --show_result=0 --ui_event_filters=-info\n"


@dataclass(frozen=True)
class Stage:
    """A git repository that holds a copy of the examples."""

    folder: Path
    environment: dict[str, str]

    def say(self, text: str) -> None:
        click.secho(f"\n# {text}", bold=True)

    def run(self, command: str, expected_exit: int = 0) -> None:
        click.secho(f"$ {command}", fg="cyan")
        code = subprocess.run(shlex.split(command), cwd=self.folder, env=self.environment).returncode
        if code != expected_exit:
            raise click.ClickException(f"`{command}` exited with {code}, not {expected_exit}")

    def edit(self, name: str, old: str, new: str, message: str) -> None:
        path = self.folder / name
        path.write_text(path.read_text().replace(old, new))
        self.run(f"git commit --quiet --all --message {shlex.quote(message)}")

    def expect_states(self, **states: str) -> None:
        stored = json.loads((self.folder / ".tests/status").read_text())["tests"]
        if (found := {name: stored[f"@@//:{name}"]["state"] for name in states}) != states:
            raise click.ClickException(f"The states are {found}, not {states}")


@contextmanager
def scratch_stage(bazel: Path) -> Iterator[Stage]:
    with tempfile.TemporaryDirectory(prefix="testset-demo-") as scratch:
        folder = Path(scratch) / "examples"
        shutil.copytree(ROOT / "examples", folder, ignore=shutil.ignore_patterns("bazel-*", ".tests"))
        module = folder / "MODULE.bazel"
        module.write_text(module.read_text().replace('".."', json.dumps(str(ROOT))))
        (folder / ".bazelrc").write_text(_QUIET_BAZEL)
        (folder / ".gitignore").write_text("/bazel-*\n/.tests/\n")
        shutil.copy(ROOT / ".bazelversion", folder)
        settings = {"user.name": "demo", "user.email": "demo@example.com", "commit.gpgsign": "false"}
        setup = [
            ["init", "--initial-branch=main"],
            *(["config", *item] for item in settings.items()),
            ["add", "."],
            ["commit", "-m", "Start"],
        ]
        for arguments in setup:
            subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)
        try:
            yield Stage(folder, environment_with(bazel))
        finally:
            subprocess.run([bazel, "clean", "--expunge"], cwd=folder, capture_output=True)


def walk_through(stage: Stage) -> None:
    stage.say("Start burning in two new tests. The first command installs the orchestrator's packages.")
    stage.run(f"{_MAIN} burn-in my_test_wrapped flaky_test_wrapped")
    stage.run(f"{_MAIN} burn-in")

    stage.say("Rerun them until the statistics decide. One is stable, and one is found to be flaky.")
    stage.run("bazel run //:my_tests -- --effort max")
    stage.expect_states(my_test="stable", flaky_test="flaky")

    stage.say("Fix the flaky test, clear its history, and burn it in again.")
    stage.edit("BUILD.bazel", "% 4)) != 0", "% 4)) != 4", "Fix the race")
    stage.run(f"{_MAIN} deflake flaky_test_wrapped")
    stage.run("bazel run //:my_tests -- --effort converge")
    stage.expect_states(flaky_test="stable")

    stage.say("Break the code. Three failures confirm it; a breakage is not flakiness, so the test stays stable.")
    stage.edit("greeting.txt", "hello", "goodbye", "Change the greeting")
    stage.run("testset run //... --effort converge", expected_exit=1)

    stage.say("Mend it.")
    stage.edit("greeting.txt", "goodbye", "hello", "Restore the greeting")
    stage.run("testset run //... --effort converge")
    stage.run("testset status")
    stage.expect_states(my_test="stable", flaky_test="stable")

    stage.say("Now for pull requests. Someone breaks main, and your change only adds a comment: it is innocent.")
    stage.edit("greeting.txt", "hello", "goodbye", "Break main")
    stage.run("git switch --quiet --create innocent")
    stage.edit("BUILD.bazel", "load(", "# The examples.\nload(", "Add a comment")
    stage.run("testset gate")

    stage.say("From a main that works, the same breakage is the fault of the change.")
    stage.run("git switch --quiet --create guilty main~1")
    stage.edit("greeting.txt", "hello", "farewell", "Change the greeting")
    stage.run("testset gate", expected_exit=1)
