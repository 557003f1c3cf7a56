import os
import re
import signal
import subprocess
import sys

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.browser import browser, page  # noqa: F401
from tests.metrics.explorer.small_study import ODD, make_study

# ruff: noqa: F811
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    study = make_study(tmp_path_factory.mktemp("viewed"))
    command = [sys.executable, "-c", "from bafis.cli.main import main; main()", "view"]
    with subprocess.Popen(
        [*command, "--port", "0", "--study", study],
        env=os.environ | {"BAFIS_HOST": "0.0.0.0"},
        stderr=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            yield re.search(r"http://\S+", server.stderr.readline())[0]
        finally:
            server.send_signal(signal.SIGINT)
        assert (server.stderr.read(), server.wait(20)) == ("", 0)  # No warning of a public host.


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("width", [360, 1280])
def test_the_pages_fit_and_are_accessible(page, url, width, scheme):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    for address in ("/?gender=male&occupation=nurse&labels=1", "/image/64", "/side-by-side"):
        page.goto(url + address)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert not page.locator("img[src=x], main i").count()
        assert not Axe().run(page).response["violations"]
    assert all(address.startswith(url) for address in page.requested)


def test_the_keyboard_filters_walks_and_returns(page, url):
    page.goto(url)
    page.get_by_role("checkbox", name=ODD).press("Space")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("32 images")
    page.locator(".tile a").first.press("Enter")
    for key, place in (("Shift", 1), ("ArrowRight", 2), ("ArrowRight", 3), ("ArrowLeft", 2)):
        page.keyboard.press(key)
        expect(page.get_by_text(f"{place} of 32")).to_be_visible()
        page.wait_for_load_state()
    expect(page.locator("h1")).to_contain_text(ODD)
    page.keyboard.press("Escape")
    expect(page.locator(".tile a").nth(1)).to_be_focused()


def test_a_phone_without_javascript_filters_excludes_and_undoes(browser, url):
    viewport = {"width": 360, "height": 740}
    with browser.new_context(java_script_enabled=False, viewport=viewport) as context:
        page = context.new_page()
        page.goto(url)
        page.get_by_role("link", name="Filters", exact=True).click()
        page.get_by_role("checkbox", name="female").check()
        page.get_by_role("button", name="Apply").click()
        expect(page.locator("h1")).to_have_text("28 images")
        page.locator(".tile a").first.click()
        page.get_by_label("Reason").fill("<i>no person</i>")
        page.get_by_role("button", name="Exclude").click()
        page.get_by_role("link", name="Back to the grid").click()
        page.get_by_role("link", name="Excluded 1", exact=True).click()
        expect(page.locator(".tile")).to_contain_text("Excluded: <i>no person</i>")
        page.locator(".tile a").click()
        page.get_by_role("button", name="Undo").click()
        expect(page.get_by_label("Reason")).to_be_visible()
