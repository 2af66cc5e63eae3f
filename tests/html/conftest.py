import pytest
from playwright.sync_api import expect

from devtools.browser import headless_chromium

expect.set_options(timeout=30_000)
pytest.register_assert_rewrite("tests.html.pages")


@pytest.fixture(scope="module")
def browser():
    with headless_chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a file. The test then fails if the page had an error, or asked for anything but that file."""
    contexts, faults = [], []

    def open_page(path, address="", **settings):
        contexts.append(browser.new_context(**settings))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(path.as_uri()) or faults.append(request.url))
        page.goto(path.as_uri() + address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
