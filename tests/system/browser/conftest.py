import shutil

import pytest
from playwright.sync_api import expect

from tests.support.browser import headless

expect.set_options(timeout=30_000)


@pytest.fixture
def open_page(tmp_path):
    """Opens a machine's dashboard in headless Chromium. A script error, or any request elsewhere, fails the test."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    faults = []
    with headless(chromium, tmp_path) as browser:

        def open_(machine, name):
            url = machine.json("ui")["url"]
            page = browser.new_page()
            page.on("pageerror", faults.append)
            page.on("request", lambda sent: sent.url.startswith(url.partition("?")[0]) or faults.append(sent.url))
            page.goto(f"{url}#/{name}")
            expect(page.locator("#link")).to_have_text(machine.name)
            return page

        yield open_
    assert faults == []
