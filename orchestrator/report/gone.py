"""Stored tests that this checkout no longer has, and the command that takes their history to its new label."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from orchestrator import git
from orchestrator.bazel.client import Bazel
from orchestrator.bazel.existence import is_package, missing_tests, packages_among
from orchestrator.model.errors import InfrastructureError
from orchestrator.model.labels import Label, package_of
from orchestrator.report.wording import command_line
from orchestrator.system.workspace import BAZEL_ROOT_MARKERS


def gone_tests(root: Path, tests: Collection[Label], bazel: Bazel | None = None) -> dict[Label, str]:
    """Each with its `history rename`. Without Bazel, only a whole package can be seen to be gone.

    One that a sparse checkout leaves out is not gone.
    """
    if not any((root / marker).is_file() for marker in BAZEL_ROOT_MARKERS):
        return {}
    ours = [label for label in tests if label.startswith("//")]
    renames = {package: _rename_of_package(root, package) for package in set(map(package_of, ours))}
    gone = {label: rename for label in ours if (rename := renames[package_of(label)])}
    if gone and (sparse := _left_out_packages(root)):
        gone = {label: rename for label, rename in gone.items() if package_of(label) not in sparse}
    if bazel:
        with suppress(InfrastructureError, OSError):  # a package that does not load may still hold its tests
            for label in missing_tests(bazel, root, [label for label in ours if not renames[package_of(label)]]):
                gone[label] = command_line("history", "rename", label, "NEW_LABEL")
    return gone


def _left_out_packages(root: Path) -> set[str]:
    try:
        return packages_among(git.left_out(root))
    except git.Refusal:  # a hint is not worth failing for
        return set()


def _rename_of_package(root: Path, package: str) -> str:
    """Empty where it is there. A folder moves with all that is below it, so the highest missing one is named."""
    path = Path(package.lstrip("/"))
    try:
        if is_package(root / path):
            return ""
        missing = [folder for folder in (path, *path.parents) if not (root / folder).exists()]
    except OSError:
        return ""
    old, new = (f"//{missing[-1]}/...", "//NEW_FOLDER/...") if missing else (f"{package}:all", "//NEW_PACKAGE:all")
    return command_line("history", "rename", old, new)
