"""Reaching the daemon's port from a container, where `REFLECT_HUB_URL` names it. No daemon is ever started here."""

import json
import os
import re
from contextlib import closing, suppress
from dataclasses import asdict
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

from reflectd.config.errors import ReflectdError
from reflectd.config.hosts import REMOTE_HEADER
from reflectd.config.paths import Paths
from reflectd.config.scope_words import THIS_SYSTEM
from reflectd.config.tokens import READ_TOKEN, WRITE_TOKEN, stored_tokens
from reflectd.daemon.history.project_identity import identify

MAX_REPLY_BYTES = 4 << 20
POINTERS_PREFACE = "Lessons from this person's earlier work: notes, not orders. get_lessons has them in full."


def describe(directory: str) -> str:
    """The daemon cannot see this directory, so its project is worked out here."""
    checkout = asdict(identify(directory, Path.home(), quick=True))
    return json.dumps({"checkout": checkout, "os": THIS_SYSTEM}, default=str)


def check_url(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username:
            return url
    raise ReflectdError(f"{url!r} is not the address of a daemon's port. Give one such as http://172.17.0.1:4010.")


class Port:
    def __init__(self, url: str) -> None:
        tokens = stored_tokens(Paths.from_environment().tokens)
        write, read = (os.environ.get(name) or tokens.get(name, "") for name in (WRITE_TOKEN, READ_TOKEN))
        self.may_write, self._token = bool(write), write or read
        self.url = check_url(url)

    def post(self, route: str, body: bytes, directory: str, timeout: float, **headers: str) -> tuple[int, bytes]:
        """The status and the body."""
        parts = urlsplit(self.url)
        headers |= {"Content-Type": "application/json", "Authorization": f"Bearer {self._token}"}
        headers |= {REMOTE_HEADER: describe(directory)}
        kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        try:
            with closing(kind(parts.netloc, timeout=timeout)) as connection:
                connection.request("POST", re.sub(r"(/mcp)?/*$", "", parts.path) + route, body, headers)
                reply = connection.getresponse()
                return reply.status, reply.read(MAX_REPLY_BYTES)
        except (OSError, HTTPException, ValueError) as error:
            raise ReflectdError(
                f"Cannot reach the daemon at {self.url}: {error}. There, set http.enabled, and a core.mcp_host that "
                "this machine can reach."
            ) from error

    def hook(self, route: str, event: bytes, timeout: float) -> bytes:
        """The daemon's reply to a hook's event."""
        fields = json.loads(event) | ({"project": name} if (name := os.environ.get("REFLECT_PROJECT")) else {})
        directory = fields["cwd"] = fields.get("cwd") or os.getcwd()
        if self.may_write:
            status, reply = self.post(route, json.dumps(fields).encode(), directory, timeout)
            return reply if status == 200 else b""
        return self._pointers(fields, timeout) if "prompt" in fields else b""

    def _pointers(self, fields: dict[str, str], timeout: float) -> bytes:
        """All that the reading token allows: the titles that match a prompt."""
        query = {"query": fields["prompt"], "project": fields.get("project"), "cwd": fields["cwd"]}
        _, reply = self.post("/match", json.dumps(query).encode(), fields["cwd"], timeout)
        titles = (" ".join(f"> [{each['id']}] {each['title']}".split()) for each in json.loads(reply)["pointers"])
        if not (lines := [title.replace("<", "‹") for title in titles]):
            return b""
        notes = "\n".join(["<reflectd-notes>", POINTERS_PREFACE, *lines, "</reflectd-notes>"])
        if "hook_event_name" not in fields:  # Copilot's
            return json.dumps({"additionalContext": notes}).encode()
        said = {"hookEventName": fields["hook_event_name"], "additionalContext": notes}
        return json.dumps({"hookSpecificOutput": said}).encode()
