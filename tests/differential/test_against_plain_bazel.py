"""A handful of the cases of `./dev differential`."""

import pytest

from devtools.differential.cases import base_of
from devtools.differential.comparison import compare
from devtools.differential.stage import Stage


@pytest.mark.bazel
@pytest.mark.parametrize(("fixture", "seeds"), [("workspace", range(30, 35)), ("oldest_workspace", range(5, 10))])
def test_we_are_green_just_where_plain_bazel_is(request, fixture, seeds):
    stage = Stage(request.getfixturevalue(fixture), base_of(seeds[0]))
    outcomes = list(compare(stage, seeds))
    findings = [outcome.describe(finding) for outcome in outcomes for finding in outcome.findings]
    assert not findings, "\n".join(findings)
    changes_are_green = [outcome.oracle.finished.code == 0 for outcome in outcomes if outcome.case]
    assert any(changes_are_green) and not all(changes_are_green), "these seeds no longer try both directions"
