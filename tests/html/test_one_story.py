"""No two parts of a page contradict each other, or the terminal. One workspace gives the pages of check and report."""

import re
import shutil
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from devtools.workspace import BazelWorkspace
from tests.html.pages import assert_agrees_with_itself, listed, panel_of, texts

pytestmark = [pytest.mark.slow, pytest.mark.bazel]

SETS = """
test_set_test(name = "off_wrapped", test = "off", disabled = "too slow")
test_set_test(name = "fine_wrapped", test = "fine", requirement_id = "PAY-10", assertion = "Sums add up")
test_set(name = "refunds", tests = ["breaks", "fine_wrapped"], assertion = "A refund is never lost")
test_set(name = "payments", tests = ["known", "off_wrapped"], subsets = ["refunds"], requirement_id = "PAY-1")
"""
UNBUILDABLE = 'genrule(name = "input", outs = ["input.txt"], cmd = "echo error: no input >&2; false")'


@pytest.fixture(scope="module")
def story(_workspace_root, bazel, tmp_path_factory):
    workspace, pages = BazelWorkspace(_workspace_root, bazel), tmp_path_factory.mktemp("story")
    steady = {"fine": "true", "known": "echo error: known; false", "off": "true"}
    workspace.package(breaks="true", muted="true", retitled="true", **steady)
    workspace.package("old/deep", moved="echo error: moved; false")
    assert workspace.testset("baseline").code == 0

    steady |= {"breaks": "echo error: broke; false", "muted": "echo error: hushed; false"}
    workspace.package("", UNBUILDABLE, retitled="true", unbuilt={"script": "true", "data": ["input"]}, **steady)
    assert workspace.testset("mute", "//:muted", "--reason", "being mended", "--until", "7d").code == 0
    check = workspace.testset("check", "--html", pages / "check.html")

    workspace.package("", SETS, new_title="true", **steady)
    shutil.move(workspace.root / "old", workspace.root / "new")
    workspace.testset("report", "--html", pages / "report.html")
    report = workspace.testset("report", "--json", "-")
    return SimpleNamespace(check=check, report=report, pages=pages)


def test_on_checks_page_what_blocks_is_marked_so_everywhere(story, visit):
    page = visit(story.pages / "check.html")
    assert_agrees_with_itself(page, story.check.code, ["//:breaks", "//:unbuilt"])
    assert "none of its cases blocks" not in texts(page, "#table tbody tr:has-text('//:unbuilt')")[0]
    assert page.inner_text(".let-through") == "Let through: 2 failures known from the baseline."


def test_checks_headline_section_and_terminal_count_the_same_regressions(story, visit):
    page = visit(story.pages / "check.html")
    assert page.inner_text(".meaning") == "Blocked: 1 regression against the baseline; the build has regressed"
    assert texts(page, "#baseline summary")[:2] == ["Regressions 1", "Muted regressions 1"]
    summary = story.check.stdout.splitlines()[-1].removeprefix("FAIL: ")
    assert "1 regression, 1 muted regression" in summary and summary in page.inner_text("#baseline")


def test_a_regression_that_check_confirmed_is_not_put_in_doubt_elsewhere(story, visit):
    page = visit(story.pages / "check.html")
    certainty = "confirmed; it failed 1 retry too"
    for text in (story.check.stdout, *map(page.inner_text, ("#attention", "#baseline", "#table"))):
        assert certainty in text and not re.search("converge|suspect", text)
    assert certainty in panel_of(page, "//:breaks")
    assert "it failed at the baseline too" in panel_of(page, "//:known")


def test_a_target_with_no_cases_is_named_once_and_no_date_is_raw(story, visit):
    page = visit(story.pages / "check.html")
    assert {text.count("//:breaks") for text in texts(page, "#baseline li:has-text('//:breaks')")} == {1}
    assert re.search(r"baseline of \d{4}-\d\d-\d\d \d\d:\d\d UTC", page.inner_text("#baseline"))
    assert not re.search(r"\dT\d\d:", page.inner_text("main") + panel_of(page, "//:muted"))


def test_report_does_not_call_a_disabled_test_passed(story, visit):
    test = story.report.json["tests"]["//:off"]
    assert (test["result"], test["reason"]) == ("skipped", "disabled: too slow")
    page = visit(story.pages / "report.html")
    (row,) = texts(page, "#table tbody tr:has-text('//:off')")
    assert "disabled: too slow" in row and "passed" not in row
    assert "skipped disabled: too slow" in panel_of(page, "//:off")


def test_a_label_that_is_gone_is_not_failing_and_says_how_to_rename_it(story, visit):
    renames = {
        "//:retitled": "testset history rename //:retitled NEW_LABEL",
        "//old/deep:moved": "testset history rename //old/... //NEW_FOLDER/...",
    }
    assert [label for label, test in story.report.json["tests"].items() if test["gone"]] == list(renames)
    page = visit(story.pages / "report.html")
    assert "2 tests failing" in page.inner_text("h1")
    for label, command in renames.items():
        assert command in story.report.stderr and command in page.text_content("#overview")
        panel_of(page, label)
        assert texts(page, "dialog .command code") == [command]


def test_a_sets_requirement_and_assertion_find_its_members_and_show_in_their_panels(story, visit):
    page = visit(story.pages / "report.html")
    for search, found in {
        "pay-1": ["//:breaks", "//:known", "//:fine", "//:off"],
        "refund never lost": ["//:breaks", "//:fine"],
        "sums": ["//:fine"],
    }.items():
        page.fill("#search", search)
        assert listed(page) == found
    panel = panel_of(page, "//:fine")
    assert "Asserts Sums add up A refund is never lost from //:refunds" in panel
    assert "Requirement PAY-10 PAY-1 from //:payments" in panel
    page.click("dialog a:text-is('//:refunds')")
    expect(page.locator("dialog")).to_be_hidden()
    assert listed(page) == ["//:breaks", "//:fine"]


def test_a_requirement_links_to_its_tests_and_counts_failures_apart_from_doubts(story, visit):
    page = visit(story.pages / "report.html")
    row = page.locator("#requirements tbody tr").first
    assert "//:breaks: failed (1 other fails and 2 others are unproven)" in row.inner_text()
    row.get_by_role("link", name="//:breaks").click()
    expect(page.locator("#detail-title")).to_have_text("//:breaks")
    page.click("#close")
    page.click("#requirements a:text-is('PAY-10')")
    assert listed(page) == ["//:fine"]
    expect(page.locator("#table")).to_be_in_viewport()


def test_a_reload_leaves_the_branches_folded_as_they_were(story, visit):
    page = visit(story.pages / "report.html")
    inner = page.locator("#sets details details")
    inner.locator("summary .badge").click()
    page.reload()
    assert page.locator("#sets details").evaluate_all("(all) => all.map((each) => each.open)") == [True, False]
