from tests.support.machines import eventually


def view(machine):
    return sorted((each["id"], each["title"], each["strength"]) for each in machine.json("list", "--all"))


def level(*machines):
    return len({machine.json("status")["digest"] for machine in machines}) == 1


def test_two_daemons_pair_by_mdns_and_converge_after_writing_apart(machines):
    desk, laptop = machines("desk"), machines("laptop")
    shared = desk.add("Use pnpm, never npm")
    printed = next(line for line in desk.run("invite").stdout.splitlines() if "reflectd join" in line)
    assert "--address" not in printed
    assert "Paired with desk" in laptop.run(*printed.split()[1:]).stdout
    assert laptop.json("search", "pnpm")[0]["id"] == shared

    laptop.run("down")
    desk.add("Run the tests with make test")
    desk.run("rate", shared, "useful", "--session", "on the desk")
    desk.run("rate", shared, "useful", "--session", "on both")
    assert "laptop" in desk.run("sync", status=1).stderr
    assert "refuses connections" in desk.json("peers")[0]["last_error"]

    desk.run("down")
    laptop.add("Commit messages are imperative")
    laptop.run("rate", shared, "useful", "--session", "on the laptop")
    laptop.run("rate", shared, "useful", "--session", "on both")

    desk.run("peers")  # starts its daemon
    eventually(lambda: level(desk, laptop))
    assert view(desk) == view(laptop) and len(view(desk)) == 3
    assert desk.json("show", shared)["strength"] == 30 + 3 * 10
    assert [(each["name"], each["reached"]) for each in desk.json("sync")] == [("laptop", True)]
    [peer] = desk.json("status")["peers"]
    assert peer["connected"] and peer["last_sync"].endswith("Z") and peer["last_error"] is None


def test_two_groups_merge_only_with_the_persons_word(machines):
    desk, laptop, work, server = map(machines, ["desk", "laptop", "work", "server"])
    laptop.pair_with(desk)
    server.pair_with(work)
    laptop.add("Use pnpm, never npm")
    code = desk.json("invite")["code"]
    asked = work.run("join", code, status=1).stderr
    assert all(word in asked for word in ("desk", "laptop", "work", "server", "--yes"))
    assert [peer["name"] for peer in work.json("peers")] == ["server"]
    assert work.json("join", code, "--yes")["joined"]
    eventually(lambda: server.titles() == ["Use pnpm, never npm"])


def test_a_revoked_machine_is_told_and_comes_back_under_a_new_key(machines):
    desk, laptop = machines("desk"), machines("laptop")
    assert "No other machine" in desk.run("sync").stdout
    assert "not an invite code" in laptop.run("join", "1234", status=1).stderr
    laptop.add("Use pnpm, never npm")
    laptop.pair_with(desk)
    assert "reflectd leave" in desk.run("revoke", "desk", status=1).stderr
    assert "What it wrote stays" in desk.run("revoke", "laptop").stdout
    assert "revoked by desk" in desk.run("peers").stdout and desk.json("peers") == []
    [former] = desk.json("peers", "--revoked")
    assert desk.json("status")["revoked"] == [former] and former["at"].endswith("Z")

    laptop.add("Commit messages are imperative")
    assert "revoked by desk" in laptop.run("sync", status=1).stderr
    assert "revoked by desk" in laptop.run("peers").stdout
    assert desk.titles() == ["Use pnpm, never npm"]

    assert "kept the lessons" in laptop.run("leave").stdout
    laptop.pair_with(desk)
    eventually(lambda: level(desk, laptop))
    assert view(desk) == view(laptop) and len(view(desk)) == 2


def test_a_machine_revoked_offline_by_its_only_peer_gets_a_hint_and_then_the_reason(machines):
    desk, laptop = machines("desk"), machines("laptop")
    laptop.pair_with(desk)
    laptop.run("down")
    eventually(lambda: not desk.json("peers")[0]["connected"])
    assert "run `reflectd leave` there" in desk.run("revoke", "laptop").stdout
    # Unpaired again, the desk keeps no port open, not even to explain.
    eventually(lambda: "may have revoked this device" in laptop.run("sync", status=1).stderr)
    assert "reflectd leave" in laptop.run("doctor", status=1).stdout
    invitation = desk.json("invite")
    refused = laptop.run("join", invitation["code"], "--address", invitation["addresses"][0], status=1)
    assert "revoked by desk" in refused.stderr


def test_a_timeout_that_is_no_number_is_bad_usage(machine):
    assert "--timeout" in machine.run("sync", "--timeout", "nan", status=2).stderr
