"""The address, the browser's history and the keyboard, on a list that is longer than one page."""

import re

import pytest
from playwright.sync_api import expect

from devtools.workspace import Folder
from tests.html.pages import listed

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def page_file(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("page") / "workspace")

    def stored(state, number):
        return {"state": state, "history": [{"passed": True, "commit": "abc123", "duration_ms": number}]}

    tests = {f"@@//net:t{n}": stored("flaky", n) for n in range(120)}
    tests |= {f"@@//lib:t{n}": stored("flaky" if n else "stable", n) for n in range(3)}
    folder.write(".tests/status", {"tests": tests})
    assert folder.testset("report", "--html", "report.html").code == 0
    return folder.root / "report.html"


def seen(page):
    """All that the reader has set up."""
    fields = [page.input_value(f"#{name}") for name in ("search", "state", "result")]
    return page.url, fields, page.text_content("[aria-sort]"), listed(page), page.evaluate("Math.round(scrollY)")


def expect_open(page, label):
    expect(page.locator("dialog[open] h2")).to_have_text(label)


def expect_closed(page):
    expect(page.locator("dialog")).to_be_hidden()
    expect(page).not_to_have_url(re.compile("test="))


def test_back_forward_and_reload_keep_the_search_the_filters_the_sort_and_the_place(visit, page_file):
    page = visit(page_file)
    page.click("#states [href='#state=flaky']")
    page.fill("#search", "net t")
    page.click("[data-sort=median]")
    page.click("#tests .show-more")
    link = page.locator("#table tbody a").nth(70)
    link.scroll_into_view_if_needed()
    before = seen(page)
    assert before[0].endswith("#search=net%20t&state=flaky&sort=-median") and len(before[3]) == 100

    link.click()
    expect_open(page, "//net:t49")
    assert page.url == f"{before[0]}&test=//net:t49"
    page.go_back()
    expect_closed(page)
    assert seen(page) == before
    page.reload()
    assert seen(page) == before
    expect(page.locator(":focus")).to_have_text("//net:t49")
    page.go_forward()
    expect_open(page, "//net:t49")
    page.reload()
    expect_open(page, "//net:t49")
    page.keyboard.press("Escape")
    expect_closed(page)
    assert seen(page) == before
    page.go_back()
    expect(page.locator("#shown")).to_have_text("123")
    page.go_forward()
    expect(page.locator("#shown")).to_have_text("120 of 123")
    assert seen(page) == before
    assert seen(visit(page_file, before[0].removeprefix(page_file.as_uri())))[1:3] == before[1:3]


def test_a_reload_keeps_the_place_in_a_tests_panel(visit, page_file):
    page = visit(page_file, "#test=//lib:t0", viewport={"width": 800, "height": 400})
    page.click("dialog summary")
    scrolled = page.evaluate("document.querySelector('dialog').scrollTop = 150")
    page.reload()
    expect(page.locator("dialog details")).to_have_attribute("open", "")
    expect(page.locator("dialog")).to_have_js_property("scrollTop", scrolled)


def test_a_link_to_a_section_keeps_the_filters_in_the_address(visit, page_file):
    page = visit(page_file, "#state=stable")
    page.click("nav >> text=Suite")
    assert page.url.endswith("#suite&state=stable") and listed(page) == ["//lib:t0"]
    expect(page.locator("#suite h2")).to_be_in_viewport()
    page.fill("#search", "nothing")
    page.click("#clear")
    assert page.url.endswith("#suite")


@pytest.mark.parametrize("close", ["Escape", "button", "backdrop"])
def test_closing_a_test_adds_nothing_to_the_history(visit, page_file, close):
    page = visit(page_file)
    page.click("#states [href='#state=stable']")
    length = page.evaluate("history.length")
    for _ in range(3):
        page.click("#table tbody a")
        expect_open(page, "//lib:t0")
        {
            "Escape": lambda: page.keyboard.press("Escape"),
            "button": lambda: page.click("#close"),
            "backdrop": lambda: page.mouse.click(5, 300),
        }[close]()
        expect_closed(page)
    assert page.evaluate("history.length") == length + 1
    page.go_back()
    expect(page).to_have_url(page_file.as_uri())


def test_closing_a_test_that_a_link_opened_stays_on_the_page(visit, page_file):
    page = visit(page_file, "#test=//net:t90")
    expect_open(page, "//net:t90")
    length = page.evaluate("history.length")
    page.keyboard.press("Escape")
    expect(page).to_have_url(page_file.as_uri())
    assert page.evaluate("history.length") == length


def test_what_is_typed_just_after_closing_is_not_lost(visit, page_file):
    page = visit(page_file)
    page.click("#table tbody a")
    expect_open(page, "//lib:t0")
    page.evaluate("""() => {
        document.getElementById("close").click();
        Object.assign(document.getElementById("search"), {value: "t119"}).dispatchEvent(new Event("input"));
    }""")
    expect(page).to_have_url(f"{page_file.as_uri()}#search=t119")
    assert listed(page) == ["//net:t119"]


def test_an_address_that_asks_for_what_no_test_has_lists_none(visit, page_file):
    page = visit(page_file)
    for name, value in (("result", "failed"), ("state", "new"), ("state", "<b>odd</b>")):
        page.goto(f"{page_file.as_uri()}#{name}={value}&sort=constructor")
        expect(page.locator(f"#{name} option:checked")).to_have_text(f"{value} (0)")
        assert listed(page) == [] and page.is_visible("#none")


def test_escape_returns_to_the_row_that_j_reached_even_past_the_first_page(visit, page_file):
    page = visit(page_file, "#sort=label")
    page.click("#table tbody tr:last-child a")
    expect_open(page, "//net:t21")
    for _ in range(30):
        page.keyboard.press("j")
    expect_open(page, "//net:t51")
    page.keyboard.press("Escape")
    expect_closed(page)
    expect(page.locator(":focus")).to_have_text("//net:t51")
    expect(page.locator(":focus")).to_be_in_viewport()


def test_the_next_button_keeps_the_focus_to_the_end_of_the_list(visit, page_file):
    page = visit(page_file, "#search=lib&test=//lib:t0")
    page.click("dialog >> text=Next")
    for label in ("//lib:t1", "//lib:t2", "//lib:t2"):
        expect_open(page, label)
        expect(page.locator(":focus")).to_have_text("Next")
        page.keyboard.press("Enter")
    expect(page.locator(":focus")).to_be_disabled()


def test_the_keys_work_while_a_dropdown_has_the_focus(visit, page_file):
    page = visit(page_file)
    for key, reached in (("j", "#table tbody tr:first-child a"), ("/", "#search")):
        page.focus("#state")
        page.keyboard.press(key)
        expect(page.locator(reached)).to_be_focused()
    page.focus("#state")
    page.keyboard.press("ArrowDown")
    assert page.input_value("#state") == "new"


def test_the_theme_outlasts_a_reload_and_the_tab(visit, page_file):
    page = visit(page_file, color_scheme="light")
    page.click("#theme")
    page.reload()
    other = page.context.new_page()
    other.goto(page_file.as_uri())
    for each in (page, other):
        assert each.evaluate("getComputedStyle(document.documentElement).colorScheme") == "dark"
        assert each.inner_text("#theme") == "Light"


def test_it_works_where_storage_is_refused(visit, page_file):
    page = visit(page_file)
    page.add_init_script("""for (const name of ["localStorage", "sessionStorage"]) {
        Object.defineProperty(window, name, {get() { throw new DOMException("", "SecurityError"); }});
    }""")
    page.fill("#search", "t119")
    page.reload()
    page.click("#theme")
    assert (listed(page), page.inner_text("#theme")) == (["//net:t119"], "Light")
