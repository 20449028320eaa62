"""An OpenAI-compatible server on loopback that says what a test tells it to.

    with ScriptedModel({"lessons": []}, "rubbish", status(429, retry_after=30), HANG) as server:
        model = model_at(server, store)                 # in this process
        machine.configure(model=server.settings)        # or for a real daemon

Replies are used in order, then `otherwise`. A dict is sent as JSON and a string as it is; a function gets the
`Request` and returns a reply.
"""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import msgspec

from reflectd.config import settings
from reflectd.daemon.llm.client import LlmClient
from reflectd.daemon.llm.openai_api import OpenAiBackend

TOKENS = 150  # what each answer reports
HANG = object()  # no reply until the server closes
DROP = object()  # the connection closes without a reply


@dataclass(frozen=True)
class Response:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def instructions(self):
        return self.body["messages"][0]["content"]

    @property
    def text(self):
        return self.body["messages"][-1]["content"]


def says(content, tokens=TOKENS, finish="stop"):
    """With `tokens=None`, no usage is reported."""
    message = {"role": "assistant", "content": json.dumps(content) if isinstance(content, dict) else content}
    usage = {} if tokens is None else {"usage": {"total_tokens": tokens}}
    return Response(200, {"choices": [{"message": message, "finish_reason": finish}], **usage})


def cut_off(content):
    text = json.dumps(content)
    return says(text[: len(text) * 2 // 3], finish="length")


def status(code, message="scripted failure", retry_after=None):
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return Response(code, {"error": {"message": message}}, headers)


OVERFLOW = Response(400, {"error": {"message": "the request is too large", "type": "exceed_context_size_error"}})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(self._page({}) or status(404))

    def _page(self, body):
        page = self.server.pages.get(self.path)
        page = page(Request(self.path, dict(self.headers), body)) if callable(page) else page
        return page if page is None or isinstance(page, Response) else Response(200, page)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = self._page(body) or self.server.reply_to(Request(self.path, dict(self.headers), body))
        if reply is HANG:
            self.server.closing.wait()
        elif reply is not DROP:
            self._send(reply if isinstance(reply, Response) else says(reply))

    def _send(self, response):
        body = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
        self.send_response_only(response.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(body),
            **response.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self, *replies, otherwise=None, names=("scripted",), port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.replies = list(replies)
        self.otherwise = status(500, "the script has run out") if otherwise is None else otherwise
        self.pages = {"/v1/models": {"data": [{"id": name} for name in names]}}  # by path: replies outside the script
        self.requests = []  # of chat completions only
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.settings = {"url": self.url, "name": "scripted"}

    def reply_to(self, request):
        self.requests.append(request)
        reply = self.replies.pop(0) if self.replies else self.otherwise
        return reply(request) if callable(reply) else reply

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


def model_at(server, store, *, timeout_s=60, environment=None, **model):
    """`model` are further settings, such as daily_calls."""
    chosen = settings.Model(**server.settings | model)
    whole = settings.Settings(core=settings.Core(run_timeout_s=timeout_s), model=chosen)
    return LlmClient(OpenAiBackend(chosen, environment or {}, store.clock), store, whole)


class Colour(msgspec.Struct):
    colour: str


async def ask_colour(model, text="The wall is teal.", **options):
    """For tests to which the question does not matter."""
    return await model.ask("Name the colour.", text, Colour, **options)
