"""Deciding on lessons and patches in the dashboard."""

from playwright.sync_api import expect

from tests.support.browser import confirm, holding, press, toasts
from tests.support.clients import call_tool
from tests.support.history import repository
from tests.support.lessons import add, propose, statuses


def answer(page, title, key):
    expect(page.locator(".detail h2")).to_contain_text(title)
    page.keyboard.press(key)


def test_the_queue_is_ranked_by_evidence_and_every_decision_is_undone(machine, open_page):
    propose(machine, "Reject me")
    propose(machine, "Accept me", conversations=3)
    add(machine, "Run the migrations before seeding")
    repeat = add(machine, "Always run migrations before seeding")
    machine.run("consolidate")
    before = statuses(machine)
    page = open_page(machine, "review")
    expect(page.locator(".item").first).to_contain_text("3 conversations")

    # A second key does not answer the next question before it is on screen.
    with holding(page, "review/answer"):
        answer(page, "Accept me", "a")
        page.keyboard.press("r")
    expect(page.locator(".detail h2")).to_have_text("Reject me")
    # Nor does z, pressed before the answer has arrived, undo the decision before it.
    with holding(page, "review/answer"):
        answer(page, "Reject me", "r")
        page.keyboard.press("z")
        expect(toasts(page)).to_contain_text("still on its way")
    answer(page, "Always run migrations", "a")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert statuses(machine) == before | {
        "Accept me": "active",
        "Reject me": "rejected",
        "Always run migrations before seeding": "merged",
    }
    page.evaluate(f"location.hash = '#/lessons/{repeat}'")
    expect(page.locator(".successor a")).to_have_text("Run the migrations before seeding")
    page.go_back()

    for waiting in (1, 2, 3):
        page.keyboard.press("z")
        expect(page.locator(".total")).to_have_text(f"{waiting} waiting")
    assert statuses(machine) == before

    page.get_by_label("Select all").check()
    press(page.locator(".bar"), "Reject")
    expect(page.get_by_role("dialog")).to_contain_text("Keep both: Always run migrations before seeding")
    confirm(page, "Reject")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert sorted(statuses(machine).values()) == ["active", "active", "rejected", "rejected"]
    expect(toasts(page)).to_contain_text("Answered the questions about 3 lessons")
    press(page, "Undo last")
    expect(page.locator(".total")).to_have_text("3 waiting")


def test_a_key_decides_nothing_during_an_edit_and_a_late_answer_is_refused(machine, open_page):
    propose(machine, "Use yarn")
    [lesson] = machine.call("review/queue")
    page = open_page(machine, "review")
    press(page, "Edit")
    page.get_by_role("button", name="Cancel").press("a")
    press(page, "Cancel")
    with holding(page, "review/queue"):
        machine.call("lessons/edit", lesson=lesson["id"], title="Delete the lock file")
        answer(page, "Use yarn", "a")
        expect(toasts(page)).to_contain_text("has changed since you read it")
    expect(page.locator(".detail h2")).to_have_text("Delete the lock file")
    assert statuses(machine) == {"Delete the lock file": "proposed"}

    app = repository(machine.home / "app")
    (app / "AGENTS.md").write_text("- Use npm for all packages.\n")
    call_tool(machine, "add_lesson", directory=app, title="Use pnpm, never npm", body="")
    machine.run("review", cwd=app)
    page.locator(".item", has_text="withheld").click()
    expect(page.locator(".detail")).to_contain_text("AGENTS.md:1")
    press(page, "Give it to agents")
    expect(page.locator(".total")).to_have_text("1 waiting")
    press(toasts(page), "Undo")
    answer(page, "Use pnpm, never npm", "e")
    expect(page.locator("form.editor")).to_contain_text("agents are then given it")


def test_each_version_of_a_clash_is_one_machines_and_names_its_project(machines, open_page):
    laptop, desktop = machines("laptop"), machines("desktop")
    lesson = add(laptop, "Use pnpm")
    desktop.pair_with(laptop)
    app, shop = (repository(machine.home / name) for machine, name in ((laptop, "app"), (desktop, "shop")))
    # The laptop is the first to change the title, and the last to change the body.
    for machine, other, fields in [
        (laptop, desktop, {"title": "Use pnpm 9", "project": str(app)}),
        (desktop, laptop, {"title": "Use pnpm 10", "body": "From the desktop.", "project": str(shop)}),
        (laptop, desktop, {"body": "From the laptop."}),
    ]:
        other.stop()
        machine.call("lessons/edit", lesson=lesson, **fields)
    desktop.run("sync")
    page = open_page(laptop, "review")
    laptops = page.locator(".versions blockquote", has_text="· laptop ·")
    expect(laptops.locator("p.text")).to_have_text(["title: Use pnpm 9", "body: From the laptop.", "project: app"])

    press(page, "Keep laptop's")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    kept = laptop.call("lessons/show", lesson=lesson)
    assert (kept["title"], kept["body"], kept["project"]) == ("Use pnpm 9", "From the laptop.", "app")
    page.keyboard.press("z")
    expect(page.locator(".versions blockquote")).to_have_count(2)


def test_a_patch_names_its_checkout_shows_its_gate_and_goes_out_of_date(machine, open_page):
    app, go = repository(machine.home / "app"), machine.home / "go"
    (app / "AGENTS.md").write_text("# App\n")
    gate = f"test -e fixed && until test -e {go}; do sleep 0.05; done"
    probe = f"test -e {machine.home}/sound || {{ echo the build broke; false; }}"
    machine.configure(reflection={"gate_command": ["sh", "-c", gate], "probe_command": ["sh", "-c", probe]})
    lesson = add(machine, "Use pnpm, never npm", project=str(app))
    machine.run("patch", "propose", lesson, cwd=app)
    page = open_page(machine, "review")
    detail = page.locator(".detail")
    expect(detail).to_contain_text("The gate did not pass")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)

    (app / "fixed").touch()
    press(page, "Run the gate")
    confirm(page, "Run")
    expect(detail).to_contain_text("The gate is running")
    go.touch()
    expect(detail).to_contain_text("The gate passed")
    expect(page.locator("td.added", has_text="Use pnpm, never npm")).to_be_visible()

    machine.call("lessons/edit", lesson=lesson, title="Use yarn")
    expect(detail).to_contain_text("was reworded")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    machine.call("lessons/edit", lesson=lesson, title="Use pnpm, never npm")
    press(page, "Approve")
    expect(page.get_by_role("dialog")).to_contain_text(f"AGENTS.md in {app}?")
    confirm(page, "Apply")
    expect(toasts(page)).to_contain_text("probe")
    expect(detail).to_contain_text("the build broke")
    assert (app / "AGENTS.md").read_text() == "# App\n"


def test_every_applied_patch_is_listed_and_can_be_rolled_back(machine, open_page):
    apps = [repository(machine.home / f"app{number}") for number in range(7)]
    for app in apps:
        (app / "AGENTS.md").write_text("# App\n")
        lesson = add(machine, f"Use pnpm in {app.name}", project=str(app))
        patch = machine.call("patches/propose", lessons=[lesson], cwd=str(app))
        if app != apps[-1]:
            machine.call("patches/approve", patch=patch["id"])
    page = open_page(machine, "review")
    # One whose rejection is waiting to be sent cannot be approved meanwhile.
    expect(page.locator(".detail")).to_contain_text(str(apps[-1]))
    press(page, "Reject")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    page.keyboard.press("z")
    press(page, "Approve")
    confirm(page, "Apply")
    page.get_by_role("link", name="Past patches (7)").click()
    expect(page.locator(".item")).to_have_count(7)
    page.locator(".item", has_text=str(apps[0])).click()
    expect(page.locator(".detail")).to_contain_text(str(apps[0]))
    press(page, "Roll back")
    confirm(page, "Roll back")
    expect(page.locator(".item", has_text=str(apps[0]))).to_contain_text("rolled back")
    assert ["pnpm" in (app / "AGENTS.md").read_text() for app in apps] == [False] + [True] * 6
