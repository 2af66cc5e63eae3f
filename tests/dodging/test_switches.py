"""The examples in the tables of runners' switches and of edits to the code around tests."""

import pytest

from benchmarks.dodging_cases import flags
from orchestrator.dodging.data import table
from orchestrator.dodging.rules import switches

ROWS = [(runner, row) for runner, rows in table("switches")["runners"].items() for row in rows]


@pytest.mark.parametrize(("runner", "row"), ROWS, ids=[f"{runner}: {row['examples'][0]}" for runner, row in ROWS])
def test_each_example_of_a_switch_loosens_a_run(runner, row):
    kind = table("switches")["kinds"][row["kind"]]
    for example in row["examples"]:
        found = switches.read(example)
        stricter = [switch._replace(amount=switch.amount + 1) for switch in found if row["kind"] == "threshold"]
        assert (kind["cause"], kind["effect"]) in {(it.cause, it.effect) for it in switches.loosened(stricter, found)}
        assert list(switches.loosened(found, found)) == []


@pytest.mark.parametrize("fault", table("harness")["fault"], ids=lambda fault: fault["evidence"])
def test_each_example_of_a_harness_fault_is_flagged(fault):
    file, text = fault["example"]["file"], fault["example"]["text"]
    found = flags({"before": {file: f"// {fault.get('replaces', '')}\n"}, "after": {file: text}, "message": ""})
    assert fault["evidence"] in [signal.evidence for signal in found]
