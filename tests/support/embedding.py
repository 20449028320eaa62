"""A stand-in for an embedding server, and the real model where it can be had."""

import json
import os
import re
import subprocess
import threading
import zlib
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from reflectd.config.embedding import find_bundle
from tests.support.machines import COMMAND

WIDTH = 384
SYNONYMS = {"automobile": "car", "physician": "doctor", "mend": "repair"}
MODEL_CACHE = Path(__file__).parents[2] / ".pytest_cache" / "d" / "minilm"


def bag_of_words(text):
    vector = [0.001] * WIDTH
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(SYNONYMS.get(word, word).encode()) % WIDTH] += 1
    return vector


class LoopbackServer(ThreadingHTTPServer):
    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""

    def __exit__(self, *details):
        self.released.set()
        self.shutdown()
        super().__exit__(*details)


class QuietHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


class _Embeddings(QuietHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(request | {"path": self.path, "key": self.headers["Authorization"]})
        if server.hangs_on(request["input"]):
            server.released.wait()
        items = [{"index": at, "embedding": bag_of_words(text)} for at, text in enumerate(request["input"])]
        self.reply(*(server.fault(request["input"]) or (200, json.dumps({"data": items[::-1]}).encode())))


class EmbeddingServer(LoopbackServer):
    """It knows words and a few synonyms. `fault` may give a status and a body instead."""

    def __init__(self):
        self.requests = []
        self.hangs_on = self.fault = lambda texts: None
        super().__init__(_Embeddings)

    @property
    def texts(self):
        return [text for request in self.requests for text in request["input"]]


@cache
def _fetch():
    """What went wrong, if anything."""
    if find_bundle(MODEL_CACHE / "model"):
        return None
    MODEL_CACHE.mkdir(parents=True, exist_ok=True)
    (MODEL_CACHE / "reflectd.toml").write_text('[core]\nembed_model_dir = "model"\n')
    needed = re.compile(r"HF_HUB_\w+|HF_ENDPOINT|SSL_CERT_\w+|REQUESTS_CA_BUNDLE|(?i:(https?|no)_proxy)")
    environment = {name: value for name, value in os.environ.items() if needed.fullmatch(name)}
    environment |= {"HOME": str(MODEL_CACHE), "REFLECTD_HOME": str(MODEL_CACHE)}
    done = subprocess.run([COMMAND, "embed", "fetch"], env=environment, capture_output=True, text=True, timeout=150)
    return done.stderr.strip() if done.returncode else None


def real_model():
    """The model's folder, fetched once; or the test is skipped."""
    if problem := _fetch():
        pytest.skip(problem)
    return MODEL_CACHE / "model"
