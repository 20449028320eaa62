import aiohttp
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.clients import attribute, post
from tests.support.history import repository

PNPM = "Install dependencies with pnpm, never npm"
QUERY = {"query": "install the dependencies with npm"}


def test_match_follows_its_contract(machine):
    lesson = machine.add(PNPM)
    found = {"pointers": [{"id": lesson, "title": PNPM, "score": None}], "degraded": True}
    nothing = (200, {"pointers": [], "degraded": True})
    assert post(machine, "/match", QUERY | {"project": "unheard-of", "session_id": "s"}) == (200, found)
    assert post(machine, "/match", QUERY | {"exclude": [lesson]}) == nothing
    for blank in ({}, {"query": " "}, {"query": None}):
        assert post(machine, "/match", blank) == (400, {"error": "query required"})
    for malformed in (b"{", b"\xff", [], QUERY | {"exclude": lesson}, b"[" * 100_000):
        assert post(machine, "/match", malformed) == nothing
    stats = machine.json("stats")
    assert (stats["matches"]["calls"], stats["matches"]["over_floor"], stats["injections"]) == (7, 2, 0)


def test_a_name_that_two_projects_have_stands_for_neither(machine):
    for owner in ("ann", "bob"):
        checkout = repository(machine.home / owner / "app", f"git@example.com:{owner}/app.git")
        lesson = machine.add(PNPM, "--project", str(checkout))
    assert post(machine, "/match", QUERY | {"project": "app"}) == (200, {"pointers": [], "degraded": True})
    use = {"lesson_id": lesson, "project": "app", "session_id": "s", "action": "judge_useful"}
    assert post(machine, "/attribution", {"records": [use]}) == (200, {"recorded": 1, "skipped": 0})
    complaints = [error["source"] for error in machine.json("errors") if "names 2 projects" in error["message"]]
    assert sorted(complaints) == ["attribution", "match"]


def test_attribution_follows_its_contract(machine):
    lesson = machine.add(PNPM)
    use = {"lesson_id": lesson, "project": "app", "session_id": "s"}
    records = [
        use | {"action": "judge_useful", "kind": "judge_not_useful"},
        use | {"kind": "retrieve"},
        use | {"action": "inject"},
        use | {"action": "judge_useful", "project": "another spelling"},
        use | {"action": "retrieve"},
        use | {"action": "inject", "lesson_id": "f" * 32},
        {"action": "inject"},
        "rubbish",
    ]
    assert post(machine, "/attribution", {"records": records}) == (200, {"recorded": 3, "skipped": 5})
    assert post(machine, "/attribution", {"records": 5}) == (200, {"recorded": 0, "skipped": 0})
    assert machine.json("show", lesson)["strength"] == 41
    stats = machine.json("stats")
    assert [stats[key] for key in ("injections", "retrievals", "verdicts", "coverage")] == [1, 1, 1, 1.0]
    assert (stats["projects"][0]["name"], stats["devices"][0]["name"]) == ("app", "laptop")
    assert "1 verdict: 1 useful" in machine.run("stats").stdout
    machine.configure(core={"attribution_enabled": False})
    machine.run("list")
    assert attribute(machine, lesson, "judge_useful", "t") == {"recorded": 0, "skipped": 0}


@pytest.fixture
def port(machines):
    machine = machines(http={"enabled": True}, core={"mcp_port": 0})
    machine.environment["REFLECT_MCP_TOKEN"] = "reader"
    lesson = machine.add(PNPM)
    writer = (machine.data / "tokens.env").read_text().strip().removeprefix("REFLECT_MCP_WORKER_TOKEN=")
    return machine, lesson, machine.json("status")["http"]["url"], writer


async def test_the_port_needs_a_token_and_its_own_host(port):
    _, _, url, writer = port

    async def status(route, token, **headers):
        async with aiohttp.request(
            "POST", url + route, json=QUERY, headers={"Authorization": token, **headers}
        ) as reply:
            return reply.status

    assert [await status("/match", token) for token in ("", "Bearer wrong", "Bearer reader")] == [401, 401, 200]
    assert [await status("/attribution", f"Bearer {token}") for token in ("reader", writer)] == [403, 200]
    assert await status("/match", "Bearer reader", Host="elsewhere.example") == 403
    assert await status("/match", "Bearer reader", Origin="https://elsewhere.example") == 403
    assert await status("/api/lessons/listing", f"Bearer {writer}") == 404


async def test_the_official_client_uses_the_port_and_only_the_worker_token_writes(port):
    machine, lesson, url, writer = port
    for token, strength in (("reader", 30), (writer, 41)):
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http,
            Client(streamable_http_client(f"{url}/mcp", http_client=http)) as client,
        ):
            assert len((await client.list_tools()).tools) == 4
            assert lesson in (await client.call_tool("search_lessons", {"query": "pnpm"})).content[0].text
            assert (await client.call_tool("rate_lessons", {"useful": [lesson]})).is_error == (token == "reader")
        assert machine.json("show", lesson)["strength"] == strength


def test_the_error_sink_deduplicates_counts_and_acknowledges(machine):
    for _ in range(2):
        added = machine.json(
            "errors", "append", "It broke.", "--source", "cron", "--context", '{"password": "hunter22"}'
        )
    assert (added["count"], added["context"]) == (2, {"password": "[redacted]"})
    assert (machine.run("errors", "count").stdout, machine.json("status")["errors"]) == ("1\n", 1)
    machine.run("errors", "ack")
    assert (machine.json("errors", "count"), machine.run("errors").stdout) == (0, "No errors.\n")


def test_half_an_emoji_costs_a_plugin_nothing(machine):
    lesson = machine.add("Install dependencies with pnpm")
    reply = post(machine, "/match", {"query": "install dependencies with pnpm \ud83d", "exclude": [7]})[1]
    assert [pointer["id"] for pointer in reply["pointers"]] == [lesson]
    records = [{"lesson_id": "\ud83d"}, {"lesson_id": lesson, "action": "inject", "session_id": "s"}]
    assert post(machine, "/attribution", {"records": records})[1] == {"recorded": 1, "skipped": 1}


def test_a_numeric_secret_in_an_errors_context_is_removed(machine):
    added = machine.json("errors", "append", "Login failed", "--context", '{"password": 918273, "tries": 3}')
    assert added["context"] == {"password": "[redacted]", "tries": 3}
