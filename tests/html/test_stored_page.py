"""`testset report --html`, with no Bazel and no git, in a real browser."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from devtools.workspace import Folder
from tests.html.pages import listed

pytestmark = pytest.mark.slow

MARKUP = "</script><b id=marked>&amp;'\"<!--"
ODD_LABEL = f"//odd:{MARKUP} a+b#c%20=é"


def runs(outcomes, commit, **more):
    failure = {"signature": "5ig", "cases": ["Login.test_expired"]}
    return [{"passed": mark == ".", "commit": commit, **({} if mark == "." else failure), **more} for mark in outcomes]


def days_ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).isoformat()


@pytest.fixture(scope="module")
def page_file(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("page") / "workspace")
    broken = {
        "state": "stable",
        "since": {"run": 63, "time": "2026-02-10T12:00:00+00:00", "reason": "burn-in decided after 63 runs"},
        "history": runs("." * 63, "aaa111", duration_ms=2000) + runs("xxx", "bbb222", duration_ms=9000),
    }
    flaky = runs("." * 60, "aaa111") + runs("..x." * 10, "ccc333", duration_ms=1500)
    tests = {
        "//auth:login_test": broken,
        "//auth:signup_test": broken,
        "//net:socket_test": {"state": "flaky", "last_updated": days_ago(20), "history": flaky},
        "//web:young_test": {"state": "burning_in", "history": runs("." * 10, "aaa111")},
        "//web:unrun_test": {"state": "new", "history": []},
        ODD_LABEL: {"state": "new", "history": runs("x", MARKUP, signature=MARKUP, cases=[MARKUP])},
        **{f"//lib:t{n}": {"state": "stable", "history": runs(".", f"c{n}", duration_ms=n)} for n in range(70)},
    }
    folder.write(".tests/status", {"tests": {f"@@{label}": test for label, test in tests.items()}})
    folder.write("CODEOWNERS", "/net/ @acme/network\n")
    finished = folder.testset("report", "--html", "report.html")
    assert finished.code == 0, finished.output
    return folder.root / "report.html"


def test_the_first_screen_groups_failures_and_says_what_to_run_even_without_scripts(visit, page_file):
    page = visit(page_file, java_script_enabled=False)
    assert "3 tests failing" in page.inner_text("h1")
    group, _, overdue = page.locator("#attention > li").all_inner_texts()
    for text in ("2 tests, one signature", "//auth:signup_test", "Login.test_expired", "aaa111..bbb222", "confirmed"):
        assert text in group
    assert "bazel test //auth:login_test --test_output=errors" in group
    for text in ("flaky for 20 days", "@acme/network", "testset explain //net:socket_test"):
        assert text in overdue
    assert "90%" in page.inner_text("#luck")
    assert page.locator("#flakiest tbody td").all_inner_texts()[2:] == ["10%", "10", "15.0 s"]


def test_search_filters_and_sorting(visit, page_file):
    page = visit(page_file)
    assert listed(page)[:3] == ["//auth:login_test", "//auth:signup_test", ODD_LABEL]
    assert len(listed(page)) == 25
    page.click("#tests .show-more")
    assert len(listed(page)) == 76
    page.select_option("#result", "failed")
    page.select_option("#state", "stable")
    page.fill("#search", "AUTH sign")
    assert listed(page) == ["//auth:signup_test"]
    page.fill("#search", "@acme/network")
    assert listed(page) == []
    page.click("#clear")
    page.fill("#search", "@acme/network")
    assert listed(page) == ["//net:socket_test"]
    page.fill("#search", "")
    page.click("[data-sort=median]")
    assert listed(page)[2:4] == ["//net:socket_test", "//lib:t69"]
    page.click("[data-sort=median]")
    assert listed(page)[:2] == ["//lib:t0", "//lib:t1"]
    page.click("#states [href='#state=burning_in']")
    expect(page.locator("#table tbody a")).to_have_text(["//web:young_test"])


def test_each_test_has_a_link_to_its_history(visit, page_file):
    page = visit(page_file, "#test=//auth:login_test")
    dialog = page.locator("dialog")
    expect(dialog).to_contain_text("since 2026-02-10 12:00 UTC; burn-in decided after 63 runs")
    for text in (
        "0 of 63 runs. 95% interval: 0% to 5.7%. Left out: 3 failures",
        "Median 2.0 s, 95th percentile 2.0 s, newest 9.0 s",
        "stable at 2.89",
        "flaky at -2.25",
        "log ratio 2.92 after 63 runs",
        "testset bisect //auth:login_test --good aaa111 --bad bbb222",
    ):
        assert text in dialog.text_content()
    assert dialog.locator(".strip .commit").all_text_contents() == ["bbb222", "aaa111"]
    assert dialog.locator(".strip title").all_text_contents()[62:64] == [
        "Run 63: passed, at aaa111",
        "Run 64: failed, confirmed, at bbb222",
    ]
    for label, text in {
        "//net:socket_test": "Began to flakeMost likely after aaa111, and no later than ccc333",
        "//web:young_test": "needs at least 53 more passes",
        "//web:unrun_test": "No run is recorded",
        "//lib:t69": "Run 1: passed, at c69",
    }.items():
        page.goto(f"{page_file.as_uri()}#test={label}")
        expect(dialog).to_contain_text(text)


def test_the_keyboard_alone_finds_and_opens_tests(visit, page_file):
    page = visit(page_file)
    page.keyboard.press("/")
    page.keyboard.type("//auth")
    for key in ("Enter", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#detail-title")).to_have_text("//auth:signup_test")
    page.keyboard.press("k")
    expect(page.locator("#detail-title")).to_have_text("//auth:login_test")
    assert page.evaluate("location.hash") == "#search=//auth&test=//auth:login_test"
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_be_hidden()
    expect(page.locator(":focus")).to_have_text("//auth:login_test")


def test_names_that_look_like_markup_stay_text(visit, page_file):
    page = visit(page_file, bypass_csp=True)
    for place in ("#attention", "#table"):
        page.locator(place).get_by_role("link", name=ODD_LABEL).click()
        expect(page.locator("dialog[open] h2")).to_have_text(ODD_LABEL)
        assert page.locator("dialog .cases code").first.text_content() == MARKUP
        assert page.locator("#marked").count() == 0
        page.go_back()
        expect(page.locator("dialog")).to_be_hidden()


def test_it_fits_a_phone_and_follows_the_theme(visit, page_file):
    page = visit(page_file, viewport={"width": 360, "height": 740}, color_scheme="dark")
    brightness = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
    assert page.evaluate(brightness) < 40
    page.click("#theme")
    assert page.evaluate(brightness) > 220
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate(
        "[...document.querySelectorAll('td')].every((cell) => cell.scrollWidth <= cell.clientWidth + 1)"
    )
    page.click("#flakiest a")
    expect(page.locator("dialog .strip")).to_be_visible()
    assert page.evaluate("document.querySelector('dialog').scrollWidth") <= 360


def test_cases_are_ranked_and_listed_with_their_owner(visit, page_file):
    page = visit(page_file)
    case, owner, rate, _ = page.locator("#flakiest-cases tbody td").all_inner_texts()
    assert (case.split(), owner, rate) == (["Login.test_expired", "//net:socket_test"], "@acme/network", "10%")
    page.click("#flakiest-cases a")
    expect(page.locator("#cases tbody td").first).to_contain_text("Login.test_expired")
    assert "10 of 100" in page.inner_text("#cases")
