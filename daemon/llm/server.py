"""Reaching the server that `model.url` names, with its key."""

from collections.abc import Mapping
from contextlib import aclosing

from reflectd.config import settings
from reflectd.config.errors import ReflectdError
from reflectd.config.model_url import api_base, below, shown
from reflectd.daemon.llm.backend import MAX_REPLY_BYTES
from reflectd.daemon.llm.errors import ModelUnavailable
from reflectd.daemon.runtime.http_client import RESTART, HttpClient, HttpReply, NoReply, bearer

KEY_REMEDY = f"Check the key in the variable that model.api_key_env names. {RESTART}"


class Server:
    def __init__(self, model: settings.Model, environment: Mapping[str, str]) -> None:
        self._model = model
        self.key = environment.get(model.api_key_env, "").strip()
        self.name = f"{model.name or 'The model'} at {shown(model.url)}"

    async def request(
        self, path: str, body: object = None, *, headers: Mapping[str, str] | None = None, tokens_if_lost: int = 0
    ) -> HttpReply:
        """Send a request to `path` below the API's base.

        `tokens_if_lost` are the tokens to count if the connection breaks.
        """
        if problem := self._misconfiguration():
            raise ModelUnavailable(problem)
        url = below(api_base(self._model.url), path)
        try:
            async with aclosing(HttpClient(MAX_REPLY_BYTES)) as http:
                return await http.request(url, headers or bearer(self.key), body)
        except NoReply as error:
            remedy = error.remedy or "Start it, or correct model.url."
            raise ModelUnavailable(f"{self.name} {error}. {remedy}", tokens_if_lost if error.was_sent else 0) from None

    def without_key(self, text: str) -> str:
        url = api_base(self._model.url)
        for secret in filter(None, (self.key, url.password, *url.query.values())):
            text = text.replace(secret, "[key]")
        return text

    def _misconfiguration(self) -> str | None:
        try:
            url = api_base(self._model.url)
        except ReflectdError as error:
            return str(error)
        if self._model.api_key_env and not self.key:
            return f"The variable that model.api_key_env names is not set for the daemon. Export it. {RESTART}"
        if not (self.key.isascii() and self.key.isprintable()):
            return f"The model's key has characters that cannot be sent. {KEY_REMEDY}"
        if self.key and url.user is not None:
            return "model.url has a user name and model.api_key_env is set too. Remove one of them."
        return None
