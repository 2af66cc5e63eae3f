"""`testset gate`."""

import re
from pathlib import Path

import click

from orchestrator.app.gate import command as app
from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.blame.shards import Shard
from orchestrator.cli import options


def _shard(ctx: click.Context, param: click.Parameter, value: str | None) -> Shard | None:
    if value is None:
        return None
    found = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*", value)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise click.BadParameter(f"{value!r} is not I/N with I from 1 to N, such as 2/4")
    return Shard(int(found[1]), int(found[2]))


@click.command(cls=options.PassesToBazel)
@options.patterns_argument
@click.option(
    "--base",
    metavar="REF",
    help="The branch that the change will be merged into. Default: the one that CI names, or the remote's default.",
)
@click.option(
    "--from",
    "streams",
    multiple=True,
    type=options.UserPath(),
    metavar="STREAM",
    help="Take the first round from the event stream of a bazel test that has run.",
)
@click.option("--affected", is_flag=True, help="Run only the tests that the change can break.")
@click.option("--shard", callback=_shard, metavar="I/N", help="Run the I-th of N shares of the tests, from 1.")
@click.option("--record", is_flag=True, help="Write the history and incidents. For the main branch's job.")
@click.option("--time-budget", type=options.Duration(), help="Stop rerunning after this long, such as 30m.")
@options.report_options
@options.variant_option
@options.bazel_options
@options.publishes
def gate(
    project: Project,
    patterns: tuple[str, ...],
    base: str | None,
    streams: tuple[Path, ...],
    affected: bool,
    shard: Shard | None,
    record: bool,
    time_budget: float | None,
) -> Publication:
    """Run the tests that the patterns match (default //...), and block on what this change did, and on nothing else.

    A test that fails is also run at the base, the commit at which the change left its target branch. Uncommitted work
    is part of the change. Settings and mutes that are kept in git are read from the base.

    Exit codes: 0 pass, 1 the change is to blame, 2 wrong usage, 3 no verdict, 4 no test ran.

    \b
    Examples:
      testset gate
      testset gate //server/... --base origin/release -- --config=ci
      testset gate --record        # on the main branch
    """
    if streams:
        # A shell spreads `--from *.bin` over several words.
        places = {word: project.workspace.here / word for word in patterns if not word.startswith(("//", "@", ":"))}
        more = {word: path for word, path in places.items() if path.is_file()}
        patterns, streams = tuple(word for word in patterns if word not in more), (*streams, *more.values())
        if shard or (affected and not patterns):
            raise click.UsageError(
                f"--from takes the tests that have run, so {'--shard' if shard else '--affected'} cannot choose them"
            )
    return app.gate(project, app.GateRequest(patterns, base, streams, affected, shard, record, time_budget))
