"""`testset explain`."""

import click

from orchestrator.app import explain as app
from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.cli import options


@click.command(cls=options.PassesToBazel)
@click.argument("test")
@click.option("--case", default="", metavar="NAME", help="Study this case. Default: the one that flakes most.")
@click.option("--time-budget", type=options.Duration(), default="10m", show_default=True, help="Stop after this long.")
@click.option("--no-record", is_flag=True, help="Do not keep the answer for the reports and for deflake.")
@options.json_option
@options.output_option("markdown", "a bug report")
@options.variant_option
@options.bazel_options
@options.publishes
def explain(project: Project, test: str, case: str, time_budget: float, no_record: bool) -> Publication:
    """Rerun a flaky test under changed conditions, to find why it flakes and how to make it fail.

    It tries the order of the cases, seeds, load, copies of the test, and the timeout. No run enters the history.

    \b
    Examples:
      testset explain //shop:cart_test
      testset explain cart_test --case CartTest.Total --markdown bug.md -- --config=asan
    """
    return app.explain(project, test, case, time_budget, record=not no_record)
