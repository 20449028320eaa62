"""Agents' history for tests: the recorded fixtures, and transcripts written to order."""

import json
import os
import shutil
import subprocess
import uuid
from datetime import UTC, datetime
from pathlib import Path

HOSTS = Path(__file__).parents[1] / "fixtures" / "hosts"
HOST_SETS = sorted(path.name for path in HOSTS.iterdir())
DATA_FOLDERS = {
    "claude": ".claude",
    "codex": ".codex",
    "opencode": ".local/share/opencode",
    "copilot": ".copilot",
    "gemini": ".gemini",
    "pi": ".pi/agent",
}
START = datetime(2026, 3, 2, 9, tzinfo=UTC).timestamp()


def expected(host_set):
    return json.loads((HOSTS / host_set / "EXPECTED.json").read_text())["conversations"]


def install(host_set, home):
    """Copy a recorded set to where its host keeps it under `home`, and give that folder."""
    folder = home / DATA_FOLDERS[host_set.partition("-")[0]]
    shutil.copytree(HOSTS / host_set, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("EXPECTED.json"))
    return folder


def git(directory, *arguments):
    environment = {"PATH": os.environ["PATH"], "HOME": str(directory), "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-C", directory, "-c", "user.name=Dev", "-c", "user.email=dev@example.com", *arguments]
    return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout.strip()


def repository(directory, remote=None):
    directory.mkdir(parents=True, exist_ok=True)
    git(directory, "init")
    git(directory, "commit", "--allow-empty", "-m", f"Start {uuid.uuid4()}")
    if remote:
        git(directory, "remote", "add", "origin", remote)
    return directory


class Transcript:
    """A Claude Code conversation under `home`. Each call appends to its file, a second later."""

    def __init__(self, home, directory="/home/dev/projects/app", *, at=START, parent=None, agent=None):
        self.id = str(uuid.uuid4())
        self.at = at
        folder = home / ".claude" / "projects" / str(directory).replace("/", "-")
        self.path = folder / f"{self.id}.jsonl"
        self._fields = {"sessionId": self.id, "cwd": str(directory), "isSidechain": False}
        if parent:
            self.path = folder / parent.id / "subagents" / f"agent-{self.id}.jsonl"
            self._fields |= {"sessionId": parent.id, "agentId": self.id, "isSidechain": True}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if agent:
            self.path.with_suffix(".meta.json").write_text(json.dumps({"agentType": agent}))

    def person(self, text, **fields):
        return self.row("user", text, **fields)

    def agent(self, text):
        return self.row("assistant", [{"type": "text", "text": text}])

    def command(self, line, output="", exit_code=0):
        return self.start(line).finish(output, exit_code)

    def start(self, line):
        self.call_id = str(uuid.uuid4())
        return self.row(
            "assistant", [{"type": "tool_use", "id": self.call_id, "name": "Bash", "input": {"command": line}}]
        )

    def finish(self, output="", exit_code=0):
        content = f"Exit code {exit_code}\n{output}" if exit_code else output
        result = {
            "type": "tool_result",
            "tool_use_id": self.call_id,
            "content": content,
            "is_error": exit_code != 0,
        }
        return self.row("user", [result])

    def row(self, kind, content, **fields):
        self.at += 1
        timestamp = datetime.fromtimestamp(self.at, UTC).isoformat()
        row = {"type": kind, "uuid": str(uuid.uuid4()), "timestamp": timestamp, **self._fields, **fields}
        return self.append(json.dumps(row | {"message": {"role": kind, "content": content}}).encode() + b"\n")

    def append(self, data):
        with self.path.open("ab") as file:
            file.write(data)
        os.utime(self.path, (self.at, self.at))
        return self

    def fork(self, home):
        """A new conversation that begins with a copy of this one's rows."""
        fork = Transcript(home, self._fields["cwd"], at=self.at)
        return fork.append(self.path.read_bytes().replace(self.id.encode(), fork.id.encode()))
