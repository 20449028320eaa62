"""`reflectd hook HOST`: pass the event on stdin to the daemon, and print its answer.

It fails open: whatever happens, it exits 0 in time, having printed valid hook output or nothing.
"""

import os
import select

from reflectd.cli.agents import deadline, is_worker, port_url
from reflectd.cli.client.connection import Connection, DaemonDown
from reflectd.config.hosts import HOSTS, STOP_SENTENCE
from reflectd.config.socket_path import MAX_REQUEST_BYTES

STDIN_PAUSE_S = 0.05

# The ways in which hosts spell a reply that is not nested: a denial's key with those of its reason, and notes.
_DENIALS = {
    "permissionDecision": ("permissionDecisionReason",),
    "decision": ("reason",),
    "permission": ("agent_message", "user_message"),
}
_NOTES = ("additionalContext", "additional_context")


def run(arguments: list[str]) -> None:
    output = ""
    if arguments == ["--checkout"]:  # OpenCode's plugin asks once, and talks to the port itself
        from reflectd.cli.agents.remote import describe

        deadline.finish(describe(os.getcwd()))
    try:
        deadline.start()
        output = _answer(arguments)
    finally:
        deadline.finish(output)


def _answer(arguments: list[str]) -> str:
    host = next((argument for argument in arguments if argument in HOSTS), None)
    if host is None or os.isatty(0):
        if os.isatty(2):
            os.write(2, f"Agents run `reflectd hook {'|'.join(HOSTS)}` with an event on stdin.\n".encode())
        return ""
    event = _read_event()
    if not event or is_worker():
        return ""
    route = f"/hook/{host}"
    if url := port_url():
        from reflectd.cli.agents.remote import Port

        return _hook_output(Port(url).hook(route, event, deadline.PATIENCE_S), event)
    try:
        with Connection(route, event, None) as connection:
            if b'"prompt"' in event:
                # A prompt often gets notes, and this takes as long as finding them. A command seldom needs it.
                import json  # noqa: F401
            connection.skip_head()
            return _hook_output(connection.line(), event)
    except DaemonDown:
        from reflectd.cli.agents.autostart import start_daemon_aside

        if "--config" in arguments[:-1]:
            os.environ["REFLECT_CONFIG"] = arguments[arguments.index("--config") + 1]
        start_daemon_aside(route, event)
        return ""


def _read_event() -> bytes:
    event = b""
    while data := os.read(0, 1 << 20):
        event += data
        if len(event) > MAX_REQUEST_BYTES:
            return b""
        # An agent that leaves the pipe open has finished if it pauses after a closing brace.
        if data.rstrip().endswith(b"}") and not select.select([0], [], [], STDIN_PAUSE_S)[0]:
            break
    return event


def _hook_output(reply: bytes, event: bytes) -> str:
    """Built afresh, so that no reply can make the agent block a prompt, or approve or rewrite a command."""
    if not reply:
        return ""
    import json

    match whole := json.loads(reply):
        case {"hookSpecificOutput": {"permissionDecision": "deny"} as nested}:
            denial = _denial(nested, json.loads(event))
            return json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", **denial}}) if denial else ""
        case {"hookSpecificOutput": {"hookEventName": str(name), "additionalContext": str(text)}}:
            shown = {key: whole[key] for key in ("systemMessage",) if isinstance(whole.get(key), str)}
            return json.dumps({"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}, **shown})
        case dict():
            notes = {key: whole[key] for key in _NOTES if isinstance(whole.get(key), str)}
            said = notes or _denial(whole, json.loads(event))
            return json.dumps(said) if said else ""
    return ""


def _denial(reply: dict[str, object], event: dict[str, object]) -> dict[str, object]:
    """Empty unless it is reflectd's own stop, before a tool runs."""
    is_unnamed = "toolName" in event and "toolResult" not in event  # Copilot's events have no name
    if is_unnamed or event.get("hook_event_name") in ("PreToolUse", "preToolUse", "BeforeTool"):
        for decision, reasons in _DENIALS.items():
            if reply.get(decision) == "deny" and all(str(reply.get(key)).startswith(STOP_SENTENCE) for key in reasons):
                return {key: reply[key] for key in (decision, *reasons)}
    return {}
