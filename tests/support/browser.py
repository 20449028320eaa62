"""Headless Chromium that can reach only this machine."""

import os
from contextlib import closing, contextmanager

from playwright.sync_api import sync_playwright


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
