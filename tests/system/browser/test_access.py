import asyncio
import json
import select
import subprocess

import aiohttp

from reflectd.cli.client.rpc import request
from reflectd.daemon.dashboard.operations import UiOperations
from reflectd.daemon.dashboard.server import Dashboard, DashboardAccess
from tests.support.machines import COMMAND, eventually


async def fetch(method, url, **headers):
    async with aiohttp.request(method, url, headers=headers, allow_redirects=False) as reply:
        return reply.status, await reply.text()


async def test_nothing_is_served_without_the_token_or_to_another_site(machine):
    url = machine.json("ui")["url"]
    base, _, token = url.partition("/?token=")
    bearer, status = {"Authorization": f"Bearer {token}"}, f"{base}/api/status/show"
    attempts = {
        ("GET", url): [({}, 200), ({"Host": "elsewhere.example"}, 403)],
        ("GET", f"{base}/"): [({}, 401)],
        ("GET", f"{base}/events"): [({}, 401)],
        ("GET", f"{base}/static/..%2Fserver.py"): [({}, 404)],
        ("POST", f"{status}?token={token}"): [({}, 401), ({"Cookie": f"token={token}"}, 401)],
        ("POST", status): [(bearer, 200), (bearer | {"Origin": "http://127.0.0.1:1"}, 403)],
    }
    for (method, target), cases in attempts.items():
        for headers, expected in cases:
            assert (await fetch(method, target, **headers))[0] == expected, (target, headers)
    assert "cannot do data/backup" in (await fetch("POST", f"{base}/api/data/backup", **bearer))[1]


async def test_the_link_that_a_browser_is_started_with_works_once(machine):
    machine.run("list")
    once = request("ui/open", {}, 30, socket=machine.json("status")["socket"])["once"]
    assert [(await fetch("GET", once))[0] for _ in range(2)] == [303, 401]


async def test_two_commands_at_once_get_the_same_link():
    dashboard = Dashboard(DashboardAccess(), [])
    try:
        first, second = await asyncio.gather(*(UiOperations(dashboard).open() for _ in range(2)))
        assert first["url"] == second["url"] and (await fetch("GET", first["url"]))[0] == 200
    finally:
        await dashboard.close()


def test_events_prints_lesson_sync_and_job_events_as_lines(machines):
    laptop, desktop = machines("laptop"), machines("desktop")
    desktop.pair_with(laptop)
    seen = {}
    with subprocess.Popen([COMMAND, "events"], env=laptop.environment, stdout=subprocess.PIPE) as listener:
        try:
            # Nothing says when it has begun to listen, so jobs are run until it shows one.
            eventually(lambda: laptop.run("lifecycle") and select.select([listener.stdout], [], [], 0.2)[0])
            lesson = desktop.add("Use pnpm")
            desktop.run("rate", lesson, "useful")
            while "LessonRated" not in seen:
                event = json.loads(listener.stdout.readline())
                seen[event["type"]] = event
        finally:
            listener.terminate()
    assert seen.keys() >= {"JobFinished", "RecordsSynced", "LessonChanged"}
    assert (seen["LessonRated"]["id"], seen["LessonRated"]["action"]) == (lesson, "useful")
