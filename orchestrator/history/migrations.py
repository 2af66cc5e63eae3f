"""Brings a record of an earlier release up to date. It stays as it was in the store until its state next changes."""

import re
from dataclasses import replace

from msgspec import structs

from orchestrator.model.records import TestRecord, Transition

_REASONS_OF_0_1_0 = {
    re.compile(r"burn-in was started"): Transition.BURN_IN_STARTED,
    re.compile(r"burn-in decided after (\d[\d,]{0,12}) run"): Transition.BURN_IN_DECIDED,
    re.compile(r"demoted"): Transition.DEMOTED,
    re.compile(r"deflaked"): Transition.DEFLAKED,
}


def migrated(record: TestRecord) -> TestRecord:
    """0.1.0 said only in words how a state was reached."""
    since = record.since
    if since.transition is None and since.reason:
        for wording, transition in _REASONS_OF_0_1_0.items():
            if found := wording.match(since.reason):
                runs = int(found[1].replace(",", "")) if found.groups() else None
                return replace(record, since=structs.replace(since, transition=transition.value, burn_in_runs=runs))
    return record
