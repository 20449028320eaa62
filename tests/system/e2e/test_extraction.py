import json
import subprocess
import threading
import time

import pytest

from reflectd.cli.client.connection import Connection
from reflectd.cli.client.rpc import request
from tests.support.extraction import NOTHING, lesson, lessons
from tests.support.history import START, Transcript
from tests.support.machines import COMMAND, eventually
from tests.support.scripted_model import HANG, ScriptedModel

SAID = "The staging box only answers over the VPN."
FOUND = lessons(lesson("Connect to the VPN for staging", SAID))


@pytest.fixture
def server(machine):
    with ScriptedModel(otherwise=NOTHING) as server:
        machine.configure(model=server.settings)
        yield server


def talk(machine, count):
    """In a project each, so that each takes a call."""
    return [Transcript(machine.home, f"/demo/{n}", at=START + 60 * n).person(f"{SAID} Task {n}.") for n in range(count)]


def tasks(server):
    return [int(each.text.partition("Task ")[2][0]) for each in server.requests]


def test_without_a_model_the_backlog_has_a_price_and_reflect_says_what_to_do(machine):
    first, _ = talk(machine, 2)
    first.fork(machine.home)
    assert "reflectd setup model" in machine.run("reflect", status=1).stderr
    before = ask(machine, "learning/estimate")
    assert (before["episodes"], before["tokens"] > 2000) == (2, True)
    assert machine.json("run")["conversations"] == 2
    assert ask(machine, "learning/estimate") == before


def ask(machine, operation):
    return request(operation, {}, 30, socket=machine.json("status")["socket"])


def test_run_tells_its_outcomes_apart_and_spends_only_on_the_given_paths(machine, server):
    machine.configure(model={"daily_calls": 3})
    oldest, *_ = talk(machine, 3)
    assert machine.json("up", "--offline")["backlog"] == {"waiting": 3, "in_background": False}
    server.replies += [FOUND, "rubbish"]
    assert "Connect to the VPN for staging" in machine.run("run", oldest.path).stdout
    assert tasks(server) == [0]
    assert machine.json("run", oldest.path)["outcome"] == "nothing"
    assert machine.json("run", status=1)["outcome"] == "failed"
    waiting = machine.json("run")
    assert (waiting["outcome"], waiting["model"]["waiting"], tasks(server)) == ("waiting", 1, [0, 2, 1])
    assert "budget is spent" in machine.run("run").stdout
    assert all(text in machine.run("status").stdout for text in ("calls,", "waiting for budget"))


def test_a_kill_repeats_only_the_call_in_flight(machine, server):
    talk(machine, 3)
    server.replies += [FOUND, HANG]
    with subprocess.Popen([COMMAND, "run"], env=machine.environment, cwd=machine.home) as command:
        try:
            eventually(lambda: len(server.requests) == 2)
        finally:
            machine.kill()
    assert command.returncode == 1
    machine.run("run")
    assert tasks(server) == [2, 1, 1, 0]
    assert [each["strength"] for each in machine.json("list")] == [30]


def test_a_slow_model_holds_up_neither_up_nor_reading_nor_a_command(machine, server):
    machine.configure(schedule={"enabled": True})
    oldest, *_ = talk(machine, 3)
    answer = threading.Event()
    server.replies.append(lambda _: answer.wait(60) and NOTHING)
    assert "in the background" in machine.run("up", "--offline").stdout
    eventually(lambda: server.requests)
    Transcript(machine.home).person("From now on use tabs in Makefiles.")
    assert machine.json("up", "--offline")["learned"] == 1
    with Connection(
        "/api/learning/extract",
        json.dumps({"paths": [str(oldest.path)]}).encode(),
        30,
        path=machine.json("status")["socket"],
    ) as waiting:
        waiting.skip_head()
        machine.run("status")
        answer.set()
        while "result" not in json.loads(waiting.line()):
            pass
    assert tasks(server)[:2] == [2, 0]


def test_forgetting_leaves_no_words_in_an_insight_or_of_one(machine, server):
    for number in range(2):
        Transcript(machine.home).person(f"Never deploy from the zebrahost{number} box. Staging was down again.")
    machine.run("run")
    evidence = [{"episode": 1, "quote": "zebrahost0 box. Staging"}, {"episode": 2, "quote": "Staging was down"}]
    evidence += [{"episode": 2, "quote": "zebrahost0 box. Staging"}, {"episode": 1, "quote": "Staging was down"}]
    server.replies.append({"insights": [{"title": "Ping staging with quokkaping", "evidence": evidence}]})
    assert "1 new insight" in machine.run("reflect").stdout
    ids = {each["title"]: each["id"] for each in machine.json("list")}
    machine.run("forget", ids["Never deploy from the zebrahost0 box"], "--yes")
    assert machine.files_holding("zebrahost0") == []
    machine.run("forget", ids["Ping staging with quokkaping"], "--yes")
    assert machine.files_holding("quokkaping") == machine.files_holding("Staging was down") == []


def test_reading_history_again_pays_for_nothing_twice(machine, server):
    talk(machine, 2)
    machine.run("run")
    machine.run("run", "--again")
    assert tasks(server) == [1, 0]


def test_outside_its_hours_the_model_works_only_on_command(machine, server):
    hour = time.gmtime().tm_hour
    hours = f"{(hour + 3) % 24:02}:00-{(hour + 4) % 24:02}:00"
    machine.environment["TZ"] = "UTC"
    machine.configure(schedule={"enabled": True, "model_hours": hours})
    talk(machine, 1)

    assert f"1 conversation during {hours}" in machine.run("up", "--offline").stdout
    status = machine.json("status")
    assert {status["next_runs"][job][11:16] for job in ("extract", "reflect", "consolidate")} == {hours[:5]}
    assert not server.requests
    assert machine.json("run")["model"]["calls"] == 1
