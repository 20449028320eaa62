"""How each host's events are understood, and what becomes of notes whose hook has left."""

import asyncio
import json
from pathlib import Path
from unittest.mock import ANY, call, create_autospec

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from reflectd.config.hosts import HOSTS
from reflectd.daemon.api.agents.hooks import HookRoutes
from reflectd.daemon.history.project_resolver import ProjectLocator
from reflectd.daemon.hosts.events import HookContext, Reply
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.recall.callers import Callers
from reflectd.daemon.recall.guard import Guard
from reflectd.daemon.recall.injection import ContextInjector
from reflectd.daemon.recall.live_learning import LiveLearner
from reflectd.daemon.recall.outbox import MAX_SIZE
from reflectd.daemon.recall.responder import Responder
from reflectd.daemon.runtime.error_reporting import ErrorReporter
from reflectd.daemon.runtime.pause import Pause
from tests.support.hooks import FAILED_COMMAND_EVENT, RECORDED, recorded
from tests.support.stores import new_store

hosts = pytest.mark.parametrize("host", ["claude-code", "codex"])


@pytest.fixture
def injector():
    injector = create_autospec(ContextInjector, instance=True)
    for name in ("start", "prompt", "failure"):
        getattr(injector, name).return_value = f"notes at {name}"
    injector.paths_used.return_value = ""
    return injector


@pytest.fixture
def failures():
    return create_autospec(ErrorReporter, instance=True)


@pytest.fixture
def guard():
    return create_autospec(Guard, instance=True)


@pytest.fixture
def callers():
    return Callers()


@pytest.fixture
def queued():
    return []


@pytest.fixture
async def client(injector, guard, callers, queued, failures):
    learner = create_autospec(LiveLearner, instance=True)
    learner.prompt.return_value, learner.command.return_value = Reply(), ""
    application, scopes = web.Application(), ProjectLookup(new_store(), ProjectLocator(Path.home()))
    store = new_store()
    pause = Pause(store.key_values, store.clock)
    responder = Responder(
        scopes, injector, learner, guard, callers, pause, ["reflect-worker"], lambda *each: queued.append(each)
    )
    application.add_routes(HookRoutes(responder, failures).routes())
    async with TestClient(TestServer(application)) as client:
        yield client


async def context(client, host, name, **changes):
    event = recorded(host, name, **changes)
    response = await client.post(f"/hook/{host}", json=event)
    if response.status == 204:
        return ""
    output = (await response.json())["hookSpecificOutput"]
    assert output["hookEventName"] == event["hook_event_name"]
    return output["additionalContext"]


@hosts
async def test_a_recorded_conversation_is_understood(client, injector, queued, host):
    names = ["SessionStart", "UserPromptSubmit", FAILED_COMMAND_EVENT[host], "PreCompact", "SessionStart compact"]
    given = [await context(client, host, name) for name in [*names, "SessionEnd"]]
    assert given == ["notes at start", "notes at prompt", "notes at failure", "", "notes at start", ""]
    assert {*names[:-1], "SessionEnd"} <= set(HOSTS[host].hook_events)
    first = recorded(host, "SessionStart")
    visit = HookContext(host, first["session_id"], "/home/dev/app", transcript=first["transcript_path"])
    assert [each for each in injector.mock_calls if each[0] != "paths_used"] == [
        call.start(visit, False),
        call.prompt(visit, "Add dayjs as a dependency with the package manager."),
        call.failure(visit, 'echo "psql: error: connection to server on port 5432 refused" >&2; exit 2', ANY),
        call.compacted(visit),
        call.start(visit, True),
    ]
    assert queued == [(visit.conversation, visit.transcript)] * 2
    assert "port 5432 refused" in injector.failure.call_args.args[2]


async def test_a_command_that_did_not_fail_gets_nothing(client, injector, tmp_path):
    await context(client, "codex", "PostToolUse success")
    for transcript in (None, str(tmp_path), str(tmp_path / "absent"), "nul\0"):
        await context(client, "codex", "PostToolUse", transcript_path=transcript)
    await context(client, "claude-code", "PostToolUseFailure", is_interrupt=True)
    await context(client, "claude-code", "SessionStart", hook_event_name="AnEventOfNextYear")
    assert {name for name, *_ in injector.mock_calls} == {"paths_used"}


async def test_a_subagents_call_is_announced_as_its_own(client, callers):
    assert await context(client, "claude-code", "PreToolUse", agent_id="a1", agent_type="Explore") == ""
    assert callers.conversation_of("", recorded("claude-code", "PreToolUse")["tool_use_id"]) == "a1"


async def test_a_worker_gets_nothing(client, injector, queued):
    for name in ("SessionStart", "UserPromptSubmit", "PostToolUseFailure", "SessionEnd"):
        assert await context(client, "claude-code", name, agent_type="reflect-worker") == ""
    assert injector.mock_calls == queued == []


async def test_only_the_persons_words_are_matched(client, injector):
    await context(client, "claude-code", "UserPromptSubmit", prompt="<ide_selection>x</ide_selection> Fix it \ud83d")
    assert injector.prompt.call_args.args[1] == "Fix it ?"


@pytest.mark.parametrize("body", ["", "{}", "[]", "{", json.dumps({"hook_event_name": "SessionEnd", "session_id": ""})])
async def test_what_is_not_an_event_is_refused(client, injector, body):
    assert (await client.post("/hook/codex", data=body)).status == 400
    assert injector.mock_calls == []


async def test_a_fault_goes_to_the_error_sink_and_not_to_the_agent(client, injector, failures):
    injector.prompt.side_effect = fault = OSError("disk full")
    assert await context(client, "codex", "UserPromptSubmit") == ""
    failures.report_exception.assert_called_once_with("hook/codex", fault)


async def abandon(client, step, notes, name="UserPromptSubmit", **changes):
    """Send an event, and leave while its answer is being chosen."""
    begun, left, finished = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def slowly(*_):
        begun.set()
        await left.wait()
        finished.set()
        return notes

    step.side_effect = slowly
    hook = asyncio.create_task(context(client, "claude-code", name, **changes))
    await begun.wait()
    hook.cancel()
    await client.post("/hook/codex", data="")  # by its reply, the server has seen the hook leave
    left.set()
    await asyncio.wait_for(finished.wait(), 30)
    step.side_effect = None


async def test_notes_that_came_too_late_go_with_the_conversations_next_event(client, injector):
    await abandon(client, injector.prompt, "late")
    assert await context(client, "claude-code", "PreToolUse") == ""
    assert await context(client, "claude-code", "UserPromptSubmit", session_id="another") == "notes at prompt"
    assert await context(client, "claude-code", "PostToolUseFailure") == "late\n\nnotes at failure"
    assert await context(client, "claude-code", "UserPromptSubmit") == "notes at prompt"


async def test_late_notes_do_not_push_a_reply_past_the_hosts_limit(client, injector):
    await abandon(client, injector.prompt, "x" * MAX_SIZE)
    assert await context(client, "claude-code", "PostToolUseFailure") == "x" * MAX_SIZE
    assert await context(client, "claude-code", "UserPromptSubmit") == "notes at failure\n\nnotes at prompt"


async def test_a_stop_that_came_too_late_is_taken_back_and_not_held(client, guard):
    command = {"tool_name": "Bash", "tool_input": {"command": "npm install"}}
    await abandon(client, guard.check, Reply("Stop", stops=True), "PreToolUse", **command)
    assert await context(client, "claude-code", "UserPromptSubmit") == "notes at prompt"
    guard.take_back.assert_called_once()


async def posted(client, route, event):
    response = await client.post(f"/hook/{route}", json=event)
    return await response.json() if response.status == 200 else None


async def test_geminis_opening_notes_go_with_the_first_prompt_and_after_a_compression(client, injector):
    prompt, compression = recorded("gemini", "BeforeAgent"), recorded("gemini", "PreCompress")
    sent = [
        recorded("gemini", "SessionStart"),
        prompt,
        compression,
        prompt,
        compression | {"trigger": "manual"},
        prompt,
    ]
    replies = [await posted(client, "gemini", event) for event in sent]
    both = "notes at start\n\nnotes at prompt"
    given = [reply and reply["hookSpecificOutput"]["additionalContext"] for reply in replies]
    assert given == [None, both, None, "notes at prompt", None, both]
    assert [each.args[1] for each in injector.start.call_args_list] == [False, True]


async def test_a_warning_that_gemini_would_drop_follows_the_command(client, guard):
    guard.check.return_value = Reply("Mind the gap.")
    assert await posted(client, "gemini", recorded("gemini", "BeforeTool")) is None
    after = await posted(client, "gemini", recorded("gemini", "AfterTool"))
    assert after["hookSpecificOutput"]["additionalContext"] == "Mind the gap.\n\nnotes at failure"


async def test_cursor_is_answered_in_its_own_terms_through_claude_codes_hook(client, injector, guard):
    guard.check.return_value = Reply("No.", stops=True)
    names = ("sessionStart", "beforeSubmitPrompt", "preToolUse", "postToolUse")
    assert [await posted(client, "claude-code", recorded("cursor", name)) for name in names] == [
        {"additional_context": "notes at start"},
        {"additional_context": "notes at prompt"},
        {"permission": "deny", "agent_message": "No.", "user_message": "No."},
        {"additional_context": "notes at failure"},
    ]
    visit = HookContext("cursor", recorded("cursor", "sessionStart")["conversation_id"], "/home/dev/app")
    injector.failure.assert_called_once_with(visit, "echo out; echo err >&2; exit 3", "out\nerr")


CODEX_COMMAND = recorded("codex", "PostToolUse", hook_event_name="PreToolUse")
BORROWED = {
    "codex": (CODEX_COMMAND, CODEX_COMMAND),
    "copilot": (recorded("copilot", "preToolUse"), recorded("copilot", "Claude Code's PreToolUse")),
}


@pytest.mark.parametrize("order", [1, -1], ids=["its own first", "its own last"])
@pytest.mark.parametrize("host", BORROWED)
async def test_an_event_that_also_comes_through_claude_codes_hook_is_handled_once(client, guard, host, order):
    guard.check.return_value = Reply()
    for times in (1, 2):  # the same command again is a new event
        for route, event in list(zip((host, "claude-code"), BORROWED[host], strict=True))[::order]:
            await posted(client, route, event)
        assert guard.check.call_count == times


async def test_codex_is_known_through_a_copy_of_claude_codes_hook(client, injector):
    await posted(client, "claude-code", recorded("codex", "PostToolUse"))
    assert injector.failure.call_args.args[0].host == "codex"


async def test_codexs_own_workers_get_nothing_and_their_conversation_still_does(client, injector, tmp_path):
    case = json.loads((RECORDED.parent / "cases/codex-reviewer-gets-lessons/in/event.json").read_text())
    rollout = tmp_path / "rollout-1.jsonl"
    meta = {"id": "1", "source": {"subagent": {"other": "guardian"}}}
    rollout.write_text(json.dumps({"type": "session_meta", "payload": meta}) + "\n")
    persons = case | {"model": "gpt"}
    hidden = [
        case,
        case | {"hook_event_name": "SessionStart"},
        persons | {"prompt": "The following is the Codex agent history whose request action you are assessing."},
        persons | {"transcript_path": str(rollout)},
    ]
    assert [await posted(client, "codex", event) for event in hidden] == [None] * 4 and not injector.mock_calls
    assert await posted(client, "codex", persons)
