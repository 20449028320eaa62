"""Headless Chromium that can reach only this machine."""

import os
import shutil
from contextlib import closing, contextmanager

from playwright.sync_api import sync_playwright

# Each reply takes a while, and those of an operation in `held` do not arrive until it is released.
SLOW_CONNECTION = """{
  const direct = fetch, pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
  Object.assign(window, { held: new Set(), replies: {} });
  window.fetch = async (url, options) => {
    const [response, operation] = [await direct(url, options), url.replace("/api/", "")];
    do await pause(40 + 80 * Math.random()); while (held.has(operation));
    replies[operation] = (replies[operation] ?? 0) + 1;
    return response;
  };
}"""


def find_chromium():
    # The same engine without the browser around it takes a third less processor time.
    return shutil.which("chromium-headless-shell") or shutil.which("chromium")


@contextmanager
def headless(chromium, home):
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(
            executable_path=chromium,
            args=["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
            env={"HOME": str(home), "PATH": os.environ["PATH"]},
        )
        with closing(launched):
            yield launched


@contextmanager
def holding(page, operation):
    """The page gets no reply to this operation meanwhile."""
    page.evaluate("(operation) => held.add(operation)", operation)
    yield
    page.evaluate("(operation) => held.delete(operation)", operation)


def await_redraw(page):
    """Until live events have made the page read everything again."""
    before = page.evaluate("replies['status/show']")
    page.wait_for_function("(before) => replies['status/show'] > before + 1", arg=before)


def press(within, label):
    within.get_by_role("button", name=label).first.click()


def confirm(page, label):
    press(page.get_by_role("dialog"), label)


def toasts(page):
    return page.locator("#toasts")
