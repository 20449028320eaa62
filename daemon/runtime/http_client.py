"""The HTTP client for a model's server, for chat and embeddings alike.

It uses the proxy that the environment names, except for this machine's own addresses. It follows no redirect, so a
text goes only where the settings say.
"""

import re
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, TypeVar

import aiohttp
import msgspec
from yarl import URL

from reflectd.config.model_url import is_local

T = TypeVar("T")

CONNECT_S = 15
RESTART = "Then run `reflectd down` and `reflectd up`, or `reflectd service install` if you use the service."

_ABOUT_A_KEY = re.compile(r"api[ _-]?key", re.IGNORECASE)


class NoReply(Exception):
    """The server gave no response.

    The message is worded to follow the server's name in a sentence. It never has the URL, which may hold a password.
    """

    def __init__(self, what: str, remedy: str = "", *, was_sent: bool = False) -> None:
        super().__init__(what)
        self.remedy = remedy  # if the fault is not with the server or its address
        self.was_sent = was_sent


@dataclass(frozen=True)
class HttpReply:
    status: int
    headers: Mapping[str, str]
    text: str
    is_too_long: bool  # the body exceeded the limit, so `text` is incomplete

    def decoded(self, shape: type[T]) -> T | None:
        try:
            return msgspec.json.decode(self.text, type=shape)
        except (msgspec.DecodeError, RecursionError):
            return None

    @property
    def error_message(self) -> str:
        """The error message in the body. Gemini wraps errors in an array, and other servers nest them less deeply."""
        error: Any = self.decoded(object)
        error = error[0] if isinstance(error, list) and error else error
        for key in ("error", "detail", "message"):
            error = error.get(key, error) if isinstance(error, dict) else error
        return error if isinstance(error, str) else ""

    @property
    def refuses_key(self) -> bool:
        """Whether the server rejected the API key. Gemini does so with status 400."""
        if self.status == HTTPStatus.BAD_REQUEST:
            return bool(_ABOUT_A_KEY.search(self.error_message))
        return self.status == HTTPStatus.UNAUTHORIZED


class HttpClient:
    """Reuses its connections until `aclose` is called."""

    def __init__(self, max_reply_bytes: int) -> None:
        self._max_reply_bytes = max_reply_bytes
        self._session: aiohttp.ClientSession | None = None

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()

    async def request(self, url: URL, headers: Mapping[str, str], body: object = None) -> HttpReply:
        """POST `body` as JSON, or GET if there is none. The caller must apply an overall timeout."""
        # Not `trust_env`: that would send loopback through the proxy, and add passwords from ~/.netrc.
        self._session = self._session or aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(connect=CONNECT_S))
        proxy = _proxy_for(url)
        try:
            async with self._session.request(
                "GET" if body is None else "POST", url, json=body, headers=headers, proxy=proxy, allow_redirects=False
            ) as response:
                if response.status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
                    raise _proxy_fault(url, "the proxy wants a password")
                data = bytearray()
                while len(data) <= self._max_reply_bytes and (piece := await response.content.readany()):
                    data += piece
        except aiohttp.ClientHttpProxyError as error:
            raise _proxy_fault(url, f"the proxy answered with status {error.status}") from None
        except aiohttp.ClientConnectorCertificateError:
            remedy = "If it comes from an authority of your own, name that one's certificate in SSL_CERT_FILE."
            raise NoReply("cannot be reached (its certificate is not trusted)", remedy) from None
        except aiohttp.ClientSSLError:
            raise NoReply("cannot be reached (TLS failed)") from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, UnicodeError):
            if proxy:
                raise _proxy_fault(url, "no connection to the proxy") from None
            raise NoReply("cannot be reached (no connection)") from None
        except aiohttp.ClientError as error:
            raise NoReply(f"broke off ({type(error).__name__})", "See its log.", was_sent=True) from None
        is_too_long = len(data) > self._max_reply_bytes
        return HttpReply(response.status, response.headers, data.decode(errors="replace"), is_too_long)


def bearer(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def _proxy_for(url: URL) -> URL | None:
    proxies = urllib.request.getproxies()
    named = proxies.get(url.scheme) or proxies.get("all")
    if not named or is_local(url) or urllib.request.proxy_bypass(f"{url.host}:{url.port}"):
        return None
    try:
        proxy = URL(named if "://" in named else f"http://{named}")
    except ValueError:
        proxy = URL()
    if proxy.scheme not in ("http", "https") or not proxy.host:
        raise _proxy_fault(url, "the proxy is not an http or https address")
    return proxy


def _proxy_fault(url: URL, why: str) -> NoReply:
    remedy = f"Correct {url.scheme}_proxy, or add {url.host} to no_proxy. {RESTART}"
    return NoReply(f"cannot be reached ({why})", remedy)
