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
