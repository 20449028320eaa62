"""The daemon under measurement: a real process on a copy of a store, asked over its socket."""

import json
import shutil
import statistics
import tempfile
import time
from contextlib import contextmanager
from itertools import count, cycle
from pathlib import Path

from reflectd.cli.client.connection import Connection
from reflectd.cli.client.rpc import request
from tests.benchmarks.dataset import PROJECTS, prompts
from tests.benchmarks.peers import status_megabytes
from tests.benchmarks.vectors import embedded_years, model
from tests.support.machines import Machine, eventually

PATIENCE_S = 900
# The project with the most lessons. With the global ones, a prompt there is matched against nearly half of all.
BUSIEST = next(iter(PROJECTS.values()))
PROMPTS_PER_CONVERSATION = 5


def seconds(action, *arguments, **options):
    began = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - began


def p99(times):
    return statistics.quantiles(times, n=100, method="inclusive")[-1]


def ms(duration):
    return f"{duration * 1000:,.{1 if duration < 0.1 else 0}f} ms"


class Subject:
    def __init__(self, machine):
        self.machine = machine
        self.start_s = seconds(machine.run, "policy")
        self._socket = machine.json("status")["socket"]
        self._prompts, self._projects, self._numbers = cycle(prompts()), cycle(PROJECTS.values()), count()

    def call(self, operation, **arguments):
        return request(operation, arguments, PATIENCE_S, socket=self._socket)

    def post(self, route, body, headers=""):
        with Connection(route, json.dumps(body).encode(), PATIENCE_S, headers, self._socket) as connection:
            assert connection.line().split()[1].startswith(b"2")
            connection.skip_head()
            return json.loads(b"".join(iter(connection.line, b"")) or "null")

    def match(self, query=None):
        return self.post("/match", {"query": query or next(self._prompts), "project": BUSIEST})

    def hook(self, event, session, project, **fields):
        return self.post(
            "/hook/claude-code", {"hook_event_name": event, "session_id": session, "project": project, **fields}
        )

    def converse(self):
        """What an agent does in one conversation: opening notes, prompts, a search over MCP, and a verdict."""
        session, project = f"talk-{next(self._numbers)}", next(self._projects)
        self.hook("SessionStart", session, project)
        for _ in range(PROMPTS_PER_CONVERSATION):
            self.hook("UserPromptSubmit", session, project, prompt=next(self._prompts))
        call = {"name": "search_lessons", "arguments": {"query": next(self._prompts)}}
        reply = self.post(
            "/mcp",
            {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call},
            f"Accept: application/json, text/event-stream\r\nX-Reflectd-Conversation: {session}\r\n",
        )
        assert not reply["result"]["isError"], reply
        for lesson in self.call("lessons/search", text=next(self._prompts), limit=1):
            self.call("lessons/rate", lesson=lesson["id"], useful=True, session=session, project=project)

    def pending(self):
        """Lessons that are still to be embedded."""
        return self.call("status/show")["matcher"]["pending"]

    def megabytes(self):
        return status_megabytes(Path(f"/proc/{self.machine.pid}"), "VmRSS")

    def cpu_seconds(self):
        tasks = Path(f"/proc/{self.machine.pid}").glob("task/*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


@contextmanager
def daemon(work, store, *, embeddings=True, name="laptop", **settings):
    """With `store` None, an empty one."""
    with tempfile.TemporaryDirectory(dir=work, prefix="run") as root:
        machine = Machine(Path(root), name, **settings)
        if embeddings:
            machine.configure(core={"embed_model_dir": str(model(work))})
        if store:
            shutil.copytree(store, machine.data, dirs_exist_ok=True)
        try:
            subject = Subject(machine)
            if embeddings:
                eventually(lambda: not subject.match("Use the package manager")["degraded"], PATIENCE_S)
            yield subject
        finally:
            machine.run("down", status=None)
            machine.kill()


def embedded_daemon(work, lessons, **settings):
    return daemon(work, embedded_years(work, lessons), **settings)
