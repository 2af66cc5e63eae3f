"""`init`."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from orchestrator import git
from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.model.errors import InfrastructureError, UsageError
from orchestrator.model.settings import Settings
from orchestrator.report.terminal import Terminal
from orchestrator.system.files import as_utf8, encoding_of, write_atomically
from orchestrator.system.workspace import BAZEL_ROOT_MARKERS, CONFIG_NAME

_FIRST_SETTINGS = ("status_file", "max_reruns", "min_reliability", "statistical_significance")
_SCRATCH_FILES = (
    "/.tests/**/*.lock",
    "/.tests/**/.*.tmp",
    "/.tests/current-tests*.json",
    "/.tests/HEALTH_STATUS*.md",
    "/.tests/spool/",
)
_DRIVER_KEY = "merge.testset.driver"
_THROUGH_BAZEL = "bazel run @rules_test_set//orchestrator:main --"
_NEXT_COMMANDS = (
    ("burn-in //...", "Put every test on probation"),
    ("run //... --effort converge", "Run them until each is known to be stable or flaky"),
    ("status", "See where they stand"),
)


def init(project: Project, merge_driver: bool | None, agrees: Callable[[str], bool]) -> Publication:
    root, out = project.workspace.root, project.out
    status_file = _path_in_git(project)
    try:
        top = git.top_level(root)
    except git.Refusal as refusal:
        if merge_driver:
            raise
        top = None
        project.warn(f"The merge driver is left out, since {refusal.problem}")
    can_merge = top is not None and status_file is not None
    if merge_driver and not can_merge:
        problem = f"{root} is not in a git repository" if top is None else "the status file is outside the workspace"
        raise UsageError(f"--merge-driver: {problem}", "Nothing was changed. Mend that, or leave the flag out.")
    # Both are read first, so that a file that cannot be added to stops the command before it changes anything.
    ignore, attributes = _LinesFile(root / ".gitignore"), _LinesFile(root / ".gitattributes")
    has_driver = can_merge and git.ask(root, "config", "--get", _DRIVER_KEY) is not None
    if merge_driver is None and can_merge and not has_driver and out.is_interactive and sys.stdin.isatty():
        merge_driver = agrees("Have git merge the status file run by run, with no conflicts?")

    out.line(_write_config(root / CONFIG_NAME))
    out.line(ignore.add(_ignore_lines(status_file)))
    if merge_driver and top and status_file:
        out.line(attributes.add([f"{_attribute_pattern(status_file)} merge=testset"]))
        out.line("Kept git's merge driver as it is" if has_driver else _configure_driver(root, top))
    elif merge_driver is None and can_merge and not has_driver:
        out.line(f"To have git merge the status file run by run: {_program()} init --merge-driver")
    if not any((project.workspace.bazel_root / marker).is_file() for marker in BAZEL_ROOT_MARKERS):
        project.warn(f"{root} has no MODULE.bazel, so commands that run tests will not work here.")
    return Publication(_show_next_steps)


def _show_next_steps(out: Terminal) -> None:
    out.line()
    out.line(("Next:", "bold"))
    for command, purpose in _NEXT_COMMANDS:
        out.line((f"  # {purpose}", "dim"))
        out.line(f"  {_program()} {command}")


class _LinesFile:
    """A file of git's that is only ever added to, in its own line endings."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._content = path.read_bytes() if path.exists() else b""
        except OSError as error:
            raise UsageError(f"{path}: cannot be read: {error.strerror}", "Check its permissions.") from error
        if not encoding_of(self._content).startswith("utf-8"):
            raise UsageError(f"{path}: is UTF-16, which git does not read", "Save it as UTF-8, and run init again.")

    def add(self, lines: Sequence[str]) -> str:
        present = {line.rstrip() for line in as_utf8(self._content).splitlines()}
        missing = [line for line in map(os.fsencode, lines) if line not in present]
        if not missing:
            return f"Kept {self._path.name} as it is"
        ending = b"\r\n" if b"\r\n" in self._content else b"\n"
        joint = ending if self._content and not self._content.endswith(b"\n") else b""
        write_atomically(self._path, [self._content, joint, *(line + ending for line in missing)])
        return "\n  ".join([f"Added to {self._path.name}:", *map(os.fsdecode, missing)])


def _write_config(path: Path) -> str:
    if os.path.lexists(path):
        return f"Kept {path.name} as it is"
    settings = {key: getattr(Settings(), key) for key in _FIRST_SETTINGS}
    write_atomically(path, [json.dumps(settings, indent=2).encode(), b"\n"])
    return f"Wrote {path}"


def _path_in_git(project: Project) -> Path | None:
    """The status file from the workspace's root, unless it lies outside."""
    path, root = project.status_path.resolve(), project.workspace.root
    return path.relative_to(root) if path.is_relative_to(root) else None


def _ignore_lines(status_file: Path | None) -> list[str]:
    lines = list(_SCRATCH_FILES)
    if status_file:
        draft = status_file.with_name(f".{status_file.name}")
        lines.insert(0, f"{_pattern(status_file)}.lock")
        if status_file.parts[0] != ".tests":
            lines.append(f"{_pattern(draft)}.*.tmp")
    return lines


def _pattern(path: Path) -> str:
    return "/" + re.sub(r"[*?\[\\]", r"\\\g<0>", path.as_posix())


def _attribute_pattern(path: Path) -> str:
    return _pattern(path).replace(" ", "[[:space:]]")


def _configure_driver(root: Path, top: Path) -> str:
    if _program() != _THROUGH_BAZEL:
        program = "testset" if shutil.which("testset") else shlex.join(_this_program())
        command = f"{program} history merge %O %A %B %P"
    else:
        # Git starts a driver at the top of the repository, which may be above the workspace.
        folder = shlex.quote(f"./{root.relative_to(top.resolve())}")
        files = '"$top"/%O "$top"/%A "$top"/%B "$top"/%P'
        command = f"top=$PWD && cd {folder} && {_THROUGH_BAZEL} history merge {files}"
    if git.ask(root, "config", "--local", _DRIVER_KEY, command) is None:
        raise InfrastructureError(f"git could not set {_DRIVER_KEY}", "Check the permissions of .git/config.")
    return "Set up git's merge driver in this clone. Each other clone needs init --merge-driver too."


def _program() -> str:
    """How this user starts us."""
    return _THROUGH_BAZEL if "BUILD_WORKSPACE_DIRECTORY" in os.environ and not shutil.which("testset") else "testset"


def _this_program() -> list[str]:
    script = Path(sys.argv[0]).absolute()
    return [str(script)] if script.name == "testset" else [sys.executable, "-m", "orchestrator"]
