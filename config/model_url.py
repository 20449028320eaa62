"""A model server's address as people write it, and the advice on its context that setup and the daemon share."""

import ipaddress

from yarl import URL

from reflectd.config.errors import ReflectdError

ADVISED_CONTEXT_TOKENS = 8192
LONGER_CONTEXT = (
    f"Give it a context of {ADVISED_CONTEXT_TOKENS:,} tokens or more (OLLAMA_CONTEXT_LENGTH for Ollama, "
    "--ctx-size for llama.cpp, Context Length in LM Studio), and check model.context_tokens."
)


def api_base(address: str, setting: str = "model.url") -> URL:
    """The address may name the server, its API's base or the endpoint itself."""
    try:
        url = URL(address.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise ReflectdError(f"{setting} is not an http or https address. Give one like http://localhost:11434/v1.")
    path = url.path.rstrip("/") or "/v1"
    return url.with_path(path.removesuffix("/chat/completions").removesuffix("/embeddings")).with_query(url.query)


def below(base: URL, path: str) -> URL:
    """The query stays, since some servers take their key or version there."""
    return (base / path).with_query(base.query)


def shown(address: str) -> str:
    """Without the parts that may hold a key."""
    try:
        return str(api_base(address).with_user(None).with_query(None))
    except ReflectdError:
        return "model.url"


def is_local(url: URL) -> bool:
    host = (url.host or "").removesuffix(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    # Servers print 0.0.0.0 as their address, and a connection to it stays on this machine.
    return address.is_loopback or address.is_unspecified
