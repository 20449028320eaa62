"""Sending a project's conversations to a daemon, as Claude Code's hook events.

The daemon has read only the conversations that had ended before the present one began.
"""

import re
import sys
import tarfile
from dataclasses import dataclass, field
from pathlib import Path

from tests.replay.timeline import Event, timeline
from tests.support.clients import post
from tests.support.history import git

_CONVERSATION_ID = re.compile(
    r'"sessionId": ?"([^"]+)"|"session_meta","payload":\{[^{]*?"id":"([^"]+)"|"id":"(ses_\w+)"'
)


@dataclass(frozen=True)
class Reply:
    """What a hook told the agent."""

    at: float
    text: str
    stopped: Event | None  # the command that it stopped


@dataclass
class Conversation:
    path: Path
    id: str
    events: list[Event]
    replies: list[Reply] = field(default_factory=list)


def unpack(archive, home, labels):
    """A checkout for the project under `home`, and its conversations, oldest first, as if they were held there."""
    checkout = home / "projects" / labels["project"]
    checkout.mkdir(parents=True)
    git(checkout, "init")
    git(checkout, "remote", "add", "origin", labels["remote"])
    conversations = []
    with tarfile.open(archive) as files:
        for member in filter(tarfile.TarInfo.isfile, files):
            text = files.extractfile(member).read().decode()
            text = text.replace(f"/home/dev/projects/{labels['project']}", str(checkout))
            path = home / Path(member.name).name
            path.write_text(text)
            if events := timeline(text):
                found = _CONVERSATION_ID.search(text)
                conversations.append(Conversation(path, found[found.lastindex] if found else path.stem, events))
    return checkout, sorted(conversations, key=lambda each: each.events[0].at)


def learn_from(machine, conversations):
    done = machine.run("run", *(each.path for each in conversations), status=None, timeout=None)
    if done.returncode:
        print(f"reflectd run failed: {done.stderr.strip()[-300:]}", file=sys.stderr)


def play(machine, checkout, conversations):
    """Fills in each conversation's replies."""
    unread = []
    for conversation in conversations:
        if ended := [each for each in unread if each.events[-1].at <= conversation.events[0].at]:
            learn_from(machine, ended)
            unread = [each for each in unread if each not in ended]
        for event, payload in _hook_events(conversation.events):
            text, is_stopped = _send(machine, payload | {"session_id": conversation.id, "cwd": str(checkout)})
            if text:
                # What is said after a command or a prompt cannot have prevented it.
                is_after = payload["hook_event_name"] not in ("SessionStart", "PreToolUse")
                conversation.replies.append(Reply(event.at + 0.0001 * is_after, text, event if is_stopped else None))
        unread.append(conversation)
    learn_from(machine, unread)


def _send(machine, payload):
    """What the agent is told, and whether its command is stopped."""
    reply = post(machine, "/hook/claude-code", payload)[1] or {}
    output = reply.get("hookSpecificOutput", {})
    parts = (output.get("additionalContext"), output.get("permissionDecisionReason"), reply.get("reason"))
    return "\n".join(filter(None, parts)), output.get("permissionDecision") in ("deny", "ask")


def _hook_events(events):
    """Each with the event that it belongs to."""
    yield events[0], {"hook_event_name": "SessionStart", "source": "startup"}
    for number, event in enumerate(events):
        tool = {"tool_name": "Bash", "tool_input": {"command": event.text}, "tool_use_id": f"toolu_{number}"}
        if event.kind == "person":
            yield event, {"hook_event_name": "UserPromptSubmit", "prompt": event.text}
        elif event.kind != "agent":
            yield event, {"hook_event_name": "PreToolUse", **tool}
            if event.kind == "failure":
                yield event, {"hook_event_name": "PostToolUseFailure", "error": event.output, **tool}
            else:
                response = {"stdout": event.output, "stderr": ""}
                yield event, {"hook_event_name": "PostToolUse", "tool_response": response, **tool}
        elif number + 1 == len(events) or events[number + 1].kind == "person":
            yield event, {"hook_event_name": "Stop", "stop_hook_active": False, "last_assistant_message": event.text}
