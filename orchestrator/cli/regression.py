"""The options that narrow a run to the tests that a change can break."""

from orchestrator.cli import options
from orchestrator.cli.project import Project

regression_options = options.stacked()


def is_regression_run(project: Project) -> bool:
    return bool(project.option("regression"))
