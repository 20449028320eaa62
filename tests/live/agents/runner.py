"""One conversation of a real agent with the scripted model. It must run inside tests/live/sandbox."""

import json
import os
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest
import tomlkit

from tests.live.agents import programs
from tests.live.agents.scripted_model import ScriptedModel
from tests.support.history import repository
from tests.support.machines import Machine

AGENTS = os.environ.get("TEST_AGENTS")
HOSTS = list(programs.COMMANDS)
LIVE = [pytest.mark.skipif(not AGENTS, reason="run by `make test-agents`"), pytest.mark.timeout(600)]
TIMEOUT_S = 120


class Workstation(Machine):
    """A machine with reflectd's default paths and schedule, and a clone of the project."""

    def __init__(self, root, name):
        super().__init__(root, name)
        del self.environment["REFLECTD_HOME"]
        # On a busy machine a plugin's first lookup misses the usual limit, and its notes go with the next request.
        self.environment["REFLECT_MATCH_TIMEOUT_MS"] = "10000"
        settings = self.home / ".config/reflectd/reflectd.toml"
        settings.parent.mkdir(parents=True)
        settings.write_text(tomlkit.dumps({"sync": self.settings["sync"]}))
        self.data = self.home / ".local/share/reflectd"
        self.project = repository(root / f"{name}-checkout", "git@example.com:acme/shop.git")

    def converse(self, host, *turns):
        """The report, and the text of each request of the conversation."""
        report, requests = converse(self, host, *turns)
        return report, [json.dumps(each["body"]) for each in requests if each["main"]]


def converse(machine, host, *turns, setup="reflectd setup"):
    """The conversation's id and its calls' results, and each request to the model. A turn is a prompt, then its steps.

    Each turn is a process of its own, which resumes the conversation.
    """
    assert [name for _, name in socket.if_nameindex() if _is_up(name)] == ["lo"], "run this inside tests/live/sandbox"
    programs.configure(host, machine.home)
    command, session, results = programs.COMMANDS[host].split(), None, []
    with ScriptedModel(programs.ADDRESS) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        try:
            _run(machine, host, ["bash", "-c", setup])
            for prompt, *steps in turns:
                model.begin(steps or [{"say": "OK."}])
                output = _run(
                    machine, host, command + ([programs.RESUME[command[0]], session] if session else []), prompt
                )
                assert not model.steps, f"the turn ended before {model.steps[0]}; was that tool offered?"
                events = [json.loads(line) for line in output.split("\n") if line.startswith("{")]
                session = session or next(each[key] for key in programs.SESSION_KEYS for each in events if key in each)
                results.append(model.results)
        finally:
            model.shutdown()
    return {"session": session, "results": results}, model.requests


def _is_up(interface):
    shown = subprocess.check_output(
        ["ip", "link", "show", "dev", interface, "up"], env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
    )
    return bool(shown.strip())


def _run(machine, host, command, stdin=""):
    environment = programs.ENVIRONMENT | machine.environment | {"PWD": str(machine.project)}
    environment["PATH"] = f"{Path(AGENTS, host, 'bin')}:{environment['PATH']}"
    environment["CLAUDE_CODE_TMPDIR"] = str(machine.home / ".cache")
    # Copilot unpacks 235 MB, which one folder for all machines spares it from doing again.
    environment["COPILOT_CACHE_HOME"] = str(Path(AGENTS, "copilot", "cache"))
    options = {"cwd": machine.project, "env": environment, "text": True, "timeout": TIMEOUT_S}
    # A file rather than a pipe, which a daemon started along the way could hold open.
    with tempfile.TemporaryFile("w+") as output:
        try:
            status = subprocess.run(command, input=stdin, stdout=output, **options).returncode
        finally:
            if host == "opencode-2":  # its background service would outlive the run, and keep its settings
                subprocess.run(["opencode", "service", "stop"], stdout=subprocess.DEVNULL, **options)
        output.seek(0)
        assert status == 0, output.read()[-2000:]
        return output.read()
