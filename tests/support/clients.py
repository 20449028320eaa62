"""What agents and plugins send to a running daemon."""

import json
import uuid
from urllib.parse import quote

from reflectd.cli.client.connection import Connection


def post(machine, route, body, **headers):
    """Status and decoded reply, over the daemon's socket."""
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    with Connection(route, data, 60, lines, machine.socket) as connection:
        status = int(connection.line().split()[1])
        connection.skip_head()
        return status, json.loads(b"".join(iter(connection.line, b"")) or "null")


def call_tool(machine, name, conversation="relay", directory="", meta=None, **arguments):
    """The text that the model gets, and whether it is an error."""
    request = {"name": name, "arguments": arguments, "_meta": meta or {}}
    _, reply = post(
        machine,
        "/mcp",
        {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": request},
        Accept="application/json, text/event-stream",
        X_Reflectd_Conversation=conversation,
        X_Reflectd_Directory=quote(str(directory)),
    )
    return reply["result"]["content"][0]["text"], reply["result"]["isError"]


def attribute(machine, lesson, action, session, project=None):
    record = {"lesson_id": lesson, "action": action, "session_id": session, "project": project}
    return post(machine, "/attribution", {"records": [record]})[1]


def hook(machine, name, directory, session="s1", host="claude-code", **fields):
    """What the agent is told at a hook event: its notes, or the reason for a stop."""
    event = {"hook_event_name": name, "session_id": session, "cwd": str(directory), **fields}
    _, reply = post(machine, f"/hook/{host}", event)
    output = reply["hookSpecificOutput"] if reply else {}
    return output.get("additionalContext") or output.get("permissionDecisionReason", "")


def opening(machine, directory):
    """The notes with which a new conversation starts there."""
    return hook(machine, "SessionStart", directory, str(uuid.uuid4()), source="startup")


def bash(command):
    return {"tool_name": "Bash", "tool_input": {"command": command}}
