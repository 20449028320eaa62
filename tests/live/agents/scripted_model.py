"""A model server that plays a script. The steps of a turn:

{"shell": COMMAND}           runs it. "beside": [...] adds more commands to the same reply, and "fills": true reports a
                             full context, so that the agent compacts it (both in chat completions only)
{"mcp": TOOL, "args": {...}} calls one of reflectd's tools
{"read": PATH}               reads a file with the agent's own tool, or patches it where there is none (Codex)
{"delegate": TASK}           starts a subagent, which answers at once, and waits for it
{"say": TEXT}                ends the turn

A request that offers a shell tool belongs to the conversation and gets the next step. Any other, such as one for a
title, gets "OK.". Agents do not wait for a slow MCP server, so the model runs `sleep 1` until its tool is offered.
"""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.live.agents.protocols import PROTOCOLS, chat_completions, is_subagents, offered_tools, tool_result, uid

MAX_STALLS = 15
SHELL_TOOLS = {
    "bash": "command",
    "shell": "command",
    "Bash": "command",
    "exec_command": "cmd",
    "run_shell_command": "command",
}
SUMMARY = "## Objective\n- Go on with the work."


def _call(name, args):
    return {"id": uid("call"), "name": name, "args": args}


def _shell_call(tools, command):
    name = next(name for name in SHELL_TOOLS if name in tools)
    is_described = "description" in tools[name].get("parameters", {}).get("properties", {})
    return _call(name, {SHELL_TOOLS[name]: command} | ({"description": "Run it"} if is_described else {}))


def _mcp_call(tools, body, tool, args):
    """The call in this agent's own convention, or None while the tool is not on offer."""
    for prefix in ("reflect_", "reflect-", "mcp_reflect_", "mcp__reflect__", "mcp__reflect."):
        if prefix + tool in tools:
            return _call(prefix + tool, args)
    if "execute" in tools and f"- tools.reflect.{tool}(" in json.dumps(body):  # OpenCode 2's catalogue
        return _call("execute", {"code": f"return await tools.reflect.{tool}({json.dumps(args)})"})
    return None


def _delegation(tools, task):
    brief = {"description": "Look around", "prompt": task}
    if "view" in tools:  # Copilot's has the same name as OpenCode's
        return _call("task", brief | {"agent_type": "general-purpose", "name": "look", "mode": "sync"})
    calls = {
        "Agent": brief | {"subagent_type": "general-purpose", "run_in_background": False},
        "task": brief | {"subagent_type": "general"},
        "subagent": brief | {"agent": "general"},
        "multi_agent_v1.spawn_agent": {"message": task},
        "invoke_agent": {"agent_name": "generalist", "prompt": task},
    }
    return next(_call(name, args) for name, args in calls.items() if name in tools)


def _reading(tools, path):
    for name in ("Read", "read_file", "view", "read"):
        if name in tools:
            return _call(name, {tools[name].get("parameters", {}).get("required", ["file_path"])[0]: path})
    patch = f"*** Begin Patch\n*** Add File: {path}.new\n+new\n*** End Patch"
    return _call("exec_command", {"cmd": f"apply_patch <<'END'\n{patch}\nEND"})


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        body, path = self.rfile.read(int(self.headers.get("content-length", 0))), self.path.partition("?")[0]
        protocol = next((protocol for ending, protocol in PROTOCOLS.items() if path.endswith(ending)), None)
        if not protocol:
            self.send_error(404)
            return
        reply = self.server.answer(json.loads(body))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in protocol(*reply):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        if protocol is chat_completions:
            self.wfile.write(b"data: [DONE]\n\n")


class ScriptedModel(HTTPServer):
    """Plays one turn at a time: `steps` holds what is left, and `results` what the calls returned."""

    def __init__(self, address):
        super().__init__(address, _Handler)
        self.requests = []  # each with "body", and "main" if it belongs to the conversation
        self._task, self._spawn, self._is_full = None, None, False
        self.begin([])

    def begin(self, steps):
        self.steps, self.results = list(steps), []
        self._stalls, self._awaited = 0, None

    def answer(self, body):
        tools, was_full, self._is_full = offered_tools(body), self._is_full, False
        is_main = not was_full and not tools.keys().isdisjoint(SHELL_TOOLS)
        self.requests.append({"main": is_main, "body": body})
        return self._play(tools, body) if is_main else (SUMMARY if was_full else "OK.", None)

    def _play(self, tools, body):
        if self._task and is_subagents(body, self._task):
            is_a_tool = "complete_task" in tools  # how Gemini's subagents end
            return "Nothing to report.", _call(
                "complete_task", {"result": {"response": "None."}}
            ) if is_a_tool else None
        if self._spawn:  # Codex does not wait by itself
            child, self._spawn = json.loads(tool_result(body, self._spawn))["agent_id"], None
            return "Waiting.", _call("multi_agent_v1.wait_agent", {"targets": [child]})
        if self._awaited:
            self.results.append(tool_result(body, self._awaited))
            self._awaited = None
        step = self.steps[0] if self.steps else {"say": "Done."}
        call = self._call_for(step, tools, body)
        if "mcp" in step and not call:
            return self._stall(tools, body, "mcp__reflect__" + step["mcp"])
        del self.steps[:1]
        if "shell" in step or "mcp" in step:
            self._awaited = call["id"]
        return step.get("say", "Working."), call

    def _call_for(self, step, tools, body):
        match step:
            case {"shell": command}:
                self._is_full = step.get("fills", False)
                beside = [_shell_call(tools, other) for other in step.get("beside", [])]
                return _shell_call(tools, command) | {"beside": beside, "fills": self._is_full}
            case {"mcp": tool}:
                return _mcp_call(tools, body, tool, step.get("args", {}))
            case {"read": path}:
                return _reading(tools, path)
            case {"delegate": task}:
                self._task, call = task, _delegation(tools, task)
                self._spawn = call["id"] if call["name"].endswith("spawn_agent") else None
                return call
        return None

    def _stall(self, tools, body, deferred_name):
        self._stalls += 1
        if self._stalls > MAX_STALLS:
            return "The tool was never offered.", None
        if "ToolSearch" in tools and f"\\n{deferred_name}" in json.dumps(body):  # Claude Code's deferred list
            return "Looking for the tool.", _call("ToolSearch", {"query": f"select:{deferred_name}"})
        return "Looking for the tool.", _shell_call(tools, "sleep 1")
