import shlex

from playwright.sync_api import expect

from tests.support.clients import call_tool
from tests.support.history import repository

HOSTILE = '<img src=x onerror="document.title=1"><b>bold</b>'


def statuses(machine):
    return {lesson["title"]: lesson["status"] for lesson in machine.json("list", "--all")}


def test_a_lesson_is_found_edited_pinned_and_forgotten(machine, open_page):
    machine.add("Use yarn")
    machine.add(HOSTILE, "--global", "--body", HOSTILE)
    page = open_page(machine, "lessons")
    page.get_by_role("link", name="bold").click()
    expect(page.locator(".detail h2")).to_have_text(HOSTILE)
    assert (page.locator("main img, main b").count(), page.title()) == (0, "reflectd")

    page.keyboard.press("/")
    page.keyboard.type("yarn")
    expect(page.locator(".item")).to_have_count(1)
    page.locator(".item").click()
    expect(page.locator(".detail h2")).to_have_text("Use yarn")
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Title").fill("Use pnpm")
    # A write from elsewhere refreshes the page, and must not throw away what is being typed.
    machine.add("Never mix yarn versions")
    expect(page.locator(".item")).to_have_count(2)
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".timeline")).to_contain_text("title: Use pnpm")
    page.get_by_role("button", name="Pin").click()
    expect(page.locator(".detail .badge.shared")).to_be_visible()

    page.get_by_role("button", name="Forget").click()
    page.get_by_role("dialog").get_by_role("button", name="Forget").click()
    expect(page.get_by_text("Forgotten.")).to_be_visible()
    assert "Use pnpm" not in statuses(machine)


def test_proposals_and_duplicates_are_reviewed_by_keyboard(machine, open_page):
    for title in ("Reject me", "Accept me"):
        call_tool(machine, "add_lesson", title=title, body="", scope="global")
    machine.add("Run the migrations before seeding")
    machine.add("Always run migrations before seeding")
    machine.run("consolidate")
    page = open_page(machine, "review")
    steps = [("Always run migrations", "j"), ("Accept me", "a"), ("Reject me", "r"), ("Always run migrations", "a")]
    for title, key in steps:
        expect(page.locator(".detail h2")).to_contain_text(title)
        page.keyboard.press(key)
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert statuses(machine) == {
        "Accept me": "active",
        "Reject me": "rejected",
        "Run the migrations before seeding": "active",
        "Always run migrations before seeding": "merged",
    }


def test_a_key_decides_nothing_during_an_edit_and_a_late_answer_is_refused(machine, open_page):
    machine.add("Run the migrations before seeding")
    repeat = machine.add("Always run migrations before seeding")
    machine.run("consolidate")
    page = open_page(machine, "review")
    page.get_by_role("button", name="Edit").click()
    page.get_by_role("button", name="Cancel").press("a")
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("button", name="Keep both")).to_be_visible()

    # A hidden page does not catch up, so it still shows the question after its answer.
    page.evaluate("Object.defineProperty(document, 'hidden', { value: true })")
    machine.run("review", "reject", repeat)
    page.get_by_role("button", name="Keep both").click()
    expect(page.get_by_text("settled meanwhile")).to_be_visible()
    assert set(statuses(machine).values()) == {"active"}


def test_a_patch_is_read_side_by_side_approved_and_rolled_back(machine, open_page):
    app = repository(machine.home / "app")
    (app / "AGENTS.md").write_text("# App\n")
    machine.configure(reflection={"gate_command": ["test", "-e", "fixed"]})
    machine.run("patch", "propose", machine.add("Use pnpm, never npm", "--project", app), cwd=app)
    page = open_page(machine, "review")
    expect(page.get_by_text("The gate did not pass")).to_be_visible()
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    (app / "fixed").touch()
    page.get_by_role("button", name="Run the gate").click()
    page.get_by_role("dialog").get_by_role("button", name="Run").click()
    expect(page.locator("td.added", has_text="Use pnpm, never npm")).to_be_visible()
    expect(page.locator(".diff td", has_text="# App")).to_have_count(2)
    expect(page.get_by_text("The gate passed")).to_be_visible()
    for button, confirmation, done, is_applied in (
        ("Approve", "Apply", "Applied.", True),
        ("Roll back", "Roll back", "Rolled back.", False),
    ):
        page.get_by_role("button", name=button).click()
        page.get_by_role("dialog").get_by_role("button", name=confirmation).click()
        expect(page.get_by_text(done, exact=True)).to_be_visible()
        assert ("pnpm" in (app / "AGENTS.md").read_text()) == is_applied


def test_without_mdns_the_invitation_carries_the_address(machines, open_page):
    laptop, desktop = (machines(name, sync={"mdns": False}) for name in ("laptop", "desktop"))
    page = open_page(laptop, "devices")
    page.get_by_role("button", name="Invite a device").click()
    assert "Paired with laptop" in desktop.run(*shlex.split(page.locator(".copyable pre").inner_text())[1:]).stdout


def test_a_second_daemon_is_invited_seen_live_and_revoked(machines, open_page):
    laptop, desktop = machines("laptop"), machines("desktop")
    lesson = laptop.add("Use pnpm")
    page = open_page(laptop, "devices")
    page.get_by_role("button", name="Invite a device").click()
    desktop.run(*page.locator(".copyable pre").inner_text().split()[1:])
    expect(page.get_by_role("listitem").filter(has_text="desktop")).to_contain_text("Connected")

    page.get_by_role("link", name="Lessons").click()
    page.locator(".item").click()
    expect(page.get_by_text("Strength 30")).to_be_visible()
    desktop.run("rate", lesson, "useful")
    expect(page.get_by_text("Strength 40")).to_be_visible()
    expect(page.locator(".chart .mark title")).to_contain_text("useful 1× on desktop")

    desktop.run("down")
    laptop.run("edit", lesson, "--title", "Use pnpm 9")
    laptop.run("down")
    desktop.run("edit", lesson, "--title", "Use pnpm 10")
    laptop.run("sync")
    page = open_page(laptop, "review")
    expect(page.locator(".versions blockquote")).to_have_count(2)
    page.keyboard.press("1")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert laptop.titles() == ["Use pnpm 9"]

    page.get_by_role("link", name="Devices").click()
    page.get_by_role("button", name="Revoke").click()
    page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("No other device yet")).to_be_visible()


def test_an_error_is_acknowledged_and_the_page_outlives_a_change_of_settings(machine, open_page):
    machine.run("errors", "append", "The import failed.")
    page = open_page(machine, "overview")
    machine.configure(core={"batch_size": 3})
    machine.add("Use pnpm")
    expect(page.locator(".tile.active b")).to_have_text("1")
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.get_by_text("No errors")).to_be_visible()
