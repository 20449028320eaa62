"""Chat and embeddings through a proxy. Every name leads to this test's own servers."""

import os
import socket

import pytest
from yarl import URL

from reflectd.config.errors import ReflectdError
from reflectd.config.model_url import is_local
from reflectd.daemon.matching.embedder import Refused
from reflectd.daemon.matching.remote_embedder import RemoteEmbedder
from tests.support.embedding import EmbeddingServer, LoopbackServer, QuietHandler
from tests.support.scripted_model import ScriptedModel, ask_colour, model_at
from tests.support.stores import new_store

FAR = "models.test"


@pytest.fixture(autouse=True)
def own_network(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest, **more: resolve("127.0.0.1", *rest, **more))


@pytest.fixture(params=["chat", "embeddings"])
def service(request):
    """A server, and a way to use one at a URL. A proxy's request differs only in its path, so it can play that too."""
    with ScriptedModel(otherwise={"colour": "teal"}) as chat, EmbeddingServer() as embeddings:

        async def ask(url):
            await ask_colour(model_at(chat, new_store(), url=url))

        yield (chat, ask) if request.param == "chat" else (embeddings, embed)


async def embed(url):
    embedder = RemoteEmbedder(url, "small")
    try:
        await embedder.embed(["teal"])
    finally:
        await embedder.close()


def paths(server):
    return [request["path"] if isinstance(request, dict) else request.path for request in server.requests]


@pytest.mark.parametrize(("name", "scheme"), [("http_proxy", "http://"), ("HTTP_PROXY", ""), ("all_proxy", "http://")])
async def test_a_far_server_is_reached_through_the_proxy(service, monkeypatch, name, scheme):
    proxy, use = service
    monkeypatch.setenv(name, f"{scheme}127.0.0.1:{proxy.server_port}")
    await use(f"http://{FAR}:{proxy.server_port}/v1")
    [path] = paths(proxy)
    assert path.startswith(f"http://{FAR}:")


@pytest.mark.parametrize(("host", "exempt"), [("127.0.0.1", ""), ("localhost", ""), (FAR, ".test"), (FAR, FAR + ":{}")])
async def test_loopback_and_exempt_hosts_are_reached_directly(service, monkeypatch, host, exempt):
    server, use = service
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", exempt.format(server.server_port))
    await use(f"http://{host}:{server.server_port}/v1")
    [path] = paths(server)
    assert path.startswith("/v1/")


def test_which_hosts_are_this_machine():
    local = ["127.0.0.2", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0", "LOCALHOST.", "ollama.localhost"]
    far = ["192.0.2.1", "localhost.test", "notlocalhost"]
    assert [host for host in local + far if is_local(URL(f"http://{host}"))] == local


class Refusing(QuietHandler):
    def do_CONNECT(self):
        self.server.credentials = self.headers["Proxy-Authorization"]
        self.reply(407)

    do_GET = do_POST = do_CONNECT


@pytest.mark.parametrize(
    ("scheme", "kind", "words"),
    [("https", "http", "status 407"), ("http", "http", "wants a password"), ("http", "socks5", "not an http")],
)
async def test_a_proxys_fault_is_told_as_the_proxys_without_its_password(service, monkeypatch, scheme, kind, words):
    with LoopbackServer(Refusing) as proxy:
        monkeypatch.setenv(f"{scheme}_proxy", f"{kind}://kim:sesame@127.0.0.1:{proxy.server_port}")
        with pytest.raises(ReflectdError, match=f"{words}.*{scheme}_proxy") as raised:
            await service[1](f"{scheme}://{FAR}:{proxy.server_port}/v1")
    assert "sesame" not in str(raised.value)
    assert kind == "socks5" or proxy.credentials == "Basic a2ltOnNlc2FtZQ=="


async def test_a_bad_key_is_not_taken_for_a_fault_of_the_embedded_text():
    with EmbeddingServer() as server:
        server.fault = lambda texts: (400, b'[{"error": {"code": 400, "message": "Please pass a valid API key"}}]')
        with pytest.raises(ReflectdError, match="REFLECTD_EMBED_API_KEY") as raised:
            await embed(server.url)
    assert not isinstance(raised.value, Refused)
