"""Options that the `dodging` commands share."""

import click

from orchestrator.dodging.signals import Confidence

fail_on_option = click.option(
    "--fail-on",
    type=click.Choice([Confidence.HIGH.value, Confidence.MEDIUM.value]),
    default=Confidence.HIGH.value,
    callback=lambda _context, _option, value: Confidence(value),
    help="high (default): block on one high signal or three medium ones. medium: on one medium signal too.",
)
no_record_option = click.option("--no-record", is_flag=True, help="Write nothing under .tests/.")
