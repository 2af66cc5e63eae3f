"""Finds the tests that a checkout no longer has. A package that does not load is not taken for one that is gone."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from orchestrator.bazel.catalog_query import query_set
from orchestrator.bazel.client import Bazel
from orchestrator.model import labels
from orchestrator.model.errors import InfrastructureError
from orchestrator.model.labels import Label
from orchestrator.model.text import repair_encoding

BUILD_FILES = ("BUILD.bazel", "BUILD")


def is_package(folder: Path) -> bool:
    return any((folder / name).is_file() for name in BUILD_FILES)


def is_broken(bazel: Bazel, root: Path, package: str) -> bool:
    """Whether a package of ours, or one under `//folder/...`, is there and does not load."""
    if not package.startswith("//"):
        return False
    top = root / package.removesuffix("...").strip("/")
    folders = (Path(folder) for folder, _, _ in os.walk(top)) if package.endswith("...") else [top]
    packages = [f"//{'/'.join(folder.relative_to(root).parts)}:*" for folder in folders if is_package(folder)]
    return bool(packages) and not load(bazel, packages)


def load(bazel: Bazel, patterns: Collection[str]) -> bool:
    return bazel.query(f'kind("^$", {query_set(patterns)})').exit_code == 0


def missing_tests(bazel: Bazel, root: Path, tests: Collection[Label]) -> list[Label]:
    """Those of `tests` that are gone. Tests of other repositories are never among them."""
    ours = {label for label in tests if label.startswith("//")}
    packages = sorted(
        f"{package}:all" for package in set(map(labels.package_of, ours)) if is_package(root / package.lstrip("/"))
    )
    if not packages:
        return sorted(ours)
    answer = bazel.query(f'kind("_test rule$", {query_set(packages)})', "--output=label", "--consistent_labels")
    if answer.exit_code:
        problem = f"Bazel could not load every package, so it is not known which tests are gone:\n{answer.stderr}"
        raise InfrastructureError(problem, "Repair those packages, or leave them out with -- -//PACKAGE/...")
    found = {labels.normalize(repair_encoding(line.decode(errors="replace"))) for line in answer.stdout.splitlines()}
    return sorted(ours - found)


def package_holding(root: Path, file: Path) -> str:
    """Empty where no package does."""
    found = next(filter(is_package, (folder for folder in file.parents if folder.is_relative_to(root))), None)
    return "" if found is None else "//" + "/".join(found.relative_to(root).parts)


def packages_among(files: Iterable[str]) -> set[str]:
    """Those whose BUILD file is one of these, which are named from the workspace's root."""
    return {f"//{folder}" for folder, _, name in (path.rpartition("/") for path in files) if name in BUILD_FILES}
