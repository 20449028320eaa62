"""The agent runner, with more steps for its scripted model. `converse` runs this file in its place.

{"delegate": TASK}    starts a subagent, which answers at once, and waits for it
{"read": PATH}        reads a file with the agent's own tool, or patches it where there is none (Codex)
"beside": [...]       on a shell step: more commands in the same reply (OpenCode)
"fills": true         on a shell step: reports a full context, so that the agent compacts it (OpenCode)
"""

import json
import os
import runpy
import subprocess
import sys
import uuid
from argparse import Namespace
from functools import partial
from pathlib import Path

AGENTS, TOOLS = os.environ.get("TEST_AGENTS"), os.environ.get("TEST_AGENT_TOOLS")
FULL = {"prompt_tokens": 127_000, "completion_tokens": 40, "total_tokens": 127_040}
SUMMARY = "## Objective\n- Go on with the work."


def converse(machine, host, *turns, setup="reflectd setup"):
    """The runner's report, and its record of each request. A turn is a prompt, then its steps."""
    script, log = machine.home / "script.json", machine.home / "requests.jsonl"
    script.write_text(json.dumps([{"prompt": prompt, "steps": steps} for prompt, *steps in turns]))
    options = {"agents": AGENTS, "project": machine.project, "script": script, "log": log, "setup": setup}
    command = [sys.executable, "-B", __file__, Path(TOOLS, "agents/run-agent"), host]
    command += [f"--{name}={value}" for name, value in options.items()]
    done = subprocess.run(command, env=machine.environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), [json.loads(line) for line in log.read_text().splitlines()]


def is_subagents(body, task):
    """The parent has the task only in a tool's call and result."""
    for message in body.get("messages") or body["input"]:
        content = message.get("content") if message.get("role") == "user" else []
        texts = [content] if isinstance(content, str) else [block.get("text", "") for block in content]
        if any(task in text for text in texts):
            return True
    return False


def _delegation(tools, task):
    brief = {"description": "Look around", "prompt": task}
    calls = {
        "Agent": brief | {"subagent_type": "general-purpose", "run_in_background": False},
        "task": brief | {"subagent_type": "general"},
        "subagent": brief | {"agent": "general"},
        "multi_agent_v1.spawn_agent": {"message": task},
    }
    return next((name, args) for name, args in calls.items() if name in tools)


def _reading(body, tools, path):
    if "Read" in tools:
        return "Read", {"file_path": path}
    if "read" in tools:
        [schema] = (each["function"]["parameters"] for each in body["tools"] if each["function"]["name"] == "read")
        return "read", {schema["required"][0]: path}
    patch = f"*** Begin Patch\n*** Add File: {path}.new\n+new\n*** End Patch"
    return "exec_command", {"cmd": f"apply_patch <<'END'\n{patch}\nEND"}


def _call(name, args):
    return {"id": f"call_{uuid.uuid4().hex[:24]}", "name": name, "args": args}


def _run(runner):
    sys.path.insert(0, str(Path(runner).parent))
    import model

    class Model(model.Model):
        step, task, spawn = None, None, None

        def answer(self, body):
            is_full, self.step = self.step and self.step.get("fills"), None
            if not is_full:
                return super().answer(body)
            print(json.dumps({"main": False, "body": body}), file=self.log, flush=True)
            return SUMMARY, None

        def play(self, tools, body):
            if self.task and is_subagents(body, self.task):
                return "Nothing to report.", None
            if self.spawn:  # Codex does not wait by itself
                child, self.spawn = json.loads(model.tool_result(body, self.spawn))["agent_id"], None
                return "Waiting.", _call("multi_agent_v1.wait_agent", {"targets": [child]})
            self.step = self.steps[0] if self.steps else {}
            if "delegate" in self.step:
                self.task = self.steps.pop(0)["delegate"]
                call = _call(*_delegation(tools, self.task))
                self.spawn = call["id"] if call["name"].endswith("spawn_agent") else None
                return "Delegating.", call
            if "read" in self.step:
                return "Reading.", _call(*_reading(body, tools, self.steps.pop(0)["read"]))
            text, call = super().play(tools, body)
            beside = [_call(*model.shell_call(tools, command)) for command in self.step.get("beside", [])]
            return text, call and call | {"beside": beside, "fills": self.step.get("fills")}

    model.Model = Model
    model.chat_completions = model.PROTOCOLS["/v1/chat/completions"] = partial(_chunks, model.chat_completions)
    main = runpy.run_path(runner)["main"]
    main.__globals__["read_script"] = lambda path: json.loads(path.read_text())  # its own refuses these steps
    main.__globals__["run"] = partial(_alone, main.__globals__["run"])
    host, *options = sys.argv[2:]
    given = dict(option.removeprefix("--").split("=", 1) for option in options)
    paths = {name: Path(value) for name, value in given.items() if name != "setup"}
    main(Namespace(host=host, timeout=120, setup=given["setup"], **paths))


def _alone(run, command, args, stdin=""):
    """Stops OpenCode 2's service before a resumed prompt, which is then another process's, as in the others."""
    if args.host == "opencode-2" and "--session" in command:
        run(["opencode", "service", "stop"], args)
    return run(command, args, stdin)


def _chunks(plain, text, call):
    first, last = plain(text, call)
    for index, other in enumerate(call.get("beside", []) if call else [], 1):
        (extra,) = next(plain("", other))["choices"][0]["delta"]["tool_calls"]
        first["choices"][0]["delta"]["tool_calls"].append(extra | {"index": index})
    return first, last | ({"usage": FULL} if call and call.get("fills") else {})


if __name__ == "__main__":
    _run(sys.argv[1])
