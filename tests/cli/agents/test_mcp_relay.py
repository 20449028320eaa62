import json

import pytest
from mcp import Client, StdioServerParameters

from tests.support.clients import post
from tests.support.hooks import AILMENTS, impostor
from tests.support.machines import COMMAND

TOOLS = ["search_lessons", "get_lessons", "rate_lessons", "add_lesson"]
SEARCH = {"id": 1, "method": "tools/call", "params": {"name": "search_lessons", "arguments": {"query": "pnpm"}}}


def client(machine, **environment):
    environment = machine.environment | environment
    return Client(StdioServerParameters(command=COMMAND, args=["mcp"], env=environment, cwd=machine.home))


def replies(machine, *messages, **options):
    lines = [each if isinstance(each, str) else json.dumps({"jsonrpc": "2.0"} | each) for each in messages]
    done = machine.run("mcp", stdin="\n".join(lines), **options)
    assert done.stderr == ""
    return [json.loads(line) for line in done.stdout.splitlines()]


async def test_the_official_client_uses_the_tools_across_a_restart(machine):
    async with client(machine, CLAUDE_CODE_SESSION_ID="talk-1") as session:
        assert [tool.name for tool in (await session.list_tools()).tools] == TOOLS
        assert not (await session.call_tool("search_lessons", {"query": "pnpm"})).is_error
        lesson = machine.add("Use pnpm, never npm")
        machine.kill()
        assert "Use pnpm" in (await session.call_tool("get_lessons", {"ids": [lesson]})).content[0].text
        before = machine.json("show", lesson)["strength"]
        machine.run("down")
        for _ in range(2):
            assert not (await session.call_tool("rate_lessons", {"useful": [lesson]})).is_error
    assert machine.json("show", lesson)["strength"] == before + 10


async def test_a_worker_is_offered_nothing(machine):
    async with client(machine, REFLECTD_WORKER="1") as session:
        assert (await session.list_tools()).tools == []
    assert replies(machine, SEARCH, REFLECTD_WORKER="1")[0]["error"]["code"] == -32602
    assert machine.pid is None


def test_it_answers_for_itself_while_the_daemon_is_frozen(machine):
    wanted = ["2025-06-18", "2031-01-01"]
    with impostor(machine, AILMENTS["frozen"]):
        old, new, ping, discover = replies(
            machine,
            *({"id": each, "method": "initialize", "params": {"protocolVersion": each}} for each in wanted),
            {"method": "notifications/initialized"},
            {"id": 0, "method": "ping"},
            {"id": 1, "method": "server/discover"},
        )
    assert [each["result"]["protocolVersion"] for each in (old, new)] == ["2025-06-18", "2025-11-25"]
    assert "rate_lessons" in old["result"]["instructions"]
    assert ping == {"jsonrpc": "2.0", "id": 0, "result": {}}
    assert discover["error"]["code"] == -32601


def test_malformed_lines_get_errors_and_the_relay_goes_on(machine):
    lines = ["{not json", "[" * 100_000, "", "[]", "7", {"id": 3}, {"id": 4, "method": "tools/call", "params": []}]
    with impostor(machine, AILMENTS["frozen"]):
        *refusals, ping = replies(machine, *lines, {"id": 5, "method": "ping"})
    codes = [(None, -32700), (None, -32700), (None, -32600), (None, -32600), (3, -32600), (4, -32602)]
    assert [(each["id"], each["error"]["code"]) for each in refusals] == codes
    assert ping["result"] == {}


@pytest.mark.parametrize("through", ["the relay", "the daemon's route"])
def test_a_batch_gets_one_list_with_a_reply_to_each_request(machine, through):
    machine.add("Use pnpm")
    notification, hello = {"method": "notifications/initialized"}, {"id": 3, "method": "initialize"}
    silent, mixed = (
        [{"jsonrpc": "2.0"} | each for each in batch]
        for batch in (
            [notification, {"id": 9, "result": {}}],
            [SEARCH, notification, {"id": 2, "method": "ping"}, hello],
        )
    )
    if through == "the relay":
        [answers] = replies(machine, json.dumps(silent), json.dumps([*mixed, 7]))
    else:
        accept = {"Accept": "application/json, text/event-stream"}
        assert post(machine, "/mcp", silent, **accept) == (202, None)
        assert [post(machine, "/mcp", batch, **accept)[0] for batch in ([], silent * 51)] == [400, 400]
        _, answers = post(machine, "/mcp", [*mixed, 7], **accept)
    search, ping, *refusals = answers
    assert search["id"] == 1 and "Use pnpm" in search["result"]["content"][0]["text"]
    assert ping == {"jsonrpc": "2.0", "id": 2, "result": {}}
    assert [(each["id"], each["error"]["code"]) for each in refusals] == [(3, -32600), (None, -32600)]


def test_a_call_carries_its_directory_conversation_and_meta(machine):
    def answer(connection, _):
        connection.sendall(b'HTTP/1.0 200 OK\r\n\r\n{"id": 1,\n "result": {"content": []}}')

    call = SEARCH | {"params": SEARCH["params"] | {"_meta": {"threadId": "t"}}}
    with impostor(machine, answer) as requests:
        [reply] = replies(machine, call, CLAUDE_PROJECT_DIR="/srv/café\nbar", CLAUDE_CODE_SESSION_ID="talk-1")
    assert reply["result"] == {"content": []}
    head, body = next(each for each in requests if b"tools/call" in each).split(b"\r\n\r\n")
    assert {b"X-Reflectd-Directory: /srv/caf%C3%A9%0Abar", b"X-Reflectd-Conversation: talk-1"} < {*head.splitlines()}
    assert json.loads(body)["params"] == call["params"]


@pytest.mark.parametrize("ailment", ["an error page", "cut short", "an order to block", "deep nesting"])
def test_rubbish_from_the_daemon_is_a_tool_error(machine, ailment):
    with impostor(machine, AILMENTS[ailment]):
        [reply] = replies(machine, SEARCH)
    assert reply["result"]["isError"] and "reflectd doctor" in reply["result"]["content"][0]["text"]


def test_a_daemon_that_cannot_start_is_a_tool_error_with_the_reason(machine):
    machine.configure(sync={"port": "many"})
    [reply] = replies(machine, SEARCH)
    assert reply["result"]["isError"] and "sync.port" in reply["result"]["content"][0]["text"]
