"""`testset mute` and `testset unmute`."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any

import click

from orchestrator.cli import options
from orchestrator.cli.project import Project
from orchestrator.engine import lifecycle
from orchestrator.model.errors import ExitCode
from orchestrator.model.labels import Label
from orchestrator.model.records import Mute, TestRecord
from orchestrator.model.text import printable
from orchestrator.report import json_view

_REASON_LENGTH_LIMIT = 1000
_shared = options.stacked(options.json_option, options.variant_option, options.bazel_options)


class _LastDay(click.ParamType):  # type: ignore[type-arg]  # generic only from click 8.4
    name = "date"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> date:
        today, text = datetime.now(UTC).date(), str(value).strip()
        try:
            if text.endswith("d") and text[:-1].isdecimal():
                return today + timedelta(days=int(text[:-1]))
            moment = datetime.fromisoformat(text)
            day = (moment.astimezone(UTC) if moment.tzinfo else moment).date()
        except (ValueError, OverflowError):
            self.fail(f"{text!r} is neither a date such as {today} nor a number of days such as 14d", param, ctx)
        if day < today:
            self.fail(f"{day} has passed (it is {today} in UTC), so the mute would never hold", param, ctx)
        return day


@click.command(cls=options.PassesToBazel)
@options.tests_argument
@click.option("--reason", required=True, metavar="TEXT", help="Why, for whoever reads the reports.")
@click.option("--until", required=True, type=_LastDay(), help="The last day, in UTC: YYYY-MM-DD, or days such as 14d.")
@_shared
def mute(tests: tuple[str, ...], reason: str, until: date, json_file: Path | None) -> ExitCode:
    """Keep the failures of tests from blocking. They still run and are recorded, and a failed build still blocks.

    \b
    Example:
      testset mute //server:login_test --reason "The staging database is being moved" --until 14d
    """
    reason = " ".join(printable(reason).split())
    if not 0 < len(reason) <= _REASON_LENGTH_LIMIT:
        raise click.BadParameter(f"say why, in at most {_REASON_LENGTH_LIMIT:,} characters", param_hint="--reason")
    project = Project()
    return _set_mute(project, project.resolve_tests(_names(project, tests, "mute")), Mute(reason, until), json_file)


@click.command(cls=options.PassesToBazel)
@options.tests_argument
@_shared
def unmute(tests: tuple[str, ...], json_file: Path | None) -> ExitCode:
    """End the mute of tests, so that their failures block again.

    \b
    Example:
      testset unmute //server:login_test
    """
    project = Project()
    labels = project.resolve_tests(_names(project, tests, "unmute"), include_unstored=False)
    return _set_mute(project, labels, None, json_file)


def _names(project: Project, tests: Sequence[str], verb: str) -> list[str]:
    if names := project.patterns(tests, default=()):
        return names
    raise click.UsageError(f"Name the tests to {verb}; `testset status` lists them, with their mutes.")


def _set_mute(project: Project, labels: Sequence[Label], new: Mute | None, json_file: Path | None) -> ExitCode:
    changed: dict[Label, bool] = {}

    def change(label: Label, record: TestRecord) -> TestRecord:
        changed[label] = record.mute != new
        now = lifecycle.timestamp(datetime.now(UTC))
        # With no time of its own, a state is dated by `last_updated`, and a mute must not make it look younger.
        last_updated = now if record.since.time or not record.last_updated else record.last_updated
        return replace(record, mute=new, last_updated=last_updated) if changed[label] else record

    project.store.update(labels, change)
    for label in labels:
        project.out.line(f"{label}: {_outcome(new, changed[label])}")
    if json_file:
        tests = {label: {"mute": new, "changed": changed[label]} for label in labels}
        project.write(json_file, json_view.encode({"tests": tests}))
    return ExitCode.OK


def _outcome(new: Mute | None, changed: bool) -> str:
    if new:
        return f"muted until {new.until}: {new.reason}"
    return "no longer muted" if changed else "left alone: it was not muted"
