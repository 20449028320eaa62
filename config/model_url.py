"""Reading `model.url` as people write it."""

import ipaddress

from yarl import URL

from reflectd.config.errors import ReflectdError


def api_base(setting: str) -> URL:
    """The setting may name the server, its API's base or the chat endpoint itself."""
    try:
        url = URL(setting.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise ReflectdError("model.url is not an http or https address. Give one like http://localhost:11434/v1.")
    path = url.path.rstrip("/") or "/v1"
    return url.with_path(path.removesuffix("/chat/completions")).with_query(url.query)


def shown(setting: str) -> str:
    """Without the parts that may hold a key."""
    try:
        return str(api_base(setting).with_user(None).with_query(None))
    except ReflectdError:
        return "model.url"


def is_local(url: URL) -> bool:
    try:
        return ipaddress.ip_address(url.host or "").is_loopback
    except ValueError:
        return url.host == "localhost"
