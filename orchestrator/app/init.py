"""`init`."""

import os
import shlex
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from orchestrator import git
from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.git.lines_file import LinesFile, pattern_of
from orchestrator.history.status_file import StatusFile
from orchestrator.history.stores import DEFAULT_DATABASE, ignore_lines_for, url_of_environment
from orchestrator.model.errors import CommandError, InfrastructureError, UsageError
from orchestrator.model.records import HISTORY_LIMIT
from orchestrator.model.settings import Settings
from orchestrator.report.progress import waiting
from orchestrator.report.terminal import Terminal
from orchestrator.system.config import update_settings
from orchestrator.system.workspace import BAZEL_ROOT_MARKERS, CONFIG_NAME

_BYTES_OF_A_RUN = 184
# With full histories, so many come close to LARGE_FILE_BYTES.
_MOST_TESTS_FOR_A_FILE = 250
_FIRST_SETTINGS = ("max_reruns", "min_reliability", "statistical_significance")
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


def init(
    project: Project, merge_driver: bool | None, sqlite: bool | None, agrees: Callable[[str], bool]
) -> Publication:
    root, out = project.workspace.root, project.out
    database = _database_for(project, merge_driver, sqlite)
    status_file = _path_in_git(project)
    try:
        top = git.top_level(root)
    except git.Refusal as refusal:
        if merge_driver:
            raise
        top = None
        project.warn(f"The merge driver is left out, since {refusal.problem}")
    can_merge = top is not None and status_file is not None and (bool(merge_driver) or not database)
    if merge_driver and not can_merge:
        problem = f"{root} is not in a git repository" if top is None else "the status file is outside the workspace"
        raise UsageError(f"--merge-driver: {problem}", "Nothing was changed. Mend that, or leave the flag out.")
    # Both are read first, so that a file that cannot be added to stops the command before it changes anything.
    ignore, attributes = LinesFile(root / ".gitignore"), LinesFile(root / ".gitattributes")
    has_driver = can_merge and git.ask(root, "config", "--get", _DRIVER_KEY) is not None
    if merge_driver is None and can_merge and not has_driver and out.is_interactive and sys.stdin.isatty():
        merge_driver = agrees("Have git merge the status file run by run, with no conflicts?")

    out.line(_write_config(root / CONFIG_NAME, database))
    out.line(ignore.add([*_ignore_lines(status_file), *(ignore_lines_for(database, root) if database else ())]))
    if merge_driver and top and status_file:
        out.line(attributes.add([f"{_attribute_pattern(status_file)} merge=testset"]))
        out.line("Kept git's merge driver as it is" if has_driver else _configure_driver(root, top))
    elif merge_driver is None and can_merge and not has_driver:
        out.line(f"To have git merge the status file run by run: {_program()} init --merge-driver")
    if not any((project.workspace.bazel_root / marker).is_file() for marker in BAZEL_ROOT_MARKERS):
        project.warn(f"{root} has no MODULE.bazel, so commands that run tests will not work here.")
    return Publication(_show_next_steps)


def _database_for(project: Project, merge_driver: bool | None, sqlite: bool | None) -> str | None:
    """The URL that the config has, or is to have. A history that has begun stays where it is."""
    settings, config = project.settings, project.workspace.root / CONFIG_NAME
    if sqlite and merge_driver:
        raise UsageError("--merge-driver is for a status file, and --sqlite makes none", "Give one of the two.")
    if os.path.lexists(config) or StatusFile(project.status_path).contents():
        if sqlite and not settings.history_url:
            problem = "--sqlite: this workspace has a config or a history already, and init overwrites nothing"
            raise UsageError(problem, f"Run: {_program()} history move")
        return settings.history_url
    if sqlite is None and not (merge_driver or url_of_environment()):
        count = _count_tests(project)
        if sqlite := count > _MOST_TESTS_FOR_A_FILE:
            megabytes = count * HISTORY_LIMIT * _BYTES_OF_A_RUN / 1e6
            project.out.line(f"Chose SQLite: for {count:,} tests, a status file would grow to {megabytes:,.0f} MB")
    return DEFAULT_DATABASE if sqlite else None


def _count_tests(project: Project) -> int:
    """0 where Bazel cannot say. A status file that outgrows its use says so itself."""
    from orchestrator.bazel.catalog_query import list_tests

    try:
        with waiting(project.errors, "Asking Bazel for the tests", live=not project.verbose):
            return len(list_tests(project.bazel, ["//..."])) if project.bazel_if_any else 0
    except CommandError as error:
        if project.options.bazel:
            raise
        project.warn(f"The tests were not counted, so a status file keeps the history: {error.problem}")
        return 0


def _show_next_steps(out: Terminal) -> None:
    out.line()
    out.line(("Next:", "bold"))
    for command, purpose in _NEXT_COMMANDS:
        out.line((f"  # {purpose}", "dim"))
        out.line(f"  {_program()} {command}")
    out.line(f"For a pull request, none of that is needed: {_program()} gate")


def _write_config(path: Path, database: str | None) -> str:
    if os.path.lexists(path):
        return f"Kept {path.name} as it is"
    store = {"history_url": database} if database else {"status_file": Settings().status_file}
    update_settings(path, store | {key: getattr(Settings(), key) for key in _FIRST_SETTINGS})
    return f"Wrote {path}"


def _path_in_git(project: Project) -> Path | None:
    """The status file from the workspace's root, unless it lies outside."""
    path, root = project.status_path.resolve(), project.workspace.root
    return path.relative_to(root) if path.is_relative_to(root) else None


def _ignore_lines(status_file: Path | None) -> list[str]:
    lines = list(_SCRATCH_FILES)
    if status_file:
        draft = status_file.with_name(f".{status_file.name}")
        lines.insert(0, f"{pattern_of(status_file)}.lock")
        if status_file.parts[0] != ".tests":
            lines.append(f"{pattern_of(draft)}.*.tmp")
    return lines


def _attribute_pattern(path: Path) -> str:
    return pattern_of(path).replace(" ", "[[:space:]]")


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
