"""The pages that say how things stand: impact, projects, devices and health."""

import shlex
import time

from playwright.sync_api import expect

from tests.support.browser import confirm, holding, press
from tests.support.clients import bash, call_tool, hook
from tests.support.history import Transcript, repository
from tests.support.lessons import add

STAT = ("git show HEAD --no-stat", "fatal: unrecognized argument: --no-stat", 128)
# Each piece of text whose contrast with what is behind it is under WCAG's 4.5 to 1.
FAINT_TEXT = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  function luminance(colors) {
    for (const color of colors) (canvas.fillStyle = color), canvas.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((value) => value / 255)
      .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  }
  const behind = (node) => (node ? [...behind(node.parentElement), getComputedStyle(node).backgroundColor] : []);
  const hasText = (element) => [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
  return [...document.body.querySelectorAll("*")]
    .filter((element) => hasText(element) && element.checkVisibility() && !element.closest(":disabled, title"))
    .filter((element) => {
      const style = getComputedStyle(element), ink = element.closest("svg") ? style.fill : style.color;
      const ratio = luminance([...behind(element), ink]) / luminance(behind(element));
      return Math.max(ratio, 1 / ratio) < 4.5;
    })
    .map((element) => element.outerHTML);
}"""


def report(machine, message, severity="error"):
    machine.call("errors/append", message=message, source="import", kind=message, severity=severity, context={})


def learn_from_mistakes(machine):
    """A mistake is made twice, stopped once, and made again by an agent that was told."""
    app = repository(machine.home / "app")
    for days in (9, 2):
        Transcript(machine.home, app, at=time.time() - days * 86_400).command(*STAT)
    machine.call("learning/run")
    assert hook(machine, "PreToolUse", app, **bash(STAT[0])) and not hook(machine, "PreToolUse", app, **bash(STAT[0]))
    hook(machine, "PostToolUseFailure", app, error=STAT[1], **bash(STAT[0]))
    return app


def test_impact_comes_first_and_leads_to_the_lesson_and_projects_show_what_is_local(machine, open_page):
    page = open_page(machine, "")
    expect(page.get_by_role("heading", level=1)).to_have_text("Impact")
    app = learn_from_mistakes(machine)
    expect(page.locator(".tile", has_text="Stopped")).to_contain_text("0 heeded, 1 run anyway")
    expect(page.locator(".chart rect.stopped")).to_have_count(1)
    expect(page.locator(".card", has_text="Still recurs")).to_contain_text("made again in 1 conversation")
    page.locator(".card", has_text="Stopped before it ran").get_by_role("link").click()
    expect(page.locator(".detail blockquote")).to_contain_text([STAT[0]] * 2)

    page.get_by_role("link", name="Projects").click()
    expect(page.locator("li", has_text="app")).to_contain_text("syncs")
    machine.run("projects", "local", app)
    expect(page.locator("li", has_text="app")).to_contain_text("only on this machine")


def test_every_page_has_enough_contrast_in_both_themes_and_fits_a_phone(machine, open_page):
    learn_from_mistakes(machine)
    [lesson] = machine.call("lessons/listing")
    call_tool(machine, "add_lesson", title="Use `pnpm`", body="It is faster.", scope="global")
    for severity in ("info", "warn", "error"):
        report(machine, f"An {severity}.", severity)
    page = open_page(machine, "")
    places = {"impact": ".chart", "review": ".detail h2", f"lessons/{lesson['id']}": ".chart", "lessons/new": "form"}
    for place, part in (places | {"projects": ".rows", "devices": ".rows", "overview": ".badge.warn"}).items():
        page.evaluate(f"location.hash = '#/{place}'")
        expect(page.locator("nav [aria-current]")).to_have_attribute("href", f"#/{place.partition('/')[0]}")
        expect(page.locator(part).first).to_be_visible()
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            page.locator("#theme").click()
            assert page.evaluate(FAINT_TEXT) == [], place
            assert page.evaluate("document.documentElement.scrollWidth") <= width, place
    page.evaluate("document.querySelector('h1').style.color = 'light-dark(#999, #666)'")
    assert len(page.evaluate(FAINT_TEXT)) == 1


def test_errors_update_live_and_only_those_on_screen_are_acknowledged(machine, open_page):
    page = open_page(machine, "overview")
    errors = page.locator(".card", has_text="Errors").locator("li")
    for message, severity in [("The import failed.", "error"), ("A file was skipped.", "warn"), ("Mine.", "info")]:
        report(machine, message, severity)
    expect(errors.locator(".badge")).to_have_text(["error", "warning", "info"])
    machine.call("errors/acknowledge", errors=[machine.call("errors/listing")[0]["id"]])
    expect(errors).to_have_count(2)

    with holding(page, "errors/listing"):
        report(machine, "Never shown.")
        press(page, "Acknowledge these 2")
    expect(errors).to_contain_text(["Never shown."])
    expect(errors).to_have_count(1)

    machine.configure(core={"batch_size": 3})  # the page outlives a change of settings
    machine.add("Use pnpm")
    expect(page.locator(".tile.active b")).to_have_text("1")


def test_devices_are_invited_and_revoked_with_warnings_and_a_stopped_daemon_is_not_connected(machines, open_page):
    laptop, desktop, tablet = (machines(name, sync={"mdns": False}) for name in ("laptop", "desktop", "tablet"))
    lesson = add(laptop, "Use pnpm")
    page = open_page(laptop, "devices")
    press(page, "Invite a device")
    assert "Paired with laptop" in desktop.run(*shlex.split(page.locator(".copyable pre").inner_text())[1:]).stdout
    tablet.pair_with(desktop)
    expect(page.locator("li", has_text="tablet")).to_contain_text("Connected")

    page.evaluate(f"location.hash = '#/lessons/{lesson}'")
    desktop.call("lessons/rate", lesson=lesson, useful=True)
    expect(page.locator(".chart .mark title")).to_contain_text("useful 1× on desktop")
    page.go_back()

    press(page.locator("li", has_text="desktop"), "Revoke")
    expect(page.get_by_role("dialog")).to_contain_text("It paired with tablet")
    confirm(page, "Revoke")
    expect(page.locator(".card", has_text="No longer paired")).to_contain_text("Revoked by laptop")
    expect(page.get_by_role("note").last).to_contain_text("Revoke any of those that is not yours")
    assert "revoked by laptop" in laptop.run("peers").stdout

    laptop.stop()
    expect(page.get_by_role("alert")).to_contain_text("The daemon is not answering")
    expect(page.locator("li", has_text="tablet")).to_contain_text("Unknown")
    page.get_by_role("link", name="Lessons").click()
    page.get_by_label("Search").press_sequentially("a search of many keys")
    expect(page.locator(".toast.danger")).to_have_count(0)

    laptop.call("ui/open", port=page.evaluate("Number(location.port)"))
    expect(page.get_by_role("alert")).to_contain_text("This link has expired")
