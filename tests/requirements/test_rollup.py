import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.model.catalog import Catalog, TestSet, Wrapper
from orchestrator.model.records import State, TestRecord
from orchestrator.model.settings import Settings
from orchestrator.model.verdicts import Judgement, Result, TestVerdict
from orchestrator.report.model import Report
from orchestrator.report.requirements import RequirementStatus, Rollup
from orchestrator.report.tables import Table

PROVEN = (State.STABLE, Result.PASSED)
outcomes = st.just(PROVEN) | st.none() | st.tuples(st.sampled_from(State), st.sampled_from(Result))


@given(st.lists(st.tuples(outcomes, st.booleans(), st.integers(0, 3)), max_size=4))
def test_a_requirement_holds_exactly_when_every_test_under_it_is_proven(members):
    """Each member is an outcome or none, whether it is disabled, and how deep in a chain of sets it lies."""
    wrappers, verdicts, levels = {}, {}, [["//:anchor"] for _ in range(4)]
    for index, (outcome, disabled, depth) in enumerate(members):
        test = f"//:t{index}"
        wrappers[f"{test}_w"] = Wrapper(f"{test}_w", test, disabled="off" if disabled else "")
        wrappers[f"{test}_elsewhere"] = Wrapper(f"{test}_elsewhere", test)
        levels[depth].append(f"{test}_w")
        if outcome:
            verdicts[test] = TestVerdict(outcome[1], False, "", TestRecord(outcome[0]), outcome[0])
    verdicts["//:anchor"] = TestVerdict(Result.PASSED, False, "", TestRecord(State.STABLE), State.STABLE)
    sets = {
        f"//:s{depth}": TestSet(f"//:s{depth}", tuple(tests), (f"//:s{depth + 1}",) * (depth < 3), "", f"R{depth}")
        for depth, tests in enumerate(levels)
    }
    requirements = Rollup(Report(Judgement(verdicts), Settings(), Catalog(wrappers, sets))).requirements()
    assert [requirement.proof.status is RequirementStatus.HOLDS for requirement in requirements] == [
        all(outcome == PROVEN and not disabled for outcome, disabled, depth in members if depth >= level)
        for level in range(4)
    ]


def cell_in_csv(text):
    return list(csv.reader(io.StringIO(Table(["Cell"], [[text]]).as_csv().decode("utf-8-sig"))))[1][0]


@pytest.mark.parametrize("text", ["=A1", "+1", "-x", "@x", " \t=A1", "007", "1.10", "3-4", "1e5", "MAR-1", "TRUE"])
def test_what_a_spreadsheet_would_compute_or_convert_is_marked_as_text(text):
    assert cell_in_csv(text) == f"'{text.strip()}"


@pytest.mark.parametrize("text", ["AUTH-2", "SEC-1", "MARKET-1", "2 users can log in", 'a, "b"', "//a:b", "é"])
def test_other_cells_are_left_alone(text):
    assert cell_in_csv(text) == text


@given(st.text("a_|\\`<@ \n\r\u2028\x1b"))
def test_no_text_breaks_a_markdown_row(text):
    _, _, row = Table(["Cell"], [[text]]).as_markdown().splitlines()
    assert row.replace("\\\\", "").replace("\\|", "").count("|") == 2
