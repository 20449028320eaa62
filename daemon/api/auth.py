"""Who may use a TCP listener. The socket needs none of this: only its owner can open it."""

import hmac
import ipaddress
from urllib.parse import urlsplit

from aiohttp import web

# Set on a request that came with a token for reading only.
READ_ONLY = "reflectd.read_only"

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_CONTAINER_NAMES = ("host.docker.internal", "host.containers.internal")


def is_foreign(request: web.BaseRequest, bound_to: str) -> bool:
    """Whether a web page sent it, from another origin or through a name that it pointed at this machine."""
    host = request.headers.get("Host", "")
    try:
        name = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return True
    is_own = name in (*_LOOPBACK_NAMES, *_CONTAINER_NAMES, bound_to.lower())
    if not (is_own or (bound_to not in _LOOPBACK_NAMES and _is_address(name))):
        return True
    return request.headers.get("Origin", f"http://{host}") != f"http://{host}"


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def has_token(request: web.BaseRequest, token: str) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(errors="replace"), token.encode())
