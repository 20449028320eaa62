from tests.support.scripted_model import ScriptedModel


def test_a_suggested_merge_is_reviewed_and_undone_from_the_command_line(machine):
    machine.add("Run the migrations before seeding")
    repeat = machine.add("Always run migrations before seeding")
    assert machine.json("consolidate")["suggested"] == 1
    assert "may repeat" in machine.run("review").stdout
    assert machine.json("review", "accept", repeat)["status"] == "merged"
    assert machine.json("restore", repeat)["status"] == "active"


def test_search_finds_a_fix_from_its_symptom_and_show_lists_it(machine):
    symptom = machine.add("Long queries die with ECONNRESET behind `pgbouncer`")
    fix = machine.add("Use port 5432 to bypass `pgbouncer` for migrations")
    assert [lesson["id"] for lesson in machine.json("search", "Error: read ECONNRESET")] == [symptom, fix]
    assert "bypass `pgbouncer` for migrations  through pgbouncer" in machine.run("show", symptom).stdout


def test_a_model_merges_paraphrases_from_two_machines_within_its_caps(machines):
    laptop, desktop = machines("laptop"), machines("desktop")
    kept, repeat = laptop.add("Install packages with pnpm"), desktop.add("Dependencies go through pnpm")
    desktop.pair_with(laptop)
    desktop.run("sync")
    with ScriptedModel("rubbish", {"duplicates": [{"lessons": [2, 1]}], "outdated": []}) as server:
        laptop.configure(model=server.settings | {"daily_calls": 1})
        assert laptop.json("consolidate", status=1)["outcome"] == "failed"
        assert "budget is spent" in laptop.run("consolidate").stdout
        laptop.configure(model={"daily_calls": 10})
        assert [laptop.json("consolidate")["merged"] for _ in range(2)] == [1, 0]
    assert len(server.requests) == 2
    desktop.run("sync")
    assert desktop.json("show", repeat)["merged_into"] == kept
