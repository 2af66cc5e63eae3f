"""What must hold on the page of any command."""

import re
from collections import Counter


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_text_contents()]


def listed(page):
    return texts(page, "#table tbody a")


def panel_of(page, label):
    """Opens a test, and gives the text of its panel."""
    page.evaluate("(label) => { location.hash = `#test=${label}`; }", label)
    page.locator("dialog[open] h2").get_by_text(label, exact=True).wait_for()
    return " ".join(page.inner_text("dialog").split())


def assert_agrees_with_itself(page, exit_code, blocking):
    """The verdict, the counts, the cards, the table and each test's panel tell one story, and it is the command's."""
    assert page.locator(".verdict.bad").count() == (exit_code == 1)
    counts = {result: int(count) for count, _, result in (text.split(" ", 2) for text in texts(page, ".verdict a"))}
    assert counts == Counter(text.split(" ", 1)[1] for text in texts(page, "#table tbody td:nth-child(2)"))
    marked = page.locator("#overview .item", has=page.locator(".aside", has_text=re.compile("^blocks$")))
    assert set(marked.locator("a.label").all_text_contents()) == set(blocking)
    assert {label for label in listed(page) if " blocks: " in panel_of(page, label)} == set(blocking)
    page.keyboard.press("Escape")
    if named := re.search(r"Blocked by (\d+) test", page.inner_text(".verdict")):
        assert int(named[1]) == len(blocking)
