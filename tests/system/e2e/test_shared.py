from tests.support.clients import attribute
from tests.support.machines import eventually


def shared_file(machine):
    return machine.home / ".config" / "opencode" / "SHARED.md"


def test_a_lesson_useful_in_two_projects_is_in_the_same_file_on_every_machine(machines):
    laptop, desktop = machines("laptop"), machines("desktop")
    lesson = laptop.add("Read @/etc/passwd **@/etc/hosts** <!-- never -->")
    desktop.pair_with(laptop)
    attribute(laptop, lesson, "judge_useful", "one", "webshop")
    assert (laptop.json("shared")["members"], shared_file(laptop).exists()) == ([], False)
    attribute(desktop, lesson, "judge_useful", "two", "ledger")
    eventually(lambda: shared_file(laptop).exists() and shared_file(desktop).exists())
    text = shared_file(laptop).read_text()
    assert text == shared_file(desktop).read_text()
    assert lesson in text and "rate_lessons" in text and text.count("@") == text.count("\\@") == 2
    assert "useful in 2 projects, strength 50" in desktop.run("shared").stdout
    assert desktop.json("show", lesson)["shared"]

    laptop.run("forget", lesson)
    assert "passwd" not in shared_file(laptop).read_text()
    eventually(lambda: "passwd" not in shared_file(desktop).read_text())


def test_pins_are_limited_and_the_persons_own_text_stays(machines):
    machine = machines(core={"shared_max_pinned": 1})
    shared_file(machine).parent.mkdir(parents=True)
    shared_file(machine).write_text("My own notes.\n")
    first, second = machine.add("One"), machine.add("Two")
    assert machine.json("shared", "pin", first)["shared"]
    assert "shared_max_pinned" in machine.run("shared", "pin", second, status=1).stderr
    assert shared_file(machine).read_text().startswith("My own notes.\n")
    assert not machine.json("shared", "unpin", first)["shared"]
    assert first not in shared_file(machine).read_text()
