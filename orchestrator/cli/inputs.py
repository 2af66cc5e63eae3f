"""Chooses how the inputs of this workspace's runs are identified."""

from orchestrator.bazel.flags import BuildFlags
from orchestrator.cli.project import Project
from orchestrator.engine.driver import Inputs
from orchestrator.system.checkout import Checkout


def inputs_of(project: Project, flags: BuildFlags, bazel_version: str) -> Inputs:
    return Checkout(project.workspace.root, flags.digest, project.own_files)
