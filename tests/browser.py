"""A real Chromium for page tests. A test module takes it with
`from tests.browser import browser, page  # noqa: F401`.
"""

import shutil

import pytest

from tests.conftest import missing

NAMES = ("chromium", "chromium-browser", "google-chrome")
# Most tests read a report's details, so `page` opens them as a reader would.
UNFOLD = """addEventListener("DOMContentLoaded", () => {
  for (const fold of document.querySelectorAll("details.fold")) fold.open = true;
})"""


@pytest.fixture(scope="module")
def browser():
    """Closed with its module: Playwright's event loop would disturb other tests."""
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, NAMES)), None)
    if path is None:
        missing("Chromium is not on the PATH.")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path)
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    """Fails the test on a console error. `page.requested` lists the addresses asked for."""
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    context.add_init_script(UNFOLD)
    opened = context.new_page()
    errors = []
    opened.requested = []
    opened.on("request", lambda request: opened.requested.append(request.url))
    opened.on("pageerror", lambda error: errors.append(str(error)))
    opened.on("console", lambda message: message.type == "error" and errors.append(message.text))
    yield opened
    context.close()
    assert not errors
