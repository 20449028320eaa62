"""Hook events recorded from the real agents, and a stand-in for a daemon that is unwell.

They are from Claude Code 2.1.358, Codex 0.177.3, Copilot CLI 1.0.102 and Gemini CLI 0.72.0. Cursor's are not recorded,
but written after the source of its SDK.
"""

import contextlib
import json
import socketserver
import subprocess
import sys
import threading
from pathlib import Path

RECORDED = Path(__file__).parents[1] / "fixtures" / "hooks"
FAILED_COMMAND_EVENT = {"claude-code": "PostToolUseFailure", "codex": "PostToolUse"}


def recorded(host, name, **changes):
    event = json.loads((RECORDED / f"{host}.json").read_text())[name]
    if host == "codex":
        event["transcript_path"] = str(RECORDED / "rollout-codex.jsonl")
    return event | changes


def injected(machine, host, name, /, options=None, **changes):
    """The text that the real hook command gives the agent. `options` are those of `Machine.run`."""
    event = recorded(host, name, **{"cwd": str(machine.home)} | changes)
    done = machine.run("hook", host, stdin=json.dumps(event), **options or {})
    assert done.stderr == ""
    return json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"] if done.stdout else ""


def socket_of(machine):
    program = "from reflectd.config.socket_path import socket_path; print(socket_path(), end='')"
    return Path(subprocess.check_output([sys.executable, "-c", program], env=machine.environment, text=True))


@contextlib.contextmanager
def impostor(machine, answer):
    """Listens in the daemon's place, and gives the list of requests. Each gets `answer(connection, stopping)`."""
    stopping, requests = threading.Event(), []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError):
                requests.append(self.request.recv(1 << 20))
                answer(self.request, stopping)

    path = socket_of(machine)
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with socketserver.ThreadingUnixStreamServer(str(path), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield requests
        finally:
            stopping.set()
            server.shutdown()
            path.unlink()
            path.parent.rmdir()


def saying(body, head=b"HTTP/1.0 200 OK\r\n\r\n"):
    return lambda connection, _: connection.sendall(head + body)


def _dripping(connection, stopping):
    while not stopping.wait(0.02):
        connection.sendall(b"x")


def _flooding(connection, stopping):
    while not stopping.wait(0.001):
        connection.sendall(b"x" * 65536)


AILMENTS = {
    "frozen": lambda _, stopping: stopping.wait(),
    "dripping": _dripping,
    "flooding": _flooding,
    "hanging up": saying(b"", head=b""),
    "binary": saying(bytes(range(256)), head=b""),
    "an error page": saying(b"Internal Server Error", head=b"HTTP/1.0 500 Oops\r\n\r\n"),
    "cut short": saying(b'{"hookSpecificOutput": {"hookEventName": "UserPromptSubmit", "additionalContext": "Use'),
    "a wrong type": saying(b'{"hookSpecificOutput": {"hookEventName": "UserPromptSubmit", "additionalContext": 7}}'),
    "an order to block": saying(b'{"decision": "block", "continue": false}'),
    "deep nesting": saying(b"[" * 100_000),
}
