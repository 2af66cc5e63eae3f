"""What a stored history is said to show: the same on the page, in `report` and in `status`."""

from types import SimpleNamespace

import pytest

from devtools.workspace import Folder
from tests.html.pages import panel_of, texts

pytestmark = pytest.mark.slow

EXPLANATION = {
    "time": "2026-03-02T10:15:00+00:00",
    "cause": "order",
    "worst": {"condition": {"cases": ["Cart.total", "Cart.<b>empty</b>"]}, "tally": {"failures": 9, "runs": 9}},
    "control": {"condition": {"cases": ["Cart.total"]}, "tally": {"failures": 0, "runs": 20}},
    "cases": ["Cart.total"],
    "polluters": ["Cart.<b>empty</b>"],
}
OLD_FLAKE = {"tally": {"failures": 5, "runs": 24}}


def commands(*outcomes, inputs):
    """Each string holds one command's runs."""
    failure = {"signature": "5ig", "cases": ["Cart.total"], "complete": True}
    return [
        {"passed": mark == ".", "commit": inputs, "inputs": inputs, "id": f"{inputs}{number}.{serial}"}
        | ({} if mark == "." else failure)
        for number, marks in enumerate(outcomes)
        for serial, mark in enumerate(marks)
    ]


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("page") / "workspace")
    proven, broken = commands("." * 63, inputs="good"), commands(*"xxxxx", inputs="bad")
    retested = OLD_FLAKE | {"explanation": EXPLANATION, "retest": {"tally": {"runs": 30}, "inputs": "good"}}
    tests = {
        "broken": {"state": "stable", "history": proven + broken},
        "still_broken": {"state": "stable", "history": proven + broken + commands("x", inputs="worse")},
        "doubtful": {"state": "stable", "history": proven + [commands("x", inputs=name)[0] for name in "abcd"]},
        "mended": {"state": "stable", "history": proven + broken + commands("." * 10, inputs="fixed")},
        "both": {"state": "flaky", "history": commands("x" * 8, inputs="bad") + commands("x" + "." * 15, inputs="ok")},
        "hasty": {
            "state": "flaky",
            "since": {"run": 1, "reason": "burn-in decided after 1 run"},
            "history": commands("x..x....", inputs="good"),
        },
        "explained": {"state": "flaky", "history": commands("x...", inputs="good"), "explanation": EXPLANATION},
        "fixing": {"state": "burning_in", "explanation": EXPLANATION, "old_flake": retested | {"retest": None}},
        "fixed": {"state": "stable", "history": proven, "explanation": EXPLANATION, "old_flake": retested},
        "fixed_blind": {"state": "stable", "history": proven, "old_flake": OLD_FLAKE},
    }
    folder.write(".tests/status", {"tests": {f"@@//:{name}": test for name, test in tests.items()}})
    report = folder.testset("report", "--html", "report.html", "--json", "-")
    status = folder.testset("status", "//...", "--json", "-")
    return SimpleNamespace(file=folder.root / "report.html", report=report, status=status)


def test_a_failure_is_as_sure_in_words_as_it_is_drawn(shown, visit):
    page = visit(shown.file)
    for label, (reason, confirmed, command) in {
        "//:broken": ("failed 5 times in a row; confirmed;", 5, "bazel test"),
        "//:still_broken": ("failed 6 times in a row; 5 of them confirmed, on earlier inputs;", 5, "bazel test"),
        "//:doubtful": ("failed 4 times in a row; --effort converge would tell", 0, "testset run"),
    }.items():
        assert reason in panel_of(page, label) and reason in shown.report.stderr
        assert sum("failed, confirmed" in tip for tip in texts(page, "dialog .strip title")) == confirmed
        assert texts(page, "dialog .command code")[0].startswith(command)


@pytest.mark.parametrize(
    ("label", "flakes", "runs", "rate", "interval", "case"),
    [
        ("//:mended", 0, 73, "0%", "0% to 4.9%", "failed 5 of 78 runs\n"),
        ("//:both", 1, 16, "6.3%", "0.2% to 30.2%", "failed 9 of 24 runs, and flaked in 1 of those (6.3%;"),
    ],
)
def test_a_breakage_is_no_part_of_a_flake_rate(shown, visit, label, flakes, runs, rate, interval, case):
    page = visit(shown.file)
    assert texts(page, f"#table tr:has-text('{label}') .rate") == [rate]
    assert f"Flake rate {rate} {flakes} of {runs} runs. 95% interval: {interval}. Left out:" in panel_of(page, label)
    assert texts(page, "#cases tbody td")[2] == (rate + interval if flakes else "")
    assert texts(page, f"#flakiest tr:has-text('{label}') td:nth-child(3)") == [rate] * flakes
    (line,) = (" ".join(line.split()) for line in shown.status.stderr.splitlines() if line.startswith(f"{label} "))
    assert f"{flakes} of {runs} {rate} {interval}" in line and case in shown.status.stderr
    test = shown.status.json["tests"][label]
    assert (test["flakes"], test["flake_rate"]) == (flakes, flakes / runs)
    assert test["pass_rate"] == test["passes"] / test["runs"] < 1 - test["flake_rate"]


def test_a_burn_in_that_ended_at_its_first_run_says_how(shown, visit):
    panel = panel_of(visit(shown.file), "//:hasty")
    assert "failed in 2 of 8 runs" in panel and "decided after" not in panel
    assert "the flake at run 1 of its burn-in was one too many" in panel
    assert "That command made 7 more runs" in panel


def test_a_card_says_why_it_flakes_and_how_its_fix_has_done(shown, visit):
    page = visit(shown.file, bypass_csp=True)

    def card_of(label):
        panel_of(page, label)
        return " ".join(" ".join(page.locator("dialog .card:has(h3:has-text('Why it'))").all_inner_texts()).split())

    worst = "failed 9 of 9 runs with only Cart.<b>empty</b>"
    assert card_of("//:explained") == (
        f"Why it flakes as of 2026-03-02 10:15 UTC Cause order (Cart.<b>empty</b>): Cart.total {worst}, and 0 of 20 "
        "runs alone Its result depends on the cases that run before it. Usual fix Have each case set up what it needs, "
        "and undo what it changes. Check the other cases too."
    )
    assert card_of("//:fixing").endswith(f"Its fix not yet proved: {worst}; not yet retested")
    fixed = card_of("//:fixed")
    assert fixed.startswith("Why it flaked") and fixed.endswith(f"Its fix proved: {worst}; now 0 of 30")
    assert card_of("//:fixed_blind").endswith("proved: failed 5 of 24 runs before its fix; now 0 of 63")
    assert card_of("//:mended") == ""
