import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@pytest.fixture
def open_page(tmp_path):
    """Opens a machine's dashboard in headless Chromium. A script error, or any request elsewhere, fails the test."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium,
            args=["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
            env={"HOME": str(tmp_path), "PATH": os.environ["PATH"]},
        )

        def open_(machine, name):
            url = machine.json("ui")["url"]
            page = browser.new_page()
            page.on("pageerror", faults.append)
            page.on("request", lambda sent: sent.url.startswith(url.partition("?")[0]) or faults.append(sent.url))
            page.goto(f"{url}#/{name}")
            expect(page.locator("#link")).to_have_text(machine.name)
            return page

        yield open_
        browser.close()
    assert faults == []
