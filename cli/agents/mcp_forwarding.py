"""One MCP request, sent to the daemon as stateless streamable HTTP."""

import json
import os
from urllib.parse import quote

from reflectd.cli.agents import port_url
from reflectd.cli.client.connection import Connection, DaemonDown
from reflectd.cli.client.rpc import current_directory
from reflectd.config.errors import ReflectdError
from reflectd.config.socket_path import MAX_REQUEST_BYTES

CALL_S = 30.0
MAX_REASON_CHARS = 300


def forward(message: dict[str, object], version: str, conversation: str) -> dict[str, object]:
    """The reply's `result` or `error`. A failure to get either is a tool error, which the model can read."""
    directory = os.environ.get("CLAUDE_PROJECT_DIR") or current_directory()
    headers = {
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": version,
        "X-Reflectd-Directory": quote(os.fsencode(directory)),
        "X-Reflectd-Conversation": quote(os.fsencode(conversation)),
    }
    # Half an emoji, which JavaScript leaves when it cuts text, would be refused as a lone surrogate.
    body = json.dumps(message | {"jsonrpc": "2.0"}, ensure_ascii=False).encode(errors="replace")
    if len(body) > MAX_REQUEST_BYTES:
        return _tool_error(f"The call is over the limit of {MAX_REQUEST_BYTES >> 20} MiB. Send less.")
    try:
        if url := port_url():
            return _outcome(*_post_to_port(url, body, directory, headers))
        return _outcome(*_post_to_a_running_daemon(body, "".join(f"{k}: {v}\r\n" for k, v in headers.items())))
    except TimeoutError:
        reason = f"The daemon gave no answer in {CALL_S:g} s."
    except (DaemonDown, ConnectionError):
        reason = "The daemon stopped before it answered."
    except (ReflectdError, OSError) as error:
        reason = str(error)
    return _tool_error(
        f"reflectd could not complete this call. {reason} Carry on without it; `reflectd doctor` finds the cause."
    )


def _tool_error(text: str) -> dict[str, object]:
    return {"result": {"content": [{"type": "text", "text": text}], "isError": True}}


def _post_to_port(url: str, body: bytes, directory: str, headers: dict[str, str]) -> tuple[str, bytes]:
    from reflectd.cli.agents.remote import Port

    route = f"/mcp?project={quote(name)}" if (name := os.environ.get("REFLECT_PROJECT")) else "/mcp"
    status, reply = Port(url).post(route, body, directory, CALL_S, **headers)
    return str(status), reply


def _post_to_a_running_daemon(body: bytes, headers: str) -> tuple[str, bytes]:
    try:
        return _post(body, headers)
    except (DaemonDown, ConnectionError):
        from reflectd.cli.client.launcher import start_daemon

        start_daemon(for_agent=True)
        # Safe even if the first arrived: a verdict, a retrieval or a lesson counts once however often it is sent.
        return _post(body, headers)


def _post(body: bytes, headers: str) -> tuple[str, bytes]:
    """The status line and the body."""
    with Connection("/mcp", body, CALL_S, headers) as connection:
        if not (status := connection.line()):
            raise ConnectionResetError
        connection.skip_head()
        return status.decode(errors="replace").strip(), b"".join(iter(connection.line, b""))


def _outcome(status: str, body: bytes) -> dict[str, object]:
    try:
        reply = json.loads(body)
    except (ValueError, RecursionError):
        reply = None
    match reply:
        case {"result": dict(result)}:
            return {"result": result}
        case {"error": {"code": int(), "message": str()} as error}:
            return {"error": error}
    answer = f"{status} {body.decode(errors='replace')}".strip()[:MAX_REASON_CHARS]
    raise ReflectdError(f"The daemon answered {answer!r}.")
