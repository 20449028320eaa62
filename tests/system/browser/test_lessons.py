"""Finding, editing and removing lessons in the dashboard."""

import re

from playwright.sync_api import expect

from tests.support.browser import await_redraw, confirm, holding, press, toasts
from tests.support.history import repository
from tests.support.lessons import add, statuses
from tests.support.machines import eventually

HOSTILE = '<img src=x onerror="document.title=1"><b>bold</b>'


def row(page, title):
    return page.locator(".item", has_text=title)


def test_an_action_is_bound_to_the_lesson_on_screen_and_its_confirmation_names_it(machine, open_page):
    first, _ = add(machine, "Use `pnpm` here"), add(machine, HOSTILE, body=HOSTILE)
    page = open_page(machine, f"lessons/{first}")
    expect(page.locator(".detail h2 code")).to_have_text("pnpm")
    expect(page.locator(".detail .id")).to_have_text(first[:8])

    with holding(page, "lessons/show"):
        row(page, "bold").click()
        expect(page.locator(".detail")).to_contain_text("Loading")
        expect(page.locator(".detail button")).to_have_count(0)
    expect(page.locator(".detail h2")).to_have_text(HOSTILE)
    assert (page.locator("main img, main b").count(), page.title()) == (0, "reflectd")

    # The other way round: the person moves on while the question about the first lesson is on its way.
    with holding(page, "data/doomed"):
        press(page, "Forget")
        row(page, "pnpm").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"Forget “{HOSTILE}” for good?")
    confirm(page, "Forget")
    expect(toasts(page)).to_contain_text("Forgot 1 lesson")
    expect(page.locator(".detail h2")).to_have_text("Use pnpm here")
    assert list(statuses(machine)) == ["Use `pnpm` here"]


def test_unsaved_text_outlives_keys_rows_events_and_a_reload_and_overwrites_no_newer_edit(machine, open_page):
    lesson, _ = add(machine, "Use yarn"), add(machine, "Write tests first")
    page = open_page(machine, f"lessons/{lesson}")
    page.on("dialog", lambda leaving: leaving.accept())
    press(page, "Edit")
    title = page.get_by_label("Title")
    title.fill("Use pnpm")
    title.evaluate("(field) => field.setSelectionRange(4, 8)")
    await_redraw(page)
    page.keyboard.type("bun")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_contain_text("Discard your changes to “Use yarn”?")
    confirm(page, "Cancel")
    row(page, "tests first").click()
    expect(row(page, "yarn")).to_contain_text("unsaved")
    row(page, "yarn").click()
    page.reload()
    expect(title).to_have_value("Use bun")

    # The page has not heard of the newer edit when Save is pressed.
    with holding(page, "lessons/show"):
        machine.call("lessons/edit", lesson=lesson, title="Use deno", body="It is faster.")
        press(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text("changed meanwhile, so nothing was saved")
    expect(page.get_by_role("alert")).to_contain_text("Title: Use deno")
    press(page, "Keep mine")
    press(page, "Save")
    expect(page.locator(".timeline")).to_contain_text("title: Use bun")
    assert machine.call("lessons/show", lesson=lesson)["body"] == "It is faster."


def test_a_first_lesson_is_added_and_its_tags_project_scope_and_triggers_are_edited(machine, open_page):
    page = open_page(machine, "")
    # What one link filled in gives way to the next one's.
    for title in ("One mistake", "Another mistake"):
        page.evaluate(f"location.hash = '#/lessons/new?title={title}'")
        expect(page.get_by_label("Title")).to_have_value(title)
        page.go_back()
        expect(page.get_by_role("heading", level=1)).to_have_text("Impact")
    page.get_by_role("link", name="Add your first lesson").click()
    page.get_by_label("Title").fill("The lock file is pnpm's")
    press(page, "Save")
    expect(page.locator(".detail h2")).to_have_text("The lock file is pnpm's")

    add(machine, "Write tests first", project=str(repository(machine.home / "app")))
    press(page, "Edit")
    form = page.locator("form.editor")
    form.get_by_label("Tags").fill("node, #tools")
    form.get_by_label("Project").select_option(label="app")
    form.get_by_label("Commands to stop").fill("npm install\nyarn")
    form.get_by_label("Only on system").select_option("linux")
    form.get_by_label("Only under path").fill("web")
    press(page, "Save")
    expect(page.locator(".detail .meta").first).to_contain_text("only on Linux, under web")
    [saved] = (each for each in machine.call("lessons/listing") if "pnpm" in each["title"])
    assert (saved["tags"], saved["project"], saved["stops"]) == (["node", "tools"], "app", ["npm install", "yarn"])


def test_search_narrows_and_counts_what_is_hidden_and_the_place_outlives_reload_and_back(machine, open_page):
    for number in range(40):
        add(machine, f"Keep the configuration of service{number} in git")
    add(machine, "Validate the configuration before a deploy")
    machine.call("bulk/retire", lessons=[add(machine, "Reload the configuration by hand")])
    page = open_page(machine, "lessons")
    total, scrolled = page.locator(".total"), "document.querySelector('.list').scrollTop"
    expect(total).to_have_text("41 lessons")
    page.keyboard.press("/")
    page.keyboard.type("configurat deplo")
    expect(total).to_have_text("1 lesson")
    page.get_by_label("Search").fill("configurat")
    expect(total).to_have_text("41 lessons")
    press(page, "1 more hidden by filters")
    expect(total).to_have_text("42 lessons")

    page.locator(".item").last.click()
    expect(page.locator(".detail .id")).to_be_visible()
    opened, place = page.locator(".detail h2").inner_text(), page.evaluate(scrolled)
    assert place > 0
    for leave_and_return in (page.reload, lambda: (page.get_by_role("link", name="Devices").click(), page.go_back())):
        leave_and_return()
        expect(total).to_have_text("42 lessons")
        expect(page.get_by_label("Search")).to_have_value("configurat")
        expect(page.locator(".detail h2")).to_have_text(opened)
        assert page.evaluate(scrolled) == place

    # A lesson that arrives between the press and the release does not take the click.
    wanted = page.locator(".item").last
    wanted.locator("xpath=../preceding-sibling::*[1]/a").hover()
    above = wanted.locator("xpath=../preceding-sibling::*[1]//*[@class='title']").inner_text()
    page.mouse.down()
    add(machine, "A configuration")
    reads = page.evaluate("replies['browse/lessons']")
    page.wait_for_function("(before) => replies['browse/lessons'] > before", arg=reads)
    page.mouse.up()
    expect(page.locator(".detail h2")).to_have_text(above)


def test_many_lessons_are_retired_brought_back_moved_and_forgotten(machine, open_page):
    for number in range(30):
        add(machine, f"Pin the version of tool{number}")
    add(machine, "Write tests first", project=str(repository(machine.home / "app")))
    page = open_page(machine, "lessons?q=version")
    everything, bar = page.get_by_label("Select all"), page.locator(".bar")
    everything.check()
    await_redraw(page)
    expect(bar).to_contain_text("30 of 30 selected")
    press(bar, "Retire")
    expect(toasts(page)).to_contain_text("Retired 30 lessons")
    assert list(statuses(machine).values()).count("rejected") == 30
    press(toasts(page), "Undo")
    expect(bar).to_contain_text("30 lessons")

    ticks = page.locator(".row input")
    ticks.nth(0).click()
    ticks.nth(2).click(modifiers=["Shift"])
    press(bar, "Move")
    expect(page.locator("dialog li")).to_have_count(3)
    page.get_by_role("dialog").get_by_label("To").select_option(label="app")
    confirm(page, "Move")
    expect(toasts(page)).to_contain_text("Moved 3 lessons to app")

    expect(bar).to_contain_text("30 lessons")
    everything.check()
    # A question that is slow to arrive does not take the place of the one on screen.
    with holding(page, "data/doomed"):
        press(bar, "Forget")
        press(bar, "Move")
        expect(page.get_by_role("dialog")).to_contain_text("Move 30 lessons?")
    page.wait_for_function("() => replies['data/doomed']")
    await_redraw(page)
    expect(page.get_by_role("dialog")).to_contain_text("Move 30 lessons?")
    confirm(page, "Cancel")
    press(bar, "Forget")
    expect(page.locator("dialog li")).to_have_count(30)
    confirm(page, "Forget")
    expect(page.get_by_text("No lesson matches")).to_be_visible()
    assert list(statuses(machine)) == ["Write tests first"]
    page.keyboard.press("z")
    expect(toasts(page)).to_contain_text("Nothing was undone. Forgetting is permanent.")


def test_a_verdict_can_be_undone_before_it_counts_and_restore_tells_the_truth(machine, open_page):
    lesson, faded = add(machine, "Use pnpm"), add(machine, "Use tabs")
    for number in range(4):
        machine.call("lessons/rate", lesson=faded, useful=False, session=f"s{number}")
    page = open_page(machine, f"lessons/{lesson}")
    page.clock.install()
    press(page, "Not useful")
    press(toasts(page), "Undo")
    expect(toasts(page)).to_contain_text("Nothing was recorded")
    press(page, re.compile("▲ Useful"))
    expect(toasts(page)).to_contain_text("Rating “Use pnpm” as useful")
    page.clock.fast_forward(5000)
    expect(page.get_by_text("Strength 40")).to_be_visible()
    page.keyboard.press("z")
    expect(toasts(page)).to_contain_text("Nothing was undone. It is too late")

    # One that still waits is not lost with the page.
    other = add(machine, "Write tests first")
    row(page, "tests first").click()
    expect(page.locator(".detail h2")).to_have_text("Write tests first")
    press(page, re.compile("▲ Useful"))
    page.reload()
    eventually(lambda: machine.call("lessons/show", lesson=other)["strength"] == 40)

    page.evaluate(f"location.hash = '#/lessons/{faded}'")
    press(page, "Restore")
    expect(toasts(page)).to_contain_text("Still archived: “Use tabs”")
    expect(toasts(page).get_by_role("button")).to_have_count(0)  # strength cannot be taken back
    assert statuses(machine)["Use tabs"] == "archived"
