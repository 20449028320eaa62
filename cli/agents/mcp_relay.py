"""`reflectd mcp`: MCP over stdio, relayed to the daemon.

Agents do not wait for a slow server, so everything but a tool call is answered here. Each call is a request of
its own on a thread of its own: no state is lost when the daemon restarts, and a slow call holds up nothing.
"""

import json
import os
import sys
import threading

from reflectd import __version__, config
from reflectd.cli.agents import is_worker

VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")  # newest first

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602

Message = dict[str, object]


def run() -> None:
    relay = _Relay()
    try:
        for line in sys.stdin.buffer:
            if line.strip():
                relay.receive(line)
    except KeyboardInterrupt:  # how some agents stop their servers
        os._exit(0)


class _Relay:
    def __init__(self) -> None:
        with open(os.path.join(config.__path__[0], "tools.json"), "rb") as file:
            self._server = json.load(file)
        self._tools = [] if is_worker() else self._server["tools"]
        self._version = VERSIONS[0]
        self._conversation = os.environ.get("CLAUDE_CODE_SESSION_ID") or f"relay-{os.urandom(12).hex()}"
        self._writing = threading.Lock()
        self._is_cold = not is_worker()

    def receive(self, line: bytes) -> None:
        try:
            message = json.loads(line.decode(errors="replace"))
        except (ValueError, RecursionError):
            self._refuse(None, PARSE_ERROR, "The line is not JSON.")
            return
        match message:
            case {"id": str() | int() as number, "method": str(method)}:
                self._answer(number, method, message)
                self._warm_up()
            case {"method": str()} if "id" not in message:
                pass  # a notification
            case {"result": _} | {"error": _}:
                pass  # a response, though nothing was asked
            case {"id": str() | int() as number}:
                self._refuse(number, INVALID_REQUEST, "The request has no method.")
            case _:
                self._refuse(None, INVALID_REQUEST, "Send one JSON-RPC request on each line.")

    def _answer(self, number: object, method: str, message: Message) -> None:
        match method, message.get("params") or {}:
            case "initialize", dict(params):
                self._send(number, {"result": self._initialize(params.get("protocolVersion"))})
            case "ping", _:
                self._send(number, {"result": {}})
            case "tools/list", _:
                self._send(number, {"result": {"tools": self._tools}})
            case "tools/call", {"name": name} if any(tool["name"] == name for tool in self._tools):
                # Not a daemon thread: a call that was made is answered, even after stdin has ended.
                threading.Thread(target=lambda: self._send(number, self._forward(message))).start()
            case "tools/call", _:
                names = ", ".join(tool["name"] for tool in self._tools) or "none"
                self._refuse(number, INVALID_PARAMS, f"Unknown tool. The tools are: {names}.")
            case "initialize", _:
                self._refuse(number, INVALID_PARAMS, "The parameters must be an object.")
            case _:
                self._refuse(number, METHOD_NOT_FOUND, "Method not found")

    def _initialize(self, wanted: object) -> Message:
        self._version = next((version for version in VERSIONS if version == wanted), VERSIONS[0])
        return {
            "protocolVersion": self._version,
            "capabilities": {"tools": {}},
            "serverInfo": {"name": self._server["name"], "version": __version__},
            **({"instructions": self._server["instructions"]} if self._tools else {}),
        }

    def _warm_up(self) -> None:
        """Have the daemon running, with the MCP library loaded, before the first call."""
        if self._is_cold:
            self._is_cold = False
            threading.Thread(target=self._forward, args=[{"id": 0, "method": "ping"}], daemon=True).start()

    def _forward(self, message: Message) -> Message:
        from reflectd.cli.agents.mcp_forwarding import forward

        return forward(message, self._version, self._conversation)

    def _refuse(self, number: object, code: int, reason: str) -> None:
        self._send(number, {"error": {"code": code, "message": reason}})

    def _send(self, number: object, outcome: Message) -> None:
        line = json.dumps({"jsonrpc": "2.0", "id": number, **outcome}).encode() + b"\n"
        with self._writing:
            try:
                sys.stdout.buffer.write(line)
                sys.stdout.buffer.flush()
            except BrokenPipeError:  # the agent has gone
                os._exit(0)
