"""`testset burn-in`, `deflake`, `mute` and `unmute`."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Any

import click

from orchestrator.app import lifecycle as app
from orchestrator.app import mutes
from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.cli import options
from orchestrator.model.records import Mute
from orchestrator.model.text import one_line
from orchestrator.model.times import parse_duration, parse_moment

_REASON_LENGTH_LIMIT = 1000
_shared = options.stacked(options.json_option, options.variant_option, options.bazel_options)


class _LastDay(click.ParamType):  # type: ignore[type-arg]  # generic only from click 8.4
    name = "date"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> date:
        today, text = datetime.now(UTC).date(), str(value).strip()
        with suppress(ValueError, OverflowError):
            if text.endswith(("d", "w")):
                return today + timedelta(seconds=parse_duration(text))
        if (moment := parse_moment(text)) is None:
            self.fail(f"{text!r} is neither a date such as {today} nor a number of days such as 14d", param, ctx)
        day = moment.date()
        if day < today:
            self.fail(f"{day} has passed (it is {today} in UTC), so the mute would never hold", param, ctx)
        return day


@click.command("burn-in", cls=options.PassesToBazel)
@options.tests_argument
@_shared
@options.publishes
def burn_in(project: Project, tests: tuple[str, ...]) -> Publication:
    """Move new tests to burning_in. With no TEST, list the tests that are burning in.

    This runs nothing. The next testset run --effort converge reruns each until it is shown to be stable or flaky.
    To check a stable test again, use testset run TEST --effort max.

    TEST is a label, a pattern, or the bare name of a test, wrapper or set.

    \b
    Examples:
      testset burn-in login_test
      testset burn-in //...
    """
    return app.burn_in(project, tests)


@click.command(cls=options.PassesToBazel)
@options.tests_argument
@_shared
@options.publishes
def deflake(project: Project, tests: tuple[str, ...]) -> Publication:
    """Clear the history of flaky tests that have been fixed, and move them back to burning_in.

    This runs nothing. The next testset run --effort converge proves the fix: the test must pass often enough to rule
    out its old flake, and pass under the condition that testset explain found.

    \b
    Example:
      testset deflake //server:login_test
    """
    return app.deflake(project, tests)


@click.command(cls=options.PassesToBazel)
@options.tests_argument
@click.option("--reason", required=True, metavar="TEXT", help="Why, for whoever reads the reports.")
@click.option("--until", required=True, type=_LastDay(), help="The last day, in UTC: YYYY-MM-DD, or days such as 14d.")
@click.option("--case", "cases", multiple=True, metavar="NAME", help="Mute only this case. * and ? are wildcards.")
@_shared
@options.publishes
def mute(project: Project, tests: tuple[str, ...], cases: tuple[str, ...], reason: str, until: date) -> Publication:
    """Keep the failures of tests from blocking. They still run and are recorded, and a failed build still blocks.

    \b
    Examples:
      testset mute //shop:cart_test --case CartTest.Total --reason "Depends on the clock" --until 14d
      testset mute //server:login_test --reason "The staging database is being moved" --until 14d
    """
    reason = one_line(reason)
    if not 0 < len(reason) <= _REASON_LENGTH_LIMIT:
        raise click.BadParameter(f"say why, in at most {_REASON_LENGTH_LIMIT:,} characters", param_hint="--reason")
    return mutes.mute(project, tests, cases, Mute(reason, until))


@click.command(cls=options.PassesToBazel)
@options.tests_argument
@click.option("--case", "cases", multiple=True, metavar="NAME", help="End only the mute of this case.")
@_shared
@options.publishes
def unmute(project: Project, tests: tuple[str, ...], cases: tuple[str, ...]) -> Publication:
    """End the mutes of tests and of their cases, so that their failures block again.

    \b
    Example:
      testset unmute //server:login_test
    """
    return mutes.unmute(project, tests, cases)
