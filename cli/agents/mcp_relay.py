"""`reflectd mcp`: MCP over stdio, relayed to the daemon.

Agents do not wait for a slow server, so everything but a tool call is answered here. Each call is a request of
its own on a thread of its own: no state is lost when the daemon restarts, and a slow call holds up nothing.
The calls of a batch share one thread and run in order, since they are answered together.
"""

import json
import os
import sys
import threading
from collections.abc import Callable

from reflectd import __version__, config
from reflectd.cli.agents import is_worker

VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")  # newest first
_CONVERSATION_VARIABLES = ("CLAUDE_CODE_SESSION_ID", "COPILOT_AGENT_SESSION_ID")

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602

Message = dict[str, object]
Reply = Message | Callable[[], Message]  # a function, where the daemon must be asked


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
        self._conversation = (
            next(filter(None, map(os.environ.get, _CONVERSATION_VARIABLES)), "") or f"relay-{os.urandom(12).hex()}"
        )
        self._writing = threading.Lock()
        self._is_cold = not is_worker()

    def receive(self, line: bytes) -> None:
        try:
            received = json.loads(line.decode(errors="replace"))
        except (ValueError, RecursionError):
            self._send(_refusal(None, PARSE_ERROR, "The line is not JSON."))
            return
        # Version 2025-03-26 requires batches. An empty list is no batch, and gets a single error.
        is_batch = isinstance(received, list) and bool(received)
        messages = received if is_batch else [received]
        replies = [reply for message in messages if (reply := self._reply(message, is_batch))]

        def send() -> None:
            finished = [reply() if callable(reply) else reply for reply in replies]
            self._send(finished if is_batch else finished[0])

        if any(map(callable, replies)):
            # Not a daemon thread: a call that was made is answered, even after stdin has ended.
            threading.Thread(target=send).start()
        elif replies:
            send()
        if replies:
            self._warm_up()

    def _reply(self, message: object, is_in_batch: bool) -> Reply | None:
        match message:
            case {"id": str() | int() as number, "method": "initialize"} if is_in_batch:
                return _refusal(number, INVALID_REQUEST, "Send initialize by itself, not in a batch.")
            case {"id": str() | int() as number, "method": str(method), **rest}:
                return self._answer(number, method, rest.get("params"))
            case {"method": str(), **rest} if "id" not in rest:
                return None  # a notification
            case {"result": _} | {"error": _}:
                return None  # a response, though nothing was asked
            case {"id": str() | int() as number}:
                return _refusal(number, INVALID_REQUEST, "The request has no method.")
            case _:
                return _refusal(None, INVALID_REQUEST, "Send one JSON-RPC request, or a list of them, on each line.")

    def _answer(self, number: object, method: str, params: object) -> Reply:
        match method, params or {}:
            case "initialize", dict(given):
                return _response(number, {"result": self._initialize(given.get("protocolVersion"))})
            case "ping", _:
                return _response(number, {"result": {}})
            case "tools/list", _:
                return _response(number, {"result": {"tools": self._tools}})
            case "tools/call", {"name": name} if any(tool["name"] == name for tool in self._tools):
                return lambda: _response(number, self._forward({"id": number, "method": method, "params": params}))
            case "tools/call", _:
                names = ", ".join(tool["name"] for tool in self._tools) or "none"
                return _refusal(number, INVALID_PARAMS, f"Unknown tool. The tools are: {names}.")
            case "initialize", _:
                return _refusal(number, INVALID_PARAMS, "The parameters must be an object.")
            case _:
                return _refusal(number, METHOD_NOT_FOUND, "Method not found")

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

    def _send(self, reply: Message | list[Message]) -> None:
        line = json.dumps(reply).encode() + b"\n"
        with self._writing:
            try:
                sys.stdout.buffer.write(line)
                sys.stdout.buffer.flush()
            except BrokenPipeError:  # the agent has gone
                os._exit(0)


def _response(number: object, outcome: Message) -> Message:
    return {"jsonrpc": "2.0", "id": number, **outcome}


def _refusal(number: object, code: int, reason: str) -> Message:
    return _response(number, {"error": {"code": code, "message": reason}})
