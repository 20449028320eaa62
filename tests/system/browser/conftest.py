"""Every page is opened over a slow connection, and with events arriving all the time."""

import threading
from contextlib import ExitStack, suppress

import pytest
from playwright.sync_api import expect

from reflectd.cli.client.rpc import DaemonDown, request
from reflectd.config.errors import ReflectdError
from tests.support.browser import SLOW_CONNECTION, find_chromium, headless

EVENT_EVERY_S = 0.4

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (chromium := find_chromium()):
        pytest.skip("chromium is not installed")
    with headless(chromium, tmp_path_factory.mktemp("browser")) as launched:
        yield launched


def _cause_events(socket, stop):
    while not stop.wait(EVENT_EVERY_S):
        with suppress(DaemonDown, ReflectdError, OSError):  # some tests stop the daemon
            request("lifecycle/run", {}, 30, socket=socket)


@pytest.fixture
def open_page(browser, machines):
    """Opens a machine's dashboard. A script error, or any request elsewhere, fails the test."""
    faults, stop = [], threading.Event()
    with ExitStack() as stack:

        def open_(machine, place, **options):
            url = machine.call("ui/open")["url"]
            page = stack.enter_context(browser.new_context(**options)).new_page()
            page.add_init_script(SLOW_CONNECTION)
            page.on("pageerror", faults.append)
            page.on("request", lambda sent: sent.url.startswith(url.partition("?")[0]) or faults.append(sent.url))
            page.goto(f"{url}#/{place}")
            expect(page.locator("#link")).to_have_text(machine.name)
            events = threading.Thread(target=_cause_events, args=(machine.socket, stop))
            events.start()
            stack.callback(events.join)
            return page

        yield open_
        stop.set()
    assert faults == []
